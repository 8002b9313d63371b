import pandas as pd
import pytest
from scipy.stats import ttest_ind, ttest_rel

import ci_lib as ci

BEFORE, AFTER = [0.1, 0.5, 0.9, 0.3, 0.2, 0.0, 0.1], [0.2, 0.61, 0.99, 0.4, 0.3]


def frame(*runs):
    return pd.DataFrame(
        {"method": method, "head": "own", "holdout": holdout, "seed": seed, "accuracy": accuracy}
        | {"key": f"{method}{holdout}{seed}", "head_key": "own", "class_name": "a-b"}
        | {"scale": "custom", "reading": "literal", "calibrated": False}
        | {"seen_accuracy": 0.9, "curve_area": 0.5}
        for method, holdout, values in runs
        for seed, accuracy in enumerate(values)
    )


RESULTS = frame(
    ("old", "A", BEFORE), ("old", "B", BEFORE[:5]), ("new", "A", AFTER), ("new", "B", AFTER)
)


def interval(test):
    return "[{:.1f}, {:.1f}]".format(*(100 * x for x in test.confidence_interval())).replace(
        "-", "−"
    )


def test_changes_are_paired_on_the_seeds_in_common_and_given_over_all_seeds_too():
    old, new = ci.compare(RESULTS, "old").table.loc["A"].to_dict("records")
    assert (old["Seeds"], old["Paired change"], new["Seeds"]) == (7, "baseline", 5)
    assert new["Paired change"] == f"10.0 {interval(ttest_rel(AFTER, BEFORE[:5]))}"
    assert new["Change, all seeds"] == f"20.0 {interval(ttest_ind(AFTER, BEFORE, equal_var=False))}"


def test_a_sign_names_a_direction_only_if_the_interval_does():
    compared = ci.compare(RESULTS, "old")
    assert [each.value for each in compared.changes("new (own)")] == pytest.approx([0.2, 0.1])
    assert compared.signs("new (own)") == "?+"
    assert compared.signs("old (own)", "new (own)") == "?-"
    assert ci.compare(RESULTS.query("seed < 3"), "old").signs("new (own)") == "??"


def test_users_text_stays_text_in_latex_and_in_the_figure(tmp_path):
    name = r"[β_1] & 50% $\oops{"
    compared = ci.compare(frame(("old", "A", BEFORE), (name, "A", AFTER)), "old")
    assert compared.latex.isascii() and r"\oops" not in compared.latex
    rows = [line for line in compared.latex.splitlines() if line.endswith(r"\\")]
    assert [line.count(" & ") for line in rows] == [7] * 3
    compared.figure.savefig(tmp_path / "figure.png")
    assert compared.figure.axes[0].get_yticklabels()[1].get_text() == f"{name} (own)"


def test_a_calibrated_head_calibrates_them_all_and_scales_stay_apart():
    results = ci.load_results().query("study in ['reproduction', 'reliable', 'pairs']")
    table = ci.compare(results, "mixed").table
    row = table.loc["B, small", "mixed (own)"]
    rows = results.query(
        "method == 'mixed' and head == 'own' and scale == 'small' and holdout == 'B'"
    )
    assert row["Calibrated holdout %"].startswith(f"{100 * rows.calibrated_accuracy.mean():.1f} [")
    assert table.Seeds["A, paper", "reliable (words)"] == 10
    assert "Holdout %" in ci.compare(results, ("standard", "probe")).table


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((RESULTS, "odl"), "Unknown method 'odl'"),
        ((RESULTS, ("old", "probe")), "Unknown head 'probe'"),
        ((RESULTS, "Old", {"Old": ("old", "probe")}), "No results have"),
        (([], "old"), "takes a table"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ci.Problem, match=message):
        ci.compare(*arguments)


def test_seeds_that_were_pooled_under_one_key_are_all_kept(smoke_folder):
    pooled = ci.load_results(smoke_folder).assign(key="one task")
    assert set(ci.compare(pooled, "standard").table.Seeds) == {2}
