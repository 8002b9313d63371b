"""What report.json says of one model. Intervals are over test images, for this one training."""

from typing import Any

import numpy as np

from .. import metrics, stats
from ..experiments.records import Curve
from .learning import Learnt
from .source import Photos

WORST = 12  # mistakes to show, for each of the seen and the held-out classes


def scores(photos: Photos, learnt: Learnt) -> dict[str, Any]:
    """An accuracy is None where no image measures it."""
    names, seen = photos.written, np.array(photos.data.classes.seen)
    labels, test_scores = photos.data.test.labels.numpy(), learnt.test_scores.numpy()
    guesses, is_seen = test_scores.argmax(axis=1), seen[labels]
    found: dict[str, Any] = {"method": learnt.method, "head": learnt.head, "curve": None}
    for title, chosen in (("seen", is_seen), ("overall_holdout", ~is_seen)):
        hits = (guesses == labels)[chosen]
        share = proportion(int(hits.sum()), len(hits))
        found |= {f"{title}_{name}": value for name, value in share.items()}
        mean = metrics.balanced_accuracy(hits, labels[chosen]) if len(hits) else None
        found[f"balanced_{title.removeprefix('overall_')}_accuracy"] = mean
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
            "file": photos.files["test"][i].relative_to(photos.root).as_posix(),
            "true": photos.written[labels[i]],
            "predicted": photos.written[guesses[i]],
        }
        for kind in (False, True)
        for i in [i for i in wrong if seen[labels[i]] == kind][:WORST]
    ]
