"""Distortions: from true labels to what the network is told (Eq. 2 to 4)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .errors import Problem, check_number
from .names import Classes, Similarity, check_names, similarity, word_table


@dataclass(frozen=True)
class Targets:
    """Training row r shows image `rows[r]`, and its target is `table[labels[r]]`."""

    rows: Tensor  # (R,)
    labels: Tensor  # (R,)
    table: Tensor | Callable[[int], Tensor]  # (K, K), or a function from the epoch to it
    redraw: Callable[[], "Targets"] | None = None  # new rows and labels for each later epoch

    def of(self, images: Tensor) -> "Targets":
        """The same targets, where image n stands for image `images[n]`."""
        draw = self.redraw
        redraw = (lambda: draw().of(images)) if draw else None
        return replace(self, rows=images[self.rows], redraw=redraw)


Distortion = Callable[[Tensor, Classes, np.random.Generator], Targets]


def similarity_matrix(names: Sequence[str], similarity: Similarity = similarity) -> Tensor:
    """Eq. 2: (K, K) similarities between names, with 1 on the diagonal."""
    check_names(names)
    matrix = torch.tensor([[float(similarity(a, b)) for b in names] for a in names])
    # A cosine can be off by a rounding error, which is no reason to refuse it.
    for i, j in (~((matrix > -1e-5) & (matrix < 1 + 1e-5))).nonzero()[:1].tolist():
        raise Problem(
            f"A similarity must be from 0 to 1, but that of {names[i]!r} and {names[j]!r} is "
            f"{matrix[i, j]:.6g}."
        )
    return matrix.clamp(0, 1).fill_diagonal_(1)


def mixed_labels(names: Sequence[str], similarity: Similarity = similarity) -> Tensor:
    """Eq. 3: (K, K) soft targets. Row j is the target of class j, and sums to 1."""
    matrix = similarity_matrix(names, similarity)
    return matrix / matrix.sum(dim=1, keepdim=True)


def one_hot(labels: Tensor, classes: Classes, rng: np.random.Generator) -> Targets:
    """No distortion."""
    return Targets(torch.arange(len(labels)), labels, torch.eye(len(classes.names)))


def mixed(
    labels: Tensor, classes: Classes, rng: np.random.Generator, similarity: Similarity = similarity
) -> Targets:
    """Soft targets. Held-out classes get their share of the mass: that is the mechanism."""
    return Targets(torch.arange(len(labels)), labels, mixed_labels(classes.names, similarity))


def expanded(
    labels: Tensor,
    classes: Classes,
    rng: np.random.Generator,
    beta: float = 0.2,
    similarity: Similarity = similarity,
) -> Targets:
    """Eq. 4: an image of class j is copied as seen class i with probability beta * S(j, i)."""
    check_number("beta", beta, 0, 1)
    chance = beta * similarity_matrix(classes.names, similarity).fill_diagonal_(0)
    chance *= torch.tensor(classes.seen)
    draws = torch.from_numpy(rng.random((len(labels), len(classes.names)), np.float32))
    copied, false_labels = torch.nonzero(draws < chance[labels], as_tuple=True)
    true = one_hot(labels, classes, rng)
    return Targets(torch.cat([true.rows, copied]), torch.cat([labels, false_labels]), true.table)


def random_copies(
    labels: Tensor,
    classes: Classes,
    rng: np.random.Generator,
    beta: float = 0.2,
    similarity: Similarity = similarity,
) -> Targets:
    """The control: the same copies as `expanded`, each given any other seen class at random."""
    targets = expanded(labels, classes, rng, beta, similarity)
    seen = torch.tensor(classes.seen).nonzero().flatten()
    true_place = torch.searchsorted(seen, labels[targets.rows[len(labels) :]])
    shift = torch.from_numpy(rng.integers(1, len(seen), len(true_place)))
    return replace(targets, labels=torch.cat([labels, seen[(true_place + shift) % len(seen)]]))


def additive_labels(names: Sequence[str], keep: float = 0.8) -> Tensor:
    """Not in the paper: (K, K) soft targets that fall by one factor for each word that differs.

    Their logarithms are sums over words, so a network can meet them with one feature a word.
    The factor is such that the true class keeps `keep` on average, however many classes there are.
    """
    check_names(names)
    check_number("keep", keep, 0.01, 0.99)
    has = torch.tensor(word_table(names)).float()
    differing = has @ (1 - has).T + (1 - has) @ has.T
    low, high = 0.0, 20.0
    for _ in range(20):  # bisection: the steeper the fall, the more the true class keeps
        steepness = (low + high) / 2
        table = (-steepness * differing).softmax(dim=1)
        low, high = (steepness, high) if table.diag().mean() < keep else (low, steepness)
    return table


def additive(
    labels: Tensor, classes: Classes, rng: np.random.Generator, keep: float = 0.8
) -> Targets:
    """Soft targets from `additive_labels`."""
    return Targets(torch.arange(len(labels)), labels, additive_labels(classes.names, keep))
