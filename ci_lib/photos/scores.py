"""What report.json says of one model. Intervals are over test images, for this one training."""

from collections import Counter
from typing import Any

import numpy as np

from .. import metrics, stats
from ..scoring import rounded
from .last_layer import balanced
from .learning import Learnt
from .source import Photos

WORST = 12  # mistakes to show, for each of the seen and the held-out classes


def scores(photos: Photos, learnt: Learnt) -> dict[str, Any]:
    """An accuracy is None where no image measures it."""
    names, labels = photos.written, photos.data.test.labels
    seen, guesses = np.array(photos.data.classes.seen), learnt.test_scores.argmax(dim=1)
    hits, is_seen = guesses == labels, seen[labels.numpy()]
    found: dict[str, Any] = {"method": learnt.name}
    for title, chosen in (("seen", is_seen), ("overall_holdout", ~is_seen)):
        share = proportion(int(hits[chosen].sum()), int(chosen.sum()))
        found |= {f"{title}_{name}": value for name, value in share.items()}
        mean = balanced(hits[chosen].double(), labels[chosen]) if chosen.any() else None
        found[f"balanced_{title.removeprefix('overall_')}_accuracy"] = mean
    right, tested = (
        each.bincount(minlength=len(names)).tolist() for each in (labels[hits], labels)
    )
    per_class = dict(zip(names, map(proportion, right, tested), strict=True))
    measured = [name for name, known, n in zip(names, seen, tested, strict=True) if n and not known]
    pairs = Counter(zip(labels[~hits].tolist(), guesses[~hits].tolist(), strict=True))
    return found | {
        "holdout_accuracy": {name: per_class[name]["accuracy"] for name in measured},
        "per_class": per_class,
        "mistakes": [[names[true], names[told], n] for (true, told), n in pairs.most_common()],
        "curve": curve(learnt, labels.numpy(), seen) if len(set(is_seen)) == 2 else None,
    }


def proportion(count: int, total: int) -> dict[str, Any]:
    if not total:
        return {"accuracy": None, "interval": None, "images": 0}
    share = stats.proportion(count, total)
    return {"accuracy": share.value, "interval": [share.low, share.high], "images": total}


def curve(learnt: Learnt, labels: metrics.Array, seen: metrics.Array) -> dict[str, Any]:
    _, on_seen, on_holdout = metrics.bias_curve(learnt.test_scores.numpy(), labels, seen)
    points, area = metrics.thin_curve(on_seen, on_holdout), metrics.curve_area(on_seen, on_holdout)
    return {
        "seen": rounded(on_seen[points], 4),
        "holdout": rounded(on_holdout[points], 4),
        "area": area,
    }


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
