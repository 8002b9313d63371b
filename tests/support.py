import json
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

import ci_lib as ci

ROOT = Path(__file__).parent.parent
CLI = [sys.executable, "-m", "ci_lib"]


def cli(*arguments, **options):
    command = [*CLI, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def numbers(folder):
    """Every record in a folder, less where and how fast it ran."""
    records = [json.loads(path.read_bytes()) for path in folder.glob("*.json")]
    return {record["key"]: record | {"provenance": None} for record in records}


def first_seed(folder):
    return {key: record for key, record in numbers(folder).items() if record["seed"] == 0}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


NAMES = ci.grid(["blue", "green", "red"], ["circle", "cross"])


def pictures(name, count=6, size=16):
    drawn = ci.Shapes(size=size, radius=(20, 28)).draw(name, count).permute(0, 2, 3, 1)
    return list(map(Image.fromarray, drawn.numpy()))


def write_folder(root, names=NAMES, count=6, spell=str):
    """A folder of PNG shapes for each name, called `spell(name)`."""
    for name in names:
        (root / spell(name)).mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(pictures(name, count)):
            image.save(root / spell(name) / f"{index}.png")
    return root
