"""From a tree of folders to classes and their files. No image is opened here."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Problem, some
from ..names import MAX_CLASSES, words
from .pictures import check_count, entries, files_under, is_picture

PARTS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}


@dataclass
class Group:
    """One class, with all its folders."""

    name: str  # its words after mapping
    written: str  # as the user wrote it
    files: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))  # by part
    held_out: bool = False


def is_part(name: str) -> bool:
    return any(name.lower() in names for names in PARTS.values())


def class_folders(root: Path) -> tuple[list[tuple[str, Path]], list[Path]]:
    """Each class folder with its part ("train" if there is no split), and the files beside them."""
    found: list[tuple[str, Path]] = []
    loose: list[Path] = []

    def subfolders(folder: Path) -> list[Path]:
        inside = entries(folder)
        loose.extend(folder / entry.name for entry in inside if not entry.is_dir())
        return [folder / entry.name for entry in inside if entry.is_dir()]

    top = subfolders(root)
    parts = [(p, each) for p, names in PARTS.items() for each in top if each.name.lower() in names]
    if not parts:
        found = [("train", folder) for folder in top]
    elif len(parts) < len(top) or parts[0][0] != "train":
        raise Problem(
            f"{root} must hold either class folders, or train/ with val/ or test/ and nothing "
            f"else. It holds {some(folder.name for folder in top)}."
        )
    for part, folder in parts:
        found += [(part, each) for each in subfolders(folder)]
    if not found:
        raise Problem(
            f"{root} has no class folders. Put each class's images in a folder of its own."
        )
    return found, loose


def group(
    folders: Sequence[tuple[str, Path]], mapped: Callable[[str], str]
) -> dict[frozenset[str], Group]:
    """The classes, by their words."""
    groups: dict[frozenset[str], Group] = {}
    taken: dict[tuple[str, frozenset[str]], Path] = {}
    for part, folder in folders:
        if (twin := taken.setdefault((part, words(folder.name)), folder)) != folder:
            raise Problem(f"{twin} and {folder} come to one name. Merge them, or rename one.")
        name = mapped(folder.name)
        found = groups.setdefault(words(name), Group(name, folder.name))
        if words(found.written) != words(folder.name):  # merged, so no one folder names it
            found.written = found.name
    if len(groups) > MAX_CLASSES:
        raise Problem(f"There are {len(groups):,} classes; the limit is {MAX_CLASSES:,}.")
    return groups


def gather(
    folders: Sequence[tuple[str, Path]], mapped: Callable[[str], str], holdout: Sequence[str]
) -> tuple[list[Group], list[Path]]:
    """The classes, in an order that no spelling affects, and the files that are not images."""
    groups, others, count = group(folders, mapped), [], 0
    for part, folder in folders:
        files = files_under(folder)
        if inner := {path.parent for path in files if is_part(path.relative_to(folder).parts[0])}:
            raise Problem(f"{min(inner)} looks like a split. Put train/ and test/ at the top.")
        pictures = list(filter(is_picture, files))
        if files and not pictures:  # it would pass for a combination that has no pictures
            raise Problem(f"{folder} has no file named as an image, only {some(files, 3)}.")
        groups[words(mapped(folder.name))].files[part] += pictures
        others += [path for path in files if not is_picture(path)]
        check_count(count := count + len(pictures))
    known, lengths = frozenset().union(*groups), set(map(len, groups))
    for written in holdout:
        name = mapped(written)
        if not words(name) <= known or len(words(name)) not in lengths:
            raise Problem(
                f"The holdout {written!r} is neither a class nor a new combination of the "
                f"classes' words. The classes are {some(each.written for each in groups.values())}."
            )
        groups.setdefault(words(name), Group(name, written)).held_out = True
    for each in groups.values():
        each.held_out |= not each.files["train"]
    return [groups[key] for key in sorted(groups, key=sorted)], others
