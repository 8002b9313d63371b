"""The head of `factored` for scikit-learn, and a splitter that hides whole combinations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..errors import Problem, check_number, check_whole, listing
from ..metrics import Array, by_rows
from ..names import check_list, hold_out, vocabulary, words
from .gaussians import SHRINKAGES, Scores, fit_gaussians
from .worlds import hidden_in_turn, open_world, with_unseen

MAX_FEATURES = 8_192
VALIDATES = 6  # one in so many of each class's rows


class WrongType(Problem, TypeError):
    """scikit-learn expects the second."""


@contextmanager
def as_problems() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Problem(str(error)) from None
    except TypeError as error:
        raise WrongType(f"Expected dense numbers as X, and class names as y: {error}") from None


def names_of(labels: Array) -> list[str]:
    """A number is a name of one word, whatever its sign."""
    return [x if isinstance(x, str) else str(x).replace("-", "minus") for x in labels.tolist()]


class CompositionalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Names embeddings with combinations of words, some of which have no training rows.

    `unseen` lists those, or is "all" for every combination of the words in `y`. `shrinkage`, from
    0 to 1, pulls the covariance towards a sphere; None chooses it. A sixth of each class's rows
    are set aside for that choice and for the calibration.
    """

    def __init__(self, unseen: Sequence[str] | str = "all", shrinkage: float | None = None):
        self.unseen, self.shrinkage = unseen, shrinkage

    def fit(self, X: Any, y: Any) -> "CompositionalClassifier":
        with as_problems():
            X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
            check_classification_targets(y)
        check_whole("The number of features", X.shape[1], 1, MAX_FEATURES)
        if self.shrinkage is not None:
            check_number("shrinkage", self.shrinkage, 0, 1)
        taught, labels = np.unique(y, return_inverse=True)
        seen = hold_out(names_of(taught), [])
        if isinstance(self.unseen, str) and self.unseen == "all":
            self.world_ = open_world(seen)
        else:
            check_list(self.unseen)
            self.world_, known = with_unseen(seen, self.unseen), set(map(words, seen.names))
            if trained := [name for name in self.unseen if words(name) in known]:
                raise Problem(
                    f"y has rows of {listing(trained)}. Drop them, or they are not unseen."
                )
        every = np.array([*taught, *self.world_.holdout], object) if self.world_.holdout else taught
        order = every.argsort()
        self.classes_ = every[order]

        rows = np.random.default_rng(0).permutation(len(labels))
        rows = rows[labels[rows].argsort(kind="stable")]
        place = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
        train, validation = rows[place % VALIDATES != 2], rows[place % VALIDATES == 2]
        self.gaussians_ = fit_gaussians(
            (X[train], labels[train]),
            (X[validation], labels[validation]),
            seen,
            SHRINKAGES if self.shrinkage is None else [self.shrinkage],
        )
        scores = self.gaussians_.scores(np.empty(0), self.world_)
        self.table_, self.bias_ = scores.table[order], scores.bias[order]
        return self

    def _evidence(self, X: Any) -> Array:
        check_is_fitted(self)
        with as_problems():
            return self.gaussians_.evidence(validate_data(self, X, reset=False))

    def _scores(self, X: Any) -> Scores:
        return Scores(self._evidence(X), self.table_, self.bias_)

    def predict(self, X: Any) -> Array:
        best = [rows.argmax(axis=1) for rows in by_rows(self._scores(X))]
        return np.asarray(self.classes_[np.concatenate(best)])

    def predict_proba(self, X: Any) -> Array:
        """(N, K), in the order of `classes_`."""
        return np.asarray(softmax(self._scores(X)[:], axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Combinations in `y` that were not named count as unseen classes too."""
        evidence = self._evidence(X)
        with as_problems():
            truth = names_of(column_or_1d(y))
        check_whole("The number of labels", len(truth), len(evidence), len(evidence))
        known = set(vocabulary(self.world_.names))
        world = with_unseen(self.world_, [name for name in truth if words(name) <= known])
        best = [rows.argmax(axis=1) for rows in by_rows(self.gaussians_.scores(evidence, world))]
        guesses = (world.names[k] for k in np.concatenate(best))
        right = [words(a) == words(b) for a, b in zip(guesses, truth, strict=True)]
        return float(np.average(right, weights=sample_weight))


class LeaveCombinationsOut(BaseCrossValidator):  # type: ignore[misc]
    """Each test fold is all the rows of some classes, whose words all stay in the training fold."""

    def __init__(self, n_splits: int = 5, random_state: int = 0):
        check_whole("n_splits", n_splits, 2, 10_000)
        check_whole("random_state", random_state, 0, 2**32)
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Array]:
        with as_problems():
            names = names_of(column_or_1d(y))
        folds = hidden_in_turn(hold_out(sorted(set(names)), []), self.n_splits, self.random_state)
        if len(folds) < self.n_splits:
            raise Problem(f"Only {len(folds)} classes can be hidden, so lower n_splits to that.")
        return (np.isin(names, fold) for fold in folds)
