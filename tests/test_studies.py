"""The controls and readings that the conclusions rest on, with answers worked out by hand."""

import math
from collections import Counter
from dataclasses import astuple, replace
from itertools import combinations

import jupytext
import numpy as np
import pytest
import torch
from support import ROOT

import ci_lib as ci
from ci_lib import distortions
from ci_lib.distortions import expanded
from ci_lib.experiments.frames import read_folder
from ci_lib.experiments.readings import SCREENED
from ci_lib.experiments.verifying import notebook_variables, rebuild

pytestmark = pytest.mark.usefixtures("no_training")
CLASSES = ci.hold_out(
    ["red-circle", "red-triangle", "blue-circle", "blue-triangle"], ["red-circle"]
)
LABELS = torch.tensor([1, 2, 3]).repeat_interleave(3000)


def defined(notebook, name):
    return notebook_variables(next(ROOT.glob(f"notebooks/{notebook}_*.py")))[name]


def targets(notebook, name, seed=0):
    return defined(notebook, name)(LABELS, CLASSES, np.random.default_rng(seed))


def test_smoothing_gives_the_true_class_its_mixed_share_and_all_others_the_same():
    true = 1 / (1 + 3 / 17 + 6 / 13)
    assert targets("08", "smoothed").table[0].tolist() == pytest.approx(
        [true, *[(1 - true) / 3] * 3]
    )


def test_shuffled_names_keep_the_targets_but_give_them_to_other_classes():
    tables, usual = (
        [targets("08", "shuffled", n).table for n in range(9)],
        ci.mixed_labels(CLASSES.names),
    )
    for table in tables:
        assert table.argmax(dim=1).tolist() == [0, 1, 2, 3]
        torch.testing.assert_close(table.flatten().sort().values, usual.flatten().sort().values)
    assert any(table[0, 3] > 0 for table in tables)  # these two share no word


def test_expected_copies_are_what_false_copies_average_to():
    expected, false = (
        targets("08", "expected_copies"),
        expanded(LABELS, CLASSES, np.random.default_rng(0)),
    )
    assert torch.equal(expected.rows, false.rows) and torch.equal(
        expected.labels, LABELS[false.rows]
    )
    by_hand = torch.tensor([0, 0.2 * 8 / 15, 0.2 * 4 / 18, 1])
    torch.testing.assert_close(expected.table[3], by_hand / by_hand.sum())
    drawn = false.labels[expected.labels == 3].bincount()
    torch.testing.assert_close(drawn / drawn.sum(), expected.table[3], atol=0.015, rtol=0)
    for same in (targets("08", "true_copies"), targets("08", "same_rows")):
        assert torch.equal(same.labels, expected.labels) and torch.equal(same.table, torch.eye(4))


def test_redrawn_copies_differ_each_epoch_and_reach_the_training_loop():
    first = targets("08", "redrawn")
    assert not torch.equal(first.rows[9000:9050], first.redraw().rows[9000:9050])
    method = ci.Method("redrawn", defined("08", "redrawn"))
    fixed, anew = (
        ci.execute(r, threads=1).record for r in ci.plan("smoke", 1, ["expanded", method], "B")
    )
    assert fixed.loss[0] == anew.loss[0]
    (run,) = ci.plan("smoke", 1, method, "B", epochs=4)
    assert ci.execute(run, threads=1).record.train_images != fixed.train_images


def test_the_floors_of_a_loss_by_hand():
    def one_copy(labels, classes, rng):
        rows = torch.arange(len(labels) + 1) % len(labels)
        return ci.Targets(rows, torch.cat([labels, labels[-1:]]), torch.eye(12))

    (run,) = ci.plan("smoke", 1, ci.Method("one copy", one_copy), "B")
    by_class = (12 * math.log(13 / 12) + math.log(13)) / 121
    assert defined("08", "floors")(run) == pytest.approx((by_class, 2 * math.log(2) / 121))


def test_the_screen_is_an_orthogonal_array():
    columns = list(zip(*(astuple(row)[1:6] for row in SCREENED), strict=True))
    for a, b in combinations(columns, 2):
        counts = Counter(zip(a, b, strict=True))
        assert len(counts) == len(set(a)) * len(set(b)) and len(set(counts.values())) == 1


def test_a_reading_reaches_the_images_the_network_and_the_records():
    first, second = ci.plan("smoke", 2, "standard", "A", reading="12")
    assert (first.study, first.data.train, first.data.seed, second.data.seed) == (
        "readings",
        48,
        1,
        2,
    )
    clean = replace(first.data, size=32, gaussian=0, salt_and_pepper=0, shade=0)
    colours = clean.draw("green-circle", 1)[0].flatten(1).T.tolist()
    assert [255, 255, 255] in colours and [0, 128, 0] in colours
    outcome = ci.execute(first, threads=1)
    assert outcome.embeddings["embeddings"].min() == 0
    assert set(ci.tidy([outcome.record]).reading) == {"12"}
    frozen, unfrozen = (outcome.heads[name].test_scores for name in ("probe", "probe-unfrozen"))
    assert (
        not np.array_equal(frozen, unfrozen) and np.corrcoef(frozen.flat, unfrozen.flat)[0, 1] > 0.8
    )


@pytest.mark.slow
def test_every_shipped_record_without_outside_data_can_be_rebuilt_with_all_its_heads():
    records = {record.key: record for record in read_folder(ROOT / "paper" / "results")}
    for record in (each for each in records.values() if each.scale not in ("fit", "frozen")):
        run = rebuild(record)
        assert run.key == record.key and record.heads.keys() <= set(run.head_keys)


def test_the_cells_of_notebook_1_are_the_papers_distortions_and_follow_an_edit():
    cells = jupytext.read(ROOT / "notebooks/01_data_and_method.py").cells
    theirs = {"ci": ci, "np": np, "torch": torch}
    exec("\n".join(cell.source for cell in cells if cell.source.startswith("def ")), theirs)

    def same(name):
        a, b = (
            f(LABELS, CLASSES, np.random.default_rng(0))
            for f in (theirs[name], vars(distortions)[name])
        )
        return all(map(torch.equal, astuple(a)[:3], astuple(b)[:3]))

    assert all(map(same, names := ["mixed", "expanded", "random_copies"]))
    theirs["similarity"] = lambda a, b: 0.5
    assert not any(map(same, names))
