"""95% intervals over seeds, and the rule that turns one into a verdict."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

from .errors import Problem

VERDICT_SEEDS = 10


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are NaN when there are too few seeds for an interval."""

    value: float
    low: float
    high: float
    seeds: int

    def text(self, digits: int = 1, times: float = 100, share: bool = False) -> str:
        """As "71.2 [63.0, 79.4]". The interval of a `share` is cut at 0 and 1."""
        if math.isnan(self.value):
            return "n/a"
        numbers = np.array([self.value, self.low, self.high])
        value, low, high = (
            f"{each:z.{digits}f}".replace("-", "\N{MINUS SIGN}")
            for each in times * (numbers.clip(0, 1) if share else numbers)
        )
        return value if math.isnan(self.low) else f"{value} [{low}, {high}]"


def per_seed(results: pd.DataFrame, column: str = "accuracy", **where: object) -> pd.Series:
    """A value for each seed: `column` of the matching rows, averaged over held-out classes.

    Subtracting two of these pairs the runs by seed.
    """
    for name, wanted in where.items():
        results = results[results[name] == wanted]
    if results.empty:
        raise Problem(f"No results match {where}.")
    if results.groupby("seed").key.nunique().max() > 1:
        raise Problem(f"Several runs of one seed match {where}: name a scale, method and holdout.")
    if column != "factorisation" and results.groupby("seed").head_key.nunique().max() > 1:
        raise Problem(f"Several heads match {where}: name one.")
    return results.groupby("seed")[column].mean()


def mean(values: ArrayLike) -> Estimate:
    """The mean, with Student's t interval. NaN marks a seed without a partner, and is dropped."""
    x = pd.Series(values).dropna().to_numpy(float)
    half = stats.t.ppf(0.975, len(x) - 1) * stats.sem(x) if len(x) > 1 else math.nan
    return Estimate(float(x.mean()), float(x.mean() - half), float(x.mean() + half), len(x))


def spread(values: ArrayLike) -> Estimate:
    """The standard deviation, with Bonett's interval, which allows for heavy tails."""
    x = pd.Series(values).dropna().to_numpy(float)
    n, z = len(x), stats.norm.ppf(0.975)
    deviation = float(x.std(ddof=1)) if n > 1 else math.nan
    if n < 6:
        return Estimate(deviation, math.nan, math.nan, n)
    if deviation == 0:
        return Estimate(0, 0, 0, n)
    centre = stats.trim_mean(x, 1 / (2 * math.sqrt(n - 4)))
    kurtosis = n * ((x - centre) ** 4).sum() / ((x - x.mean()) ** 2).sum() ** 2
    c = n / (n - z)
    half = z * c * math.sqrt((kurtosis - (n - 3) / n) / (n - 1))
    low, high = (deviation * math.sqrt(c * math.exp(side * half)) for side in (-1, 1))
    return Estimate(deviation, low, high, n)


def proportion(count: int, total: int) -> Estimate:
    """A share of runs or images, with the exact binomial (Clopper-Pearson) interval."""
    low = special.betaincinv(count, total - count + 1, 0.025) if count else 0
    high = special.betaincinv(count + 1, total - count, 0.975) if count < total else 1
    return Estimate(count / total, float(low), float(high), total)


def verdict(estimate: Estimate, side: Literal[">", "<"], threshold: float) -> str:
    """On the claim that the quantity lies on that side of `threshold`."""
    if estimate.seeds < VERDICT_SEEDS:
        return "descriptive only"
    if estimate.low > threshold or estimate.high < threshold:
        return "reproduced" if (estimate.low > threshold) == (side == ">") else "not reproduced"
    return "undecided"
