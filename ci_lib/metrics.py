"""Scores: accuracy under a bias on the held-out classes, and how additive an embedding is.

Throughout, `scores` is (N, K), `labels` is (N,), and `seen` is a (K,) mask of the seen classes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .names import Classes, word_table

Array = NDArray[Any]
CALIBRATION_COST = 0.01
SHUFFLES = 200


class Rows(Protocol):
    """An (N, K) array, or anything else that gives slices of one."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


def by_rows(scores: Rows) -> Iterator[Array]:
    """A few million scores at a time, which bounds the memory that work on them takes."""
    step = 1 + 2_000_000 // scores[:1].shape[1]
    return (scores[start : start + step] for start in range(0, max(1, len(scores)), step))


def contenders(scores: Rows, seen: Array) -> tuple[Array, Array, Array]:
    """For each image: the best seen class, the best held-out class, and the first one's lead."""
    found = []
    for part in by_rows(scores):
        inside, outside = (np.flatnonzero(m)[part[:, m].argmax(axis=1)] for m in (seen, ~seen))
        rows = np.arange(len(part))
        lead = part[rows, inside].astype(float) - part[rows, outside]
        found.append((inside, outside, lead))
    inside, outside, lead = map(np.concatenate, zip(*found, strict=True))
    return inside, outside, lead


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


def class_weights(labels: Array) -> Array:
    """(N,) weights that sum to 1, and give each class that has images the same share."""
    sizes = np.bincount(labels)
    return np.asarray(1 / (sizes[labels] * np.count_nonzero(sizes)))


def calibration_bias(
    scores: Array, labels: Array, seen: Array, cost: float = CALIBRATION_COST
) -> float:
    """The largest bias at which held-out classes spoil at most `cost` of these seen images."""
    if seen.all() or not len(labels):
        return 0.0
    best_seen, _, lead = contenders(scores, seen)
    leads = np.sort(lead[best_seen == labels])
    return float(leads[min(int(cost * len(labels)), len(leads) - 1)]) if len(leads) else 0.0


def sharpness(scores: Rows, labels: Array, seen: Array) -> tuple[float, float]:
    """The factor that makes the scores of seen classes the best logits, and its log loss."""
    from scipy.optimize import minimize_scalar  # here, so that `load_results` does not wait
    from scipy.special import logsumexp

    step = 1 + len(labels) // 2_000
    starts, labels = range(0, len(labels), 100 * step), labels[::step]
    logits = np.concatenate(
        [scores[n : n + 100 * step : step][:, seen] for n in starts], dtype=float
    )
    logits -= logits.mean(axis=1, keepdims=True)
    doubt = 1 / (len(labels) + 2)  # without it, a faultless validation would give certainty
    true = (1 - doubt) * logits[np.arange(len(labels)), seen.cumsum()[labels] - 1]
    unit, weights = 1 / (logits.std() or 1), class_weights(labels)

    def loss(power: float) -> float:
        return float(weights @ (logsumexp(unit * 2**power * logits, 1) - unit * 2**power * true))

    best = minimize_scalar(loss, bounds=(-4, 7), options={"xatol": 0.02})
    return float(unit * 2**best.x), float(best.fun)


def fair_bias(scores: Rows, labels: Array, seen: Array) -> float:
    """The bias at which an unseen class wins wrongly 1.5 times as often as a seen class does.

    A head that seldom errs thus spends little, and so does one with few unseen classes. Together
    they add at most 60% to its errors, and the odds of each rise at most fourfold.
    """
    if seen.all() or not len(labels):
        return 0.0
    best_seen, _, lead = contenders(scores, seen)
    right, weights = best_seen == labels, class_weights(labels)
    if not right.any():
        return 0.0
    errors = weights[~right].sum()
    cost = min(errors, 1 - errors) * min(1.5 * (~seen).sum() / seen.sum(), 0.6)
    spoilt = np.quantile(
        lead[right], cost / (1 - errors), method="inverted_cdf", weights=weights[right]
    )
    return float(min(spoilt, np.log(4) / sharpness(scores, labels, seen)[0]))


def bias_curve(
    scores: Rows, labels: Array, seen: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Bias, seen accuracy and holdout accuracy, at every bias where a prediction changes."""
    best_seen, best_unseen, lead = contenders(scores, seen)
    biases, places = np.unique(lead, return_inverse=True)
    weights = np.ones(len(labels)) if weights is None else weights
    lost, gained = (
        np.bincount(places + 1, weights * (best == labels)).cumsum()
        for best in (best_seen, best_unseen)
    )
    on_seen, on_holdout = weights[seen[labels]].sum(), weights[~seen[labels]].sum()
    return np.append(biases, biases[-1] + 1), (lost[-1] - lost) / on_seen, gained / on_holdout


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
    seen, table = np.array(classes.seen), word_table(classes.names).astype(float)
    by_class = [embeddings[labels == k].mean(0, np.float64) for k in range(len(seen))]
    means = np.stack(by_class)
    shuffled, mixed_up = [], table.copy()
    for _ in range(SHUFFLES):
        mixed_up[seen] = rng.permutation(table[seen])
        shuffled.append(additive_fit(means, mixed_up, seen))
    return additive_fit(means, table, seen), shuffled
