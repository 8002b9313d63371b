import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ci_lib as ci

CLASSES = ci.hold_out(ci.grid(["old", "new", "wet"], ["cat", "car"]), ["old-cat", "wet-car"])
SEEN = np.array(CLASSES.seen)


def brute_force(scores, labels, balanced):
    """Try a bias between every two differences of scores, and count with plain loops."""

    def at(bias):
        right = [[] for _ in SEEN]
        for row, label in zip(scores, labels, strict=True):
            best = max(range(6), key=lambda k: (row[k] + bias * (not SEEN[k]), SEEN[k]))
            right[label].append(best == label)
        kinds = ([right[k] for k in range(6) if SEEN[k] == kind] for kind in (True, False))
        return [np.mean(list(map(np.mean, k)) if balanced else sum(k, [])) for k in kinds]

    def harmonic(a, b):
        return 2 * a * b / (a + b) if a + b else 0

    curve = [at(bias) for bias in np.arange(-9.5, 10)]
    steps = zip(curve, curve[1:], strict=False)
    return {
        "seen": at(0)[0],
        "unseen": at(0)[1],
        "harmonic_mean": harmonic(*at(0)),
        "oracle_best_seen": max(each[0] for each in curve),
        "oracle_best_unseen": max(each[1] for each in curve),
        "oracle_best_harmonic_mean": max(harmonic(*each) for each in curve),
        "auc": sum((a[0] + b[0]) / 2 * (b[1] - a[1]) for a, b in steps),
    }


@given(st.integers(0, 10**6), st.booleans())
def test_it_agrees_with_brute_force_even_on_ties(seed, balanced):
    rng = np.random.default_rng(seed)
    labels = np.append(range(6), rng.integers(6, size=20))
    scores = rng.integers(5, size=(26, 6)) + 2 * np.eye(6)[labels]
    found, expected = (
        ci.evaluate(scores, labels, CLASSES, balanced),
        brute_force(scores, labels, balanced),
    )
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_factors_and_calibration_by_hand():
    odds = np.full((4, 6), 0.04)
    odds[range(4), [0, 0, 1, 2]] = 0.8  # old-cat twice, old-car, new-cat
    labels = ["Old Cat", "old-cat", "new-car", "new-cat"]
    found = ci.evaluate(torch.tensor(odds, requires_grad=True).log(), labels, CLASSES)
    assert found["factors"] == {"new, old, wet": 0.75, "car, cat": 1}
    errors = found["seen_calibration_error"], found["unseen_calibration_error"]
    assert errors == pytest.approx((0.3, 0.2))
    on_seen = ci.evaluate(odds[2:], labels[2:], CLASSES)
    assert on_seen["auc"] is None and on_seen["seen_calibration_error"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    "scores, labels, classes, message",
    [
        (np.zeros((2, 5)), [0, 1], CLASSES, r"shape \(2, 6\)"),
        (np.full((2, 6), np.nan), [0, 1], CLASSES, "NaN"),
        (np.zeros((2, 6)), [0, -1], CLASSES, "not classes: -1"),
        (np.zeros((2, 6)), ["old cat", "dry cat"], CLASSES, "dry cat"),
        (np.zeros((2, 6)), [0.5, 1], CLASSES, "must be text"),
        (np.zeros((2, 6)), [0, 1], CLASSES.names, "hold_out"),
        (None, None, CLASSES, "one label"),
    ],
)
def test_bad_input_names_its_cause(scores, labels, classes, message):
    with pytest.raises(ci.Problem, match=message):
        ci.evaluate(scores, labels, classes)


def test_explicit_factors_keep_their_words():
    values = [(a, b) for a in ("orange", "dark green") for b in ("orange", "Mid-Calf")]
    names = [ci.class_name(colour=a, thing=b) for a, b in values]
    found = ci.evaluate(np.eye(4)[[0, 0, 2, 2]], names, ci.hold_out(names, names[:1]))
    assert found["factors"] == {"colour": 1, "thing": 0.5}
