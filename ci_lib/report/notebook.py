"""What a notebook needs around its argument: results for its parameters, and files to write."""

import inspect
import io
import re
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
UNCONFIRMED = "(These runs do not confirm this.) "  # paper/data.typ looks for it too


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
        return sweep(runs, self.parameters.results)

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
        self, figure: Figure, name: str, caption: str, data: pd.DataFrame | None = None
    ) -> None:
        """Sign and show a figure. Given `out`, write it there, with the results that it draws."""
        notes = [self.stamp, "" if data is None else evidence(data), f"notebooks/{self.name}"]
        signature = "  ·  ".join(filter(None, notes))
        figure.supxlabel(signature, fontsize=7, color="0.4")
        if out := self.parameters.out:
            self._save(caption, f"{name}.txt")
            if data is not None:
                self.save_table(data.drop(columns="train_seconds").round(6), name, index=False)
            for kind, metadata in (
                ("png", {"Comment": signature}),
                ("pdf", {"CreationDate": None}),
            ):
                figure.savefig(buffer := io.BytesIO(), format=kind, metadata=metadata)
                write_atomically(out / "figures" / f"{name}.{kind}", buffer.getvalue())
        show(figure, caption)
        number = re.match(r"fig(\d+)_", name)
        say(f"**Figure {number[1]}.** {caption}" if number else caption)

    def save_table(self, table: pd.DataFrame, name: str, index: bool = True) -> pd.DataFrame:
        self._save(table.to_csv(index=index, lineterminator="\n").rstrip(), f"{name}.csv")
        return table

    def conclude(self, name: str, text: str, *checks: object) -> None:
        """Show a conclusion, and keep it for the manuscript. `checks` are what it asserts.

        Other runs than the shipped ones may fail a check, and the conclusion then says so.
        """
        if not all(checks):
            shipped = replace(resolve(), out=self.parameters.out), "literal"
            if self.parameters.out and (self.parameters, self.reading) == shipped:
                failed = [bool(each) for each in checks].index(False) + 1
                raise Problem(f"The conclusion {name!r} fails its check {failed}: {text}")
            text = UNCONFIRMED + text
        say(text)
        self._save(text, f"{name}.txt")

    def _save(self, text: str, file: str) -> None:
        if out := self.parameters.out:
            write_atomically(out / "paper" / "generated" / file, f"{text}\n".encode())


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


def show(figure: Figure, description: str) -> None:
    """Show a figure, with a description for readers who cannot see it."""
    display(figure, metadata={"image/png": {"alt": description}})
    plt.close(figure)


def show_source(*functions: Callable[..., object]) -> None:
    """Show the very code that the experiments run."""
    say("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
