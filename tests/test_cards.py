import hashlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import ci_lib as ci
from ci_lib.data import Dataset, Split
from ci_lib.experiments.keys import key
from ci_lib.photos.cards import Cards, card_files, with_validation_relit

NAMES = ci.grid(["green", "red"], ["oval", "diamond"])


@pytest.fixture
def cards(tmp_path):
    """A stand-in for the author's folder. Every third dated file is dark, and DSC_* one bright."""
    digest = hashlib.sha256()
    for card in sorted([f"1-{name}" for name in NAMES] + [f"2-{name}s" for name in NAMES]):
        (tmp_path / card).mkdir()
        for n in range(30):
            name = f"2017_{n:02}.png" if n < 21 else f"DSC_{n}.png"
            grey = 128 if n % 3 else 40 if n < 21 else 200
            Image.new("L", (16, 16), grey).save(path := tmp_path / card / name)
            if n % 3 == 0:
                digest.update(f"{card}/{name}".encode() + path.read_bytes())
    return Cards(NAMES, 16, digest.hexdigest()[:16], tmp_path)


def test_one_shoot_trains_and_the_other_tests(cards):
    classes = ci.hold_out(NAMES, ["red-oval"])
    data = cards.load(classes)
    expected = {"train": [12, 12, 0, 12], "validation": [2, 2, 0, 2], "test": [6] * 4}
    assert cards.counts(classes) == expected
    assert {
        split: getattr(data, split).labels.bincount().tolist() for split in expected
    } == expected
    assert data.train.images.unique() == 40 and data.test.images.unique() == 200
    assert data.validation.images.max() < 60 and len(data.validation.images.unique()) > 1


def test_records_are_found_without_the_photographs_and_other_ones_are_refused(cards, tmp_path):
    def runs(data):
        return ci.plan("smoke", 1, "mixed", ["red-oval"], data=data, study="cards")

    (trained,) = ci.sweep(runs(cards), tmp_path / ".runs")
    absent = replace(cards, folder="")
    assert trained.study == "cards" and ci.sweep(runs(absent), tmp_path / ".runs") == [trained]
    with pytest.raises(ci.Problem, match="needs the folder"):
        ci.sweep(runs(absent), tmp_path / ".other")
    assert key(Cards(NAMES, 16)) != key(cards)
    Image.new("L", (16, 16)).save(tmp_path / "1-red-oval/2017_00.png")
    card_files.cache_clear()
    with pytest.raises(ci.Problem, match="does not hold the photographs"):
        ci.sweep(runs(cards), tmp_path / ".other")


def test_other_light_is_slight_and_falls_on_validation_alone():
    split = Split(torch.tensor([150, 60, 60]).byte().view(1, 3, 1, 1).repeat(600, 1, 2, 2), None)
    relit = with_validation_relit(Dataset(None, split, split, split))
    assert relit.train is relit.test is split and len(split.images.unique()) == 2
    red, green, blue = relit.validation.images[:, :, 0, 0].T.numpy()
    assert (red > 1.4 * np.maximum(green, blue)).all() and len(set(red)) > 40
    grey = Split(torch.full((9, 3, 2, 2), 128).byte(), None)
    assert with_validation_relit(Dataset(None, grey, grey, grey)).validation.images.unique() == 128
    # The shipped card records rest on these very numbers.
    assert relit.validation.images[:2, :, 0, 0].tolist() == [[156, 65, 61], [165, 57, 53]]
