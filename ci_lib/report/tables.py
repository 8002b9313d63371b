"""Tables of results, with the published values beside them."""

from collections.abc import Sequence

import pandas as pd

from .. import stats
from ..paths import PROJECT
from ..settings import HOLDOUTS

# The paper's five conditions, each a method and a head.
CONDITIONS = {
    "One-hot": {"method": "standard", "head": "own"},
    "Mixed": {"method": "mixed", "head": "own"},
    "Standard probe": {"method": "standard", "head": "probe"},
    "Expanded probe": {"method": "expanded", "head": "probe"},
    "Random probe": {"method": "random", "head": "probe"},
}
COLUMNS = {
    "accuracy": "Holdout %",
    "seen_accuracy": "Seen %",
    "calibrated_accuracy": "Calibrated holdout %",
    "calibrated_seen_accuracy": "Calibrated seen %",
    "curve_area": "Curve area %",
}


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


def with_seen(results: pd.DataFrame, calibrated: bool = False) -> str:
    """Holdout accuracy of one condition, as "71.2 [63.0, 79.4] (seen 98.1)"."""
    prefix = "calibrated_" * calibrated
    seen = stats.per_seed(results, f"{prefix}seen_accuracy").mean()
    return f"{percent(results, f'{prefix}accuracy')} (seen {100 * seen:.1f})"


def seed_count(results: pd.DataFrame) -> str:
    """As "20 seeds", or "3 to 10 seeds" where methods differ."""
    counts = results.groupby(["method", "holdout"]).seed.nunique()
    number = counts.max() if counts.min() == counts.max() else f"{counts.min()} to {counts.max()}"
    return f"{number} seed{'s' * int(counts.max() > 1)}"


def summary(results: pd.DataFrame, conditions: Sequence[str], **columns: str) -> pd.DataFrame:
    """A row per scale, holdout and condition. `columns` maps further columns to their titles."""
    columns = {name: COLUMNS[name] for name in ("accuracy", "seen_accuracy")} | columns
    rows = []
    for (scale, holdout), part in results.groupby(["scale", "holdout"]):
        for condition in conditions:
            where = CONDITIONS[condition]
            if where["method"] in set(part.method):
                row = {"Scale": scale, "Holdout": holdout, "Condition": condition}
                row["Seeds"] = len(stats.per_seed(part, **where))
                rows.append(row | {t: percent(part, c, **where) for c, t in columns.items()})
    return pd.DataFrame(rows).set_index(["Scale", "Holdout", "Condition"])


def beside_published(results: pd.DataFrame, conditions: Sequence[str]) -> pd.DataFrame:
    """Holdout accuracy per class: as published, then at each scale with seen accuracy and seeds."""
    theirs, rows = published(), []
    for holdout, classes in HOLDOUTS.items():
        for condition in conditions:
            where = CONDITIONS[condition] | {"holdout": holdout}
            for name in (*classes, "average"):
                value = theirs.get((holdout, condition, name))
                row = {"Holdout": holdout, "Condition": condition, "Class": name}
                row["Published"] = "" if value is None else f"{100 * value:.1f}"
                for scale, part in results.groupby("scale"):
                    cells = ["not run" if name == "average" else "", "", ""]
                    if where["method"] in set(part.method):
                        cells = _cells(part, name, where)
                    titles = (f"{scale}: {title}" for title in ("holdout", "seen", "seeds"))
                    row |= dict(zip(titles, cells, strict=True))
                rows.append(row)
    return pd.DataFrame(rows).set_index(["Holdout", "Condition", "Class"])


def _cells(results: pd.DataFrame, name: str, where: dict[str, str]) -> list[str]:
    if name != "average":
        return [percent(results, class_name=name, **where), "", ""]
    seeds = len(stats.per_seed(results, **where))
    return [percent(results, **where), percent(results, "seen_accuracy", **where), str(seeds)]
