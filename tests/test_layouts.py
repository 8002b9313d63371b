"""Folders as people nest, number and copy them."""

import io
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support import NAMES, pictures, write_folder

import ci_lib as ci

read = partial(ci.read_photos, size=16)


def write_split(root, parts, names=NAMES):
    for name in names:
        for index, image in enumerate(pictures(name, 4 * len(parts))):
            (folder := root / parts[index // 4] / name).mkdir(parents=True, exist_ok=True)
            image.save(folder / f"{index}.png")
    return root


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(write_folder(tmp_path_factory.mktemp("clean")), "red circle")


@pytest.mark.parametrize(
    "parts",
    [
        ["training_set", "test_set"],
        ["Training Data", "Testing Data"],
        ["seg_train/seg_train", "seg_test/seg_test"],
        ["unzipped/train2017", "unzipped/val2017"],
        ["TrainImages", "dev"],
    ],
)
def test_a_split_is_known_by_its_usual_names(parts, tmp_path):
    (tmp_path / parts[0].partition("/")[0] / "New folder").mkdir(parents=True)
    photos = read(write_split(tmp_path, parts))
    assert set(photos.names) == set(NAMES)
    assert {path.parent.parent for path in photos.files["test"]} == {tmp_path / parts[1]}


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: name.replace("-", "/"),
        lambda name: f"unzipped/{name}",
        lambda name: f"{name}/images",
        lambda name: f"{name}/2024-01-0{NAMES.index(name)}".replace("-01-", "01"),
        lambda name: f"00{NAMES.index(name)}.{name.title().replace('-', '_')}",
        lambda name: f"{NAMES.index(name)}_{name}",
        lambda name: name.replace("red-circle", "red circle (2)").replace("ss", "ss - Copy"),
    ],
)
def test_the_evident_reading_gives_the_clean_result(spell, clean, tmp_path):
    (tmp_path / "New folder").mkdir()
    photos = read(write_folder(tmp_path, spell=spell), "red circle")
    assert (photos.digest, photos.names) == (clean.digest, clean.names)


def test_numbers_that_recur_and_words_like_test_stay_words(tmp_path):
    def spell(name):
        return name.replace("circle", "test").replace("cross", "train").replace("red", "2")

    assert "2-train" in read(write_folder(tmp_path, spell=spell)).names


@pytest.mark.parametrize("parts", [["apprendre", "essai"], ["my photos", "his photos"]])
def test_top_folders_that_hold_whole_classes_are_refused(parts, tmp_path):
    with pytest.raises(ci.Problem, match="nested folders.*--subfolders"):
        read(write_split(tmp_path, parts))


def test_unclear_nesting_is_refused_until_the_user_says_what_it_is(tmp_path):
    write_folder(tmp_path, spell=lambda name: "dark " + name.replace("-", "/"))
    with pytest.raises(ci.Problem, match="nested folders, such as .*dark blue/circle"):
        read(tmp_path)
    assert set(read(tmp_path, subfolders="words").names) == {f"dark-{name}" for name in NAMES}
    assert len(read(tmp_path, subfolders="ignore").names) == 3


def test_a_class_that_is_unseen_only_in_val_is_not_scored(tmp_path):
    write_split(tmp_path, ["train", "val", "test"])
    for gone in ("train/red-circle", "test/red-circle", "train/blue-cross", "val/blue-cross"):
        shutil.rmtree(tmp_path / gone)
    photos = read(tmp_path)
    assert set(photos.holdout) == {"red-circle", "blue-cross"}
    assert {path.parent.parent.name for path in photos.files["test"]} == {"test"}


def test_word_order_is_never_merged_in_silence(tmp_path):
    spelt = ["red shirt blue hat", "red shirt red hat", "blue shirt blue hat"]
    write_folder(tmp_path / "a/train", NAMES[:3], spell=dict(zip(NAMES, spelt, strict=False)).get)
    with pytest.raises(ci.Problem, match="another order"):
        read(tmp_path / "a", "blue shirt red hat")
    write_folder(tmp_path / "a/test", NAMES[3:4], spell=lambda _: "blue shirt red hat")
    with pytest.raises(ci.Problem, match="'red-shirt-blue-hat' and 'blue-shirt-red-hat'"):
        read(tmp_path / "a")
    with pytest.raises(ci.Problem, match="another order"):
        ci.hold_out(["dog cat", "cat bird", "bird dog"], ["cat dog"])
    assert "'circle red' is taken for" in read(write_folder(tmp_path / "b"), "circle red").notes[0]


def recompressed(image):
    image.save(file := io.BytesIO(), "jpeg", quality=50)
    return Image.open(file)


def test_near_copies_stay_on_one_side(tmp_path):
    rng = np.random.default_rng(0)
    changes = [Image.Image.copy, recompressed, ImageOps.mirror, lambda image: image.reduce(2)]
    changes += [
        lambda image, by=by: ImageEnhance.Brightness(image).enhance(by) for by in (0.7, 1.15)
    ]
    for name in NAMES[:4]:
        (tmp_path / name).mkdir()
        for number in range(10):
            blob = Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((64, 48))
            for index, change in enumerate(changes):
                change(blob).save(tmp_path / name / f"{number}_{index}.png")
    sides = [{(p.parent.name, p.name[0]) for p in paths} for paths in read(tmp_path).files.values()]
    assert list(map(len, sides)) == [32, 4, 4] and len(set.union(*sides)) == 40


@pytest.mark.parametrize(
    "links, message",
    [
        ({"red-cross/self": "red-cross/self"}, "red-cross/self: Too many levels"),
        ({"red-cross/a": "blue-cross", "blue-cross/b": "red-cross"}, "links to a folder"),
    ],
)
def test_a_loop_of_links_is_named(links, message, tmp_path):
    write_folder(tmp_path)
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    with pytest.raises(ci.Problem, match=message):
        read(tmp_path)
