"""The one path from data to scores, which sweeps and `fit` share: train, embed, fit heads."""

import copy
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from .. import metrics
from ..data import Dataset
from ..errors import Problem
from ..heads import Frozen, Head, Scorer
from ..model import Network
from ..speed.folding import fastest
from ..speed.hardware import Hardware
from ..streams import stream, torch_stream
from ..training import History, OnEpoch, batch_loss, cross_entropy, refresh_batch_norm, train
from .plans import Run

HEAD_ROWS = 30_000  # the most that a head of a balanced run learns from, which bounds its memory


@dataclass(frozen=True)
class Trained:
    """A backbone after training, and its (N, D) embeddings of the three splits."""

    network: Network  # with refreshed batch-norm statistics
    data: Dataset
    embeddings: list[Tensor]
    stale: list[Tensor] | None = None  # the same before the refresh, if a head asks for them
    history: History | None = None  # None, like the rest, if it was not trained here
    checkpoint: bytes = b""  # safetensors, as training left it
    seconds: float = 0


@dataclass(frozen=True)
class Predictor:
    """A fitted head. Validation images set its biases; test images set nothing."""

    scorer: Scorer
    bias: float  # what it adds to the held-out classes' scores when it predicts
    common_bias: float  # from the calibration under which all heads are compared
    sharpness: float  # times its scores, this gives logits
    validation_scores: metrics.Array  # (N, K), without any bias
    test_scores: metrics.Array


def train_network(
    run: Run,
    hardware: Hardware,
    on_epoch: OnEpoch | None = None,
    checkpoint: bytes | None = None,
    portable: bool = False,
) -> Trained:
    """Train `run`, or load its `checkpoint`. Then refresh batch norm, and embed every image.

    If `portable`, all that follows training is in float32, as on any machine that loads it later.
    """
    with torch_stream(run.seed, "initialisation"):
        data, method, names = run.data.load(run.classes), run.method, run.data.names
        check_data(run, data)
        network = Network(
            (lambda size: wrap(size, run.backbone)) if (wrap := method.wrap) else run.backbone,
            run.data.size,
            len(names),
            hardware.precision,
            method.saturation,
            lambda width, _: method.classifier(width, names),
        ).on(hardware.device)
        start, history = time.perf_counter(), None
        if not run.epochs:
            history, checkpoint = History([], [], 0, 0), b""
        elif checkpoint:
            network.load_state_dict(safetensors.torch.load(checkpoint))
        else:
            history = train_backbone(run, network, data, on_epoch, hardware.compiled)
            checkpoint = safetensors.torch.save(network.weights())
        seconds = time.perf_counter() - start

        def embed() -> list[Tensor]:
            splits = data.train, data.validation, data.test
            return [network.embed_all(split.images).cpu() for split in splits]

        network.precision = "float32" if portable else network.precision
        stale = None if all(head.refreshed for head in method.heads) else embed()
        if run.epochs:
            images = data.train.images.to(network.device)
            refresh_batch_norm(network, images, stream(run.seed, "refresh"), run.batch)
        return Trained(network, data, embed(), stale, history, checkpoint, seconds)


def check_data(run: Run, data: Dataset) -> None:
    """Targets are made from a source's counts, so images in another order would be mislabelled."""
    for name, counts in run.data.counts(run.classes).items():
        split, side = getattr(data, name), run.data.size
        if split.labels.tolist() != np.repeat(range(len(counts)), counts).tolist():
            raise Problem(f"The source's {name} split must be in class order, as `counts` says.")
        if (split.images.dtype, split.images.shape) != (torch.uint8, (sum(counts), 3, side, side)):
            raise Problem(f"The source's {name} images must be uint8, of shape (N, 3, size, size).")
        may_have_them = name == "test" or (name == "train" and run.oracle)
        if not may_have_them and np.dot(counts, np.logical_not(run.classes.seen)):
            raise Problem(f"The source's {name} split has images of a held-out class.")


def train_backbone(
    run: Run, network: Network, data: Dataset, on_epoch: OnEpoch | None, compiled: bool
) -> History:
    method, images = run.method, data.train.images.to(network.device)
    model, inputs = (network, images) if method.augment else fastest(network, images)
    plain = method.loss is cross_entropy and not method.augment
    watched = data.validation.images.to(network.device)

    def validate() -> tuple[Tensor, Tensor]:
        return network.classifier(network.embed_all(watched)), data.validation.labels

    return train(
        model,
        inputs,
        run.targets().of(run.examples()[0]),
        method.optimiser,
        run.epochs,
        stream(run.seed, "order"),
        run.batch,
        on_epoch,
        validate if method.watches == "validation" else None,
        None if plain else partial(batch_loss, model, method.loss, method.augment),
        compiled and plain,
    )


def fit_head(run: Run, head: Head, trained: Trained) -> Predictor:
    """It gets copies and a random stream of its own, so that it cannot disturb another head."""
    data, seen = trained.data, np.array(run.classes.seen)
    embeddings = trained.embeddings if head.refreshed else trained.stale
    assert embeddings
    on_train, on_validation, on_test = embeddings
    rows = run.examples()[0]
    rows = rows[:: 1 + run.balanced * len(rows) // HEAD_ROWS]
    frozen = Frozen(
        on_train[rows],
        data.train.labels[rows],
        run.classes,
        copy.deepcopy(trained.network.classifier).cpu(),
        run.seed,
        (on_validation.clone(), data.validation.labels.clone()),
        lambda: trained.network.embed_unfrozen(data.train.images, run.batch)[rows],
    )
    with torch_stream(run.seed, "head"):
        scorer = head.fit(frozen)
    if isinstance(scorer, torch.nn.Module):
        scorer.eval()  # in training mode, batch norm would learn from the test images
    with torch.no_grad():
        validation, test = (scorer(each.clone()).numpy() for each in (on_validation, on_test))
    if not (np.isfinite(validation).all() and np.isfinite(test).all()):
        raise Problem(
            f"Training diverged: the head {head.name!r} gives scores that are not finite."
        )
    known = validation, data.validation.labels.numpy(), seen
    bias = head.calibration(*known) if head.calibrated else 0.0
    sharpness = metrics.sharpness(*known)[0] if len(validation) else 1.0
    return Predictor(scorer, bias, metrics.calibration_bias(*known), sharpness, validation, test)
