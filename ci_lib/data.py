"""What every source of images hands to training: three splits, as whole tensors."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from .names import Classes


@dataclass(frozen=True)
class Split:
    images: Tensor  # (N, 3, size, size) uint8, channels last in memory
    labels: Tensor  # (N,) indices into Classes.names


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
