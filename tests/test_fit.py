import io
import json
import shutil
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
import safetensors.torch
import torch
from support import NAMES, ROOT, cli, write_folder

import ci_lib as ci
from ci_lib.__main__ import main
from ci_lib.heads import Frozen, word_ridge
from ci_lib.photos import fitting, learning
from ci_lib.photos.learning import as_layer
from ci_lib.photos.models import as_csv
from ci_lib.photos.pretrained import Pretrained, checked, import_torchvision

quick_fit = partial(ci.fit, size=16, epochs=1)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    for module in ("fitting", "models"):
        monkeypatch.setattr(f"ci_lib.photos.{module}.idle_cores", lambda: 1)


@pytest.fixture
def root(tmp_path):
    return write_folder(tmp_path / "images")


@pytest.mark.slow
def test_it_learns_a_held_out_class_and_predict_agrees_with_the_report(tmp_path):
    names = ci.grid(["blue", "green", "red"], ["circle", "cross", "triangle"])
    root = write_folder(tmp_path / "images", names, count=120, spell=str.title)
    fitted = ci.fit(root, "red_circle", out=tmp_path / "out", size=16, epochs=15)
    report = json.loads((tmp_path / "out/report.json").read_bytes())
    assert report == fitted.report and sorted(report["classes"]) == [n.title() for n in names]
    assert report["seen_accuracy"] > 0.9 and report["holdout_accuracy"]["Red-Circle"] > 0.6
    assert report["baseline"]["holdout_accuracy"]["Red-Circle"] < 0.2

    table = fitted.model.predict(root / "Red-Circle")
    assert (table.class_1 == "Red-Circle").mean() == report["holdout_accuracy"]["Red-Circle"]
    assert table.equals(ci.load_model(tmp_path / "out").predict(root / "Red-Circle"))
    printed = cli("predict", tmp_path / "out", root / "Red-Circle").stdout
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), table, atol=2e-4)


@pytest.mark.slow
def test_the_command_never_overwrites_unasked(root, tmp_path):
    command = "fit", root, "--size", 16, "--epochs", 1, "--out", tmp_path / "out"
    first = cli(*command, "--rename", "cross=plus", "--holdout", "red plus")
    assert "Held out, by class: red-cross" in first.stdout and "Too few images" in first.stderr
    assert "only one class teaches each: red." in first.stderr
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert sorted(before) == ["model.safetensors", "report.html", "report.json"]
    with pytest.raises(ci.Problem, match="--overwrite"):
        quick_fit(root, out=tmp_path / "out")
    rival = fitting.save(tmp_path / "out", [b"a", b"b", b"c"], overwrite=False)
    assert (rival / "report.json").read_bytes() == b"c"
    assert all((tmp_path / "out" / name).read_bytes() == before[name] for name in before)
    again = quick_fit(root, out=tmp_path / "out", overwrite=True)
    assert json.loads((tmp_path / "out/report.json").read_bytes())["holdout_accuracy"] == {}
    assert "Unseen accuracy was not measured" in str(again)


@pytest.mark.parametrize("method", [*ci.METHODS, "reliable", "factored"])
def test_held_out_pictures_do_not_touch_the_model(method, root, tmp_path):
    with_pictures = quick_fit(root, "red-circle", out=tmp_path / "a", method=method)
    shutil.rmtree(root / "red-circle")
    without = quick_fit(root, "red-circle", out=tmp_path / "b", method=method)
    assert without.model.to_bytes() == with_pictures.model.to_bytes()
    assert without.report["holdout_accuracy"] == {} and without.report["unseen"] == ["red-circle"]


def test_one_image_a_class_trains_and_says_that_nothing_is_measured(tmp_path):
    root = write_folder(tmp_path / "images", NAMES[1:], count=1)
    report = quick_fit(root, NAMES[0], out=tmp_path / "out").report
    assert report["seen_accuracy"] is None
    assert "Too few images to calibrate" in (tmp_path / "out/report.html").read_text()


def test_a_held_out_name_within_a_trained_one_is_pointed_out(root, tmp_path):
    (copy := root / "red-circle 2").mkdir()
    (root / "red-circle/0.png").rename(copy / "0.png")
    notes = quick_fit(root, "red-circle", out=tmp_path / "out").report["notes"]
    assert any("may not be unseen" in note and "red-circle" in note for note in notes)


