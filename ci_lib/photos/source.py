"""A user's images as a data set: checked, split, and held in memory once."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ..data import Dataset, Split
from ..errors import OUT_OF_MEMORY, Problem, check_whole, listing
from ..names import Classes, check_list, hold_out
from ..shapes import MAX_BYTES
from ..speed.hardware import free_memory
from .copies import nearly_equal
from .folders import gather, without_strays
from .layout import PARTS, class_folders
from .memory import Item
from .pictures import is_picture, read_pictures
from .splits import Picture, divide, without_copies
from .tables import read_table, table_groups
from .vocabulary import Words, review, word_map


@dataclass(frozen=True)
class Photos:
    """A `Source` with one fixed holdout. Runs on it are keyed by its pixels and their split."""

    names: tuple[str, ...]  # after the word map
    size: int
    digest: str
    root: Path = field(compare=False)
    data: Dataset = field(compare=False, repr=False)
    written: tuple[str, ...] = field(compare=False, repr=False)  # the names as the user wrote them
    files: dict[str, list[Item]] = field(compare=False, repr=False)  # of each split, in its order
    notes: list[str] = field(compare=False, repr=False)
    by_columns: bool = field(compare=False, repr=False)  # whether the names are `columns.tagged`

    @property
    def holdout(self) -> tuple[str, ...]:
        return self.data.classes.holdout

    def load(self, classes: Classes) -> Dataset:
        if classes != self.data.classes:
            raise Problem(f"These photos were read with the holdout {listing(self.holdout)}.")
        return self.data

    def counts(self, classes: Classes) -> dict[str, list[int]]:
        labels = {part: getattr(self.load(classes), part).labels for part in PARTS}
        return {
            part: each.bincount(minlength=len(self.names)).tolist() for part, each in labels.items()
        }


def relative(root: Path, item: Item) -> str:
    if isinstance(item, Path) and item.is_relative_to(root):
        return item.relative_to(root).as_posix()
    return str(item)


def read_photos(
    folder: Any,
    holdout: str | Sequence[str] = (),
    size: int = 64,
    rename: Mapping[str, str] | None = None,
    drop: Words = (),
    keep: Words = (),
    subfolders: str | None = None,
    labels: Any = None,
) -> Photos:
    """Read a folder of classes, a table of files, a benchmark, or images with their `labels`."""
    check_whole("size", size, 16, 256)
    check_list(holdout := [holdout] if isinstance(holdout, str) else holdout)
    notes, loose, by_columns = list[str](), list[Path](), False
    if table := read_table(folder, labels):
        if rename or drop or keep or subfolders:
            raise Problem("rename, drop, keep and subfolders are for folders. Change the table.")
        root, (groups, by_columns) = table.root, table_groups(table, list(holdout))
    else:
        folders, loose = class_folders(root := Path(folder).expanduser(), subfolders)
        folders = without_strays(folders, loose)
        mapped = word_map([each.name for each in folders], rename or {}, drop, keep)
        groups = gather(folders, mapped, list(holdout), notes)
        loose += [path for each in folders for path in each.files if not is_picture(path)]
    if not any(each.files["train"] for each in groups):
        raise Problem(f"{'The table' if table else folder} has no images to train on.")
    names, written = zip(*[(each.name, each.written) for each in groups], strict=True)
    notes += review(names, written, by_columns)
    shown = partial(relative, root)
    if loose:
        notes.append(f"Left out, as not an image in a class: {listing(map(shown, loose), 5)}.")
    classes = hold_out(names, [each.name for each in groups if each.held_out])

    found = [(k, p, path) for k, each in enumerate(groups) for p in PARTS for path in each.files[p]]
    paths = [path for _, _, path in found]
    if len(paths) * 3 * size**2 > MAX_BYTES:
        raise Problem(
            f"{len(paths):,} images of {size} pixels take over 4 GB. Use fewer, or smaller."
        )
    if len(paths) * 3 * size**2 > free_memory():
        raise Problem(OUT_OF_MEMORY)
    images = read_pictures(paths, size)
    pixels = images.permute(0, 2, 3, 1).numpy()
    pictures = [
        Picture(k, hashlib.sha256(pixels[i]).digest(), part, i)
        for i, (k, part, _) in enumerate(found)
    ]
    if not (table and table.listed):  # a benchmark is used as published, with any copies in it
        pictures = without_copies(pictures, groups, list(map(shown, paths)), notes)
    parts, leaks = divide(pictures, groups, images, notes)

    order = [picture for part in parts.values() for picture in part]
    places = torch.tensor([picture.place for picture in order])
    for row in range(size):  # a row at a time, since a whole copy would double the memory
        images[: len(order), :, row] = images[places, :, row]
    sizes = [len(part) for part in parts.values()]
    truth = torch.tensor([picture.label for picture in order])
    data = Dataset(classes, *map(Split, images[: len(order)].split(sizes), truth.split(sizes)))
    files = {name: [paths[picture.place] for picture in part] for name, part in parts.items()}
    pairs = {paths[a]: paths[b] for a, b in leaks}
    for a, b in nearly_equal(data.test.images, data.train.images):
        pairs[files["test"][a]] = files["train"][b]
    if pairs:
        examples = listing((f"{shown(a)} and {shown(b)}" for a, b in pairs.items()), 3)
        notes.append(
            f"{len(pairs):,} of {sizes[2]:,} test images are nearly the same as a training image, "
            f"which may flatter the scores: {examples}."
        )
    digest = hashlib.sha256(repr([sizes, *(picture[:2] for picture in order)]).encode())
    return Photos(
        names, size, digest.hexdigest()[:16], root, data, written, files, notes, by_columns
    )
