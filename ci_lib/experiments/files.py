"""Where the shipped files lie, and how new ones are written without losing any."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import Problem

PACKAGE = Path(__file__).resolve().parent.parent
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
    # A lock would outlive a run that is killed.
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Make `folder`, and name it if a write fails."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise Problem(f"Cannot write to {folder}: {error.strerror}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """A reader finds the old file or the whole new one, whenever the writer dies."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing_to(path.parent):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def write_all(contents: Mapping[Path, bytes], scratch: Path) -> None:
    """Write every file or, if one is locked or the disk fills, put back what was there."""
    with ExitStack() as cleaning:
        with writing_to(scratch):
            spare = Path(cleaning.enter_context(tempfile.TemporaryDirectory(".tmp", ".", scratch)))
        undoing = cleaning.enter_context(ExitStack())
        for number, (path, content) in enumerate(contents.items()):
            try:
                if not path.exists():
                    write_atomically(path, content)
                    undoing.callback(path.unlink)
                elif path.read_bytes() != content:
                    old = shutil.copy2(path, spare / str(number))  # with its time, for jupytext
                    write_atomically(path, content)
                    undoing.callback(shutil.move, old, path)
            except (OSError, Problem) as error:
                raise Problem(
                    f"Nothing was changed, as {path} could not be written. If another program has "
                    f"it open, close it. {error}"
                ) from None
        undoing.pop_all()
