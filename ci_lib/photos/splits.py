"""Which pictures train, calibrate and test, with no picture on two sides."""

from collections import defaultdict
from typing import NamedTuple

from torch import Tensor

from ..errors import Problem, listing
from .copies import families
from .folders import Group
from .layout import PARTS

SET_ASIDE = 0.15  # of a seen class, for each of validation and test that the user did not give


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
        raise Problem(
            f"The same picture is on both sides of a split: {listing(leaks)}. Remove one."
        )
    if disputes:
        notes.append(f"Left out, as the same picture in two classes: {listing(disputes, 5)}.")
    if repeats:
        notes.append(f"Used once, as the same picture: {listing(repeats, 5)}.")
    return kept


def divide(
    pictures: list[Picture], groups: list[Group], images: Tensor, notes: list[str]
) -> tuple[dict[str, list[Picture]], list[tuple[int, int]]]:
    """The three splits in class order, and the (test, train) places of near copies across them.

    A part that the user gave is kept as it is, so only there can such copies be.
    """
    given = {picture.part for picture in pictures if not groups[picture.label].held_out}
    has_test = any(picture.part == "test" for picture in pictures)
    by_class: list[list[Picture]] = [[] for _ in groups]
    for picture in sorted(pictures):
        by_class[picture.label].append(picture)
    parts: dict[str, list[Picture]] = {part: [] for part in PARTS}
    leaks, alike = [], []
    for each, own in zip(groups, by_class, strict=True):
        train, validation, test = ([p for p in own if p.part == part] for part in PARTS)
        if each.held_out:
            parts["test"] += test or (train if has_test else validation or train)
            continue
        if not train:
            raise Problem(f"Every training image of {each.written} is in another class too.")
        if "test" not in given:  # val/ is then what the user scores on
            validation, test = [], validation
        kin = [[own[i] for i in family] for family in families(images[[p.place for p in own]])]
        left = [found for family in kin if (found := [p for p in family if p.part == "train"])]
        for family in kin if test else ():
            trained = [p.place for p in family if p.part == "train"]
            leaks += [(p.place, trained[0]) for p in family if trained and p.part == test[0].part]
        alike += [each.written] * (len(left) == 1 < len(train) and len(given) < 3)
        for aside in (test, validation)[len(given) - 1 :]:
            aside += set_aside(left, max(1, round(SET_ASIDE * len(train))))
        for part, chosen in zip(
            PARTS, ([p for f in left for p in f], validation, test), strict=True
        ):
            parts[part] += sorted(chosen)
    if alike:
        notes.append(f"Not split, as all their pictures are nearly the same: {listing(alike)}.")
    return parts, leaks


def set_aside(left: list[list[Picture]], count: int) -> list[Picture]:
    """Take whole families from `left`: the first that fit into `count`, or else the smallest."""
    aside: list[Picture] = []
    place = 0
    while len(left) > 1 and place < len(left) and len(aside) < count:
        if len(aside) + len(left[place]) <= count:
            aside += left.pop(place)
        else:
            place += 1
    if len(left) > 1 and not aside:
        aside = left.pop(left.index(min(left, key=len)))
    return aside
