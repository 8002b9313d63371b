"""Heads: ways to turn a trained backbone's embeddings into class scores."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from .distortions import Distortion, mixed
from .errors import check_whole
from .metrics import Array, calibration_bias
from .names import Classes, word_table
from .streams import stream, torch_stream
from .training import Optimiser, adam, train

Scorer = Callable[[Tensor], Tensor]  # embeddings (N, D) -> class scores (N, K)


@dataclass(frozen=True)
class Frozen:
    """All that a head may learn from. It holds no held-out image."""

    embeddings: Tensor  # (N, D), of the clean training images
    labels: Tensor  # (N,), their true classes
    classes: Classes
    classifier: nn.Module  # a copy of the layer that was trained with the backbone
    seed: int
    validation: tuple[Tensor, Tensor] | None = None  # embeddings and classes of seen images
    unfrozen: Callable[[], Tensor] | None = None  # (N, D) anew, with batch norm in training mode


def own(frozen: Frozen) -> Scorer:
    """The classifier that was trained with the backbone."""
    return frozen.classifier


class AnyOne(nn.Module):
    """(B, P, D) -> (B, D): one of each image's P embeddings, at random."""

    def forward(self, embeddings: Tensor) -> Tensor:
        count, choices, _ = embeddings.shape
        return embeddings[torch.arange(count), torch.randint(choices, (count,))]


def probe(
    frozen: Frozen,
    epochs: int = 50,
    distortion: Distortion = mixed,
    optimiser: Optimiser = adam,
    watches: str = "training",
    shuffles: int = 0,
) -> Scorer:
    """The paper's probe: a new linear layer, trained on mixed labels.

    With `shuffles`, it learns as if the backbone's batch norm had been left in training mode, from
    that many embeddings of each image.
    """
    check_whole("The probe's epochs", epochs, 1, 10_000)
    with torch_stream(frozen.seed, "probe", "initialisation"):
        layer = nn.Linear(frozen.embeddings.shape[1], len(frozen.classes.names))
    targets = distortion(frozen.labels, frozen.classes, stream(frozen.seed, "probe", "copies"))
    order = stream(frozen.seed, "probe", "order")
    model: nn.Module = layer
    inputs = frozen.embeddings
    if shuffles:
        assert frozen.unfrozen
        inputs = torch.stack([frozen.unfrozen() for _ in range(shuffles)], dim=1)
        model = nn.Sequential(AnyOne(), layer)

    def validate() -> tuple[Tensor, Tensor]:
        assert frozen.validation
        return layer(frozen.validation[0]), frozen.validation[1]

    watched = validate if watches == "validation" else None
    train(model, inputs, targets, optimiser, epochs, order, validate=watched)
    return layer


def word_ridge(frozen: Frozen, penalty: float = 1e-3) -> Scorer:
    """Not in the paper: regress the words of the name on the embedding; the nearest name wins.

    `penalty` is relative to the embeddings' mean variance, so their scale does not matter.
    """
    table = torch.tensor(word_table(frozen.classes.names)).double()  # (K, W)
    x, y = frozen.embeddings.double(), table[frozen.labels]
    x_mean, y_mean = x.mean(dim=0), y.mean(dim=0)
    gram = (x - x_mean).T @ (x - x_mean)
    gram += (penalty * gram.diag().mean() + 1e-12) * torch.eye(len(gram))
    weights = torch.linalg.solve(gram, (x - x_mean).T @ (y - y_mean))
    return lambda z: -torch.cdist((z - x_mean) @ weights + y_mean, table).square()


@dataclass(frozen=True)
class Head:
    name: str = field(compare=False)
    fit: Callable[[Frozen], Scorer]
    refreshed: bool = True  # whether batch-norm statistics are recomputed after training
    calibrated: bool = False  # whether it predicts with the calibration bias added
    calibration: Callable[[Array, Array, Array], float] = calibration_bias  # which finds that bias
