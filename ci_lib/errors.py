"""The one exception that ci_lib raises on purpose, and the checks shared by its inputs."""

from collections.abc import Iterable
from numbers import Integral, Real


class Problem(ValueError):
    """Something the user can put right. The command line prints it without a traceback."""


def some(things: Iterable[object], most: int = 20) -> str:
    """A list for a message, cut short if need be."""
    shown = [str(thing) for thing in things]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


def check_choice(kind: str, value: object, known: Iterable[str]) -> None:
    known = list(known)
    if value not in known:
        raise Problem(f"Unknown {kind} {value!r}. Choose from: {some(known)}.")


def check_whole(kind: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise Problem(f"{kind} must be a whole number from {low} to {high:,}, not {value!r}.")


def check_number(kind: str, value: object, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise Problem(f"{kind} must be a number from {low} to {high}, not {value!r}.")
