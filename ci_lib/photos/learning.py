"""How `fit` uses the pipeline: its runs, its choice of method, and one last layer to save."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from .. import metrics
from ..distortions import one_hot
from ..experiments.pipeline import Trained, fit_head, train_network
from ..experiments.plans import Run, with_epochs
from ..heads import Head, Scorer, probe, tuned_word_ridge
from ..methods import GENTLE, METHODS, NAMED_METHODS, OWN, PROBE, RELIABLE, WORDS, Method
from ..model import Network
from ..speed.hardware import Hardware
from .models import Description, embed_files
from .source import Photos
from .variation import shift, with_validation_relit

TUNED_WORDS = Head("tuned-words", tuned_word_ridge)
LINEAR = Head("linear", partial(probe, distortion=one_hot))  # the baseline on a frozen backbone
SPENDS = 0.25  # see Head.spends
CLEAR_SHARE, CLEAR_IMAGES = 0.01, 4  # one method is clearly better by more than both


@dataclass(frozen=True)
class Learnt:
    method: str
    head: str
    network: Network  # with that head as its last layer
    validation: float  # accuracy among the seen classes
    test_scores: Tensor  # (N, K)


@dataclass(frozen=True)
class Learner:
    photos: Photos
    description: Description
    epochs: int
    seed: int
    hardware: Hardware

    def method(self, name: str) -> Learnt:
        """The named method; for "auto", `reliable` unless `gentle` validates clearly better."""
        if name != "auto":
            return self.learn(NAMED_METHODS[name])
        first, images = self.learn(RELIABLE), len(self.photos.data.validation.labels)
        to_beat = first.validation + max(CLEAR_SHARE, CLEAR_IMAGES / max(1, images))
        if self.description.pretrained or to_beat >= 1:
            return first
        second = self.learn(GENTLE)
        return second if second.validation > to_beat else first

    def baseline(self) -> Learnt:
        """An ordinary classifier, so without the calibration, which would cost it seen accuracy."""
        head = LINEAR if self.description.pretrained else OWN
        return replace(self.learn(METHODS["standard"], head), method="one-hot")

    @cached_property
    def relit(self) -> Photos:
        return replace(self.photos, data=with_validation_relit(self.photos.data))

    def run(self, method: Method) -> Run:
        """Photographs are moved about and their small classes repeated, whatever the method."""
        photos, epochs = self.relit, self.epochs * method.length
        method, backbone = replace(method, augment=shift, heads=()), self.description.backbone
        return Run(photos, photos.holdout, method, epochs, self.seed, backbone, balanced=True)

    def train(self, method: Method) -> Trained:
        run = self.run(method)
        with tqdm(desc=f"Training {method.name}", total=run.epochs, unit="epoch") as bar:
            return train_network(run, self.hardware, lambda loss: bar.update(), portable=True)

    @cached_property
    def standard(self) -> Trained:
        """The backbone that the baseline shares: the pretrained one, or a one-hot CNN."""
        if not self.description.pretrained:
            return self.train(METHODS["standard"])
        # Files are read again at the backbone's size, at which they would not all fit in memory.
        network, files = self.description.network(self.hardware.device), self.photos.files.values()
        chunks = embed_files(network, sum(files, []), self.description.size)
        embeddings = torch.cat([each.cpu() for _, each in chunks]).split(list(map(len, files)))
        return Trained(network, self.photos.data, list(embeddings))

    def learn(self, method: Method, head: Head | None = None) -> Learnt:
        """By default, with the head by which the method names unseen classes, calibrated."""
        frozen = self.description.pretrained is not None
        trained = self.standard if frozen or method.name == "standard" else self.train(method)
        if head is None:
            teaches_unseen = method.length == 1 and method.distortion is not one_hot
            head = OWN if teaches_unseen else PROBE
            if frozen and teaches_unseen:  # there is no layer of its own, so the probe is told this
                head = replace(PROBE, fit=partial(probe, distortion=method.distortion))
            head = TUNED_WORDS if method.heads[0] is WORDS else head
            head = replace(head, calibrated=True, spends=SPENDS)
        train, validation, test = trained.embeddings
        mean, spread = torch.zeros(train.shape[1]), torch.ones(train.shape[1])
        if frozen:  # its features come at any scale
            mean, spread = train.mean(dim=0), train.std(dim=0)
            spread += spread.mean() / 10 + 1e-9
        scaled = replace(trained, embeddings=[(x - mean) / spread for x in trained.embeddings])
        predictor = fit_head(self.run(method), with_epochs(head, min(self.epochs, 50)), scaled)

        seen, labels = np.array(trained.data.classes.seen), trained.data.validation.labels
        layer, network = as_layer(predictor.scorer, mean, spread), copy.deepcopy(trained.network)
        layer.bias[~seen] += predictor.bias
        if head.calibrated and len(labels):
            scale_to_probabilities(layer, validation, labels)
        network.classifier.load_state_dict(layer.state_dict())
        right = metrics.right_among_seen(predictor.validation_scores, labels.numpy(), seen)
        accuracy = float(right.sum() / max(1, len(right)))
        return Learnt(method.name, head.name, network, accuracy, layer(test))


@torch.no_grad()
def as_layer(scorer: Scorer, mean: Tensor, spread: Tensor) -> nn.Linear:
    """`scorer((x - mean) / spread)` as a layer, if it is linear but for a shared term."""
    scores = scorer(torch.cat([torch.zeros(1, len(mean)), torch.eye(len(mean))])).double()
    scores -= scores.mean(dim=1, keepdim=True)
    weight = (scores[1:] - scores[0]).T / spread
    layer = nn.Linear(len(mean), len(weight), device="meta")
    bias = scores[0] - weight @ mean.double()
    layer.load_state_dict(
        {"weight": weight.float().contiguous(), "bias": bias.float()}, assign=True
    )
    return layer.requires_grad_(False)


def scale_to_probabilities(layer: nn.Linear, validation: Tensor, labels: Tensor) -> None:
    """Multiply all scores by the factor that fits validation best. No prediction changes."""
    few = slice(None, None, 1 + len(labels) // 2_000)
    scores, labels = layer(validation[few]), labels[few]
    factors = 2 ** torch.arange(-4, 7, 0.25) / scores.std().clamp(min=1e-9)
    doubt = 1 / (len(labels) + 2)  # without it, a faultless validation would give certainty
    losses = [
        nn.functional.cross_entropy(f * scores, labels, label_smoothing=doubt) for f in factors
    ]
    for parameter in layer.parameters():
        parameter.mul_(factors[torch.stack(losses).argmin()])
