"""One run, from settings to record: train a backbone once, then fit and score its heads."""

import copy
import platform
import time
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from . import __version__, metrics
from .data import Dataset
from .errors import check_choice
from .folding import fastest
from .hardware import Hardware, idle_cores, processor, tuned
from .heads import Frozen, Scorer
from .keys import PROTOCOL
from .model import Network
from .paths import PROJECT, git
from .records import FORMAT, Factorisation, Provenance, Record
from .scoring import rounded, score_head
from .settings import Run
from .store import digest
from .streams import stream, torch_stream
from .training import History, OnEpoch, refresh_batch_norm, train


@dataclass(frozen=True)
class Outcome:
    record: Record
    network: Network  # with refreshed batch-norm statistics
    checkpoint: bytes  # safetensors, as training left it
    embeddings: dict[str, Tensor]  # of validation and held-out images, with their labels
    scorers: dict[str, Scorer]  # by the head's key

    @torch.no_grad()
    def scores(self, images: Tensor, head: str = "own") -> Tensor:
        """(N, K) scores of uint8 images from a refreshed head, with any bias that it adds."""
        keys = {r.name: key for key, r in self.record.heads.items() if r.settings["refreshed"]}
        check_choice("head", head, keys)
        result, embeddings = self.record.heads[keys[head]], self.network.embed_all(images).cpu()
        bias = result.calibrated * result.bias * ~torch.tensor(self.record.seen)
        return self.scorers[keys[head]](embeddings) + bias


def execute(
    run: Run,
    hardware: Hardware | None = None,
    threads: int | None = None,
    on_epoch: OnEpoch | None = None,
    earlier: tuple[Record, bytes] | None = None,
) -> Outcome:
    """Train and score `run`, on all idle cores by default. Nothing is written.

    Given an `earlier` record and its checkpoint, only the heads are fitted.
    """
    run.check_scorable()
    hardware, threads = (hardware or Hardware()).resolve(), threads or idle_cores()
    start, (run_settings, *head_settings) = time.perf_counter(), run.described
    with tuned(threads), torch_stream(run.seed, "initialisation"):
        data = run.data.load(run.classes)
        network = Network(
            run.backbone,
            run.data.size,
            len(run.data.names),
            hardware.precision,
            run.method.saturation,
            lambda width, _: run.method.classifier(width, run.data.names),
        ).to(hardware.device)
        train_start = time.perf_counter()
        if earlier:
            before, checkpoint = earlier
            network.load_state_dict(safetensors.torch.load(checkpoint))
            history = History(before.loss, before.lr, before.best_epoch, before.train_images)
        else:
            history = train_backbone(run, network, data, on_epoch)
            checkpoint = safetensors.torch.save(network.weights())
        train_seconds = time.perf_counter() - train_start

        embedded = {}
        if not all(head.refreshed for head in run.method.heads):
            embedded[False] = embed_splits(network, data)
        refresh_batch_norm(network, data.train.images, stream(run.seed, "refresh"), run.batch)
        embedded[True] = _, validation, test = embed_splits(network, data)
        weights = digest(checkpoint)
        heads, scorers = {}, {}
        for head, key, settings in zip(run.method.heads, run.head_keys, head_settings, strict=True):
            # Copies and a stream of its own, so that no head depends on those before it.
            on_train, *scored = (each.clone() for each in embedded[head.refreshed])
            classifier = copy.deepcopy(network.classifier).cpu()
            frozen = Frozen(
                on_train,
                data.train.labels.clone(),
                run.classes,
                classifier,
                run.seed,
                (scored[0].clone(), data.validation.labels.clone()),
                partial(embed_unfrozen, network, data.train.images, run.batch),
            )
            with torch_stream(run.seed, "head"):
                scorers[key] = head.fit(frozen)
            heads[key] = score_head(head, scorers[key], data, scored, settings, weights)
        score, shuffled = metrics.factorisation(
            test.numpy(), data.test.labels.numpy(), run.classes, stream(run.seed, "shuffles")
        )
    p_value = (1 + sum(each >= score - 1e-9 for each in shuffled)) / (1 + len(shuffled))
    record = Record(
        format=FORMAT,
        protocol=PROTOCOL,
        key=run.key,
        study=run.study,
        scale=run.scale,
        method=run.method.name,
        reading=run.reading,
        holdout=run.holdout_name,
        seed=int(run.seed),
        settings=run_settings,
        classes=list(run.classes.names),
        seen=run.classes.seen,
        test_images=data.test.labels.bincount().tolist(),
        train_images=history.images,
        loss=rounded(history.loss, 6),
        lr=rounded(history.lr, 4),
        best_epoch=history.best_epoch,
        weights=weights,
        factorisation=Factorisation(*rounded([score, np.mean(shuffled), p_value], 6)),
        heads=heads,
        provenance=provenance(hardware, threads, train_seconds, time.perf_counter() - start),
    )
    held_out = ~torch.tensor(run.classes.seen)[data.test.labels]
    embeddings = {
        "embeddings": torch.cat([validation, test[held_out]]).half(),
        "labels": torch.cat([data.validation.labels, data.test.labels[held_out]]),
    }
    return Outcome(record, network, checkpoint, embeddings, scorers)


def train_backbone(run: Run, network: Network, data: Dataset, on_epoch: OnEpoch | None) -> History:
    targets, order, optimiser = run.targets(), stream(run.seed, "order"), run.method.optimiser
    model, inputs = fastest(network, data.train.images.to(network.device))

    def validate() -> tuple[Tensor, Tensor]:
        return network.classifier(network.embed_all(data.validation.images)), data.validation.labels

    watched = validate if run.method.watches == "validation" else None
    return train(model, inputs, targets, optimiser, run.epochs, order, run.batch, on_epoch, watched)


@torch.no_grad()
def embed_unfrozen(network: Network, images: Tensor, batch: int) -> Tensor:
    """(N, D) embeddings, each normalised by the statistics of a random batch that holds it."""
    network, order = copy.deepcopy(network).train(), torch.randperm(len(images))
    parts = order.tensor_split(max(1, len(images) // batch))
    return torch.cat([network.embed(images[part]) for part in parts]).cpu()[order.argsort()]


def embed_splits(network: Network, data: Dataset) -> list[Tensor]:
    splits = data.train, data.validation, data.test
    return [network.embed_all(split.images).cpu() for split in splits]


def provenance(
    hardware: Hardware, threads: int, train_seconds: float, seconds: float
) -> Provenance:
    versions = {
        "ci_lib": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
    device, precision = hardware.device, hardware.precision
    times = round(train_seconds, 2), round(seconds, 2)
    return Provenance(versions, commit(), device, processor(device), precision, threads, *times)


@cache
def commit() -> str | None:
    """The checkout's commit, marked "+edited" if ci_lib differs from it."""
    head = git(PROJECT, "rev-parse", "--short=12", "HEAD")
    return head + "+edited" * bool(git(PROJECT, "status", "--porcelain", "--", "ci_lib")) or None
