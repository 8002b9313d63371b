import shutil
import unicodedata
from functools import partial

import pytest
import torch
from PIL import Image
from support import NAMES, pictures, write_folder

import ci_lib as ci
from ci_lib.photos import folders
from ci_lib.photos import pictures as files
from ci_lib.photos.vocabulary import near_identical

read = partial(ci.read_photos, size=16)


@pytest.fixture
def root(tmp_path):
    return write_folder(tmp_path / "images")


def counts(photos):
    return photos.counts(photos.data.classes)


def test_the_split_holds_out_a_class_and_keeps_images_with_their_files(root):
    photos = read(root, "red-circle")
    assert list(zip(*counts(photos).values(), strict=True)) == [
        (0, 0, 6) if name == "red-circle" else (4, 1, 1) for name in photos.names
    ]
    for part, paths in photos.files.items():
        split = getattr(photos.data, part)
        assert torch.equal(split.images, files.read_pictures(paths, 16))
        assert [photos.written[k] for k in split.labels] == [path.parent.name for path in paths]
    assert len({path for paths in photos.files.values() for path in paths}) == 36


def test_spelling_file_names_and_litter_change_nothing(root, tmp_path):
    spellings = [
        "Blue Circle",
        "blue_cross",
        "GREEN-CIRCLE",
        "cross  green",
        "Red_Circle",
        "red cross ",
    ]
    messy = write_folder(tmp_path / "messy", spell=dict(zip(NAMES, spellings, strict=True)).get)
    for index, path in enumerate(sorted(messy.glob("*/*"), reverse=True)):
        (path.parent / "more").mkdir(exist_ok=True)
        path.rename(path.parent / ("more" * (index % 2)) / f"IMG {index}.PNG")
    for folder in (messy, messy / "blue_cross"):
        for name in (
            ".DS_Store",
            "Thumbs.db",
            "._0.png",
            "__MACOSX/a.png",
            ".ipynb_checkpoints/b.png",
        ):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(b"litter")
    clean, found = read(root, "red-circle"), read(messy, "RED circle")
    assert (found.digest, found.notes) == (clean.digest, [])
    assert sorted(found.written) == sorted(spellings) and found.holdout == ("red-circle",)


def test_accents_in_either_form_and_other_scripts(tmp_path):
    def spell(name):
        name = name.replace("red", "Écarlate").replace("circle", "円").replace("blue", "синий")
        return unicodedata.normalize("NFD", name) if "円" in name else name

    photos = read(write_folder(tmp_path, spell=spell), "écarlate_円")
    assert photos.holdout == ("écarlate-円",) and not photos.notes


