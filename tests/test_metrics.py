import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ci_lib as ci
from ci_lib import metrics
from ci_lib.names import word_table
from ci_lib.shapes import PAPER_CLASSES

SEEN = np.array([True, True, True, False, False])  # seen first, so that argmax ties go to them
CLASSES = ci.hold_out(PAPER_CLASSES, ci.HOLDOUTS["B"])


@st.composite
def cases(draw):
    """Whole-number scores, so that ties are common."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    labels = np.append(rng.integers(5, size=draw(st.integers(0, 200))), [0, 4])
    return rng.integers(-4, 5, (len(labels), 5)) + 3.0 * np.eye(5)[labels], labels


def brute_force(scores, labels, bias):
    right = (scores + bias * ~SEEN).argmax(axis=1) == labels
    return right[SEEN[labels]].mean(), right[~SEEN[labels]].mean()


@given(cases(), st.integers(-30, 30))
def test_predict(case, half_steps):
    scores, bias = case[0], half_steps / 2
    assert (metrics.predict(scores, SEEN, bias) == (scores + bias * ~SEEN).argmax(axis=1)).all()


@given(cases())
def test_the_curve_has_every_point_that_a_bias_can_give(case):
    biases, seen, holdout = metrics.bias_curve(*case, SEEN)
    points = list(zip(seen, holdout, strict=True))
    assert points == [brute_force(*case, bias) for bias in biases]
    assert set(points) == {brute_force(*case, bias) for bias in np.arange(-15, 15, 0.5)}
    kept = metrics.thin_curve(seen, holdout)
    assert len(kept) == 101 and (points[kept[0]], points[kept[-1]]) == (points[0], points[-1])


@given(cases())
def test_the_area_is_the_share_of_pairs_that_one_bias_gets_right_together(case):
    scores, labels = case
    leads = scores[:, :3].max(axis=1) - scores[:, 3:].max(axis=1)
    a = leads[scores[:, :3].argmax(axis=1) == labels][:, None]
    b = leads[scores[:, 3:].argmax(axis=1) + 3 == labels]
    pairs = ((a > b).sum() + (a == b).sum() / 2) / (labels < 3).sum() / (labels >= 3).sum()
    assert metrics.curve_area(*metrics.bias_curve(*case, SEEN)[1:]) == pytest.approx(pairs)


@given(cases())
def test_calibration_takes_the_largest_bias_within_its_cost(case):
    scores, labels = (each[case[1] < 3] for each in case)
    bias = metrics.calibration_bias(scores, labels, SEEN, cost=0.1)

    def right(bias):
        return ((scores + bias * ~SEEN).argmax(axis=1) == labels).sum()

    assert right(-99) - right(bias) <= 0.1 * len(labels)
    assert right(-99) - right(bias + 0.5) > 0.1 * len(labels) or right(bias + 0.5) == 0


def test_harmonic_mean():
    assert metrics.harmonic_mean(1, 0.25) == 0.4 and metrics.harmonic_mean(0, 0) == 0


def factorisation(means):
    return metrics.factorisation(means, np.arange(12), CLASSES, np.random.default_rng(0))


def test_factorisation_on_known_embeddings():
    additive = (
        np.array(word_table(PAPER_CLASSES)) @ np.random.default_rng(1).normal(size=(7, 64)) + 5
    )
    score, shuffled = factorisation(additive)
    assert score == pytest.approx(1) and np.mean(shuffled) < 0

    # Twice as far from the centre as predicted: the error is half the distance, so R² is 3/4.
    seen = np.array(CLASSES.seen)
    additive[~seen] += additive[~seen] - additive[seen].mean(axis=0)
    assert factorisation(additive)[0] == pytest.approx(0.75)
    assert factorisation(np.eye(12))[0] < 0


def test_a_record_agrees_with_its_network(run):
    outcome = ci.execute(run, threads=1)
    test, own = run.data.load(run.classes).test, next(iter(outcome.record.heads.values()))
    scores = outcome.network.classifier(outcome.network.embed_all(test.images))
    labels, guesses = test.labels.numpy(), scores.argmax(dim=1).numpy()
    confusion, stored = np.zeros((12, 12), int), np.diag(own.correct)
    np.add.at(confusion, (labels, guesses), 1)
    for true, told, count in own.mistakes:
        stored[true, told] = count
    assert (stored == confusion).all()
    rows = ci.tidy([outcome.record]).query("head == 'own'")
    assert rows.accuracy.tolist() == [(guesses[labels == k] == k).mean() for k in (0, 11)]
    assert set(rows.seen_accuracy) == {(guesses == labels)[(labels > 0) & (labels < 11)].mean()}
    assert set(rows.train_images) == {120}
