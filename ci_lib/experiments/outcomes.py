"""Carry out one run, and score it for its record."""

import platform
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import __version__, metrics
from ..data import Dataset
from ..errors import check_choice
from ..heads import Head
from ..model import Network
from ..speed.hardware import Hardware, idle_cores, processor, tuned
from ..streams import stream
from ..training import History, OnEpoch
from .evaluation import evaluate
from .files import PROJECT, digest, git
from .keys import PROTOCOL
from .pipeline import Predictor, fit_head, train_network
from .plans import Run
from .records import FORMAT, Curve, Factorisation, HeadResult, Provenance, Record, rounded


@dataclass(frozen=True)
class Outcome:
    record: Record
    network: Network  # with refreshed batch-norm statistics
    checkpoint: bytes  # safetensors, as training left it
    embeddings: dict[str, Tensor]  # of validation and held-out images, with their labels
    heads: dict[str, Predictor]  # by name; those that read the refreshed network

    @torch.no_grad()
    def scores(self, images: Tensor, head: str | None = None) -> Tensor:
        """(N, K) scores of uint8 images from a head, by default the first, with its bias."""
        check_choice("head", name := head or next(iter(self.heads), ""), self.heads)
        scores = self.heads[name].scorer(self.network.embed_all(images).cpu())
        return scores + self.heads[name].bias * ~torch.tensor(self.record.seen)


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
    with tuned(threads):
        trained = train_network(run, hardware, on_epoch, earlier[1] if earlier else None)
        data, weights, results, heads = trained.data, digest(trained.checkpoint), {}, {}
        for head, key, settings in zip(run.method.heads, run.head_keys, head_settings, strict=True):
            predictor = fit_head(run, head, trained)
            results[key] = head_result(head, predictor, data, settings, weights)
            if head.refreshed:
                heads[head.name] = predictor
        _, validation, test = trained.embeddings
        score, shuffled = metrics.factorisation(
            test.numpy(), data.test.labels.numpy(), run.classes, stream(run.seed, "shuffles")
        )
    p_value = (1 + sum(each >= score - 1e-9 for each in shuffled)) / (1 + len(shuffled))
    if not (history := trained.history):
        assert earlier
        before = earlier[0]
        history = History(before.loss, before.lr, before.best_epoch, before.train_images)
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
        heads=results,
        provenance=provenance(hardware, threads, trained.seconds, time.perf_counter() - start),
    )
    held_out = ~torch.tensor(run.classes.seen)[data.test.labels]
    embeddings = {
        "embeddings": torch.cat([validation, test[held_out]]).half(),
        "labels": torch.cat([data.validation.labels, data.test.labels[held_out]]),
    }
    return Outcome(record, trained.network, trained.checkpoint, embeddings, heads)


def head_result(
    head: Head, predictor: Predictor, data: Dataset, settings: dict[str, Any], weights: str
) -> HeadResult:
    scores, labels = predictor.test_scores, data.test.labels.numpy()
    seen = np.array(data.classes.seen)

    def confusion(bias: float) -> tuple[list[int], list[tuple[int, int, int]]]:
        return metrics.confusion(labels, metrics.predict(scores, seen, bias), len(seen))

    correct, mistakes = confusion(predictor.bias)
    hits, is_seen = metrics.predict(scores, seen) == labels, seen[labels]
    on_validation = metrics.predict(predictor.validation_scores, seen, predictor.bias)
    logits = predictor.sharpness * (scores + predictor.bias * ~seen)
    judged = evaluate(logits, labels, data.classes, balanced=True)
    errors = (round(judged[f"{kind}_calibration_error"], 4) for kind in ("seen", "unseen"))
    return HeadResult(
        name=head.name,
        settings=settings,
        weights=weights,
        calibrated=head.calibrated,
        validation_accuracy=float(np.mean(on_validation == data.validation.labels.numpy())),
        correct=correct,
        mistakes=mistakes,
        bias=predictor.common_bias,
        calibrated_correct=confusion(predictor.common_bias)[0],
        harmonic_mean=float(metrics.harmonic_mean(hits[is_seen].mean(), hits[~is_seen].mean())),
        curve=Curve.of(scores, labels, seen),
        oracle_harmonic_mean=round(judged["oracle_best_harmonic_mean"], 6),
        calibration_errors=(next(errors), next(errors)),
    )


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
