"""What a notebook needs around its argument: results for its parameters, and files to write."""

import inspect
import io
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import safetensors.numpy
from IPython.core.getipython import get_ipython
from IPython.display import Markdown, display
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..errors import Problem, check_choice
from ..records import Record
from ..results import tidy
from ..settings import METHODS, SCALES, Method, Scale
from ..store import open_store, write_atomically
from ..sweeps import sweep
from .parameters import SMOKE, Parameters, resolve
from .tables import seed_count


@dataclass(frozen=True)
class Notebook:
    name: str
    parameters: Parameters
    smoke: bool  # whether its figures say so

    def records(self, *methods: str, all_scales: bool = False) -> list[Record]:
        """The records of these methods (or all four) on both holdouts. Missing runs are trained."""
        runs = self.parameters.runs(methods or tuple(METHODS), all_scales)
        return sweep(runs, self.parameters.results)

    def results(self, *methods: str, all_scales: bool = False) -> pd.DataFrame:
        """`records` as a tidy table."""
        return tidy(self.records(*methods, all_scales=all_scales))

    @property
    def study_scale(self) -> Scale:
        """The data and epochs of the studies that go past the paper."""
        return SCALES[self.parameters.study_scale]

    def beyond(self, *methods: str | Method, **options: Any) -> pd.DataFrame:
        """Like `results`, for such a study. `options` go to `Parameters.beyond` and to `plan`."""
        workers = 1 if self.smoke else None  # starting more takes longer
        runs = self.parameters.beyond(methods, **options)
        return tidy(sweep(runs, self.parameters.results, workers))

    def on_shipped_records(self) -> "Notebook":
        """With the same folder for outputs, but whatever the parameters, it trains nothing."""
        return replace(self, parameters=replace(resolve(), out=self.parameters.out))

    def embeddings(self, record: Record) -> tuple[NDArray[Any], NDArray[Any]]:
        """(N, D) embeddings of a run's validation and held-out images, and their (N,) labels."""
        if not (path := open_store(self.parameters.results).embeddings(record.key)):
            raise Problem("Embeddings are stored only for the runs of Figure 8.")
        try:
            stored = safetensors.numpy.load_file(path)
        except safetensors.SafetensorError as error:
            raise Problem(f"{path} is damaged: {error}. Delete it to make it again.") from None
        return stored["embeddings"].astype("float32"), stored["labels"]

    def evidence(self, results: pd.DataFrame) -> str:
        """The scale and number of seeds behind `results`."""
        scale = results.scale.iloc[0]
        return f"{scale} scale ({SCALES[scale].data.size} px), {seed_count(results)}"

    def save_figure(
        self, figure: Figure, name: str, data: pd.DataFrame | None = None, note: str = ""
    ) -> None:
        """Sign and show a figure, and write it to figures/, with the results that it draws."""
        notes = [note, f"notebooks/{self.name}"]
        if data is not None:
            notes.insert(0, self.evidence(data))
            self.save_table(data.drop(columns="train_seconds").round(6), name, index=False)
        if self.smoke:
            notes.insert(0, SMOKE)
        signature = "  ·  ".join(filter(None, notes))
        figure.supxlabel(signature, fontsize=7, color="0.4")
        for kind, metadata in (("png", {"Comment": signature}), ("pdf", {"CreationDate": None})):
            figure.savefig(buffer := io.BytesIO(), format=kind, metadata=metadata)
            write_atomically(self.parameters.out / "figures" / f"{name}.{kind}", buffer.getvalue())
        plt.show()

    def save_table(self, table: pd.DataFrame, name: str, index: bool = True) -> None:
        self.save_text(table.to_csv(index=index, lineterminator="\n"), f"{name}.csv")

    def save_findings(self, name: str, **findings: str) -> None:
        """Show computed sentences, and keep them for the manuscript under their keywords."""
        say("\n\n".join(findings.values()))
        self.save_text(json.dumps(findings, indent=1, ensure_ascii=False) + "\n", f"{name}.json")

    def save_text(self, text: str, file: str) -> None:
        """Write to paper/generated/, where the manuscript and the README get their numbers."""
        write_atomically(self.parameters.out / "paper" / "generated" / file, text.encode())


def open_notebook(name: str, **given: Any) -> Notebook:
    """Check a notebook's parameters, and set the style of its figures and tables."""
    # papermill only warns of a parameter that the notebook lacks, but its cell is in the history.
    history = shell.user_ns["In"] if (shell := get_ipython()) else []
    for cell in history:
        if cell.startswith("# Parameters\n"):
            for injected in re.findall(r"^(\w+) = ", cell, re.MULTILINE):
                check_choice("parameter", injected, given)
    plt.style.use(Path(__file__).with_name("figures.mplstyle"))
    pd.set_option("display.max_colwidth", None, "display.max_rows", 200)
    parameters = resolve(**{each: given.get(each) for each in ("scale", "seeds", "results", "out")})
    return Notebook(name, parameters, parameters.scale == "smoke")


def say(text: str) -> None:
    """Show a computed sentence as part of the notebook's prose."""
    display(Markdown(text))


def show_source(*functions: Callable[..., object]) -> None:
    """Show the very code that the experiments run."""
    say("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")
