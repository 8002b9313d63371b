"""What a run is, and lists of runs at the named scales."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from ..data import Source
from ..distortions import Targets
from ..errors import Problem, check_choice, check_whole, listing
from ..heads import Head, probe
from ..methods import METHODS, NAMED_METHODS, Method
from ..model import Backbone, cnn
from ..names import Classes, check_names, hold_out
from ..shapes import HOLDOUTS, Shapes
from ..streams import stream
from .keys import describe, key
from .readings import LITERAL, named_reading

MAX_SEEDS = 1_000


@dataclass(frozen=True)
class Run:
    """One backbone to train. Fields with compare=False are labels, and stay out of its key."""

    data: Source
    holdout: tuple[str, ...]
    method: Method
    epochs: int
    seed: int
    backbone: Backbone = cnn
    batch: int = 32
    study: str = field(default="custom", compare=False)
    scale: str = field(default="custom", compare=False)
    keep_embeddings: bool = field(default=False, compare=False)
    reading: str = field(default=LITERAL.name, compare=False)
    balanced: bool = False  # whether small classes are repeated
    oracle: bool = False  # whether it may train on the held-out classes too, to give a ceiling

    def __post_init__(self) -> None:
        check_names(self.data.names)
        object.__setattr__(self, "holdout", self.classes.holdout)
        if not isinstance(self.method, Method):
            raise Problem(
                f"method must be a Method, such as METHODS['mixed'], not {self.method!r}."
            )
        check_whole("epochs", self.epochs, 0, 10_000)  # with none, only the heads learn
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
            raise Problem(f"A recorded run needs test images of {listing(unscored)}.")

    def __getstate__(self) -> dict[str, Any]:
        # A worker cannot see a notebook's source, so what rests on it is worked out before sending.
        sent = {"key": self.key, "head_keys": self.head_keys, "described": self.described}
        return vars(self) | sent

    @property
    def holdout_name(self) -> str:
        paper = (name for name, classes in HOLDOUTS.items() if set(classes) == set(self.holdout))
        return next(paper, "+".join(self.holdout))

    def examples(self) -> tuple[Tensor, Tensor]:
        """The training images to learn from, by number, and their classes.

        If `balanced`, a class with a ninth of the large ones' images has each of them three times.
        """
        sizes = torch.tensor(self.data.counts(self.classes)["train"])
        labels = torch.repeat_interleave(sizes)
        large = min(sizes.max(), 3 * sizes[sizes > 0].float().mean())  # rows at most double
        repeats = (self.balanced * large / sizes[labels]).sqrt().round().clamp(min=1).long()
        return torch.repeat_interleave(repeats), labels.repeat_interleave(repeats)

    def targets(self) -> Targets:
        """The distorted labels of `examples`."""
        return self.method.distortion(self.examples()[1], self.classes, stream(self.seed, "copies"))

    def __str__(self) -> str:
        return f"{self.scale} {self.method.name} run, holdout {self.holdout_name}, seed {self.seed}"


@dataclass(frozen=True)
class Scale:
    data: Shapes
    epochs: int
    seeds: int  # of a complete sweep
    probe_epochs: int = 50


TINY = Shapes(size=16, train=12, validation=6, test_seen=6, test_holdout=12)
SCALES = {
    "smoke": Scale(TINY, epochs=1, seeds=2, probe_epochs=2),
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


def plan(
    scale: str,
    seeds: int | Mapping[str, int] | None = None,
    methods: Sequence[str | Method] = tuple(METHODS),
    holdouts: Sequence[str | Sequence[str]] = tuple(HOLDOUTS),
    epochs: int | None = None,
    backbone: Backbone = cnn,
    data: Source | None = None,
    study: str | None = None,
    reading: str = LITERAL.name,
    heads: Sequence[str] | None = None,
) -> list[Run]:
    """Seeds 0 to n - 1 of each method on each holdout. `seeds` is n, or n for each method.

    `heads` names the heads to fit, of those that a method has. docs/records.md says which `study`
    runs belong to by default.
    """
    check_choice("scale", scale, SCALES)
    size, read, runs = SCALES[scale], named_reading(reading), list[Run]()
    for choice in [methods] if isinstance(methods, str | Method) else methods:
        if not isinstance(choice, Method):
            check_choice("method", choice, NAMED_METHODS)
        method = choice if isinstance(choice, Method) else NAMED_METHODS[choice]
        count = seeds.get(method.name, 0) if isinstance(seeds, Mapping) else seeds
        count = size.seeds if count is None else count
        check_whole("seeds", count, 1, MAX_SEEDS)
        length = size.epochs * method.length if epochs is None else epochs
        check_whole("epochs", length, 1, 10_000)
        usual = NAMED_METHODS.get(method.name), size.epochs * method.length, cnn, size.data
        is_usual = (method, length, backbone, data or size.data) == usual
        ours = "factored" if method.name == "factored" else "reliable"
        usual_study = read.study if method.name in METHODS or read != LITERAL else ours
        method = read.method(method)
        kept = (head for head in method.heads if heads is None or head.name in heads)
        method = replace(method, heads=tuple(with_epochs(head, size.probe_epochs) for head in kept))
        for holdout in [holdouts] if isinstance(holdouts, str) else holdouts:
            run = Run(data or size.data, holdout_classes(holdout), method, length, 0, backbone)
            label = usual_study if is_usual and run.holdout_name in HOLDOUTS else "custom"
            run = replace(run, study=study or label, scale=scale, reading=reading)
            run = replace(run, backbone=read.backbone(backbone))
            runs += [replace(run, seed=n, data=read.data(run.data, n)) for n in range(count)]
    return runs


def with_epochs(head: Head, epochs: int) -> Head:
    """A probe that does not state its epochs gets these."""
    fit = partial(head.fit)
    if fit.func is not probe or "epochs" in fit.keywords:
        return head
    return replace(head, fit=partial(fit, epochs=epochs))
