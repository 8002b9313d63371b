"""What a run is, and the named methods, holdouts and scales."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch

from .data import Source
from .distortions import Distortion, Targets, additive, expanded, mixed, one_hot, random_copies
from .errors import Problem, check_choice, check_number, check_whole, some
from .heads import Head, own, probe, word_ridge
from .keys import describe, key
from .model import Backbone, Classifier, cnn, linear
from .names import Classes, hold_out
from .readings import Reading
from .shapes import Shapes
from .streams import stream
from .training import Optimiser, adam, one_cycle

MAX_SEEDS = 1_000
HEADS = (
    Head("own", own),
    Head("probe", probe),
    Head("own-stale", own, refreshed=False),
    Head("probe-stale", probe, refreshed=False),
    Head("words", word_ridge, calibrated=True),
)


# Fields with compare=False stay out of a run's key. Heads have keys of their own.
@dataclass(frozen=True)
class Method:
    name: str = field(compare=False)
    distortion: Distortion = one_hot
    optimiser: Optimiser = adam
    heads: tuple[Head, ...] = field(default=HEADS, compare=False)
    length: int = field(default=1, compare=False)  # `plan` multiplies a scale's epochs by this
    saturation: float = 1  # below 1, the network sees every image faded towards grey
    classifier: Classifier = linear  # trained with the backbone
    watches: str = "training"  # the loss that a plateau schedule follows, or "validation"

    def __post_init__(self) -> None:
        check_number("saturation", self.saturation, 0, 1)
        check_choice("loss to watch", self.watches, ("training", "validation"))


@dataclass(frozen=True)
class Run:
    """One backbone to train."""

    data: Source
    holdout: tuple[str, ...]
    method: Method
    epochs: int
    seed: int
    backbone: Backbone = cnn
    batch: int = 32
    study: str = field(default="custom", compare=False)
    scale: str = field(default="custom", compare=False)
    reading: str = field(default="literal", compare=False)
    keep_embeddings: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "holdout", self.classes.holdout)
        if not isinstance(self.method, Method):
            raise Problem(
                f"method must be a Method, such as METHODS['mixed'], not {self.method!r}."
            )
        check_whole("epochs", self.epochs, 1, 10_000)
        check_whole("seed", self.seed, 0, 2**32)
        check_whole("batch", self.batch, 2, 4_096)

    @cached_property
    def classes(self) -> Classes:
        return hold_out(self.data.names, self.holdout)

    @cached_property
    def key(self) -> str:
        return key(self)

    @cached_property
    def head_keys(self) -> list[str]:
        return [key(head) for head in self.method.heads]

    @cached_property
    def described(self) -> list[dict[str, Any]]:
        """The run's settings as JSON, then each head's."""
        return [describe(each) for each in (self, *self.method.heads)]

    def check_scorable(self) -> None:
        """A record scores every class, and needs a held-out one; `photos.fit` needs neither."""
        if not self.holdout:
            raise Problem("Hold out at least one class.")
        counts = self.data.counts(self.classes)
        if not any(counts["validation"]):
            raise Problem("A recorded run needs validation images.")
        tested = zip(self.data.names, counts["test"], strict=True)
        if unscored := [name for name, count in tested if not count]:
            raise Problem(f"A recorded run needs test images of {some(unscored)}.")

    def __getstate__(self) -> dict[str, Any]:
        # A worker cannot see a notebook's source, so what rests on it is worked out before sending.
        sent = {"key": self.key, "head_keys": self.head_keys, "described": self.described}
        return vars(self) | sent

    @property
    def holdout_name(self) -> str:
        paper = (name for name, classes in HOLDOUTS.items() if set(classes) == set(self.holdout))
        return next(paper, "+".join(self.holdout))

    def targets(self) -> Targets:
        """The distorted labels of the training images, which lie in class order."""
        labels = torch.repeat_interleave(torch.tensor(self.data.counts(self.classes)["train"]))
        return self.method.distortion(labels, self.classes, stream(self.seed, "copies"))

    def __str__(self) -> str:
        return f"{self.scale} {self.method.name} run, holdout {self.holdout_name}, seed {self.seed}"


@dataclass(frozen=True)
class Scale:
    data: Shapes
    epochs: int
    seeds: int  # of a complete sweep
    probe_epochs: int = 50


METHODS = {
    "standard": Method("standard"),
    "mixed": Method("mixed", mixed),
    "expanded": Method("expanded", expanded, length=4),
    "random": Method("random", random_copies, length=4),
}
RELIABLE = Method(
    "reliable",
    additive,
    one_cycle,
    (Head("own", word_ridge, calibrated=True), Head("classifier", own), Head("probe", probe)),
    saturation=0.05,
)
UNFADED = replace(RELIABLE, name="unfaded", saturation=1)
NAMED_METHODS = METHODS | {"reliable": RELIABLE, "unfaded": UNFADED}  # the paper's, and ours
HOLDOUTS = {"A": ("red-circle", "yellow-triangle"), "B": ("green-circle", "blue-triangle")}
SCALES = {
    "smoke": Scale(
        Shapes(size=16, train=12, validation=6, test_seen=6, test_holdout=12),
        epochs=1,
        seeds=2,
        probe_epochs=2,
    ),
    "small": Scale(Shapes(size=32), epochs=20, seeds=20),
    "paper": Scale(Shapes(size=64), epochs=50, seeds=80),
}


def holdout_classes(holdout: str | Sequence[str]) -> tuple[str, ...]:
    """The classes of "A", of "B", of a list, or of class names joined by "+" or ","."""
    if not isinstance(holdout, str):
        return tuple(holdout)
    if len(holdout) <= 1:
        check_choice("holdout", holdout.upper(), HOLDOUTS)
    return HOLDOUTS.get(holdout.upper()) or tuple(re.split(r"[+,]", holdout))


def read_as(run: Run, reading: Reading) -> Run:
    """A run of the literal reading, changed to another."""
    data = run.data
    assert isinstance(data, Shapes)
    data = replace(
        data,
        background=reading.background,
        palette=reading.palette,
        train=data.train * reading.images,
        validation=data.validation * reading.images,
        seed=run.seed + 1 if reading.own_data else data.seed,
    )
    fit = partial(probe, epochs=SCALES[run.scale].probe_epochs, watches=reading.watches)
    heads = [HEADS[0], Head("probe", fit), Head("probe-unfrozen", partial(fit, shuffles=4))]
    heads = heads[:1] if run.method.name == "mixed" else heads
    return replace(
        run,
        data=data,
        method=replace(run.method, watches=reading.watches, heads=(*heads, HEADS[-1])),
        backbone=partial(cnn, activation=reading.activation),
        study="readings",
        reading=reading.name,
        keep_embeddings=False,
    )


def plan(
    scale: str,
    seeds: int | Mapping[str, int] | None = None,
    methods: Sequence[str | Method] = tuple(METHODS),
    holdouts: Sequence[str | Sequence[str]] = tuple(HOLDOUTS),
    epochs: int | None = None,
    backbone: Backbone = cnn,
    data: Source | None = None,
    study: str = "custom",
) -> list[Run]:
    """Seeds 0 to n - 1 of each method on each holdout. `seeds` is n, or n for each method.

    With the paper's holdouts, epochs, backbone and data, its methods are the study "reproduction"
    and ours are the study "reliable". Anything else is labelled `study`.
    """
    check_choice("scale", scale, SCALES)
    size, runs = SCALES[scale], []
    data = data or size.data
    for choice in [methods] if isinstance(methods, str | Method) else methods:
        if not isinstance(choice, Method):
            check_choice("method", choice, NAMED_METHODS)
        method = choice if isinstance(choice, Method) else NAMED_METHODS[choice]
        count = seeds.get(method.name, 0) if isinstance(seeds, Mapping) else seeds
        count = size.seeds if count is None else count
        check_whole("seeds", count, 1, MAX_SEEDS)
        usual = size.epochs * method.length
        unchanged = method is NAMED_METHODS.get(method.name) and epochs in (None, usual)
        unchanged &= (backbone, data) == (cnn, size.data)
        own_study = "reproduction" if method.name in METHODS else "reliable"
        fit = partial(probe, epochs=size.probe_epochs)
        heads = tuple(replace(h, fit=fit) if h.fit is probe else h for h in method.heads)
        for holdout in [holdouts] if isinstance(holdouts, str) else holdouts:
            length = usual if epochs is None else epochs
            fitted = replace(method, heads=heads)
            first = Run(data, holdout_classes(holdout), fitted, length, 0, backbone)
            shipped = unchanged and first.holdout_name in HOLDOUTS
            first = replace(first, scale=scale, study=own_study if shipped else study)
            in_figure_8 = (method.name, first.holdout_name) in (
                ("standard", "B"),
                ("expanded", "B"),
            )
            runs.append(replace(first, keep_embeddings=shipped and in_figure_8))
            runs += [replace(first, seed=seed) for seed in range(1, count)]
    return runs
