import math
from dataclasses import replace

import pytest
import torch

import ci_lib as ci

CLEAN = ci.Shapes(gaussian=0, salt_and_pepper=0, shade=0, radius=(20, 20), aspect=(0.75, 0.75))


def load(holdout):
    shapes = ci.SCALES["smoke"].data
    return shapes.load(ci.hold_out(shapes.names, ci.HOLDOUTS[holdout]))


@pytest.mark.parametrize(
    "outline, area", [("circle", math.pi), ("rectangle", 1.6 * 1.2), ("triangle", 3 * 3**0.5 / 4)]
)
def test_shapes_have_their_geometric_area_wherever_they_lie(outline, area):
    covered = CLEAN.draw(f"red-{outline}", 50)[:, 0].sum(dim=(1, 2)) / 225
    assert covered.tolist() == pytest.approx([area * 20**2] * 50, rel=0.01)


@pytest.mark.parametrize(
    "colour, lit", [("red", [0]), ("green", [1]), ("blue", [2]), ("yellow", [0, 1])]
)
def test_colours_light_their_channels(colour, lit):
    brightest = replace(CLEAN, shade=30).draw(f"{colour}-circle", 30).amax(dim=(2, 3))
    assert all((image > 128).nonzero().flatten().tolist() == lit for image in brightest)


def test_noise_has_its_stated_strength():
    grey = replace(CLEAN, background=128, radius=(1, 1))
    speckled = replace(grey, salt_and_pepper=0.02).draw("red-circle", 50)
    for level in (0, 255):
        assert (speckled == level).all(dim=1).float().mean() == pytest.approx(0.01, rel=0.1)
    noisy = replace(grey, gaussian=0.05).draw("red-circle", 50)
    assert noisy.float().std() / 255 == pytest.approx(0.05, rel=0.05)


def test_splits_share_no_image_and_only_the_test_split_has_held_out_classes():
    data = load("A")
    splits = data.train, data.validation, data.test
    images = [image.numpy().tobytes() for split in splits for image in split.images]
    assert len(set(images)) == len(images) == 10 * (12 + 6 + 6) + 2 * 12
    assert (
        set(data.train.labels.tolist()) == set(data.validation.labels.tolist()) == {*range(1, 11)}
    )
    assert set(data.test.labels.tolist()) == {*range(12)}


def test_a_class_has_the_same_images_under_either_holdout():
    a, b = load("A").train, load("B").train
    assert torch.equal(a.images[a.labels == 1], b.images[b.labels == 1])


def test_three_word_names_train(run):
    names = ci.grid(["red", "cyan"], ["solid", "hollow", "striped"], ["circle", "cross"])
    shapes = replace(run.data, names=names, size=24)
    record = ci.execute(replace(run, data=shapes, holdout=("red-hollow-cross",)), threads=1).record
    assert set(ci.tidy([record]).class_name) == {"red-hollow-cross"}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"names": ("red-blob",)}, "Unknown word 'blob'"),
        ({"names": ("red-blue-circle",)}, "exactly one"),
        ({"size": 8}, "size must be"),
        ({"gaussian": "1e-3"}, "gaussian must be a number"),
        ({"radius": (20, 10)}, "highest radius"),
        ({"size": 256, "train": 50_000}, "over 4 GB"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ci.Problem, match=message):
        ci.Shapes(**settings)