@pytest.mark.parametrize(
    "given, expected",
    [
        (["train", "val", "test"], ["train", "val", "test"]),
        (["Train", "test"], ["Train", "Train", "test"]),
        (["train", "valid"], ["train", "train", "valid"]),
    ],
)
def test_a_given_split_is_respected(given, expected, tmp_path):
    for name in NAMES:
        for index, image in enumerate(pictures(name, 4 * len(given))):
            folder = tmp_path / given[index // 4] / (name.upper() if index >= 4 else name)
            folder.mkdir(parents=True, exist_ok=True)
            image.save(folder / f"{index}.png")
    shutil.rmtree(tmp_path / given[0] / "green-cross")  # so it is unseen, without being named
    photos = read(tmp_path, "red-circle")
    assert set(photos.holdout) == {"red-circle", "green-cross"}
    for paths, part in zip(photos.files.values(), expected, strict=True):
        assert {path.parent.parent.name for path in paths} == {part}
    assert counts(photos)["test"] == [4] * 6


def test_words_can_be_renamed_dropped_and_kept(root, tmp_path):
    merged = tmp_path / "merged"
    for index, path in enumerate(sorted(root.glob("*/*"))):
        name = ("2-{}s" if index % 2 else "1-{}").format(path.parent.name).replace("sss", "sses")
        (merged / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, merged / name)
    assert "circle/circles, cross/crosses" in read(merged).notes[0]
    rename, clean = {"Circles": "circle", "crosses": "cross"}, read(root, "red-circle")
    for choice in ({"drop": "1,2"}, {"keep": ["red, green", "blue", "circles", "cross"]}):
        photos = read(merged, "red circles", rename=rename, **choice)
        assert (photos.digest, photos.written) == (clean.digest, clean.written)


def test_near_identical_words():
    words = ["grey", "gray", "café", "cafe", "red", "red,", "bed", "size10", "size11", "green"]
    assert near_identical(words) == [["cafe", "café"], ["gray", "grey"], ["red", "red,"]]


def test_combinations_without_pictures_are_named_or_left_empty(tmp_path):
    root = write_folder(tmp_path, NAMES[1:-1])
    (root / "Blue Circle").mkdir()
    photos = read(root, "red cross")
    assert set(photos.holdout) == {"blue-circle", "red-cross"}
    assert {"Blue Circle", "red cross"} < set(photos.written)


def test_copies_on_one_side_are_noted_and_not_counted_twice(root):
    clean = read(root)
    Image.open(root / "red-cross/0.png").save(root / "red-cross/again.bmp")
    assert read(root).digest == clean.digest
    assert "red-cross/0.png = red-cross/again.bmp" in read(root).notes[0]
    shutil.copy(root / "blue-cross/1.png", root / "green-cross/stray.png")
    assert "two classes: blue-cross/1.png = green-cross/stray.png" in read(root).notes[0]
    assert sum(map(len, read(root).files.values())) == 35


def test_a_lossy_copy_across_the_split_is_noted(root):
    trained_on = read(root, "red-circle").files["train"][0]
    Image.open(trained_on).save(root / "red-circle/copy.jpg", quality=100, subsampling=0)
    assert "red-circle/copy.jpg and blue-circle/" in read(root, "red-circle").notes[0]


def rename_all(root):
    for path in list(root.iterdir()):
        path.rename(root / path.name.title().replace("-", ""))


@pytest.mark.parametrize(
    "change, options, message",
    [
        (lambda root: (root / "Red Cross").mkdir(), {}, "Red Cross and .*red-cross come to one"),
        (rename_all, {}, "share no word: BlueCircle"),
        (lambda root: (root / "red-cross/0.png").write_text(""), {}, "red-cross/0.png"),
        (
            lambda root: shutil.copy(root / "blue-cross/0.png", root / "red-circle/copy.png"),
            {"holdout": "red-circle"},
            "both sides of a split: blue-cross/0.png = red-circle/copy.png",
        ),
        (lambda root: (root / "red cirlce").mkdir(), {}, "cirlce is empty, and no .* 'cirlce'"),
        (lambda root: (root / "red-cross (2)").mkdir(), {}, "come to one name"),
        (lambda root: (root / "train").mkdir(), {}, "either class folders, or train/"),
        (lambda root: (root / "red-cross/up").symlink_to(root), {}, "links to a folder"),
        (
            lambda root: [path.rename(path.with_suffix("")) for path in root.glob("red-cross/*")],
            {},
            "red-cross has no file named as an image",
        ),
        (
            lambda root: shutil.move(root / "red-circle", root / "red-cross" / "Test"),
            {},
            "red-cross/Test looks like a split",
        ),
        (shutil.rmtree, {}, "Cannot read the folder"),
        (str, {"holdout": "red-cirlce"}, "'red-cirlce' is neither"),
        (str, {"holdout": "red"}, "'red' is neither"),
        (str, {"holdout": ["red-circle", "red-cross"]}, "removes 'red'"),
        (str, {"rename": {"pink": "red"}}, "Unknown word 'pink'"),
        (str, {"keep": "red"}, "No word of 'blue-circle' is left"),
        (str, {"size": 1000}, "size must be"),
    ],
)
def test_faults_are_named(change, options, message, root):
    change(root)
    with pytest.raises(ci.Problem, match=message):
        read(root, **options)


@pytest.mark.parametrize("module, limit", [(files, "MAX_IMAGES"), (folders, "MAX_CLASSES")])
def test_limits_are_checked_before_any_image_is_opened(module, limit, root, monkeypatch):
    monkeypatch.setattr(module, limit, 5)
    monkeypatch.delattr(Image, "open")
    with pytest.raises(ci.Problem, match="the limit is 5"):
        read(root)


def test_photos_serve_a_sweep_and_are_keyed_by_their_pixels(root, tmp_path):
    def run():
        photos = read(root, "red-circle")
        return ci.Run(photos, photos.holdout, ci.RELIABLE, epochs=1, seed=0)

    (record,) = ci.sweep([run()], tmp_path / "records")
    assert record.key == run().key and sum(record.test_images) == 11
    (root / "blue-cross/0.png").unlink()
    assert record.key != run().key
