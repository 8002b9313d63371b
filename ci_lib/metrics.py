"""Scores: accuracy under a bias on the held-out classes, and how additive an embedding is.

Throughout, `scores` is (N, K), `labels` is (N,), and `seen` is a (K,) mask of the seen classes.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .names import Classes, word_table

Array = NDArray[Any]
CALIBRATION_COST = 0.01
SHUFFLES = 200


def contenders(scores: Array, seen: Array) -> tuple[Array, Array, Array]:
    """For each image: the best seen class, the best held-out class, and the first one's lead."""
    inside, outside = (
        np.flatnonzero(mask)[scores[:, mask].argmax(axis=1)] for mask in (seen, ~seen)
    )
    rows = np.arange(len(scores))
    return inside, outside, scores[rows, inside].astype(np.float64) - scores[rows, outside]


def predict(scores: Array, seen: Array, bias: float = 0) -> Array:
    """The top class once `bias` is added to every held-out score. A tie goes to the seen class."""
    best_seen, best_unseen, lead = contenders(scores, seen)
    return np.where(bias > lead, best_unseen, best_seen)


def confusion(
    labels: Array, guesses: Array, classes: int
) -> tuple[list[int], list[tuple[int, int, int]]]:
    """The right guesses of each class, and the rest as (true class, guessed class, count)."""
    pairs = Counter(zip(labels.tolist(), guesses.tolist(), strict=True))
    mistakes = [(true, told, n) for (true, told), n in sorted(pairs.items()) if true != told]
    return [pairs[k, k] for k in range(classes)], mistakes


def right_among_seen(scores: Array, labels: Array, seen: Array) -> Array:
    """(N,) whether the true class beats the other seen ones."""
    return np.asarray(np.where(seen, scores, -np.inf).argmax(axis=1) == labels)


def balanced_accuracy(right: Array, labels: Array) -> float:
    """The mean of the accuracies of the classes that have images."""
    sizes = np.bincount(labels)
    return float((right / sizes[labels]).sum() / max(1, np.count_nonzero(sizes)))


def calibration_bias(
    scores: Array, labels: Array, seen: Array, cost: float = CALIBRATION_COST, up_to: float = 0
) -> float:
    """The largest bias at which held-out classes spoil at most `cost` of these seen images.

    A head that often errs is also unsure of what it never saw. So the cost may rise to the share
    that is wrong already, but to no more than `up_to` of the share that is right.
    """
    if seen.all() or not len(labels):
        return 0.0
    best_seen, _, lead = contenders(scores, seen)
    leads = np.sort(lead[best_seen == labels])
    spoilt = max(cost * len(labels), min(len(labels) - len(leads), up_to * len(leads)))
    return float(leads[min(int(spoilt), len(leads) - 1)]) if len(leads) else 0.0


def bias_curve(scores: Array, labels: Array, seen: Array) -> tuple[Array, Array, Array]:
    """Bias, seen accuracy and holdout accuracy, at every bias where a prediction changes."""
    best_seen, best_unseen, lead = contenders(scores, seen)
    biases = np.unique(lead)
    biases = np.append(biases, biases[-1] + 1)
    seen_leads = np.sort(lead[best_seen == labels])
    unseen_leads = np.sort(lead[best_unseen == labels])
    kept = len(seen_leads) - np.searchsorted(seen_leads, biases)
    gained = np.searchsorted(unseen_leads, biases)
    return biases, kept / seen[labels].sum(), gained / (~seen[labels]).sum()


def curve_area(seen_accuracy: Array, holdout_accuracy: Array) -> float:
    """The area under a whole `bias_curve`: 1 if some bias gets every image right."""
    return float(np.trapezoid(seen_accuracy, holdout_accuracy))


def thin_curve(seen_accuracy: Array, holdout_accuracy: Array, points: int = 101) -> Array:
    """Indices of `points` points of a `bias_curve`, evenly spaced along its length."""
    travelled = holdout_accuracy + (seen_accuracy[0] - seen_accuracy)
    return np.searchsorted(travelled, np.linspace(0, travelled[-1], points))


def harmonic_mean(a: float, b: float) -> float:
    return 2 * a * b / (a + b) if a + b else 0.0


def additive_fit(means: Array, table: Array, seen: Array) -> float:
    """R² of the held-out class means (K, D), predicted as sums of one vector per word.

    The word vectors are fitted to the seen means alone. 1 is exact; 0 is no better than
    answering with the average seen class.
    """
    means, table = means - means[seen].mean(axis=0), table - table[seen].mean(axis=0)
    vectors = np.linalg.lstsq(table[seen], means[seen], rcond=1e-8)[0]
    error = np.square(table[~seen] @ vectors - means[~seen]).sum()
    return float(1 - error / spread) if (spread := np.square(means[~seen]).sum()) else 0.0


def factorisation(
    embeddings: Array, labels: Array, classes: Classes, rng: np.random.Generator
) -> tuple[float, Sequence[float]]:
    """`additive_fit` with the true names, and with the seen classes' names shuffled."""
    seen, table = np.array(classes.seen), np.array(word_table(classes.names), float)
    means = np.stack([embeddings[labels == k].mean(0, np.float64) for k in range(len(seen))])
    shuffled, mixed_up = [], table.copy()
    for _ in range(SHUFFLES):
        mixed_up[seen] = rng.permutation(table[seen])
        shuffled.append(additive_fit(means, mixed_up, seen))
    return additive_fit(means, table, seen), shuffled
