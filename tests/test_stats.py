import math

import numpy as np
import pandas as pd
import pytest

import ci_lib as ci
from ci_lib import stats


def test_mean_interval_by_hand():
    half = 2.776445 * (2.5 / 5) ** 0.5  # t with 4 degrees of freedom, and a variance of 2.5
    found = stats.mean([1, 2, 3, 4, 5])
    assert (found.value, found.low, found.high) == pytest.approx((3, 3 - half, 3 + half))
    assert stats.mean([0.5]).text() == "50.0" and stats.spread([0.5]).text() == "n/a"
    assert stats.mean([0, 0, 0, 0, 0.5]).text(share=True) == "10.0 [0.0, 37.8]"


def test_under_five_seeds_are_shown_in_place_of_an_interval():
    assert stats.mean([0, 0, 0.1, 0.3]).text() == "10.0 (seeds: 0, 0, 10, 30)"


def test_differences_are_paired_on_the_seeds_in_common():
    found = stats.mean(pd.Series([2.0, 11, 3, 4, 5, 50]) - pd.Series([1.0, 10, 2, 3, 4]))
    assert (found.value, found.low, found.high, found.seeds) == (1, 1, 1, 5)


@pytest.mark.parametrize("kind, deviation", [("normal", 1), ("uniform", 12**-0.5)])
def test_the_interval_of_a_spread_covers_the_truth(kind, deviation):
    samples = getattr(np.random.default_rng(0), kind)(size=(600, 20))
    covered = np.mean([each.low < deviation < each.high for each in map(stats.spread, samples)])
    assert 0.93 < covered < 0.995


def test_binomial_interval_by_hand():
    found = stats.proportion(0, 20)
    assert (found.low, found.high) == pytest.approx((0, 1 - 0.025 ** (1 / 20)))


@pytest.mark.parametrize(
    "low, high, seeds, above, below",
    [
        (1, 2, 10, "reproduced", "not reproduced"),
        (-2, -1, 10, "not reproduced", "reproduced"),
        (-1, 1, 10, "undecided", "undecided"),
        (0, 1, 10, "undecided", "undecided"),
        (1, 2, 9, "descriptive only", "descriptive only"),
    ],
)
def test_verdicts(low, high, seeds, above, below):
    estimate = stats.Estimate(math.nan, low, high, seeds)
    assert (stats.verdict(estimate, ">", 0), stats.verdict(estimate, "<", 0)) == (above, below)


def test_per_seed_refuses_to_average_unlike_things(smoke_folder):
    results = ci.load_results(smoke_folder)
    assert stats.per_seed(results, method="mixed", holdout="A", head="own").index.tolist() == [0, 1]
    for where, message in [
        ({"method": "mixed", "head": "own"}, "Several runs"),
        ({"method": "mixed", "holdout": "A"}, "Several heads"),
        ({"method": "mxed"}, "No results"),
    ]:
        with pytest.raises(ci.Problem, match=message):
            stats.per_seed(results, **where)
