"""The one exception that ci_lib raises on purpose, and the checks shared by its inputs."""

from collections.abc import Iterable
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

OUT_OF_MEMORY = "There is too little memory. Use fewer or smaller images, or fewer workers."


class Problem(ValueError):
    """Something the user can put right. The command line prints it without a traceback."""


def is_out_of_memory(error: Exception) -> bool:
    """PyTorch says so only in the text of a RuntimeError, and Python may, of a thread's stack."""
    texts = "allocate memory", "of memory", "enough memory", "bad_alloc", "start new thread"
    return isinstance(error, MemoryError) or any(text in str(error) for text in texts)


def listing(things: Iterable[object], most: int = 20) -> str:
    """A list for a message, cut short if need be."""
    shown = [str(thing) for thing in things]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


def as_path(kind: str, value: object) -> Path:
    if not isinstance(value, str | PathLike):
        raise Problem(f"{kind} must be a path, not {value!r}.")
    return Path(value).expanduser()


def check_choice(kind: str, value: object, known: Iterable[str]) -> None:
    known = list(known)
    if value not in known:
        raise Problem(f"Unknown {kind} {value!r}. Choose from: {listing(known)}.")


def check_whole(kind: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise Problem(f"{kind} must be a whole number from {low} to {high:,}, not {value!r}.")


def check_number(kind: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise Problem(f"{kind} must be a number from {low} to {high}, not {value!r}.")
