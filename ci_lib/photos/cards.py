"""Tom White's photographs of SET cards, as a `Source` whose runs are found without the files.

Files named by date train and calibrate. Files named DSC_* are a separate group, and test.
"""

import hashlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from ..data import Dataset, Split
from ..errors import Problem
from ..names import Classes, words
from ..streams import stream
from .layout import class_folders
from .pictures import GREY, read_pictures

DIGEST = "6e52ccedf7b4ba7c"  # of the names and bytes of the 4,401 files
EXPOSURE, TINT, SATURATION = 0.1, 0.1, 0.3  # the largest changes of light, as natural logarithms
FACTORS = (
    ("1", "2", "3"),
    ("green", "purple", "red"),
    ("empty", "solid", "striped"),
    ("oval", "diamond", "squiggle"),
)


@lru_cache(maxsize=1)
def card_files(folder: str | Path, digest: str) -> list[Path]:
    """Every third file of each of the author's folders, or a copy that holds only those."""
    cards = [each.files for each in class_folders(Path(folder).expanduser())[0]]
    for step in (1, 3):
        paths, found = [path for files in cards for path in files[::step]], hashlib.sha256()
        for path in paths:
            found.update(f"{path.parent.name}/{path.name}".encode() + path.read_bytes())
        if found.hexdigest()[:16] == digest:
            return paths
    raise Problem(f"{folder} does not hold the photographs that notebook 9 names, unchanged.")


@lru_cache(maxsize=1)
def card_images(folder: str | Path, digest: str, size: int) -> Tensor:
    return read_pictures(card_files(folder, digest), size, progress=False)


def with_validation_relit(data: Dataset) -> Dataset:
    """Each validation image once, at a random but fixed exposure, tint and saturation.

    They were taken along with the training images, so as they are they make a model look surer
    than it will be on new photographs. A calibration then gives unseen classes too much.
    """
    rng, images = stream(0, "light"), data.validation.images.clone()
    for batch in images.split(256):
        draws = torch.from_numpy(rng.uniform(-1, 1, (len(batch), 5, 1, 1))).float()
        exposure, tint, saturation = draws.split([1, 3, 1], dim=1)
        grey = batch.float().mean(dim=1, keepdim=True)
        coloured = grey + (SATURATION * saturation).exp() * (batch - grey)
        lit = (coloured * (EXPOSURE * exposure + TINT * tint).exp()).round().clamp(0, 255).byte()
        margin = (batch == GREY[0]).all(dim=1, keepdim=True)  # no light falls on it
        batch[:] = batch.where(margin, lit)
    return replace(data, validation=replace(data.validation, images=images))


@dataclass(frozen=True)
class Cards:
    """A card belongs to the class whose words are all on it, so a name may leave factors out."""

    names: tuple[str, ...]
    size: int
    digest: str = field(default_factory=lambda: DIGEST)  # a factory, so that it is in the key
    folder: str | Path = field(default="", compare=False)

    def places(self, classes: Classes) -> dict[str, list[list[int]]]:
        """For each split and class, its files' places. Every seventh dated file validates."""
        if not self.folder:
            raise Problem("Training on the cards needs the folder of photographs.")
        paths = card_files(self.folder, self.digest)
        on_card = [{word.removesuffix("s") for word in words(p.parent.name)} for p in paths]
        found: dict[str, list[list[int]]] = {"train": [], "validation": [], "test": []}
        for name, seen in zip(self.names, classes.seen, strict=True):
            own = [i for i, card in enumerate(on_card) if words(name) <= card]
            dated = [i for i in own if seen and not paths[i].name.startswith("DSC_")]
            found["train"].append([i for n, i in enumerate(dated) if n % 7 != 3])
            found["validation"].append(dated[3::7])
            found["test"].append([i for i in own if paths[i].name.startswith("DSC_")])
        return found

    def counts(self, classes: Classes) -> dict[str, list[int]]:
        return {split: list(map(len, places)) for split, places in self.places(classes).items()}

    def load(self, classes: Classes) -> Dataset:
        places, images = self.places(classes), card_images(self.folder, self.digest, self.size)
        splits = {split: Split.of([images[own] for own in each]) for split, each in places.items()}
        return with_validation_relit(Dataset(classes, **splits))
