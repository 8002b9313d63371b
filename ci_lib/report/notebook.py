"""What a notebook needs around its argument: results for its parameters, and files to write."""

import inspect
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import safetensors.numpy
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..errors import Problem
from ..experiments.files import write_atomically
from ..experiments.frames import shipped_seeds, tidy
from ..experiments.plans import SCALES, Run, Scale, plan
from ..experiments.readings import named_reading
from ..experiments.records import Record
from ..experiments.store import open_store
from ..experiments.sweeps import sweep
from ..methods import METHODS, Method
from .parameters import SMOKE, Parameters, resolve
from .tables import evidence

COMMON = "scale", "seeds", "results", "out"


@dataclass(frozen=True)
class Notebook:
    name: str
    parameters: Parameters
    reading: str = "literal"
    stamp: str = ""  # on every figure
    runs: list[Run] = field(default_factory=list)  # all that it has asked for

    @property
    def smoke(self) -> bool:
        return self.parameters.scale == "smoke"

    def sweep(self, runs: list[Run]) -> list[Record]:
        self.runs.extend(runs)
        workers = 1 if self.smoke else None  # starting more takes longer
        return sweep(runs, self.parameters.results, workers)

    def plan(self, *methods: str, all_scales: bool = False) -> list[Run]:
        """The paper's experiments: these methods, or all four, on both holdouts."""
        study, runs = named_reading(self.reading).study, list[Run]()
        for scale in self.parameters.scales[: None if all_scales else 1]:
            for method in methods or METHODS:
                shipped = shipped_seeds(study, scale, method) if study != "readings" else 0
                if seeds := self.parameters.seeds or shipped:
                    runs += plan(scale, seeds, method, reading=self.reading)
                elif scale == self.parameters.scale:
                    raise Problem(
                        f"No {scale}-scale runs of {method} are shipped for the reading "
                        f"{self.reading}. Give a number of seeds to train them."
                    )
        return runs

    def records(self, *methods: str, all_scales: bool = False) -> list[Record]:
        """The records of `plan`. Missing runs are trained."""
        return self.sweep(self.plan(*methods, all_scales=all_scales))

    def results(self, *methods: str, all_scales: bool = False) -> pd.DataFrame:
        """`records` as a tidy table."""
        return tidy(self.records(*methods, all_scales=all_scales))

    @property
    def study_scale(self) -> Scale:
        """The data and epochs of the studies that go past the paper."""
        return SCALES["smoke" if self.smoke else "small"]

    def plan_study(
        self, study: str, methods: Sequence[str | Method], seeds: int | None = None, **options: Any
    ) -> list[Run]:
        """Runs of such a study, by default with its shipped seeds. `options` go to `ci.plan`."""
        scale = options.pop("scale", "smoke" if self.smoke else "small")
        names = (each if isinstance(each, str) else each.name for each in methods)
        shipped = {name: shipped_seeds(study, scale, name) or 1 for name in names}
        seeds = seeds or self.parameters.seeds
        return plan(scale, seeds or shipped, methods, study=study, **options)

    def study(self, study: str, methods: Sequence[str | Method], **options: Any) -> pd.DataFrame:
        """The results of `plan_study`. Missing runs are trained."""
        return tidy(self.sweep(self.plan_study(study, methods, **options)))

    def embeddings(self, run: Run) -> tuple[NDArray[Any], NDArray[Any]]:
        """(N, D) embeddings of a run's validation and held-out images, and their (N,) labels."""
        (record,) = self.sweep([replace(run, keep_embeddings=True)])
        path = open_store(self.parameters.results).embeddings(record.key)
        try:
            stored = safetensors.numpy.load_file(str(path))
        except safetensors.SafetensorError as error:
            raise Problem(f"{path} is damaged: {error}. Delete it to make it again.") from None
        return stored["embeddings"].astype("float32"), stored["labels"]

    def save_figure(
        self, figure: Figure, name: str, data: pd.DataFrame | None = None, note: str = ""
    ) -> None:
        """Sign and show a figure. Given `out`, write it there, with the results that it draws."""
        notes = [self.stamp, "" if data is None else evidence(data), note]
        signature = "  ·  ".join(filter(None, [*notes, f"notebooks/{self.name}"]))
        figure.supxlabel(signature, fontsize=7, color="0.4")
        if out := self.parameters.out:
            if data is not None:
                self.save_table(data.drop(columns="train_seconds").round(6), name, index=False)
            for kind, metadata in (
                ("png", {"Comment": signature}),
                ("pdf", {"CreationDate": None}),
            ):
                figure.savefig(buffer := io.BytesIO(), format=kind, metadata=metadata)
                write_atomically(out / "figures" / f"{name}.{kind}", buffer.getvalue())
        display(figure)
        plt.close(figure)

    def save_table(self, table: pd.DataFrame, name: str, index: bool = True) -> None:
        self._save(table.to_csv(index=index, lineterminator="\n"), f"{name}.csv")

    def save_findings(self, name: str, **findings: str) -> None:
        """Show computed sentences, and keep them for the manuscript under their keywords."""
        say("\n\n".join(findings.values()))
        self._save(json.dumps(findings, indent=1, ensure_ascii=False) + "\n", f"{name}.json")

    def _save(self, text: str, file: str) -> None:
        if out := self.parameters.out:
            write_atomically(out / "paper" / "generated" / file, text.encode())


def open_notebook(name: str, variables: dict[str, Any], **own: Any) -> Notebook:
    """Check the parameters in a notebook's `globals()` and its `own` ones, and set its style."""
    # papermill only warns of a misspelt parameter. Once `nb` exists, later cells may have run.
    known = *COMMON, *own
    for given, value in variables.items() if "nb" not in variables else ():
        if given not in known and isinstance(value, int | str) and not given.startswith("_"):
            for meant in get_close_matches(given, known, 1):
                raise Problem(f"Unknown parameter {given!r}. Did you mean {meant!r}?")
    plt.style.use(Path(__file__).with_name("figures.mplstyle"))
    pd.set_option("display.max_colwidth", None, "display.max_rows", 200)
    parameters = resolve(*(variables[each] for each in COMMON))
    stamp = SMOKE * (parameters.scale == "smoke")
    if str(own.get("shipped_studies")).lower() in ("true", "1"):  # papermill may pass text
        parameters = replace(resolve(), out=parameters.out)
    reading = named_reading(str(own.get("reading", "literal")))
    return Notebook(name, parameters, reading.name, stamp)


def say(text: str) -> None:
    """Show a computed sentence as part of the notebook's prose."""
    display(Markdown(text))


def show_source(*functions: Callable[..., object]) -> None:
    """Show the very code that the experiments run."""
    say("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
