"""Classes as Gaussians with one covariance, whose means are sums of one vector for each word.

The word vectors are fitted to the seen classes, in closed form, and then place any other class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import metrics
from ..metrics import Array
from ..names import Classes, word_table

Examples = tuple[Array, Array]  # (N, D) embeddings and (N,) classes
SHRINKAGES = 0.3, 0.03, 0.1, 0.6  # of the covariance towards a sphere; the first wins a tie
EXAMPLES = 5_000  # the most validation images whose evidence is kept


@dataclass(frozen=True)
class Scores:
    """(N, K) class scores, worked out a few rows at a time, since K may be very large."""

    evidence: Array  # (N, W)
    table: Array  # (K, W)
    bias: Array  # (K,)

    def __len__(self) -> int:
        return len(self.evidence)

    def __getitem__(self, rows: slice) -> Array:
        return np.asarray(self.evidence[rows] @ self.table.T + self.bias)


@dataclass(frozen=True)
class Gaussians:
    """With t the 0/1 vector of a class's words, its log density is t·evidence - t·overlap·t / 2."""

    weight: Array  # (D, W); an embedding's evidence for each word is x @ weight + offset
    offset: Array  # (W,)
    overlap: Array  # (W, W)
    examples: Array  # (N, W), the evidence of validation images, which calibrates any class list
    labels: Array  # (N,) their classes, so a longer list must start with the one that was fitted

    def evidence(self, embeddings: Array) -> Array:
        return np.asarray(embeddings @ self.weight + self.offset)

    def scores(self, evidence: Array, classes: Classes, calibrated: bool = True) -> Scores:
        table, seen = word_table(classes.names).astype(float), np.array(classes.seen)
        bias = -np.einsum("kw,kw->k", table @ self.overlap, table) / 2
        if calibrated:
            bias += ~seen * metrics.fair_bias(Scores(self.examples, table, bias), self.labels, seen)
        return Scores(evidence, table, bias)

    def layer(self, classes: Classes) -> tuple[Array, Array]:
        """The (K, D) weight and (K,) bias of a linear layer that gives the calibrated scores."""
        at_zero = self.scores(self.offset[None], classes)
        return at_zero.table @ self.weight.T, at_zero[:][0]


def fit_gaussians(
    train: Examples,
    validation: Examples,
    classes: Classes,
    shrinkages: Sequence[float] = SHRINKAGES,
) -> Gaussians:
    """From (N, D) embeddings and their (N,) seen classes, each of which weighs the same.

    Validation chooses the shrinkage, and scales the scores so that their softmax is a probability.
    """
    (x, labels), (shown, truth) = train, validation if len(validation[1]) else train
    shown, truth = (each[:: 1 + (len(truth) - 1) // EXAMPLES] for each in (shown, truth))
    table, weights = word_table(classes.names).astype(float), metrics.class_weights(labels)
    centre, x = x.mean(axis=0, dtype=float), x.astype(float)
    spread = x.std(axis=0)
    spread += spread.mean() / 10 or 1  # features come at any scale, and some never vary
    x -= centre
    x /= spread

    taught = np.unique(labels)
    means = np.stack([x[labels == k].mean(axis=0) for k in taught])
    usual = table[taught].mean(axis=0)
    vectors = np.linalg.lstsq(table[taught] - usual, means - means.mean(axis=0), rcond=1e-8)[0]
    origin = means.mean(axis=0) - usual @ vectors  # where a name of no words would lie
    x -= (origin + table @ vectors)[labels]
    x *= np.sqrt(weights)[:, None]
    variances, axes = np.linalg.eigh(x.T @ x)

    def fitted(shrinkage: float) -> tuple[float, Gaussians]:
        shrunk = (1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-6
        solved = axes / shrunk @ (axes.T @ vectors.T)
        weight = solved / spread[:, None]
        offset = -origin @ solved - centre @ weight
        raw = Gaussians(weight, offset, vectors @ solved, shown @ weight + offset, truth)
        scores = raw.scores(raw.examples, classes, calibrated=False)
        scale, loss = metrics.sharpness(scores, truth, np.array(classes.seen))
        scaled = {name: scale * each for name, each in vars(raw).items() if name != "labels"}
        return round(loss, 9), replace(raw, **scaled)

    return min(map(fitted, shrinkages), key=lambda each: each[0])[1]
