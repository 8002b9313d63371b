"""Conditions against a baseline, paired by seed: as a table, a figure and LaTeX."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from .. import stats
from ..errors import Problem, check_choice
from .tables import COLUMNS, Condition, evidence, percent, rows_of


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    rows: pd.DataFrame  # the results that it uses
    conditions: Mapping[str, Condition]  # by their labels
    baseline: str
    columns: tuple[str, str]  # of holdout and of seen accuracy

    def parts(self, label: str) -> dict[str, pd.DataFrame]:
        """A condition's results, for each holdout that it was run on."""
        return dict(iter(rows_of(self.rows, self.conditions[label]).groupby("holdout")))

    def pairs(self, label: str, against: str) -> Iterator[tuple[str, pd.Series, pd.Series]]:
        before = self.parts(against)
        for holdout, rows in self.parts(label).items():
            new, old = (stats.per_seed(each, self.columns[0]) for each in (rows, before[holdout]))
            yield holdout, new, old

    @cached_property
    def table(self) -> pd.DataFrame:
        """Percentages over all of a condition's seeds, and the change on the seeds in common."""
        found = []
        for label in self.conditions:
            for holdout, after, before in self.pairs(label, self.baseline):
                rows, same = self.parts(label)[holdout], label == self.baseline
                row = {"Holdout": holdout, "Condition": label, "Seeds": len(after)}
                row |= {
                    COLUMNS[each]: percent(rows, each) for each in (*self.columns, "curve_area")
                }
                row["Paired change"] = "baseline" if same else stats.mean(after - before).text()
                if not after.index.equals(before.index):
                    row["Change, all seeds"] = stats.difference(after, before).text()
                found.append(row)
        table = pd.DataFrame(found).fillna("").sort_values("Holdout", kind="stable")
        return table.set_index(["Holdout", "Condition"])

    @cached_property
    def figure(self) -> Figure:
        holdouts = sorted(self.parts(self.baseline))
        size = 2 + 3 * min(3, len(holdouts)), (1.2 + 0.3 * len(self.conditions))
        down = -(-len(holdouts) // 3)
        figure = plt.figure(figsize=(size[0], down * size[1]), layout="constrained")
        plt.close(figure)  # or a notebook would show it twice
        axes = figure.subplots(down, min(3, len(holdouts)), sharey=True, squeeze=False).flat
        for ax, holdout in zip(axes, holdouts, strict=False):
            self.draw(ax, holdout)
            ax.set_title(f"Holdout {holdout}", parse_math=False)
            ax.set_xlabel(COLUMNS[self.columns[0]])
        figure.legend(handles=figure.axes[0].lines[:3], loc="outside upper right", ncols=3)
        figure.supxlabel(evidence(self.rows), fontsize=7, color="0.4", parse_math=False)
        return figure

    @property
    def latex(self) -> str:
        """A table that needs no package."""

        def text(cell: object) -> str:
            plain = str(cell).replace("\N{MINUS SIGN}", "\N{EN DASH}")
            return str(unicode_to_latex(plain, unknown_char_policy="replace"))

        table = self.table.reset_index()
        lines = (table.columns, *table.to_numpy())
        header, *body = ("{}" + " & ".join(map(text, cells)) + r" \\" for cells in lines)
        caption = f"Accuracy in percent [95% interval over seeds], at {evidence(self.rows)}."
        return "\n".join([
            r"\begin{table}\scriptsize\setlength{\tabcolsep}{3pt}", rf"\caption{{{text(caption)}}}",
            rf"\makebox[\linewidth]{{\begin{{tabular}}{{ll{'r' * self.table.shape[1]}}}",
            r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}}", r"\end{table}",
        ])  # fmt: skip

    def changes(self, label: str, against: str | None = None) -> list[stats.Estimate]:
        """On each holdout, from the baseline or another condition, over all seeds of both."""
        pairs = self.pairs(label, against or self.baseline)
        return [stats.difference(after, before) for _, after, before in pairs]

    def signs(self, label: str, against: str | None = None) -> str:
        """As "+?": for each of `changes`, whether its interval is above, below or across zero."""
        changes = self.changes(label, against)
        return "".join("+" if c.low > 0 else "-" if c.high < 0 else "?" for c in changes)

    def mean(self, label: str, seen: bool = False) -> float:
        """A condition's holdout or seen accuracy, over its seeds and holdouts."""
        return float(rows_of(self.rows, self.conditions[label])[self.columns[seen]].mean())

    def draw(self, ax: Axes, holdout: str) -> None:
        """A row for each condition: holdout accuracy by seed, its mean, and mean seen accuracy."""
        for y, label in enumerate(self.conditions):
            if (rows := self.parts(label).get(holdout)) is None:
                ax.text(50, y, "not run", ha="center", va="center", color="0.5", size=7)
                continue
            x, seen = (100 * stats.per_seed(rows, each) for each in self.columns)
            colour = "0.45" if label == self.baseline else "C0"
            ax.plot(x, y + np.linspace(-0.2, 0.2, len(x)), "o", ms=3, c=colour, label="one seed")
            ax.plot(x.mean(), y, "|", ms=11, color="black", label="mean")
            ax.plot(seen.mean(), y, "x", ms=4, color="C1", label="mean on seen classes")
        ax.set_yticks(range(len(self.conditions)), list(self.conditions), parse_math=False)
        ax.set(xlim=(-3, 103), ylim=(len(self.conditions) - 0.5, -0.5))
        ax.grid(axis="x")

    def __repr__(self) -> str:
        return str(self.table.to_string())

    def _repr_html_(self) -> str:
        return str(self.table.to_html())


def compare(
    results: pd.DataFrame,
    baseline: str | Condition,
    conditions: Mapping[str, Condition] | None = None,
    calibrated: bool | None = None,
) -> Comparison:
    """Compare each method of `results` with `baseline`, on the holdouts that the baseline has.

    `baseline` is a method, to compare each method by its first head; or a (method, head), to
    compare them all by that head; or a label in `conditions`, which names what to compare. If
    any of those heads is calibrated, then by default all are.
    """
    if not isinstance(results, pd.DataFrame) or "head_key" not in results:
        raise Problem("compare takes a table from load_results, or from tidy(records).")
    if conditions is None:
        method, head = (baseline, None) if isinstance(baseline, str) else baseline
        check_choice("method", method, results.method.unique())
        if head is not None:
            check_choice("head", head, results[results.method == method]["head"].unique())
        heads = results if head is None else results[results["head"] == head]
        first = heads.groupby("method", sort=False)["head"].first()
        names = sorted(first.index, key=lambda name: name != method)
        conditions = {f"{name} ({first[name]})": (name, first[name]) for name in names}
        baseline = next(iter(conditions))
    check_choice("baseline", baseline, conditions)
    rows = pd.concat(rows_of(results, each) for each in conditions.values())
    rows = rows.drop_duplicates(["method", "seed", "key", "head_key", "class_name"])  # two studies
    if varying := [each for each in ("scale", "reading") if rows[each].nunique() > 1]:
        rows = rows.assign(holdout=rows[["holdout", *varying]].agg(", ".join, axis=1))
    rows = rows[rows.holdout.isin(rows_of(rows, conditions[str(baseline)]).holdout)]
    kept = {label: each for label, each in conditions.items() if each[0] in set(rows.method)}
    prefix = "calibrated_" * bool(rows.calibrated.any() if calibrated is None else calibrated)
    return Comparison(rows, kept, str(baseline), (f"{prefix}accuracy", f"{prefix}seen_accuracy"))
