"""Conditions against a baseline, paired by seed: as a table, a phrase and a picture.

A condition is a method and a head. In a group of them, the first is the baseline.
"""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import stats
from .tables import COLUMNS, percent

Condition = tuple[str, str]
Group = Mapping[str, Condition]


def rows_of(results: pd.DataFrame, condition: Condition) -> dict[str, pd.DataFrame]:
    """The condition's results, for each holdout that it was run on."""
    chosen = results[(results.method == condition[0]) & (results["head"] == condition[1])]
    return dict(iter(chosen.groupby("holdout")))


def changes(
    results: pd.DataFrame, condition: Condition, baseline: Condition, column: str
) -> Iterator[tuple[str, stats.Estimate]]:
    before = rows_of(results, baseline)
    for holdout, rows in rows_of(results, condition).items():
        paired = stats.per_seed(rows, column) - stats.per_seed(before[holdout], column)
        yield holdout, stats.mean(paired)


def table(results: pd.DataFrame, group: Group, *columns: str) -> pd.DataFrame:
    """Percentages with intervals, and the change from the baseline in the first column."""
    baseline, found = next(iter(group.values())), []
    for name, condition in group.items():
        change = dict(changes(results, condition, baseline, columns[0]))
        for holdout, rows in rows_of(results, condition).items():
            cells = [(COLUMNS[column], percent(rows, column)) for column in columns]
            cells.insert(1, ("Change", "" if condition == baseline else change[holdout].text()))
            found.append({"Holdout": holdout, "Condition": name, **dict(cells)})
    ordered = pd.DataFrame(found).sort_values("Holdout", kind="stable")
    return ordered.set_index(["Holdout", "Condition"])


def phrase(
    results: pd.DataFrame, condition: Condition, baseline: Condition, column: str = "accuracy"
) -> str:
    """As "lower on A (−9.1 [−12.0, −6.2]), and higher on B (3.4 [3.0, 3.8])"."""

    def word(change: stats.Estimate) -> str:
        if change.seeds < 2:
            return "compared for one seed only"
        if change.low > 0 or change.high < 0:
            return "higher" if change.low > 0 else "lower"
        return "not clearly different"

    found = groupby(changes(results, condition, baseline, column), lambda each: word(each[1]))
    return ", and ".join(
        f"{said} "
        + (" or " if said.startswith("not") else " and ").join(
            f"on {holdout} ({change.text()})" for holdout, change in alike
        )
        for said, alike in found
    )


def dots(ax: Axes, results: pd.DataFrame, group: Group, holdout: str) -> None:
    """A row for each condition: holdout accuracy by seed, its mean, and mean seen accuracy."""
    for y, condition in enumerate(group.values()):
        if (rows := rows_of(results, condition).get(holdout)) is None:
            ax.text(50, y, "not run", ha="center", va="center", color="0.5", size=7)
            continue
        x, seen = (100 * stats.per_seed(rows, each) for each in ("accuracy", "seen_accuracy"))
        colour = "C0" if y else "0.45"
        ax.plot(x, y + np.linspace(-0.2, 0.2, len(x)), "o", ms=3, color=colour, label="one seed")
        ax.plot(x.mean(), y, "|", ms=11, color="black", label="mean")
        ax.plot(seen.mean(), y, "x", ms=4, color="C1", label="mean on seen classes")
    ax.set_yticks(range(len(group)), group)
    ax.set(xlim=(-3, 103), ylim=(len(group) - 0.5, -0.5))
    ax.grid(axis="x")
