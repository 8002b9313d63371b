"""A method: what the network is told, how it learns, and how its embedding is then read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import nn

from .distortions import Distortion, additive, expanded, mixed, one_hot, random_copies
from .errors import check_choice, check_number
from .factored.head import gaussian
from .factored.views import TwoViews, WordsByView, each_view, seen_additive, vary
from .heads import Head, own, probe, word_ridge
from .metrics import fair_bias
from .model import Backbone, Classifier, linear
from .training import Augment, Loss, Optimiser, adam, cross_entropy, one_cycle

OWN, PROBE = Head("own", own), Head("probe", probe)
WORDS = Head("words", word_ridge, calibrated=True)
GAUSSIAN = Head("gaussian", gaussian, calibrated=True, calibration=fair_bias)
STALE = Head("own-stale", own, refreshed=False), Head("probe-stale", probe, refreshed=False)


@dataclass(frozen=True)
class Method:
    """Fields with compare=False stay out of a run's key. Heads have keys of their own."""

    name: str = field(compare=False)
    distortion: Distortion = one_hot
    optimiser: Optimiser = adam
    heads: tuple[Head, ...] = field(default=(OWN, PROBE, *STALE, WORDS), compare=False)
    length: int = field(default=1, compare=False)  # `plan` multiplies a scale's epochs by this
    saturation: float = 1  # below 1, the network sees every image faded towards grey
    classifier: Classifier = linear  # trained with the backbone
    loss: Loss = cross_entropy
    augment: Augment | None = None
    watches: str = "training"  # the loss that a plateau schedule follows, or "validation"
    wrap: Callable[[int, Backbone], nn.Module] | None = None  # builds a network around the run's

    def __post_init__(self) -> None:
        check_number("saturation", self.saturation, 0, 1)
        check_choice("loss to watch", self.watches, ("training", "validation"))


# The paper's methods.
METHODS = {
    "standard": Method("standard"),
    "mixed": Method("mixed", mixed),
    "expanded": Method("expanded", expanded, length=4),
    "random": Method("random", random_copies, length=4),
}

# Ours. Faded colour and strong weight decay suit the paper's shapes; `factored` is for any images.
RELIABLE = Method("reliable", additive, one_cycle, (WORDS, OWN, PROBE), saturation=0.05)
UNFADED = replace(RELIABLE, name="unfaded", saturation=1)
FACTORED = Method(
    "factored",
    seen_additive,
    partial(one_cycle, weight_decay=0.1),
    (GAUSSIAN,),
    classifier=WordsByView,
    loss=each_view,
    augment=vary,
    wrap=TwoViews,
)
NAMED_METHODS = METHODS | {method.name: method for method in (RELIABLE, UNFADED, FACTORED)}
