import pandas as pd
from scipy.stats import ttest_rel

from ci_lib.report import contrasts

BEFORE, AFTER = [0.1, 0.5, 0.9, 0.3], [0.2, 0.61, 0.99]
RESULTS = pd.DataFrame(
    {"method": method, "head": "own", "holdout": holdout, "seed": seed, "accuracy": accuracy}
    | {"key": f"{method}{holdout}{seed}", "head_key": "own"}
    for method, holdout, values in [
        ("old", "A", BEFORE),
        ("old", "B", BEFORE),
        ("new", "A", AFTER),
        ("new", "B", AFTER[::-1]),
    ]
    for seed, accuracy in enumerate(values)
)
OLD, NEW = ("old", "own"), ("new", "own")


def test_changes_are_paired_on_the_seeds_that_both_have():
    low, high = (100 * each for each in ttest_rel(AFTER, BEFORE[:3]).confidence_interval())
    table = contrasts.table(RESULTS, {"Old": OLD, "New": NEW}, "accuracy")
    assert table.Change["A"].tolist() == ["", f"10.0 [{low:.1f}, {high:.1f}]"]


def test_a_phrase_names_a_direction_only_if_the_interval_does():
    assert contrasts.phrase(RESULTS, NEW, OLD).startswith("higher on A (10.0 ")
    assert "and not clearly different on B (10.0 " in contrasts.phrase(RESULTS, NEW, OLD)
    assert contrasts.phrase(RESULTS.query("seed == 0"), NEW, OLD).startswith("compared for one")
    assert contrasts.phrase(RESULTS, OLD, NEW).startswith("lower on A (−10.0 ")
