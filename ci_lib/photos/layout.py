"""From a tree of folders to each class's files. No image is opened here."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..errors import Problem, check_choice, listing
from ..names import word_list, words
from .pictures import check_count, entries, is_picture, walk

PARTS = {
    "train": "train(ing)?",
    "validation": "val(id(ation)?)?|dev|eval(uation)?",
    "test": "test(ing)?",
}
FILLER = "(data|set|images?|imgs?|split)*"  # what people add to a part's name


class Folder(NamedTuple):
    part: str  # "train" if there is no split
    name: str  # of its class, as written
    path: Path
    files: list[Path]  # at any depth


def part_of(name: str, whole: bool = False) -> str | None:
    """The part that a name such as `Training_Set` or `seg_train` mentions, or `whole`ly is."""
    pieces = ["".join(word_list(name))] if whole else word_list(name)
    found = [
        part
        for part, pattern in PARTS.items()
        if any(re.fullmatch(rf"{FILLER}({pattern}){FILLER}\d*", piece) for piece in pieces)
    ]
    return found[0] if len(found) == 1 else None


def class_folders(root: Path, subfolders: str | None = None) -> tuple[list[Folder], list[Path]]:
    """The class folders, and what lies beside them. `subfolders` is as `fit` describes it."""
    if subfolders is not None:
        check_choice("reading of subfolders", subfolders, ("words", "ignore"))
    loose: list[Path] = []

    def inside(folder: Path, is_part: bool, above: tuple[Path, ...] = ()) -> list[Path]:
        """Its folders or, if a lone one only wraps others, as after unzipping, those."""
        folders, files = entries(folder, above)
        loose.extend(files)
        used = [each for each in folders if any(entries(each))]
        name = used[0].name if len(used) == 1 and entries(used[0])[0] else None
        if name and (
            name == folder.name
            or re.fullmatch(FILLER, name.lower())
            or (not is_part and not part_of(name, whole=True))  # a part may have only one class
        ):
            loose.extend(each for each in folders if each not in used)
            return inside(used[0], is_part, (*above, folder))
        return folders

    top = inside(root, False)
    used = [folder for folder in top if any(entries(folder))]
    parts = [part_of(folder.name) for folder in used]
    is_split = "train" in parts and None not in parts and len(set(parts)) == len(parts)
    if is_split and all(part_of(each.name, whole=True) or entries(each)[0] for each in used):
        loose += [each for each in top if each not in used and not part_of(each.name)]
        tops = [
            (str(part_of(folder.name)), each) for folder in used for each in inside(folder, True)
        ]
    elif any(part_of(folder.name, whole=True) for folder in top):
        raise Problem(
            f"{root} must hold either class folders, or train/ with val/ or test/ and nothing "
            f"else. It holds {listing(folder.name for folder in top)}."
        )
    else:
        tops = [("train", folder) for folder in top]
    if not tops:
        raise Problem(
            f"{root} has no class folders. Put each class's images in a folder of its own."
        )
    trees, count = [], 0
    for part, folder in tops:
        trees.append((part, folder, tree := walk(folder)))
        check_count(count := count + sum(map(is_picture, sum(tree.values(), []))))
        splits = [inner for inner in tree if part_of(inner.name, whole=True)]
        if splits and subfolders != "words":  # in which case a train may be a thing on rails
            raise Problem(f"{splits[0]} looks like a split. Put train/ and test/ at the top.")
    if (subfolders or read_nesting([each[1:] for each in trees])) == "ignore":
        found = [Folder(p, top.name, top, sum(tree.values(), [])) for p, top, tree in trees]
        return found, loose
    found = []
    for part, folder, tree in trees:
        parents = {inner.parent for inner in tree}
        for inner, files in tree.items():
            if inner not in parents or any(map(is_picture, files)):
                name = " ".join(inner.relative_to(folder.parent).parts)
                found.append(Folder(part, name, inner, files))
            else:
                loose += files
    return found, loose


def read_nesting(trees: list[tuple[Path, dict[Path, list[Path]]]]) -> str:
    """Whether the folders within class folders are more "words" of a name, or to "ignore"."""
    inner: dict[frozenset[str], set[str]] = defaultdict(set)  # by the words of the top folder
    for top, tree in trees:
        filled = (folder for folder, files in tree.items() if any(map(is_picture, files)))
        inner[words(top.name)].update(" ".join(each.relative_to(top).parts) for each in filled)
    inner = {top: names for top, names in inner.items() if names}
    names = {name for each in inner.values() for name in each}
    distinct = set(map(words, names - {""}))
    if len(distinct) <= 1:  # one name, such as images/, cannot tell classes apart
        return "ignore"
    recurring = shared({w for name in each if name for w in words(name)} for each in inner.values())
    if shared(inner):  # the top folders could be whole names
        if not recurring:
            return "ignore"
    elif "" not in names and recurring:
        paths = [each.relative_to(top).parts for top, tree in trees for each in tree]
        if not shared({words(path[-1]) for path in paths if path}):
            return "words"
    example = next(each for _, tree in trees for each in list(tree)[1:])
    raise Problem(
        f"The class folders hold nested folders, such as {example}, and it is not clear what those "
        "are. Pass --subfolders words if their names belong to the class's name, or --subfolders "
        "ignore if they do not. If the top folders are a split, name them train, val and test."
    )


def shared(names: Iterable[Iterable[str]]) -> bool:
    """Whether two of these sets of words have one in common."""
    return max(Counter(word for name in names for word in name).values(), default=0) > 1
