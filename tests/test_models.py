"""A fitted model in a program."""

import io
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT, pictures, write_folder

import ci_lib as ci
from ci_lib.__main__ import main

GRID = ci.grid(["blue", "green", "red"], ["circle", "cross", "triangle"])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    root = write_folder(tmp_path_factory.mktemp("fit") / "images", GRID[1:], count=12)
    return ci.fit(root, out=root.with_name("out"), size=16, epochs=2, quiet=True)


def test_every_form_of_a_picture_gets_the_same_scores(fitted, tmp_path):
    image = pictures("red-cross", 1, 48)[0].crop((0, 9, 48, 39))
    exif = Image.Exif()
    exif[274] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / "a.tif", exif=exif)
    array, model = np.array(image), fitted.model
    tensor, used = torch.tensor(array).permute(2, 0, 1), io.BytesIO(path.read_bytes())
    used.read()
    forms = [image, Image.open(path), used, path.read_bytes(), array, array / 255, tensor[None]]
    forms += [array.astype(int), tensor / 255, image.convert("RGBA"), array.transpose(2, 0, 1)]
    assert (model.prepare(forms) == model.prepare(path)).all()
    table = model.predict(forms, path)
    assert table.file.tolist()[::11] == ["image 0", str(path)] and table.class_1.nunique() == 1
    with torch.no_grad():
        best = model.network.classifier(torch.tensor(model.embed(image))).softmax(dim=1).max()
    assert table.score_1.tolist() == pytest.approx([best.item()] * 12, abs=2e-4)


@pytest.mark.parametrize(
    "given, message",
    [
        (None, "not NoneType"),
        ({"a": 1}, "not dict"),
        (io.StringIO(), "binary"),
        (np.zeros(9), "not float"),
        (np.zeros((8, 8, 3)) - 1, "from 0 to 1"),
        (np.zeros((2, 8, 8, 2, 2)), "shape"),
        (b"no picture", "image 0 .damaged"),
    ],
)
def test_what_is_no_picture_is_named(given, message, fitted):
    for call in (fitted.model.predict, fitted.model.embed):
        with pytest.raises(ci.Problem, match=message):
            call(given)


def test_a_class_added_later_is_as_if_named_before_training(fitted, tmp_path, capsys):
    root = fitted.out.with_name("images")
    before = ci.fit(root, "blue-circle", out=tmp_path / "a", size=16, epochs=2, quiet=True).model
    later = ci.load_model(fitted.out).with_classes(["Blue Circle", "red cross"])
    assert later.description.classes == [*fitted.report["classes"], "Blue Circle"]
    images = later.prepare(root)
    with torch.no_grad():
        odds = before.network(images).softmax(1), later.network(images).softmax(1).roll(1, 1)
    torch.testing.assert_close(*odds, atol=0.01, rtol=0)
    assert len(fitted.model.predict(root, top=99).columns) == 1 + 2 * 8  # it is unchanged
    assert (
        main(["predict", str(fitted.out), str(root), "--add-class", "blue circle", "--top", "9"])
        == 0
    )
    assert "blue circle" in capsys.readouterr().out
    with pytest.raises(ci.Problem, match="'pink'"):
        later.with_classes("pink circle")
    with pytest.raises(ci.Problem, match="factored"):
        ci.load_model(ROOT / "tests/model-format-1.safetensors").with_classes("red circle")


def test_cross_validation_hides_each_seen_class_and_changes_no_model(fitted, tmp_path, monkeypatch):
    from ci_lib.photos import learning

    root = shutil.copytree(fitted.out.with_name("images"), tmp_path / "images")
    runs, train = [], learning.train_network
    monkeypatch.setattr(
        learning, "train_network", lambda r, *a, **k: runs.append(r) or train(r, *a, **k)
    )
    again = ci.fit(root, out=tmp_path / "out", size=16, epochs=2, cross_validate=True, quiet=True)
    found = again.report["cross_validation"]
    assert sorted(sum(found["folds"], [])) == sorted(found["per_class"]) == list(GRID[1:])
    assert "Expect about" in str(again) and again.model.to_bytes() == fitted.model.to_bytes()
    for run, fold in zip(runs[2:], found["folds"], strict=True):
        counts, hidden = run.data.counts(run.classes), np.isin(run.data.names, fold)
        assert [set(np.compress(hidden, each)) for each in counts.values()] == [{0}, {0}, {12}]