def test_predict_names_every_file_that_it_cannot_use(root, monkeypatch, capsys):
    monkeypatch.setattr("ci_lib.photos.models.CHUNK", 4)
    for name in ("blue-circle/0.png", "red-cross/5.png", "notes.txt"):
        (root / name).write_text("no picture")
    (root / "z.png").symlink_to(root / "z.png")
    model = ROOT / "tests" / "model-format-1.safetensors"
    with pytest.raises(ci.Problem, match="3 image.*blue-circle.*red-cross.*z.png") as error:
        ci.load_model(model).predict(root)
    good = error.value.predictions
    pd.testing.assert_frame_equal(good, ci.load_model(model).predict(list(good.file)), atol=2e-4)
    assert main(["predict", str(model), str(root), "absent.png"]) == 1
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 1 + 34 and "notes.txt" in err and "absent.png" in err


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-4096] + bytes(4096),
        lambda data: data.replace(b"red-cross", b"red-crass"),
    ],
)
def test_a_damaged_model_is_refused(damage, root, tmp_path):
    path = quick_fit(root, out=tmp_path / "out").out / "model.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ci.Problem, match="damaged.*checksum"):
        ci.load_model(path)


@pytest.mark.parametrize("method, head", [("factored", "gaussian"), ("expanded", "probe")])
def test_a_recorded_run_can_be_the_very_one_that_fit_trains(method, head, tmp_path):
    root = write_folder(tmp_path / "images", count=30)
    fitted = quick_fit(root, "red-circle", out=tmp_path / "out", method=method, epochs=2)
    assert (fitted.report["method"], fitted.report["head"]) == (method, head)
    photos = ci.read_photos(root, "red-circle", 16)
    run = learning.photo_run(photos, fitting.NAMED_METHODS[method], 2, 0)
    if method != "factored":
        run = replace(run, backbone=fitted.model.description.backbone)
    recorded = ci.execute(run, threads=1).network.backbone
    assert all(map(torch.equal, recorded.parameters(), fitted.model.network.backbone.parameters()))


def test_users_text_stays_text(tmp_path):
    def spell(name):
        return name.replace("red", "=1+<b>").replace("circle", "{{7*7}}$円")

    root = write_folder(tmp_path / "images", spell=spell)
    fitted = quick_fit(root, spell("red-circle"), out=tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "=1+&lt;b&gt;-{{7*7}}$円" in page and "<b>" not in page
    text = as_csv(fitted.model.predict(root, top=6)).decode()
    assert ",'=1+<b>-cross," in text and ",=" not in text


def test_a_model_of_format_1_opens_and_predicts_as_it_did():
    model = ci.load_model(ROOT / "tests" / "model-format-1.safetensors")
    assert model.description.unseen == ["red-circle"]
    scores = model.network(torch.arange(768).reshape(1, 3, 16, 16).remainder(251).byte())
    assert scores[0].tolist() == pytest.approx(
        [7.0948, -7.5629, 7.5185, 11.7857, -7.1392, -7.2845], abs=1e-3
    )


@pytest.mark.parametrize(
    "content, message",
    [
        (b"cut", "damaged"),
        (safetensors.torch.save({"a": torch.ones(1)}), "not a model"),
        (safetensors.torch.save({}, {"ci_lib": '{"format": 3}'}), "Upgrade"),
    ],
    ids=range(3),
)
def test_other_files_are_not_taken_for_models(content, message, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(ci.Problem, match=message):
        ci.load_model(tmp_path)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "best"}, "Unknown method"),
        ({"epochs": 0}, "epochs"),
        ({"method": "expanded", "backbone": "resnet18"}, "frozen"),
        ({"out": "images/model"}, "inside the folder"),
        ({"out": "images/../a-file/model"}, "Cannot write"),
    ],
)
def test_bad_options_stop_it_before_training(options, message, root, monkeypatch):
    monkeypatch.chdir(root.parent)
    monkeypatch.delattr(fitting, "Learner")
    (root.parent / "a-file").touch()
    with pytest.raises(ci.Problem, match=message):
        quick_fit(root, **{"out": "out"} | options)


