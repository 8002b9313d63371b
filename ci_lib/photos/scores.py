"""What report.json says of one model. Intervals are over test images, for this one training."""

from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from .. import metrics, stats
from ..errors import Problem
from ..experiments.evaluation import evaluate
from ..experiments.records import Curve
from ..factored.head import GaussianScorer
from ..factored.worlds import open_world
from ..methods import Method
from ..names import Classes
from .columns import untagged
from .learning import Learner, Learnt
from .source import Photos, relative

WORST = 12  # mistakes to show, for each of the seen and the held-out classes


def scores(photos: Photos, learnt: Learnt) -> dict[str, Any]:
    """An accuracy is None where no image measures it."""
    names, seen = photos.written, np.array(photos.data.classes.seen)
    labels, test_scores = photos.data.test.labels.numpy(), learnt.test_scores.numpy()
    guesses, is_seen = test_scores.argmax(axis=1), seen[labels]
    found: dict[str, Any] = {"method": learnt.method, "head": learnt.head, "curve": None}
    balanced = judged(test_scores, labels, photos.data.classes, balanced=True) or {}
    for title, chosen in (("seen", is_seen), ("overall_holdout", ~is_seen)):
        share = proportion(int((guesses == labels)[chosen].sum()), int(chosen.sum()))
        found |= {f"{title}_{name}": value for name, value in share.items()}
    found |= {
        "balanced_seen_accuracy": balanced.get("seen"),
        "balanced_holdout_accuracy": balanced.get("unseen"),
        "balanced_harmonic_mean": balanced.get("harmonic_mean"),
        "closed_world": judged(test_scores, labels, photos.data.classes),
    }
    if len(set(is_seen)) == 2:
        curve = Curve.of(test_scores, labels, seen)
        found["curve"] = {"seen": curve.seen, "holdout": curve.holdout, "area": curve.area}
    right, mistakes = metrics.confusion(labels, guesses, len(names))
    tested = np.bincount(labels, minlength=len(names)).tolist()
    per_class = dict(zip(names, map(proportion, right, tested), strict=True))
    measured = [name for name, known, n in zip(names, seen, tested, strict=True) if n and not known]
    mistakes.sort(key=lambda mistake: -mistake[2])
    return found | {
        "holdout_accuracy": {name: per_class[name]["accuracy"] for name in measured},
        "per_class": per_class,
        "mistakes": [[names[true], names[told], n] for true, told, n in mistakes],
    }


def judged(scores: Any, labels: Any, classes: Classes, balanced: bool = False) -> Any:
    if not len(labels):
        return None
    found = evaluate(scores, labels, classes, balanced)
    found["classes"] = len(classes.names)
    return found | {"factors": {untagged(name): x for name, x in found["factors"].items()}}


def of_factored(photos: Photos, learnt: Learnt) -> dict[str, Any]:
    """What only that method has: its choice of views, and scores for every combination."""
    found: dict[str, Any] = {"views": None, "open_world": None}
    if isinstance(scorer := learnt.scorer, GaussianScorer):
        found["views"] = {untagged(factor): view for factor, view in scorer.views.items()}
        with suppress(Problem):  # there may be too many combinations
            world, head = open_world(photos.data.classes), scorer.gaussians
            every = head.scores(head.evidence(learnt.test_embeddings.numpy()), world)
            found["open_world"] = judged(every, photos.data.test.labels, world)
    return found


def cross_validated(learner: Learner, method: Method, folds: list[list[str]]) -> dict[str, Any]:
    """Train without each fold's classes in turn. Every accuracy is a mean over classes."""
    found: list[dict[str, Any]] = []
    for names in folds:
        hidden = learner.hiding(names)
        fold = scores(hidden.photos, hidden.learn(method))
        found.append({key: fold[key] for key in ("holdout_accuracy", "balanced_seen_accuracy")})
    hidden_accuracy = {name: x for fold in found for name, x in fold["holdout_accuracy"].items()}
    seen = [x for fold in found if (x := fold["balanced_seen_accuracy"]) is not None]
    return {
        "hidden_accuracy": fmean(hidden_accuracy.values()),
        "seen_accuracy": fmean(seen) if seen else None,
        "per_class": hidden_accuracy,
        "folds": [list(fold["holdout_accuracy"]) for fold in found],
    }


def proportion(count: int, total: int) -> dict[str, Any]:
    if not total:
        return {"accuracy": None, "interval": None, "images": 0}
    share = stats.proportion(count, total)
    return {"accuracy": share.value, "interval": [share.low, share.high], "images": total}


def worst_mistakes(photos: Photos, learnt: Learnt) -> list[dict[str, str]]:
    """The test images on which a wrong class leads the true one by most; held-out ones first."""
    labels, (best, guesses) = photos.data.test.labels, learnt.test_scores.max(dim=1)
    lead = best - learnt.test_scores.gather(1, labels[:, None]).flatten()
    wrong = [
        i for i in lead.argsort(descending=True, stable=True).tolist() if guesses[i] != labels[i]
    ]
    seen = photos.data.classes.seen
    return [
        {
            "file": relative(photos.root, photos.files["test"][i]),
            "true": photos.written[labels[i]],
            "predicted": photos.written[guesses[i]],
        }
        for kind in (False, True)
        for i in [i for i in wrong if seen[labels[i]] == kind][:WORST]
    ]
