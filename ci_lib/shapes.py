"""The synthetic images: one coloured shape each, drawn from the words of its class name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import ImageColor

from .data import Dataset, Split
from .errors import Problem, check_choice, check_number, check_whole
from .names import Classes, check_names, grid, words
from .streams import stream

GENERATOR_VERSION = 1  # part of every key: raise it when the same settings give other pixels
MAX_BYTES = 4 * 2**30
Array = NDArray[Any]  # float32

# 30 short of the ends of the range, so that the default shade never clips.
COLOURS = {
    "red": (225, 30, 30),
    "blue": (30, 30, 225),
    "green": (30, 225, 30),
    "yellow": (225, 225, 30),
    "cyan": (30, 225, 225),
    "magenta": (225, 30, 225),
}
NAMED_COLOURS = {name: ImageColor.getrgb(name) for name in COLOURS}
PALETTES: dict[str, Mapping[str, Sequence[int]]] = {"even": COLOURS, "named": NAMED_COLOURS}


# An outline gives the depth of each point inside a shape of circumradius 1; outside is negative.
def circle(x: Array, y: Array, aspect: Array) -> Array:
    return 1 - np.sqrt(x * x + y * y)


def rectangle(x: Array, y: Array, aspect: Array) -> Array:
    half_width = 1 / np.sqrt(1 + aspect * aspect)
    return np.minimum(half_width - abs(x), half_width * aspect - abs(y))


def triangle(x: Array, y: Array, aspect: Array) -> Array:
    return 0.5 - np.maximum(y, abs(x) * 0.75**0.5 - y / 2)


def cross(x: Array, y: Array, aspect: Array) -> Array:
    return np.maximum(rectangle(x, y, aspect / 2.5), rectangle(y, x, aspect / 2.5))


def striped(depth: Array, x: Array) -> Array:
    from_middle = abs(x % 0.5 - 0.25)
    return np.minimum(depth, from_middle - 0.125)


OUTLINES = {outline.__name__: outline for outline in (circle, rectangle, triangle, cross)}
FILLS: dict[str, Callable[[Array, Array], Array]] = {
    "solid": lambda depth, x: depth,
    "hollow": lambda depth, x: np.minimum(depth, 0.2 - depth),
    "striped": striped,
}
PAPER_CLASSES = grid(("red", "blue", "green", "yellow"), ("circle", "rectangle", "triangle"))
HOLDOUTS = {"A": ("red-circle", "yellow-triangle"), "B": ("green-circle", "blue-triangle")}


def parse(name: str) -> tuple[str, str, str]:
    """The colour, outline and fill that a name asks for."""
    found = words(name)
    for word in sorted(found):
        check_choice("word", word, [*COLOURS, *OUTLINES, *FILLS])

    def one(options: Iterable[str], *default: str) -> str:
        chosen = [word for word in options if word in found] or default
        if len(chosen) != 1:
            raise Problem(f"{name!r} must have exactly one of: {', '.join(options)}.")
        return chosen[0]

    return one(COLOURS), one(OUTLINES), one(FILLS, "solid")


@dataclass(frozen=True)
class Shapes:
    """A data set of shapes. Counts are per class; a class's images do not depend on the holdout."""

    names: tuple[str, ...] = PAPER_CLASSES
    size: int = 64
    train: int = 400
    validation: int = 100
    test_seen: int = 200
    test_holdout: int = 500
    radius: tuple[float, float] = (12, 22)  # circumradius, in 64ths of the side
    aspect: tuple[float, float] = (0.6, 1)  # short side over long side of a rectangle
    shade: float = 30  # each channel moves by up to this much, of 255
    background: float = 0  # grey level, of 255
    gaussian: float = 0.05
    salt_and_pepper: float = 0.02
    seed: int = 0
    palette: str = "even"  # or "named": the colours of CSS, whose green is dark
    version: int = field(init=False, default_factory=lambda: GENERATOR_VERSION)

    def __post_init__(self) -> None:
        check_names(self.names)
        for name in self.names:
            parse(name)
        check_choice("palette", self.palette, PALETTES)
        check_whole("size", self.size, 16, 256)
        check_whole("seed", self.seed, 0, 2**32)
        for count in ("train", "validation", "test_seen", "test_holdout"):
            check_whole(count, getattr(self, count), 1, 100_000)
        highest = {"shade": 255, "background": 255, "gaussian": 1, "salt_and_pepper": 1}
        for setting, high in highest.items():
            check_number(setting, getattr(self, setting), 0, high)
        for setting, (low, high) in {"radius": (1, 32), "aspect": (0.05, 1)}.items():
            first, last = getattr(self, setting)
            check_number(f"The lowest {setting}", first, low, high)
            check_number(f"The highest {setting}", last, first, high)
        images = max(self.train + self.validation + self.test_seen, self.test_holdout)
        if len(self.names) * images * 3 * self.size**2 > MAX_BYTES:
            raise Problem("These images would take over 4 GB. Use fewer, or a smaller size.")

    def draw(self, name: str, count: int, split: str = "sample") -> torch.Tensor:
        """(count, 3, size, size) uint8 images of one class. Each `split` has its own stream."""
        parts = parse(name)
        rng = stream(self.seed, "data", *parts, split)
        images = np.empty((count, self.size, self.size, 3), np.uint8)
        for start in range(0, count, 20):  # few enough to stay in the processor's cache
            chunk = images[start : start + 20]
            chunk[:] = self._add_noise(self._paint(*parts, len(chunk), rng), rng)
        return torch.from_numpy(images).permute(0, 3, 1, 2)

    def _paint(
        self, colour: str, outline: str, fill: str, count: int, rng: np.random.Generator
    ) -> Array:
        def uniform(low: float, high: float) -> Array:
            return rng.uniform(low, high, (count, 1, 1)).astype(np.float32)

        radius, angle = uniform(*self.radius) * self.size / 64, uniform(0, 2 * np.pi)
        room = self.size / 2 - radius  # the whole shape stays in the frame
        pixels = np.arange(self.size, dtype=np.float32) - (self.size - 1) / 2
        across = (pixels - room * uniform(-1, 1)) / radius
        down = (pixels[:, None] - room * uniform(-1, 1)) / radius
        x = across * np.cos(angle) + down * np.sin(angle)
        y = down * np.cos(angle) - across * np.sin(angle)
        depth = FILLS[fill](OUTLINES[outline](x, y, uniform(*self.aspect)), x)
        cover = np.clip(depth * radius + 0.5, 0, 1)  # edges fade over one pixel
        channels = PALETTES[self.palette][colour]
        paint = [np.clip(c + uniform(-self.shade, self.shade), 0, 255) for c in channels]
        return np.stack([self.background + cover * (c - self.background) for c in paint], axis=-1)

    def _add_noise(self, images: Array, rng: np.random.Generator) -> Array:
        images += 255 * self.gaussian * rng.standard_normal(images.shape, np.float32)
        speck = rng.random(images.shape[:3], np.float32)
        images[speck < self.salt_and_pepper] = 255
        images[speck < self.salt_and_pepper / 2] = 0
        return np.clip(images, 0, 255).round()

    def counts(self, classes: Classes) -> dict[str, list[int]]:
        return {
            "train": [self.train * seen for seen in classes.seen],
            "validation": [self.validation * seen for seen in classes.seen],
            "test": [self.test_seen if seen else self.test_holdout for seen in classes.seen],
        }

    def load(self, classes: Classes) -> Dataset:
        splits = {
            split: Split.of([self.draw(*each, split) for each in zip(self.names, n, strict=True)])
            for split, n in self.counts(classes).items()
        }
        return Dataset(classes, **splits)
