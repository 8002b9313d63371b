"""Tables of results, with the published values beside them."""

from collections.abc import Sequence

import pandas as pd

from .. import stats
from ..errors import Problem
from ..experiments.files import PROJECT
from ..experiments.plans import SCALES
from ..shapes import HOLDOUTS

Condition = tuple[str, str]  # a method and a head
CONDITIONS = {  # the paper's five
    "One-hot": ("standard", "own"),
    "Mixed": ("mixed", "own"),
    "Standard probe": ("standard", "probe"),
    "Expanded probe": ("expanded", "probe"),
    "Random probe": ("random", "probe"),
}
COLUMNS = {
    "accuracy": "Holdout %",
    "seen_accuracy": "Seen %",
    "calibrated_accuracy": "Calibrated holdout %",
    "calibrated_seen_accuracy": "Calibrated seen %",
    "curve_area": "Curve area %",
}


def rows_of(results: pd.DataFrame, condition: str | Condition) -> pd.DataFrame:
    """Those of a method and a head, or of one of the paper's conditions by its name."""
    method, head = CONDITIONS[condition] if isinstance(condition, str) else condition
    if (rows := results[(results.method == method) & (results["head"] == head)]).empty:
        raise Problem(f"No results have the method {method!r} with the head {head!r}.")
    return rows


def published() -> pd.Series:
    """The paper's holdout accuracies, 0 to 1, by holdout, condition and class (or "average")."""
    table = pd.read_csv(PROJECT / "paper" / "published.csv")
    return table.set_index(["holdout", "condition", "class_name"]).percent.sort_index() / 100


def published_average(holdout: str, condition: str) -> float:
    """The paper's own average or, where it gives none, the mean of its two classes."""
    values = published()[holdout, condition]
    return float(values.get("average", values.mean()))


def percent(results: pd.DataFrame, column: str = "accuracy", **where: object) -> str:
    """The mean over seeds and its 95% interval, in percent."""
    return stats.mean(stats.per_seed(results, column, **where)).text(share=True)


def share(value: float) -> str:
    """For a sentence: as "76%", with a decimal only between 99 and 100."""
    return f"{value:.1%}" if 0.99 < value < 0.9995 else f"{value:.0%}"


def with_seen(results: pd.DataFrame) -> str:
    """Holdout accuracy of one condition, as "71.2 [63.0, 79.4] at 98.1 seen"."""
    seen = stats.per_seed(results, "seen_accuracy").mean()
    return f"{percent(results)} at {100 * seen:.1f} seen"


def evidence(results: pd.DataFrame) -> str:
    """As "small scale (32 px), 20 seeds", or "3 to 10 seeds" where methods differ."""
    scales = " and ".join(
        f"{name} scale" + (f" ({SCALES[name].data.size} px)" if name in SCALES else "")
        for name in results.scale.unique()
    )
    counts = results.groupby(["scale", "reading", "method", "holdout"]).seed.nunique()
    number = counts.max() if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
    reading, *others = results.reading.unique()
    named = f", reading {reading}" + ", chosen by fit" * (reading == "closest")
    named *= not others and reading != "literal"
    return f"{scales}, {number} seed{'s' * int(counts.max() > 1)}{named}"


def summary(results: pd.DataFrame, conditions: Sequence[str], **columns: str) -> pd.DataFrame:
    """A row per scale, holdout and condition. `columns` maps further columns to their titles."""
    columns = {name: COLUMNS[name] for name in ("accuracy", "seen_accuracy")} | columns
    return pd.DataFrame(
        {"Scale": scale, "Holdout": holdout, "Condition": condition}
        | {"Seeds": (rows := rows_of(part, condition)).seed.nunique()}
        | {title: percent(rows, column) for column, title in columns.items()}
        for (scale, holdout), part in results.groupby(["scale", "holdout"])
        for condition in conditions
    ).set_index(["Scale", "Holdout", "Condition"])


def beside_published(results: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """Holdout accuracy per class: as published, then at each scale with seen accuracy and seeds."""
    theirs, table = published(), []
    for holdout, classes in HOLDOUTS.items():
        for condition in conditions:
            ours = rows_of(results[results.holdout == holdout], condition)
            for name in (*classes, "average"):
                value = theirs.get((holdout, condition, name))
                row = {"Holdout": holdout, "Condition": condition, "Class": name}
                row["Published"] = "" if value is None else f"{100 * value:.1f}"
                for scale, rows in ours.groupby("scale"):
                    cells = [
                        percent(rows),
                        percent(rows, "seen_accuracy"),
                        str(rows.seed.nunique()),
                    ]
                    if name != "average":
                        cells = [percent(rows, class_name=name), "", ""]
                    size = f"Ours, {SCALES[scale].data.size} px"
                    titles = f"{size}: holdout", f"{size}: seen", f"{size}: seeds"
                    row |= dict(zip(titles, cells, strict=True))
                table.append(row)
    return pd.DataFrame(table).set_index(["Holdout", "Condition", "Class"])
