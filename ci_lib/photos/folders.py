"""From class folders to classes: which folders are one class, and which classes are held out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Problem, listing
from ..names import MAX_CLASSES, check_order, word_list, words
from .layout import Folder
from .memory import Item
from .pictures import is_picture
from .vocabulary import undecorated


@dataclass
class Group:
    """One class, with all its folders."""

    name: str  # its words after mapping
    written: str  # as the user wrote it
    files: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))  # by part
    held_out: bool = False


def without_strays(folders: Sequence[Folder], loose: list[Path]) -> list[Folder]:
    """Move to `loose` the empty folders, such as `New folder`, that share no word with a class."""
    bare = undecorated([folder.name for folder in folders])
    known = {word for folder in folders if folder.files for word in words(bare(folder.name))}
    loose += (strays := [each.path for each in folders if not words(bare(each.name)) & known])
    return [folder for folder in folders if folder.path not in strays]


def gather(
    folders: Sequence[Folder],
    mapped: Callable[[str], str],
    holdout: Sequence[str],
    notes: list[str],
) -> list[Group]:
    """The classes, in an order that no spelling affects."""
    groups: dict[frozenset[str], Group] = {}
    names = [mapped(folder.name) for folder in folders]
    if (count := len(set(map(words, names)))) > MAX_CLASSES:
        raise Problem(f"There are {count:,} classes; the limit is {MAX_CLASSES:,}.")

    def group(written: str) -> Group:
        found = groups.setdefault(words(name := mapped(written)), Group(name, written))
        check_order(name, found.name, names)
        if word_list(name) != word_list(found.name):
            notes.append(f"{written!r} is taken for {found.written!r}, which has the same words.")
        return found

    bare = undecorated([folder.name for folder in folders])
    taken: dict[tuple[str, frozenset[str]], Path] = {}
    known = {
        word for f, name in zip(folders, names, strict=True) if f.files for word in words(name)
    }
    for part, written, path, files in folders:
        found, pictures = group(written), list(filter(is_picture, files))
        if (twin := taken.setdefault((part, words(bare(written))), path)) != path:
            raise Problem(f"{twin} and {path} come to one name. Merge them, or rename one.")
        if files and not pictures:  # it would pass for a combination that has no pictures
            raise Problem(f"{path} has no file named as an image, only {listing(files, 3)}.")
        if unknown := sorted(words(found.name) - known):
            raise Problem(
                f"{path} is empty, and no class with images has the word {unknown[0]!r}. "
                "Remove the folder, or correct its name."
            )
        found.files[part] += pictures
    spelt = {words(bare(f.name)): words(name) for f, name in zip(folders, names, strict=True)}
    spellings = Counter(spelt.values())
    for key, each in groups.items():
        each.written = each.name if spellings[key] > 1 else each.written  # no one folder names it
    lengths = set(map(len, groups))
    for written in holdout:
        if not words(mapped(written)) <= known or len(words(mapped(written))) not in lengths:
            raise Problem(
                f"The holdout {written!r} is neither a class nor a new combination of the classes' "
                f"words. The classes are {listing(each.written for each in groups.values())}."
            )
        group(written).held_out = True
    for each in groups.values():
        each.held_out |= not each.files["train"]
    return [groups[key] for key in sorted(groups, key=sorted)]
