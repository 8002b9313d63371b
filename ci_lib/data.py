"""What every source of images hands to training: three splits, as whole tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from .names import Classes


@dataclass(frozen=True)
class Split:
    images: Tensor  # (N, 3, size, size) uint8
    labels: Tensor  # (N,) indices into Classes.names

    @staticmethod
    def of(by_class: Sequence[Tensor]) -> "Split":
        """From each class's images in turn. A class may have none."""
        images = torch.cat(list(by_class)).contiguous(memory_format=torch.channels_last)
        return Split(images, torch.repeat_interleave(torch.tensor(list(map(len, by_class)))))


@dataclass(frozen=True)
class Dataset:
    classes: Classes
    train: Split  # seen classes
    validation: Split  # seen classes; sets the calibration bias
    test: Split  # all classes; used for scores and nothing else


class Source(Protocol):
    """A frozen dataclass whose fields determine its images. docs/api.md has an example."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def size(self) -> int: ...

    def counts(self, classes: Classes) -> dict[str, list[int]]:
        """For "train", "validation" and "test", the number of images of each class."""

    def load(self, classes: Classes) -> Dataset:
        """The images, each split in class order."""
