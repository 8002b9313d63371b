"""Data as the field has it: tables, images in memory, and the benchmarks' layout."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import NAMES, pictures, write_folder

import ci_lib as ci

read = partial(ci.read_photos, size=16)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("table"))


@pytest.fixture
def table(root):
    files = sorted(root.glob("*/*.png"))
    rows = [(path.relative_to(root).as_posix(), *path.parent.name.split("-")) for path in files]
    return pd.DataFrame(rows, columns=["file", "colour", "shape"])


def content(photos):
    """Each split's pictures, with the words of their classes."""
    splits = photos.data.train, photos.data.validation, photos.data.test
    pairs = (zip(each.labels, each.images.numpy(), strict=True) for each in splits)
    return [{(ci.words(photos.written[k]), x.tobytes()) for k, x in each} for each in pairs]


def from_text(root, text, holdout="red circle", encoding="utf-8"):
    (root / "labels.csv").write_bytes(text.encode(encoding))
    return read(root / "labels.csv", holdout)


@pytest.mark.parametrize(
    "export",
    [
        lambda t: t.to_csv(index=False),
        lambda t: "\ufeff" + t.to_csv(index=False, sep=";", lineterminator="\r\n") + ";;\r\n",
        lambda t: "sep=;\n" + t.to_csv(index=False, sep=";").replace("/", "\\"),
        lambda t: t.to_csv(sep="\t").replace("file", "File "),
        lambda t: t[::-1].to_csv(index=False).replace(",", ", ").replace("\n", ",\n"),
        lambda t: t.to_csv(index=False, quoting=1, lineterminator="\r"),
    ],
)
def test_every_export_gives_the_folders_data(export, root, table):
    photos, folder = from_text(root, export(table)), read(root, "red circle")
    assert content(photos) == content(folder) and photos.written[-1] == "red cross"


def test_frames_arrays_and_datasets_give_it_too(root, table, monkeypatch):
    monkeypatch.chdir(root)
    images, columns = list(map(Image.open, table.file)), table.drop(columns="file")
    array, names = np.stack(images), (table.colour + " " + table["shape"]).tolist()
    tensor = torch.tensor(array).permute(0, 3, 1, 2) / 255
    numbered = torch.utils.data.TensorDataset(tensor, torch.arange(6).repeat_interleave(6))
    numbered.classes = NAMES
    pairs = torch.utils.data.Subset(list(zip(images, columns.to_numpy(), strict=True)), range(36))
    given = [(table, None), (array, names), (tensor, columns), (images, dict(columns))]
    for data, labels in [*given, (numbered, None), (pairs, None)]:
        assert content(read(data, "red circle", labels=labels)) == content(read(root, "red circle"))


def test_a_word_belongs_to_its_factor(root, table):
    table["colour"] = table.colour.map({"blue": "-1", "green": "1", "red": "NA"})
    table["shape"] = table["shape"].map({"circle": "1", "cross": "Boots.Mid-Calf"})
    for holdout in ("-1 1", "shape=1, colour=-1"):
        photos = from_text(root, table.to_csv(index=False), [holdout, "boots.mid-calf NA"])
        unseen = np.compress(np.logical_not(photos.data.classes.seen), photos.written)
        assert sorted(unseen) == ["-1 1", "NA Boots.Mid-Calf"] and photos.notes == []
    assert len(set().union(*map(ci.words, photos.names))) == 5


def test_a_split_column_is_kept(root, table):
    table["split"] = ["train", "Train", "train", "val", "Testing", "test"] * 6
    files = from_text(root, table.to_csv(index=False)).files
    assert [{path.stem for path in part} for part in files.values()] == [{*"012"}, {"3"}, {*"45"}]


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda t: t.rename(columns={"file": "path"}), "column named file"),
        (lambda t: t.assign(id=range(36)), "column id differs"),
        (lambda t: t.assign(split="holdout"), "not holdout"),
        (lambda t: t.assign(colour=t.colour.mask(t.index == 3)), "colour is empty.*3.png"),
        (lambda t: t.assign(file=t.file + "x"), "0.pngx"),
        (lambda t: t.replace("red", "pink"), "one value of each column"),
        (lambda t: t[:0], "0 classes"),
    ],
)
def test_a_bad_table_names_its_cause(change, message, root, table):
    with pytest.raises(ci.Problem, match=message):
        from_text(root, change(table).to_csv(index=False))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(encoding, root, table):
    with pytest.raises(ci.Problem, match="CSV UTF-8"):
        from_text(root, table.replace("green", "grün").to_csv(index=False), encoding=encoding)


@pytest.mark.parametrize(
    "data, labels, message",
    [
        (3, None, "not int"),
        (np.zeros((4, 16, 16, 3)), None, "for 4 images"),
        (np.zeros((4, 16, 16, 3)), "red cup", "for 4 images"),
        (np.full((2, 16, 16, 3), 200.0), ["red cup", "red box"], "floats from 0 to 1"),
        ("folder", ["red cup"], "has its own"),
    ],
)
def test_bad_images_in_memory_name_their_cause(data, labels, message):
    with pytest.raises(ci.Problem, match=message):
        read(data, labels=labels)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_benchmarks_split_is_kept_exactly_and_runs_no_code(tmp_path, zipped):
    pair = {name: name.replace("-", " ").replace("cross", "Boots.Mid-Calf") for name in NAMES}
    lists = {"train": NAMES[:3] + NAMES[5:], "val": NAMES[2:4], "test": NAMES[:1] + NAMES[4:5]}
    (split := tmp_path / "compositional-split-natural").mkdir()
    rows, images = [], write_folder(tmp_path / "images")
    pictures(NAMES[0])[0].save(images / NAMES[0] / "4.png")  # a copy, on both sides
    for (part, names), numbers in zip(lists.items(), ["012", "3", "45"], strict=True):
        (split / f"{part}_pairs.txt").write_text("\n".join(map(pair.get, names)) + "\n")
        for name in names:
            labels = dict(zip(["attr", "obj"], pair[name].split(), strict=True), set=part)
            rows += [labels | {"image": f"{name}/{number}.png"} for number in numbers]
    skipped = [{"attr": "NA"}, {"set": "NA"}, {"obj": "cup"}]
    metadata = tmp_path / "metadata_compositional-split-natural.t7"
    listed = rows + [rows[0] | each | {"image": "absent.png"} for each in skipped]
    torch.save(listed, metadata, _use_new_zipfile_serialization=zipped)

    fitted = ci.fit(tmp_path, out=tmp_path.with_suffix(".out"), size=16, epochs=1, quiet=True)
    assert fitted.report["unseen"] == ["red circle"]
    assert [fitted.report[f"{w}_world"]["classes"] for w in ("closed", "open")] == [5, 6]
    assert list(fitted.report["closed_world"]["factors"]) == ["attribute", "object"]
    for part, files in zip(lists, read(tmp_path).files.values(), strict=True):
        expected = {images / row["image"] for row in rows if row["set"] == part}
        assert set(files) == expected - {images / NAMES[3] / "3.png"}  # unseen, so never shown
    more = fitted.model.with_classes("Boots.Mid-Calf green").description
    assert more.unseen == ["red circle", "Boots.Mid-Calf green"]

    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save([Code()], metadata, _use_new_zipfile_serialization=zipped)
    with pytest.raises(ci.Problem, match="more than plain names"):
        read(tmp_path)
    assert not (tmp_path / "ran").exists()
