"""Where the shipped files lie, and where new ones go."""

import shutil
import subprocess
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
INSTALLED = (PACKAGE / "shipped").is_dir()  # a wheel carries notebooks/ and paper/ inside it
PROJECT = PACKAGE / "shipped" if INSTALLED else PACKAGE.parent
SHIPPED_RESULTS = PROJECT / "paper" / "results"


def workspace() -> Path:
    """The checkout; for an installed package, which is never written to, the current folder."""
    return Path.cwd() if INSTALLED else PROJECT


def git(folder: Path, *arguments: str) -> str:
    """What git says of the checkout `folder`; nothing if it is none, or git is not installed."""
    if not (folder / ".git").exists() or not shutil.which("git"):
        return ""
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
