"""Where the shipped files lie, and where new ones go."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
INSTALLED = (PACKAGE / "shipped").is_dir()  # a wheel carries notebooks/ and paper/ inside it
PROJECT = PACKAGE / "shipped" if INSTALLED else PACKAGE.parent
SHIPPED_RESULTS = PROJECT / "paper" / "results"


def workspace() -> Path:
    """The checkout; for an installed package, which is never written to, the current folder."""
    return Path.cwd() if INSTALLED else PROJECT
