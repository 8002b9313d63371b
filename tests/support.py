import json
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
CLI = [sys.executable, "-m", "ci_lib"]


def cli(*arguments, **options):
    command = [*CLI, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def numbers(folder):
    """Every record in a folder, less where and how fast it ran."""
    records = [json.loads(path.read_bytes()) for path in folder.glob("*.json")]
    return {record["key"]: record | {"provenance": None} for record in records}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))
