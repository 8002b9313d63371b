"""From a head to one calibrated linear layer. Only seen classes' images reach this module."""

import torch
from torch import Tensor, nn

from ..heads import Scorer
from ..metrics import CALIBRATION_COST, calibration_bias
from ..names import Classes


def evened(labels: Tensor) -> Tensor:
    """Row numbers that repeat small classes: a ninth of the large ones' size, three times."""
    sizes = labels.bincount().float()
    large = min(sizes.max(), 3 * sizes[sizes > 0].mean())  # so that the rows at most double
    return torch.repeat_interleave((large / sizes[labels]).sqrt().round().clamp(min=1).long())


@torch.no_grad()
def as_layer(scorer: Scorer, mean: Tensor, spread: Tensor) -> nn.Linear:
    """`scorer((x - mean) / spread)` as a layer, if it is linear but for a shared term."""
    scores = scorer(torch.cat([torch.zeros(1, len(mean)), torch.eye(len(mean))])).double()
    scores -= scores.mean(dim=1, keepdim=True)
    weight = (scores[1:] - scores[0]).T / spread
    layer = nn.Linear(len(mean), len(weight), device="meta")
    state = {
        "weight": weight.float().contiguous(),
        "bias": (scores[0] - weight @ mean.double()).float(),
    }
    layer.load_state_dict(state, assign=True)
    return layer.requires_grad_(False)


def right_among_seen(scores: Tensor, labels: Tensor, classes: Classes) -> Tensor:
    """(N,) 1 where the true class beats the other seen ones, else 0."""
    unseen = ~torch.tensor(classes.seen)
    return (scores.masked_fill(unseen, -torch.inf).argmax(dim=1) == labels).double()


def balanced(hits: Tensor, labels: Tensor) -> float:
    """The mean over classes of their accuracies; NaN without images."""
    return float((labels.bincount(hits) / labels.bincount()).nanmean())


def calibrate(layer: nn.Linear, validation: Tensor, labels: Tensor, classes: Classes) -> None:
    """Raise the unseen classes' scores, and scale all scores so that they read as probabilities.

    Unseen classes may spoil as many validation images as the model already gets wrong, since a
    model that often errs is also unsure of what it never saw: at least the usual 1% of the
    images, and at most a quarter of those that it gets right.
    """
    if not len(labels):
        return
    seen, scores = torch.tensor(classes.seen), layer(validation)
    if classes.holdout:
        right = float(right_among_seen(scores, labels, classes).mean())
        cost = max(CALIBRATION_COST, min(1 - right, right / 4))
        layer.bias[~seen] += calibration_bias(scores.numpy(), labels.numpy(), seen.numpy(), cost)
    few = slice(None, None, 1 + len(labels) // 2_000)
    scores, labels = layer(validation[few]), labels[few]
    factors = 2 ** torch.arange(-4, 7, 0.25) / scores.std().clamp(min=1e-9)
    doubt = 1 / (len(labels) + 2)  # without it, a faultless validation would give certainty
    losses = [
        nn.functional.cross_entropy(f * scores, labels, label_smoothing=doubt) for f in factors
    ]
    for parameter in layer.parameters():
        parameter.mul_(factors[torch.stack(losses).argmin()])
