"""Train a method and its one-hot baseline on photos. Test images are scored, and decide nothing."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..distortions import Distortion, Targets, one_hot, similarity_matrix, thickened
from ..hardware import Hardware
from ..heads import Frozen, Scorer, own, probe, word_ridge
from ..model import Network
from ..names import Classes
from ..runs import embed_splits, train_backbone
from ..settings import METHODS, RELIABLE, UNFADED, Method, Run
from ..streams import stream, torch_stream
from ..training import one_cycle, refresh_batch_norm
from .last_layer import as_layer, balanced, calibrate, evened, right_among_seen
from .light import with_validation_relit
from .models import Description, embed_files
from .source import Photos

Fit = Callable[[Frozen], Scorer]
Embedded = tuple[Network, list[Tensor]]  # with (N, D) embeddings of each of the three splits

# Faded colour and strong weight decay make words add, but can stop hard images from being learnt.
# So `reliable` gives way to this, if this does clearly better on the seen validation images.
GENTLE = replace(UNFADED, name="reliable, gentle", optimiser=partial(one_cycle, weight_decay=0.1))
CLEAR_SHARE, CLEAR_IMAGES = 0.01, 4  # "clearly" is by more than both
BASELINE = Method("one-hot")
HEAD_ROWS = 30_000  # the most that a head learns from, which bounds its memory
PENALTIES = 1e-1, 1, 1e-2, 10, 1e-3  # of the word head; validation picks one, the first on a tie


@dataclass(frozen=True)
class Learnt:
    name: str
    network: Network  # with its head as the last layer
    validation: float  # accuracy among the seen classes; NaN without images
    test_scores: Tensor  # (N, K)


def with_small_classes_repeated(
    labels: Tensor, classes: Classes, rng: np.random.Generator, distortion: Distortion
) -> Targets:
    rows = evened(labels)
    targets = distortion(labels[rows], classes, rng)
    return replace(targets, rows=rows[targets.rows])


@dataclass(frozen=True)
class Learner:
    photos: Photos
    description: Description
    epochs: int
    seed: int
    hardware: Hardware

    def method(self, name: str) -> Learnt:
        if name == "reliable":
            heads: list[Fit] = [partial(word_ridge, penalty=penalty) for penalty in PENALTIES]
            first = self.learn(RELIABLE, heads)
            images = max(1, len(self.photos.data.validation.labels))
            to_beat = first.validation + max(CLEAR_SHARE, CLEAR_IMAGES / images)
            if self.description.pretrained or not to_beat < 1:
                return first
            second = self.learn(GENTLE, heads)
            return second if second.validation > to_beat else first
        method = METHODS[name]
        if name in ("expanded", "random"):  # with many classes, false copies would swamp true ones
            relatives = float(similarity_matrix(self.photos.names).sum(dim=1).mean())
            beta = min(0.2, 1 / relatives)
            method = replace(method, distortion=partial(method.distortion, beta=beta))  # type: ignore[call-arg]
        if name == "mixed":
            method = replace(method, distortion=thickened)
            if not self.description.pretrained:
                return self.learn(method, [own])
        return self.learn(
            method, [partial(probe, epochs=min(self.epochs, 50), distortion=thickened)]
        )

    def baseline(self) -> Learnt:
        """An ordinary classifier, so without the calibration, which would cost it seen accuracy."""
        linear = partial(probe, epochs=min(self.epochs, 50), distortion=one_hot)
        return self.learn(BASELINE, [linear if self.description.pretrained else own])

    @cached_property
    def standard(self) -> Embedded:
        """The backbone that the baseline shares: the pretrained one, or a one-hot CNN."""
        if not self.description.pretrained:
            return self.train(BASELINE)
        # Files are read again at the backbone's size, at which they would not all fit in memory.
        network, files = self.description.network(self.hardware.device), self.photos.files.values()
        chunks = embed_files(network, sum(files, []), self.description.size)
        return network, list(
            torch.cat([each.cpu() for each in chunks]).split(list(map(len, files)))
        )

    def train(self, method: Method) -> Embedded:
        data, seed = self.photos.data, self.seed
        distortion = partial(with_small_classes_repeated, distortion=method.distortion)
        evened_out = replace(method, distortion=distortion)
        run = Run(self.photos, data.classes.holdout, evened_out, self.epochs * method.length, seed)
        description = replace(self.description, saturation=method.saturation)
        network = description.network(self.hardware.device, self.hardware.precision, seed)
        bar = tqdm(desc=f"Training {method.name}", total=run.epochs, unit="epoch")
        with bar, torch_stream(seed, "shifts"):
            train_backbone(run, network, data, lambda loss: bar.update())
            network.precision = "float32"  # from here on, what any machine computes from the file
            refresh_batch_norm(network, data.train.images, stream(seed, "refresh"))
        return network, embed_splits(network, with_validation_relit(data))

    def learn(self, method: Method, heads: list[Fit]) -> Learnt:
        """The method's backbone with the head that does best on validation, calibrated."""
        shared = self.description.pretrained or method.distortion is one_hot
        network, (train, validation, test) = self.standard if shared else self.train(method)
        data, network = self.photos.data, copy.deepcopy(network)
        mean, spread = torch.zeros(train.shape[1]), torch.ones(train.shape[1])
        if self.description.pretrained:  # its features come at any scale
            mean, spread = train.mean(dim=0), train.std(dim=0)
            spread += spread.mean() / 10 + 1e-9
        rows, trained = evened(data.train.labels), copy.deepcopy(network.classifier).cpu()
        rows = rows[:: 1 + len(rows) // HEAD_ROWS]
        frozen = Frozen(
            (train[rows] - mean) / spread, data.train.labels[rows], data.classes, trained, self.seed
        )
        labels = data.validation.labels

        def hits(layer: nn.Linear) -> Tensor:
            return right_among_seen(layer(validation), labels, data.classes)

        layers = (as_layer(fit(frozen), mean, spread) for fit in heads)
        layer = max(layers, key=lambda layer: balanced(hits(layer), labels))
        if method is not BASELINE:
            calibrate(layer, validation, labels, data.classes)
        network.classifier.load_state_dict(layer.state_dict())
        return Learnt(method.name, network, float(hits(layer).mean()), layer(test))
