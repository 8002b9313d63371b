"""How `fit` uses the pipeline: its runs, and one last layer to save."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from ..data import Dataset, Split
from ..distortions import one_hot
from ..experiments.pipeline import Trained, fit_head, train_network
from ..experiments.plans import Run, with_epochs
from ..factored.head import GaussianScorer
from ..factored.views import encoder, vary
from ..heads import Head, Scorer, probe
from ..methods import FACTORED, METHODS, OWN, PROBE, Method
from ..metrics import fair_bias
from ..model import Backbone, Network, cnn
from ..names import hold_out
from ..speed.hardware import Hardware
from ..training import OnEpoch
from .models import Description, as_linear, embed_files
from .source import Photos

LINEAR = Head("linear", partial(probe, distortion=one_hot))  # the baseline on a frozen backbone


def default_epochs(images: int) -> int:
    """30, or more to show 30,000 images, or fewer to show 150,000; but from 5 to 300."""
    return int(np.clip(round(np.clip(30 * images, 30_000, 150_000) / images), 5, 300))


def photo_run(
    photos: Photos, method: Method, epochs: int, seed: int, backbone: Backbone = cnn
) -> Run:
    """Photographs are varied and their small classes repeated, whatever the method."""
    method, epochs = replace(method, augment=vary), epochs * method.length
    return Run(photos, photos.holdout, method, epochs, seed, backbone, balanced=True)


def embed_photos(photos: Photos, description: Description, device: str) -> Trained:
    """Files are read again at the backbone's size, at which they would not all fit in memory."""
    network, files = description.network(device), photos.files.values()
    chunks = embed_files(network, sum(files, []), description.size)
    embeddings = torch.cat([each.cpu() for _, each in chunks]).split(list(map(len, files)))
    return Trained(network, photos.data, list(embeddings))


@dataclass(frozen=True)
class Learnt:
    method: str
    head: str
    network: Network  # with that head as its last layer
    scorer: Scorer
    test_embeddings: Tensor  # (N, D)
    test_scores: Tensor  # (N, K)


@dataclass(frozen=True)
class Learner:
    photos: Photos
    description: Description
    epochs: int
    seed: int
    hardware: Hardware
    frozen: Trained | None = None  # a pretrained backbone
    on_epoch: OnEpoch | None = None

    def train(self, method: Method, backbone: Backbone) -> Trained:
        run = photo_run(self.photos, replace(method, heads=()), self.epochs, self.seed, backbone)
        return self.frozen or train_network(run, self.hardware, self.on_epoch, portable=True)

    @cached_property
    def standard(self) -> Trained:
        """The baseline's network. Beside `factored`, it has that method's encoder and optimiser."""
        if self.description.two_views:
            return self.train(Method("one-hot", optimiser=FACTORED.optimiser), encoder)
        return self.train(METHODS["standard"], self.description.backbone)

    def baseline(self) -> Learnt:
        """An ordinary classifier, so without the calibration, which would cost it seen accuracy."""
        return self.read("one-hot", LINEAR if self.frozen else OWN, self.standard)

    def learn(self, method: Method) -> Learnt:
        """With the head by which the method names unseen classes, calibrated."""
        head = method.heads[0]
        if method.length > 1 or method.distortion is one_hot:
            head = PROBE
        elif self.frozen and head is OWN:  # there is no layer of its own, so the probe is told this
            head = replace(PROBE, fit=partial(probe, distortion=method.distortion))
        backbone = cnn if method.wrap else self.description.backbone
        trained = self.standard if method.name == "standard" else self.train(method, backbone)
        return self.read(
            method.name, replace(head, calibrated=True, calibration=fair_bias), trained
        )

    def read(self, name: str, head: Head, trained: Trained) -> Learnt:
        train, _, test = trained.embeddings
        mean, spread = torch.zeros(train.shape[1]), torch.ones(train.shape[1])
        if self.frozen and name != FACTORED.name:  # its features come at any scale
            mean, spread = train.mean(dim=0), train.std(dim=0)
            spread += spread.mean() / 10 + 1e-9
            trained = replace(trained, embeddings=[(x - mean) / spread for x in trained.embeddings])
        run = photo_run(self.photos, METHODS["standard"], self.epochs, self.seed)
        fitted = fit_head(run, with_epochs(head, min(self.epochs, 50)), trained)
        if isinstance(fitted.scorer, GaussianScorer):
            layer = as_linear(*fitted.scorer.gaussians.layer(run.classes))
        else:
            layer = as_layer(fitted.scorer, mean, spread)
            layer.bias[~torch.tensor(run.classes.seen)] += fitted.bias
            for parameter in layer.parameters():
                parameter.mul_(fitted.sharpness)
        network = copy.deepcopy(trained.network)
        network.classifier = copy.deepcopy(layer).to(network.device)
        return Learnt(name, head.name, network.eval(), fitted.scorer, test, layer(test))

    def hiding(self, names: Sequence[str]) -> "Learner":
        """These seen classes' images all become test images. Truly held-out ones are left out."""
        data = self.photos.data
        splits = data.train, data.validation, data.test
        classes = hold_out(data.classes.names, [*data.classes.holdout, *names])
        kept = [torch.tensor(classes.seen)[each.labels] for each in splits[:2]]
        scored = ~kept[0], ~kept[1], torch.tensor(data.classes.seen)[data.test.labels]

        def moved(parts: Sequence[Tensor]) -> list[Tensor]:
            test, labels = (
                torch.cat([each[chosen] for each, chosen in zip(given, scored, strict=True)])
                for given in (parts, [each.labels for each in splits])
            )
            return [parts[0][kept[0]], parts[1][kept[1]], test[labels.argsort(stable=True)]]

        images, labels = moved([s.images for s in splits]), moved([s.labels for s in splits])
        data = Dataset(classes, *map(Split, images, labels))
        frozen = self.frozen and Trained(self.frozen.network, data, moved(self.frozen.embeddings))
        return replace(self, photos=replace(self.photos, data=data, files={}), frozen=frozen)


@torch.no_grad()
def as_layer(scorer: Scorer, mean: Tensor, spread: Tensor) -> nn.Linear:
    """`scorer((x - mean) / spread)` as a layer, if it is linear but for a shared term."""
    scores = scorer(torch.cat([torch.zeros(1, len(mean)), torch.eye(len(mean))])).double()
    scores -= scores.mean(dim=1, keepdim=True)
    weight = (scores[1:] - scores[0]).T / spread
    return as_linear(weight.numpy(), (scores[0] - weight @ mean.double()).numpy())
