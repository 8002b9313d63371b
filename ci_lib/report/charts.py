"""Drawing that several notebooks share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from .. import stats
from ..shapes import HOLDOUTS, parse
from .tables import percent, published, rows_of

INKS = {
    "red": "#d1342b",
    "blue": "#2458cf",
    "green": "#23913f",
    "yellow": "#d6a200",
    "cyan": "#12a5b5",
    "magenta": "#b836b0",
}
MARKERS = {"circle": "o", "rectangle": "s", "triangle": "^", "cross": "P"}
BINS = np.arange(0, 101, 10)


def class_style(name: str) -> dict[str, Any]:
    """A class is drawn in its own colour, with its own shape as the marker."""
    colour, outline, _ = parse(name)
    return {"color": INKS[colour], "marker": MARKERS[outline]}


def show_images(ax: Axes, images: Tensor, title: str = "") -> None:
    """(N, 3, H, W) images in a row."""
    row = np.pad(images.numpy(), ((0, 0), (0, 0), (0, 0), (0, 1)), constant_values=255)
    ax.imshow(np.concatenate(list(row), axis=2).transpose(1, 2, 0))
    ax.set_title(title)
    ax.set_axis_off()


def run_shares(accuracies: pd.Series) -> tuple[Any, Any]:
    """The percentage of runs in each of `BINS` (10,), and its error bars (2, 10), NaN if empty."""
    counts = np.histogram((100 * accuracies).round(6), BINS)[0]
    shares = [stats.proportion(int(count), len(accuracies)) for count in counts]
    value, low, high = 100 * np.array([(each.value, each.low, each.high) for each in shares]).T
    return value, np.where(counts, [value - low, high - value], np.nan)


def histograms(results: pd.DataFrame, holdout: str, conditions: Sequence[str]) -> Figure:
    """Accuracy over runs, a panel per held-out class: bars, then a solid and a dashed line."""
    height = 3.1 + 0.2 * len(conditions)
    figure, axes = plt.subplots(1, 2, figsize=(8, height), sharey=True)
    centres, theirs = BINS[:-1] + 5, published()
    for ax, name in zip(axes, HOLDOUTS[holdout], strict=True):
        style, handles = class_style(name), []
        lines = [
            style | {"linestyle": "-"},
            style | {"linestyle": "--", "color": "0.2", "mfc": "w"},
        ]
        for place, condition in enumerate(conditions):
            rows = rows_of(results[results.class_name == name], condition)
            shares, errors = run_shares(stats.per_seed(rows))
            seen = stats.per_seed(rows, "seen_accuracy").mean()
            label = (
                f"{condition}: {percent(rows)}, seen {100 * seen:.1f}, "
                f"published {100 * theirs[holdout, condition, name]:.1f}"
            )
            x = centres + (0, -1.6, 1.6)[place]  # side by side, so that error bars stay apart
            if place == 0:
                handles.append(ax.bar(x, shares, 9, color=style["color"], alpha=0.35, label=label))
                ax.errorbar(x, shares, errors, fmt="none", ecolor="0.5", elinewidth=0.8, capsize=2)
            else:
                line = lines[place - 1]
                handles.append(ax.errorbar(x, shares, errors, elinewidth=0.6, label=label, **line))
        ax.set(title=name, xlabel="Accuracy on the held-out class (%)", xlim=(0, 100))
        ax.grid(axis="y")
        ax.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=7.5)
    axes[0].set(ylabel="Share of runs (%)", ylim=(0, None))
    return figure