def test_the_word_head_as_a_layer_gives_the_same_probabilities():
    x, mean, spread = (
        torch.linspace(0, 900, 480).sin().view(60, 8),
        torch.ones(8),
        torch.full([8], 2.0),
    )
    scorer = word_ridge(Frozen(x, torch.arange(60) % 6, ci.hold_out(NAMES, []), None, 0))
    expected = scorer((x - mean) / spread).softmax(dim=1).float()
    torch.testing.assert_close(as_layer(scorer, mean, spread)(x).softmax(dim=1), expected)


def test_small_classes_are_repeated(run):
    data = SimpleNamespace(names=NAMES[:4], counts=lambda _: {"train": [90, 0, 10, 80]})
    rows, labels = ci.Run(data, NAMES[1:2], run.method, 1, 0, balanced=True).examples()
    assert labels.bincount().tolist() == [90, 0, 30, 80] and rows[90:94].tolist() == [
        90,
        90,
        90,
        91,
    ]


@pytest.mark.slow
def test_each_kind_of_backbone_gets_its_own_input_and_hides_nothing(tmp_path):
    import_torchvision()
    import transformers as tf

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    tf.ViTMAEModel(tf.ViTMAEConfig(image_size=64, **sizes)).save_pretrained(tmp_path / "mae")
    tf.ViTImageProcessor(image_mean=[0.1, 0.2, 0.3]).save_pretrained(tmp_path / "mae")
    mae, pixels = Pretrained(str(tmp_path / "mae")).eval(), torch.rand(1, 3, 64, 64)
    assert torch.equal(mae(pixels), mae(pixels))
    assert mae.model(pixels).last_hidden_state.shape[1] == 1 + 16
    assert mae.mean.flatten().tolist() == pytest.approx([0.1, 0.2, 0.3], abs=1e-5)

    tf.MobileViTModel(tf.MobileViTConfig()).save_pretrained(tmp_path / "mobile")
    tf.MobileViTImageProcessor().save_pretrained(tmp_path / "mobile")
    for format, expected in [(2, pixels.flip(1)), (1, pixels)]:  # an old model predicts as it did
        description = learning.Description([], [], 64, str(tmp_path / "mobile"), 64, format=format)
        backbone, given = description.backbone(64).eval(), []
        first = backbone.model.conv_stem
        first.register_forward_pre_hook(lambda _, inputs, given=given: given.extend(inputs))
        backbone(pixels)
        torch.testing.assert_close(given[0], expected)


@pytest.mark.slow
def test_a_pretrained_backbone_stays_frozen_and_embeds_each_image_once(root, tmp_path, monkeypatch):
    import_torchvision()
    import transformers

    settings = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    original = transformers.ResNetModel(settings)
    original.save_pretrained(hub := tmp_path / "tiny")
    (hub / "preprocessor_config.json").write_text(
        '{"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}'
    )
    batches, forward = [], Pretrained.forward
    monkeypatch.setattr(Pretrained, "forward", lambda *a: batches.append(len(a[1])) or forward(*a))
    fitted = ci.fit(root, "red-circle", out=tmp_path / "out", backbone=str(hub), size=32, epochs=2)
    assert sum(batches) == 36 + 2  # and blank images, which check the size and find the width
    torch.testing.assert_close(
        fitted.model.network.backbone.model.state_dict(), original.state_dict()
    )
    assert fitted.model.predict(root).equals(ci.load_model(tmp_path / "out").predict(root))
    assert "may show these combinations" in str(fitted)


@pytest.mark.slow
def test_timm_names_reach_timm(monkeypatch):
    import_torchvision()
    import timm

    with pytest.raises(ci.Problem, match="Cannot load the backbone 'resnet17'"):
        Pretrained("resnet17")
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, _, **options: create(name, **options))
    assert Pretrained("timm/resnet18.a1_in1k").eval()(torch.zeros(1, 3, 32, 32)).shape == (1, 1024)
    with pytest.raises(ci.Problem, match="cannot take an image of 32 pixels"):
        checked("vit_tiny_patch16_224", 32)
