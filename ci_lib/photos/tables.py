"""Data that is no folder of classes: a CSV, a DataFrame, images in memory, or a benchmark."""

import csv
import os
import pickle
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ..errors import Problem, listing
from ..names import MAX_CLASSES, check_order, word_list, words
from .columns import namer, plain_namer, tagged, untagged
from .folders import Group
from .layout import part_of
from .memory import Given, one_by_one
from .pictures import check_count

SPLIT = "compositional-split-natural"


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame  # `file`, perhaps `split`, and the class names or a column for each factor
    root: Path = Path()  # where its files are
    listed: Sequence[tuple[str, ...]] = ()  # a benchmark's classes


def read_table(data: Any, labels: Any) -> Table | None:
    """None if `data` is a folder of classes."""
    if isinstance(data, str | os.PathLike | pd.DataFrame) and labels is not None:
        raise Problem("labels go with images in memory. A folder or a table has its own.")
    if isinstance(data, pd.DataFrame):
        return Table(data)
    if not isinstance(data, str | os.PathLike):
        return Table(in_memory(data, labels))
    if ((path := Path(data).expanduser()) / SPLIT).is_dir():
        return read_benchmark(path)
    return Table(read_csv(path), path.parent) if path.is_file() else None


def read_csv(path: Path) -> pd.DataFrame:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        lines = [line for line in lines if line.strip() and not line.startswith("sep=")]
        separator = max(",;\t", key="".join(lines[:1]).count)  # it depends on Excel's language
        header, *rows = [*csv.reader(lines, delimiter=separator)] or [[]]
    except (UnicodeDecodeError, csv.Error):
        raise Problem(f'{path} is not text in UTF-8. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise Problem(f"Cannot read {path}: {error.strerror}.") from None
    for row in rows:
        if any(row[len(header) :]):
            raise Problem(f"A row of {path} has more cells than its header: {listing(row)}.")
    return pd.DataFrame([(row + [""] * len(header))[: len(header)] for row in rows], columns=header)


def in_memory(data: Any, labels: Any) -> pd.DataFrame:
    """Images with their `labels`, or a Dataset of (image, label) pairs."""
    if isinstance(data, torch.utils.data.Dataset):
        source: Any = data
        items = [source[n] for n in range(len(source))] if hasattr(data, "__len__") else [*source]
        if labels is None and not all(
            isinstance(each, tuple | list) and each[1:] for each in items
        ):
            raise Problem("The Dataset must give (image, label) pairs, unless you pass labels.")
        if labels is None:
            labels = [x.tolist() if hasattr(x, "tolist") else x for _, x, *_ in items]
            if hasattr(source, "classes") and all(isinstance(each, int) for each in labels):
                labels = [source.classes[each] for each in labels]
        data = [each[0] if isinstance(each, tuple | list) else each for each in items]
    images = one_by_one(data)
    try:
        frame = pd.DataFrame(labels).reset_index(drop=True)
    except (TypeError, ValueError):
        frame = pd.DataFrame()
    if len(frame) != len(images) or "file" in frame:
        raise Problem(f"labels must give a name, or factor columns, for {len(images):,} images.")
    frame.columns = [f"factor {c + 1}" if isinstance(c, int) else c for c in frame.columns]
    return frame.assign(file=images)


def plain_data(path: Path) -> Any:
    """What torch.save wrote, without running any code in it."""
    if zipfile.is_zipfile(path):
        return torch.load(path, weights_only=True)

    class Plain(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            raise pickle.UnpicklingError(name)

    # The benchmarks' own files are in an older format, which PyTorch no longer loads safely.
    # It is three pickles of header, and then the data.
    with path.open("rb") as file:
        return [Plain(file, encoding="utf-8").load() for _ in range(4)][-1]


def read_benchmark(root: Path) -> Table:
    """The layout of UT-Zappos and MIT-States. Its closed world is the training and test pairs."""
    pairs, path = [], root
    try:
        for part in ("train", "test"):
            text = (path := root / SPLIT / f"{part}_pairs.txt").read_text(encoding="utf-8-sig")
            pairs += [(a, b) for a, b in map(str.split, filter(str.strip, text.splitlines()))]
        listed = plain_data(path := root / f"metadata_{SPLIT}.t7")
        frame = pd.DataFrame(
            [[each[k] for k in ("image", "attr", "obj", "set")] for each in listed]
        )
        frame.columns = ["file", "attribute", "object", "split"]
    except Exception as error:  # unpickling fails in many ways
        cause = getattr(error, "strerror", "it is damaged, or holds more than plain names")
        raise Problem(f"Cannot read {path}: {cause}.") from None
    known = pd.MultiIndex.from_frame(frame[["attribute", "object"]]).isin(pairs)
    return Table(frame[known & (frame.split != "NA")], root / "images", pairs)


def cleaned(frame: pd.DataFrame) -> pd.DataFrame:
    """Its cells as text, less empty rows and unnamed columns. `file` may hold images."""

    def text(cell: Any) -> str:
        whole = isinstance(cell, float) and cell.is_integer()
        return "" if pd.isna(cell) is True else " ".join(str(int(cell) if whole else cell).split())

    def file(number: int, cell: Any) -> str | Given:
        if isinstance(cell, str | os.PathLike) or pd.isna(cell) is True:
            return "" if pd.isna(cell) else str(cell).strip().replace("\\", "/")
        return cell if isinstance(cell, Given) else Given(f"image {number}", cell)

    frame = frame.rename(columns=lambda title: text(title).casefold().replace("=", ":"))
    frame = frame.loc[:, [bool(c) and not c.startswith("unnamed:") for c in frame.columns]]
    if "file" not in frame or frame.columns.has_duplicates or set(frame) <= {"file", "split"}:
        raise Problem(
            "The table needs a column named file and one for each factor, each named once. "
            f"It has: {listing(frame.columns) or 'none'}."
        )
    files = [file(*each) for each in enumerate(frame.file)]
    frame = frame.drop(columns="file").astype(object).map(text).assign(file=files)
    frame = frame[(frame != "").any(axis=1)]
    for column in frame:
        for row in frame[frame[column] == ""].head(1).to_numpy():
            raise Problem(f"The column {column} is empty in the row: {listing(row)}.")
        if column != "file" and 20 < len(frame) == frame[column].nunique():
            raise Problem(f"The column {column} differs in every row. Remove all but the factors.")
    check_count(len(frame))
    return frame


def table_groups(table: Table, holdout: Sequence[str]) -> tuple[list[Group], bool]:
    """The classes, in an order that no spelling affects, and whether they come from factors."""
    frame = cleaned(table.frame)
    columns = [each for each in frame if each not in ("file", "split")]
    rows = list(frame[columns].itertuples(index=False, name=None))
    name_of: Mapping[tuple[str, ...], str] = {
        row: tagged(columns, row) if columns[1:] else "-".join(word_list(row[0]))
        for row in dict.fromkeys([*rows, *table.listed])
    }
    names, groups = list(name_of.values()), dict[frozenset[str], Group]()
    if not 0 < (count := len(set(names))) <= MAX_CLASSES:
        raise Problem(f"The table has {count:,} classes; it must have 1 to {MAX_CLASSES:,}.")

    def group(name: str, written: str) -> Group:
        found = groups.setdefault(words(name), Group(name, written))
        check_order(name, found.name, names)
        return found

    group_of = {row: group(name, " ".join(row)) for row, name in name_of.items()}
    splits = frame.split if "split" in frame else pd.Series("train", frame.index)
    part = {
        split: part_of(split, whole=True) if split.strip("-_ ") else None
        for split in splits.unique()
    }
    if unknown := [split for split in part if not part[split]]:
        raise Problem(f"A split must be train, val or test, not {listing(unknown, 5)}.")
    for row, split, file in zip(rows, splits, frame.file, strict=True):
        item = file if isinstance(file, Given) else table.root / Path(file).expanduser()
        group_of[row].files[str(part[split])].append(item)
    named = (namer if columns[1:] else plain_namer)(names)
    for text in holdout:
        group(named(text), text).held_out = True
    spellings = Counter(each.written for each in groups.values())
    for each in groups.values():
        each.held_out |= not each.files["train"]
        if spellings[each.written] > 1:  # as "dark red", "fox" and "dark", "red fox" would be
            each.written = untagged(each.name.replace("-", " "))
    return [groups[key] for key in sorted(groups, key=sorted)], len(columns) > 1
