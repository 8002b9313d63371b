"""The numbers that papers on compositional zero-shot learning report."""

from itertools import compress
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .. import metrics
from ..errors import Problem, listing
from ..factored.gaussians import Scores
from ..factored.worlds import factors
from ..metrics import Array
from ..names import Classes, words

BINS = 15  # of confidence, for the calibration error


def evaluate(scores: Any, labels: Any, classes: Classes, balanced: bool = False) -> dict[str, Any]:
    """Judge (N, K) `scores` against N `labels`, which are names or places in `classes.names`.

    Every image weighs the same, or if `balanced` every class. A value is None if no image measures
    it. The calibration errors take the scores for logits, unless they are probabilities.
    """
    scores, labels = checked(scores, labels, classes)
    seen, guesses, sure = np.array(classes.seen), [], []
    for rows in metrics.by_rows(scores):
        if not np.isfinite(top := rows.max(axis=1)).all():
            raise Problem("A row of the scores has NaN, infinity, or nothing above minus infinity.")
        guesses.append(metrics.predict(rows, seen) if classes.holdout else rows.argmax(axis=1))
        are_shares = rows.min() >= 0 and np.allclose(rows.sum(axis=1), 1, atol=0.01)
        sure.append(top if are_shares else np.exp(top - logsumexp(rows, axis=1)))
    guess, confidence = np.concatenate(guesses), np.concatenate(sure)
    weights = metrics.class_weights(labels) if balanced else np.ones(len(labels))

    found: dict[str, Any] = {}
    for kind, chosen in (("seen", seen[labels]), ("unseen", ~seen[labels])):
        right, weight = (guess == labels)[chosen], weights[chosen]
        found[kind] = float(np.average(right, weights=weight)) if chosen.any() else None
        error = calibration_error(confidence[chosen], right, weight) if chosen.any() else None
        found[f"{kind}_calibration_error"] = error
    titles = "harmonic_mean", "oracle_best_seen", "oracle_best_unseen", "oracle_best_harmonic_mean"
    found |= dict.fromkeys([*titles, "auc"])
    if None not in (found["seen"], found["unseen"]):
        _, on_seen, on_unseen = metrics.bias_curve(scores, labels, seen, weights)
        found |= {
            "harmonic_mean": metrics.harmonic_mean(found["seen"], found["unseen"]),
            "oracle_best_seen": float(on_seen[0]),
            "oracle_best_unseen": float(on_unseen[-1]),
            "oracle_best_harmonic_mean": float(max(map(metrics.harmonic_mean, on_seen, on_unseen))),
            "auc": metrics.curve_area(on_seen, on_unseen),
        }
    found["factors"] = {}
    for factor, its_words in factors(classes.names).items():
        word = np.array(
            [min(words(name).intersection(its_words), default="") for name in classes.names]
        )
        found["factors"][factor] = float(np.average(word[guess] == word[labels], weights=weights))
    return found


def calibration_error(confidence: Array, right: Array, weights: Array) -> float:
    """The mean gap between confidence and accuracy, over bins of confidence."""
    bins = np.minimum(BINS * confidence, BINS - 1).astype(int)
    return float(abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())


def checked(scores: Any, labels: Any, classes: Classes) -> tuple[Array | Scores, Array]:
    if not isinstance(classes, Classes):
        raise Problem("classes must say which are unseen: pass ci.hold_out(names, unseen).")
    if hasattr(scores, "detach"):  # a tensor, on any device; NumPy lacks bfloat16
        scores = (scores.float() if scores.element_size() < 4 else scores).detach().cpu()
    try:
        labels = np.asarray(labels.cpu() if hasattr(labels, "detach") else labels)
        scores = scores if isinstance(scores, Scores) else np.asarray(scores)
    except ValueError as error:
        raise Problem(f"The scores and labels must be arrays: {error}") from None
    if labels.ndim != 1 or not len(labels):
        raise Problem(f"Expected one label for each image, not an array of shape {labels.shape}.")
    shape = len(labels), len(classes.names)
    if isinstance(scores, np.ndarray) and (scores.shape != shape or scores.dtype.kind not in "fiu"):
        raise Problem(
            f"The scores must be numbers of shape {shape}, a row for each label and a column for "
            f"each class, not {scores.dtype} of shape {scores.shape}."
        )
    given = labels.tolist()
    if labels.dtype.kind not in "iu":
        places = {words(name): k for k, name in enumerate(classes.names)}
        labels = np.array([places.get(words(name), -1) for name in given])
    if (unknown := (labels < 0) | (labels >= shape[1])).any():
        raise Problem(f"These labels are not classes: {listing(set(compress(given, unknown)), 5)}.")
    return scores, labels.astype(int)
