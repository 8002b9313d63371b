"""The parameters that every notebook takes, checked and resolved."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import Problem, check_choice, check_whole
from ..paths import PROJECT, workspace
from ..results import reported_seeds
from ..settings import MAX_SEEDS, METHODS, NAMED_METHODS, SCALES, Method, Run, plan
from ..stats import VERDICT_SEEDS

SMOKE = "SMOKE TEST, NOT A RESULT"  # on such a figure, and in its file's metadata


@dataclass(frozen=True)
class Parameters:
    scale: str  # of the figures
    seeds: dict[str, dict[str, int]]  # scale -> method -> n, for every scale in the tables
    results: Path | None
    out: Path
    asked: int | None = None  # the number of seeds, if the reader gave one

    def runs(self, methods: Sequence[str] = tuple(METHODS), all_scales: bool = False) -> list[Run]:
        """The runs behind the figures, and with `all_scales` the shipped ones of other scales."""
        if absent := [method for method in methods if method not in self.seeds[self.scale]]:
            check_choice("method", absent[0], METHODS)
            raise Problem(
                f"No {self.scale}-scale runs of {', '.join(absent)} are shipped. "
                "Give a number of seeds to train them."
            )
        return [
            run
            for scale, seeds in self.seeds.items()
            if all_scales or scale == self.scale
            for run in plan(scale, seeds, [method for method in methods if method in seeds])
        ]

    @property
    def study_scale(self) -> str:
        """Of the studies that go past the paper."""
        return "smoke" if self.scale == "smoke" else "small"

    def beyond(
        self,
        methods: Sequence[str | Method] = tuple(NAMED_METHODS),
        study: str = "reliable",
        capped: bool = False,
        scale: str | None = None,
        **options: Any,
    ) -> list[Run]:
        """Paired runs of one such study; if `capped`, on no more seeds than are shipped."""
        count = self.asked or shipped_seeds(study) or 1
        count = min(count, shipped_seeds(study) or count) if capped else count
        return plan(scale or self.study_scale, count, methods, study=study, **options)


def shipped_seeds(study: str) -> int | None:
    """Of a study that goes past the paper; None for any other name."""
    return max(reported_seeds().get(study, {}).get("small", {}).values(), default=None)


def default_scale(shipped: dict[str, dict[str, int]]) -> str:
    """The paper's own scale, once every method has enough seeds there to show a distribution."""
    enough = all(shipped.get("paper", {}).get(method, 0) >= VERDICT_SEEDS for method in METHODS)
    return "paper" if enough else "small"


def resolve(
    scale: str | None = None,
    seeds: int | None = None,
    results: str | Path | None = None,
    out: str | Path | None = None,
) -> Parameters:
    shipped = reported_seeds()["reproduction"]
    chosen = default_scale(shipped) if scale is None else scale
    check_choice("scale", chosen, SCALES)
    if seeds is None and chosen == "smoke":
        seeds = SCALES["smoke"].seeds
    if seeds is not None:
        check_whole("seeds", seeds, 1, MAX_SEEDS)
        counts = {chosen: dict.fromkeys(METHODS, seeds)}
    elif results is not None:
        raise Problem("With a folder of results, give the number of seeds to draw from it.")
    elif scale is None:
        counts = shipped
    else:
        counts = {chosen: shipped.get(chosen, {})}

    destination, store = folder("out", out) or workspace(), folder("results", results)
    if chosen == "smoke":  # its figures mean nothing, so they never replace real ones
        real = any(
            SMOKE.encode() not in path.read_bytes() for path in destination.glob("figures/fig*.png")
        )
        if real or destination in (PROJECT, workspace()):
            destination = destination / "build" / "smoke"
        store = store or destination / "results"
    return Parameters(chosen, counts, store, destination, seeds)


def folder(name: str, value: object) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | Path) or not value:
        raise Problem(f"{name} must be the name of a folder, not {value!r}.")
    return Path(value).expanduser().resolve()
