"""Distortions: from true labels to what the network is told (Eq. 2 to 4)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .errors import Problem, check_number
from .names import Classes, Similarity, check_names, similarity


@dataclass(frozen=True)
class Targets:
    """Training row r shows image `rows[r]`, and its target is `table[labels[r]]`."""

    rows: Tensor  # (R,)
    labels: Tensor  # (R,)
    table: Tensor | Callable[[int], Tensor]  # (K, K), or a function from the epoch to it


Distortion = Callable[[Tensor, Classes, np.random.Generator], Targets]


def similarity_matrix(names: Sequence[str], similarity: Similarity = similarity) -> Tensor:
    """Eq. 2: (K, K) similarities between names, with 1 on the diagonal."""
    check_names(names)
    matrix = torch.tensor([[float(similarity(a, b)) for b in names] for a in names])
    if not ((matrix >= 0) & (matrix <= 1)).all():
        raise Problem("A similarity must give a number from 0 to 1 for every pair of names.")
    return matrix.fill_diagonal_(1)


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
