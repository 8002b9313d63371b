"""Which pictures train, calibrate and test, with no picture on two sides."""

from collections import defaultdict
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import Problem, some
from .folders import PARTS, Group

SET_ASIDE = 0.15  # of a seen class, for each of validation and test that the user did not give
NEAR = 2  # root mean square difference, of 255, under which two pictures are nearly the same


class Picture(NamedTuple):
    label: int
    digest: bytes  # of its pixels: it orders a class, so that file names affect nothing
    part: str
    place: int  # into the files as they were found


def without_copies(
    pictures: list[Picture], groups: list[Group], paths: list[str], notes: list[str]
) -> list[Picture]:
    """Each picture once. One that is both trained on and scored would make the scores lie."""
    alike = defaultdict(list)
    for picture in pictures:
        alike[picture.digest].append(picture)
    kept, leaks, repeats, disputes = [], [], [], []
    for copies in alike.values():
        files = " = ".join(paths[copy.place] for copy in copies[:4])
        if len({"test" if groups[copy.label].held_out else copy.part for copy in copies}) > 1:
            leaks.append(files)
        elif len({copy.label for copy in copies}) > 1:
            disputes.append(files)
        else:
            kept.append(copies[-1])  # of a held-out class's copies, the one in test/
            repeats += [files] * (len(copies) > 1)
    if leaks:
        raise Problem(f"The same picture is on both sides of a split: {some(leaks)}. Remove one.")
    if disputes:
        notes.append(f"Left out, as the same picture in two classes: {some(disputes, 5)}.")
    if repeats:
        notes.append(f"Used once, as the same picture: {some(repeats, 5)}.")
    return kept


def divide(pictures: list[Picture], groups: list[Group]) -> dict[str, list[Picture]]:
    """The three splits, in class order. A part that the user gave is never trained on."""
    given = {picture.part for picture in pictures if not groups[picture.label].held_out}
    by_class: list[dict[str, list[Picture]]] = [{part: [] for part in PARTS} for _ in groups]
    for picture in sorted(pictures):
        by_class[picture.label][picture.part].append(picture)
    parts: dict[str, list[Picture]] = {part: [] for part in PARTS}
    for each, own in zip(groups, by_class, strict=True):
        train, validation, test = own.values()
        if each.held_out:
            parts["test"] += test or validation or train
            continue
        if not train:
            raise Problem(f"Every training image of {each.written} is in another class too.")
        if "test" not in given:  # val/ is then what the user scores on
            validation, test = [], validation
        share = max(1, round(SET_ASIDE * len(train)))
        for aside in (test, validation)[len(given) - 1 :]:
            if len(train) > 1:
                aside[:], train = train[:share], train[share:]
        for part, chosen in zip(PARTS, (train, validation, test), strict=True):
            parts[part] += chosen
    return parts


def near_copies(queries: Tensor, images: Tensor) -> list[tuple[int, int]]:
    """(query, image) pairs such as one picture saved twice with loss, or two frames of a burst."""

    def sketch(batch: Tensor) -> Tensor:
        pooled = [torch.nn.functional.adaptive_avg_pool2d(b.float(), 6) for b in batch.split(256)]
        return torch.cat(pooled).flatten(1) - 128

    pairs, sketches = [], sketch(images)
    for start in range(0, len(queries), 256):
        batch = queries[start : start + 256]
        nearest = torch.cdist(sketch(batch), sketches).argmin(dim=1)
        close = (batch.float() - images[nearest]).square().mean(dim=(1, 2, 3)) < NEAR**2
        pairs += [(start + i, int(nearest[i])) for i in close.nonzero().flatten().tolist()]
    return pairs
