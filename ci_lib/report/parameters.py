"""The parameters that every notebook takes, checked and resolved."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import Problem, check_choice, check_whole
from ..experiments.files import PROJECT, workspace
from ..experiments.plans import MAX_SEEDS, SCALES

SMOKE = "SMOKE TEST, NOT A RESULT"  # on such a figure, and in its file's metadata


@dataclass(frozen=True)
class Parameters:
    scale: str  # of the figures
    scales: tuple[str, ...]  # of the tables
    seeds: int | None  # seeds 0 to n - 1 are drawn; None draws those that are shipped
    results: Path | None
    out: Path | None  # None writes no file


def resolve(
    scale: str | None = None,
    seeds: int | None = None,
    results: str | Path | None = None,
    out: str | Path | None = None,
) -> Parameters:
    scales = ("paper", "small") if scale is None and seeds is None else (scale or "paper",)
    check_choice("scale", scales[0], SCALES)
    destination, store = folder("out", out), folder("results", results)
    if scale == "smoke":  # its figures mean nothing, so they never replace real ones
        seeds = SCALES["smoke"].seeds if seeds is None else seeds
        base = destination or workspace()
        real = any(
            SMOKE.encode() not in each.read_bytes() for each in base.glob("figures/fig*.png")
        )
        base = base / "build" / "smoke" if real or base in (PROJECT, workspace()) else base
        destination, store = destination and base, store or base / "results"
    if seeds is not None:
        check_whole("seeds", seeds, 1, MAX_SEEDS)
    elif results is not None:
        raise Problem("With a folder of results, give the number of seeds to draw from it.")
    return Parameters(scales[0], scales, seeds, store, destination)


def folder(name: str, value: object) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | Path) or not value:
        raise Problem(f"{name} must be the name of a folder, not {value!r}.")
    return Path(value).expanduser().resolve()
