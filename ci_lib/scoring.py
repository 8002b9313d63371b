"""Score a fitted head. Validation images set its bias; test images set nothing."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import metrics
from .data import Dataset
from .errors import Problem
from .heads import Head, Scorer
from .records import Curve, HeadResult


def rounded(values: Iterable[Any], digits: int) -> list[float]:
    """Significant digits, which keep records small."""
    return [float(f"{value:.{digits}g}") for value in values]


def score_head(
    head: Head,
    scorer: Scorer,
    data: Dataset,
    embeddings: list[Tensor],
    settings: dict[str, Any],
    weights: str,
) -> HeadResult:
    """`embeddings` holds the (N, D) embeddings of the validation split and of the test split."""
    if isinstance(scorer, torch.nn.Module):
        scorer.eval()  # in training mode, batch norm would learn from the test images
    with torch.no_grad():
        validation_scores, scores = (scorer(each).numpy() for each in embeddings)
    if not (np.isfinite(scores).all() and np.isfinite(validation_scores).all()):
        raise Problem(
            f"Training diverged: the head {head.name!r} gives scores that are not finite."
        )
    seen, labels = np.array(data.classes.seen), data.test.labels.numpy()
    validation_labels = data.validation.labels.numpy()

    bias = metrics.calibration_bias(validation_scores, validation_labels, seen)
    plain, calibrated = metrics.predict(scores, seen), metrics.predict(scores, seen, bias)
    predicted = calibrated if head.calibrated else plain
    on_validation = metrics.predict(validation_scores, seen, bias if head.calibrated else 0)

    def correct(guesses: metrics.Array) -> list[int]:
        return list(map(int, np.bincount(labels[guesses == labels], minlength=len(seen))))

    pairs = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    hits, is_seen = plain == labels, seen[labels]
    biases, seen_curve, holdout_curve = metrics.bias_curve(scores, labels, seen)
    points = metrics.thin_curve(seen_curve, holdout_curve)
    return HeadResult(
        name=head.name,
        settings=settings,
        weights=weights,
        calibrated=head.calibrated,
        validation_accuracy=float(np.mean(on_validation == validation_labels)),
        correct=correct(predicted),
        mistakes=[(true, told, n) for (true, told), n in sorted(pairs.items()) if true != told],
        bias=bias,
        calibrated_correct=correct(calibrated),
        harmonic_mean=float(metrics.harmonic_mean(hits[is_seen].mean(), hits[~is_seen].mean())),
        curve=Curve(
            bias=rounded(biases[points], 3),
            seen=rounded(seen_curve[points], 4),
            holdout=rounded(holdout_curve[points], 4),
            area=round(metrics.curve_area(seen_curve, holdout_curve), 10),
        ),
    )
