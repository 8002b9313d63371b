"""95% intervals over seeds, and the rule that turns one into a verdict."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from numpy.typing import ArrayLike
from scipy import special, stats

from .errors import Problem

INTERVAL_SEEDS, VERDICT_SEEDS = 5, 10  # the fewest that get an interval, and a verdict


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are NaN when there are too few seeds for an interval."""

    value: float
    low: float
    high: float
    seeds: int
    values: tuple[float, ...] = ()  # of each seed, where they stand in for an interval

    def text(self, digits: int = 1, times: float = 100, share: bool = False) -> str:
        """As "71.2 [63.0, 79.4]", or "71.2 (seeds: 63, 70, 81)". A `share` is cut at 0 and 1."""

        def number(value: float, digits: int = digits) -> str:
            value = min(max(value, 0), 1) if share else value
            return f"{times * value:z.{digits}f}".replace("-", "\N{MINUS SIGN}")

        if math.isnan(self.value):
            return "n/a"
        if not math.isnan(self.low):
            return f"{number(self.value)} [{number(self.low)}, {number(self.high)}]"
        each = ", ".join(number(value, max(0, digits - 1)) for value in self.values)
        return number(self.value) + f" (seeds: {each})" * (len(self.values) > 1)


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
    if len(x) < INTERVAL_SEEDS:
        return Estimate(float(x.mean()), math.nan, math.nan, len(x), tuple(x.tolist()))
    half = stats.t.ppf(0.975, len(x) - 1) * stats.sem(x)
    return Estimate(float(x.mean()), float(x.mean() - half), float(x.mean() + half), len(x))


def difference(after: pd.Series, before: pd.Series) -> Estimate:
    """Between two means over all their seeds: paired if those are the same, else Welch's."""
    if after.index.equals(before.index):
        return mean(after - before)
    seeds, low, high = min(len(after), len(before)), math.nan, math.nan
    if seeds >= INTERVAL_SEEDS:
        parts = [(each.var() / len(each) + 1e-30, len(each)) for each in (after, before)]
        variance = sum(part for part, _ in parts)
        freedom = variance**2 / sum(part**2 / (n - 1) for part, n in parts)
        low, high = stats.t.interval(0.95, freedom, after.mean() - before.mean(), variance**0.5)
    return Estimate(float(after.mean() - before.mean()), float(low), float(high), seeds)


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
