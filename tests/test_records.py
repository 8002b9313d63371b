import shutil
from dataclasses import replace
from functools import partial

import pytest
from support import edit_json, numbers

import ci_lib as ci
from ci_lib.experiments import pipeline, store
from ci_lib.experiments.files import SHIPPED_RESULTS
from ci_lib.experiments.frames import read_folder
from ci_lib.heads import probe


def with_another_head(run):
    head = ci.Head("short probe", partial(probe, epochs=1))
    return replace(run, method=replace(run.method, heads=(*run.method.heads, head)))


def test_the_table_has_a_row_per_run_head_and_held_out_class(smoke_folder):
    table = ci.load_results(smoke_folder)
    assert len(table) == len(table.groupby(["method", "holdout", "seed", "head", "class_name"]))
    assert len(table) == 4 * 2 * 2 * 5 * 2
    assert set(table.study) == {"reproduction"}
    calibrated = table[table.calibrated]
    assert len(calibrated) and calibrated.accuracy.equals(calibrated.calibrated_accuracy)


def test_a_row_agrees_with_itself():
    rows = ci.load_results().query("study == 'reproduction'")
    holdout = rows.groupby(["key", "head"]).accuracy.transform("mean")
    expected = 2 * holdout * rows.seen_accuracy / (holdout + rows.seen_accuracy)
    assert rows.harmonic_mean.tolist() == pytest.approx(expected.tolist())


def test_a_heads_name_means_one_thing_also_in_older_records():
    path = SHIPPED_RESULTS / f"{ci.plan('small', 1, 'reliable', 'A')[0].key}.json"
    assert b'"name":"classifier"' in path.read_bytes()
    records = read_folder(SHIPPED_RESULTS)
    meanings = {(h.name, str(h.settings["fit"]["@"])) for r in records for h in r.heads.values()}
    assert len(meanings) == len(dict(meanings)) and dict(meanings)["words"] == "word_ridge"


@pytest.mark.parametrize("cached", [True, False])
def test_a_loaded_network_scores_as_its_record_says(cached, folder, run, monkeypatch):
    if cached:
        monkeypatch.setattr(pipeline, "train_backbone", None)
    else:
        shutil.rmtree(folder / "weights")
    opened, (record,) = ci.load_network(run, folder), ci.sweep([run], folder)
    test = run.data.load(run.classes).test
    for head in (each for each in record.heads.values() if each.settings["refreshed"]):
        right = test.labels[opened.scores(test.images, head.name).argmax(dim=1) == test.labels]
        assert right.bincount(minlength=12).tolist() == head.correct
    assert (folder / "weights" / f"{run.key}.safetensors").exists()


def test_a_network_that_comes_out_differently_says_so(folder, run):
    shutil.rmtree(folder / "weights")
    edit_json(folder / f"{run.key}.json", lambda record: record.update(weights="other"))
    with pytest.warns(UserWarning, match="came out differently"):
        ci.load_network(run, folder)


def test_copies_and_system_files_change_nothing(folder, run):
    before = ci.load_results(folder)
    shutil.copy(folder / f"{run.key}.json", folder / f"{run.key} (1).json")
    (folder / f"._{run.key}.json").write_bytes(b"\0\5\x16\7")
    assert ci.load_results(folder).equals(before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:500]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"\xff\xfe\0"),
        lambda path: edit_json(path, lambda record: record.pop("heads")),
        lambda path: edit_json(path, lambda record: record["test_images"].pop()),
        lambda path: edit_json(path, lambda record: record.update(test_images=[0] * 12)),
        lambda path: edit_json(path, lambda record: record.update(format=99)),
    ],
)
def test_a_damaged_record_is_named_and_left_alone(folder, run, damage):
    damage(path := folder / f"{run.key}.json")
    content = path.read_bytes()
    for read in (lambda: ci.load_results(folder), lambda: ci.sweep([run], folder)):
        with pytest.raises(ci.Problem, match=path.name):
            read()
    assert path.read_bytes() == content


def test_missing_and_empty_folders_are_named(tmp_path):
    with pytest.raises(ci.Problem, match="no folder"):
        ci.load_results(tmp_path / "absent")
    with pytest.raises(ci.Problem, match="no records"):
        ci.load_results(tmp_path)


def test_a_new_head_reuses_the_cached_backbone(folder, run, tmp_path, monkeypatch):
    more = with_another_head(run)
    ci.sweep([more], tmp_path / "from scratch", workers=1)
    monkeypatch.setattr(pipeline, "train_backbone", None)
    ci.sweep([more], folder, workers=1)
    assert numbers(folder)[run.key] == numbers(tmp_path / "from scratch")[run.key]


def test_a_damaged_checkpoint_is_retrained(folder, run):
    (folder / "weights" / f"{run.key}.safetensors").write_bytes(b"junk")
    (record,) = ci.sweep([with_another_head(run)], folder, workers=1)
    assert [head.weights for head in record.heads.values()] == [record.weights] * 6


def test_shipped_records_are_found_and_never_written(folder, run, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHIPPED_RESULTS", folder)
    monkeypatch.setattr(store, "workspace", lambda: tmp_path)
    before = numbers(folder)
    ci.sweep([run])
    assert not (tmp_path / "results").exists()
    ci.sweep([with_another_head(run)])
    assert numbers(folder) == before
    assert "short probe" in set(ci.load_results(tmp_path / "results")["head"])


def test_a_shared_backbone_comes_back_under_each_runs_labels(run, tmp_path):
    other = replace(run, study="mine", method=replace(run.method, name="twin"))
    records = ci.sweep([run, with_another_head(other)], tmp_path, workers=1)
    assert [(r.study, r.method, len(r.heads)) for r in records] == [
        ("reproduction", "mixed", 5),
        ("mine", "twin", 6),
    ]
    assert len(numbers(tmp_path)) == 1
    assert set(ci.load_results(tmp_path).method) == {"mixed", "twin"}


def test_only_the_papers_own_runs_count_as_the_reproduction():
    assert {run.study for run in ci.plan("paper", 2)} == {"reproduction"}
    assert ci.plan("paper", 1, replace(ci.METHODS["mixed"]))[0].study == "reproduction"
    assert ci.plan("paper", 1, study="mine")[0].study == "mine"
    lookalike = ci.Method("mixed")
    for changed in [{"epochs": 3}, {"holdouts": ["red-circle"]}, {"methods": [lookalike]}]:
        assert {run.study for run in ci.plan("paper", 2, **changed)} == {"custom"}
