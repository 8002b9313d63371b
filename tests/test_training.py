import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import ci_lib as ci
from ci_lib.experiments import pipeline
from ci_lib.heads import Frozen, probe, word_ridge
from ci_lib.names import word_table
from ci_lib.shapes import Shapes
from ci_lib.speed.hardware import Hardware
from ci_lib.training import adam, one_cycle, refresh_batch_norm, train

execute = partial(ci.execute, hardware=Hardware("cpu", "float32"), threads=1)
X = torch.linspace(0, 50, 280).sin().view(70, 4)
TARGETS = ci.Targets(torch.arange(70), torch.arange(70) % 3, torch.eye(3))


def test_the_loop_equals_a_textbook_loop():
    ours = nn.Linear(4, 3)
    theirs, rng, losses = copy.deepcopy(ours), np.random.default_rng(0), []
    history = train(ours, X, TARGETS, adam, 3, np.random.default_rng(0))
    optimizer = torch.optim.Adam(theirs.parameters(), lr=1e-3)
    for _ in range(3):
        losses.append(0)
        for chosen in torch.tensor(rng.permutation(70)).split(32):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(theirs(X[chosen]), TARGETS.labels[chosen])
            loss.backward()
            optimizer.step()
            losses[-1] += loss.item() * len(chosen) / 70
    assert history.loss == pytest.approx(losses, rel=1e-5) and history.images == 210


def test_the_lowest_loss_checkpoint_is_kept_and_a_plateau_halves_the_rate():
    model, states = nn.Linear(4, 3), []

    def keep_then_spoil(loss):
        states.append(model.weight.detach().clone())
        model.bias.data[0] += 9 * (len(states) == 2)

    history = train(model, X, TARGETS, adam, 9, np.random.default_rng(0), 70, keep_then_spoil)
    assert history.best_epoch == 1
    assert torch.equal(model.weight, states[1]) and not torch.equal(model.weight, states[-1])
    assert history.lr == [1e-3] * 8 + [5e-4]


def test_losses_under_earlier_targets_choose_neither_the_checkpoint_nor_the_rate():
    targets = replace(TARGETS, table=lambda epoch: torch.eye(3) * (0.1 if epoch < 2 else 1))
    history = train(nn.Linear(4, 3), X, targets, adam, 12, np.random.default_rng(0), batch=70)
    assert history.loss[1] < min(history.loss[2:]) == history.loss[history.best_epoch]
    assert history.lr == [1e-3] * 12


def test_a_plateau_schedule_can_follow_validation():
    def validate():
        return torch.zeros(3, 3), torch.arange(3)  # it never improves, though training does

    history = train(
        nn.Linear(4, 3), X, TARGETS, adam, 9, np.random.default_rng(0), 70, None, validate
    )
    assert history.lr == [1e-3] * 7 + [5e-4] * 2 and history.best_epoch == 8


def test_a_loss_sees_embeddings_scores_and_targets_and_trains_the_backbone(run):
    def doubled(embeddings, scores, targets):
        assert embeddings.requires_grad and embeddings.shape == (len(scores), 64)
        return 2 * nn.functional.cross_entropy(scores, targets)

    def shrinking(embeddings, scores, targets):
        return embeddings.square().mean()

    runs = [
        replace(run, epochs=3, method=replace(run.method, loss=f)) for f in (doubled, shrinking)
    ]
    usual, twice, shrunk = (execute(each) for each in (replace(run, epochs=3), *runs))
    assert twice.record.loss == pytest.approx([2 * x for x in usual.record.loss], rel=1e-3)
    assert shrunk.embeddings["embeddings"].std() < usual.embeddings["embeddings"].std() / 2
    assert len({each.record.key for each in (usual, twice, shrunk)}) == 3


def test_an_augment_changes_the_batch_and_its_targets_in_training_only(run):
    def halving(pixels, targets):
        assert pixels.shape[1:] == (3, 16, 16) and 0 <= pixels.min() < pixels.max() <= 1
        return pixels, targets / 2

    halved = execute(replace(run, method=replace(run.method, augment=halving))).record
    assert halved.loss[0] == pytest.approx(execute(run).record.loss[0] / 2, rel=1e-3)


@pytest.mark.parametrize(
    "part", [{"loss": lambda z, scores, y: scores}, {"augment": lambda pixels, y: pixels}]
)
def test_a_part_that_returns_the_wrong_thing_is_named(part, run):
    with pytest.raises(ci.Problem, match=f"{next(iter(part))} must return"):
        execute(replace(run, method=replace(run.method, **part)))


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda split: replace(split, labels=split.labels.flip(0)), "train split must be in class"),
        (lambda split: replace(split, images=split.images / 255), "train images must be uint8"),
    ],
)
def test_a_source_that_breaks_its_protocol_is_named(change, message, run, monkeypatch):
    data = run.data.load(run.classes)
    monkeypatch.setattr(Shapes, "load", lambda *_: replace(data, train=change(data.train)))
    with pytest.raises(ci.Problem, match=message):
        execute(run)


def test_only_an_oracle_may_train_on_a_held_out_class(run, monkeypatch):
    usual, every = run.data.load(run.classes), run.data.load(ci.hold_out(run.data.names, []))
    counts = run.data.counts(run.classes) | {"train": every.train.labels.bincount().tolist()}
    monkeypatch.setattr(Shapes, "load", lambda *_: replace(usual, train=every.train))
    monkeypatch.setattr(Shapes, "counts", lambda *_: counts)
    with pytest.raises(ci.Problem, match="train split has images of a held-out class"):
        execute(run)
    record = execute(replace(run, oracle=True)).record
    assert record.key != run.key and record.settings["oracle"] and record.train_images == 144


def test_with_no_epochs_the_backbone_stays_as_it_was_made(run):
    def backbone(size):
        return nn.Sequential(nn.BatchNorm2d(3), nn.AdaptiveMaxPool2d(2), nn.Flatten())

    outcome = execute(replace(run, backbone=backbone, epochs=0))
    torch.testing.assert_close(outcome.network.backbone.state_dict(), backbone(16).state_dict())
    assert set(ci.tidy([outcome.record]).train_images) == {0}


def test_a_method_can_bring_its_own_classifier(run):
    def deep(width, names):
        return nn.Sequential(nn.Linear(width, 5), nn.ReLU(), nn.Linear(5, len(names)))

    other = replace(run, method=replace(run.method, classifier=deep))
    assert other.key != run.key and execute(other).network.classifier[2].weight.shape == (12, 5)


@pytest.mark.parametrize("batch, steps", [(32, 3), (23, 3), (35, 2)])
def test_other_schedules_get_the_number_of_steps_and_are_stepped_each_batch(batch, steps):
    made = []

    def cosine(parameters, steps):
        optimizer = torch.optim.SGD(parameters, 0.1)
        made.append(torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps))
        return optimizer, made[0]

    model = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 3))  # would fail on a batch of one
    train(model, X, TARGETS, cosine, 2, np.random.default_rng(0), batch)
    assert made[0].T_max == made[0].last_epoch == 2 * steps


def test_divergence_is_one_clear_error():
    with pytest.raises(ci.Problem, match="diverged.*epoch 1"):
        train(nn.Linear(4, 3), X / 0, TARGETS, adam, 5, np.random.default_rng(0))


def test_refresh_finds_the_statistics_of_images_sorted_by_class():
    norm, x = nn.BatchNorm1d(1), torch.arange(3200.0)[:, None] // 1600 * 10
    refresh_batch_norm(norm, x, np.random.default_rng(0))
    assert (norm.running_mean.item(), norm.running_var.item()) == pytest.approx((5, 25), rel=0.03)


@pytest.mark.parametrize("method", [*ci.METHODS, "reliable"])
def test_test_images_change_no_weight_statistic_or_bias(method, monkeypatch):
    (run,) = ci.plan("smoke", 1, method, "B")
    clean, draw = execute(run), Shapes.draw

    def spoilt(self, name, count, split):
        images = draw(self, name, count, split)
        return 255 - images if split == "test" or name in run.holdout else images

    monkeypatch.setattr(Shapes, "draw", spoilt)
    other = execute(run)
    assert other.checkpoint == clean.checkpoint
    torch.testing.assert_close(
        other.network.state_dict(), clean.network.state_dict(), rtol=0, atol=0
    )
    for a, b in zip(clean.record.heads.values(), other.record.heads.values(), strict=True):
        assert (a.bias, a.validation_accuracy) == (b.bias, b.validation_accuracy)
        assert a.mistakes != b.mistakes or a.curve != b.curve


@pytest.mark.parametrize("method", ["standard", "expanded", "random"])
def test_no_held_out_class_is_a_target_of_one_hot_training(method, monkeypatch):
    told = []

    def spy(model, inputs, targets, *rest):
        told.append(targets.table[targets.labels].sum(dim=0))
        return train(model, inputs, targets, *rest)

    monkeypatch.setattr(pipeline, "train", spy)
    (run,) = ci.plan("smoke", 1, method, "B")
    execute(run)
    assert (told[0] > 0).tolist() == run.classes.seen


def test_the_probe_leaves_the_cnn_and_its_statistics_untouched(run):
    own, probing = run.method.heads[:2]
    without, probed = (
        execute(replace(run, method=replace(run.method, heads=heads)))
        for heads in [(own,), (probing, own)]
    )
    torch.testing.assert_close(
        probed.network.state_dict(), without.network.state_dict(), rtol=0, atol=0
    )
    assert list(probed.record.heads.values())[1] == next(iter(without.record.heads.values()))
    stale = safetensors.torch.load(probed.checkpoint)["backbone.1.running_var"]
    assert not torch.equal(stale, probed.network.backbone[1].running_var)


@pytest.mark.parametrize("head", [probe, word_ridge])
def test_heads_name_held_out_classes_in_an_additive_embedding(head, run):
    codes = 3 * torch.tensor(word_table(run.classes.names)).float()
    labels = torch.arange(1, 11).repeat(200)
    scorer = head(Frozen(codes[labels], labels, run.classes, None, seed=0))
    assert scorer(codes).argmax(dim=1).tolist() == list(range(12))


def test_methods_with_one_seed_start_from_the_same_weights():
    still = [replace(m, optimiser=partial(adam, lr=0)) for m in ci.METHODS.values()]
    weights = {}
    for run in ci.plan("smoke", 2, still, "A", epochs=1):
        weights.setdefault(run.seed, set()).add(execute(run).network.classifier.weight.sum().item())
    assert len(weights[0]) == len(weights[1]) == 1 and weights[0] != weights[1]


@pytest.mark.parametrize(
    "method, trace",
    [
        ("standard", [2.2293, 1.3484, -0.1617]),
        ("mixed", [2.4584, 2.2552, -0.3632]),
        ("expanded", [2.3182, 1.7091, -0.02]),
        ("random", [2.3553, 1.7888, -0.2731]),
        ("reliable", [3.344, 3.1645, 0.949]),
        ("unfaded", [3.2888, 3.0059, 1.2791]),
    ],
)
def test_pinned_trace(method, trace):
    """If the numerics were meant to change, raise keys.PROTOCOL and retrain the records."""
    record = execute(ci.plan("smoke", 1, method, "A", epochs=2)[0]).record
    probed = list(record.heads.values())[1]
    assert [*record.loss, probed.bias] == pytest.approx(trace, abs=5e-3)


def test_a_head_cannot_disturb_the_others_and_is_scored_in_evaluation_mode(run):
    def careless(frozen):
        frozen.embeddings.zero_(), frozen.labels.fill_(1)
        return nn.Sequential(nn.Dropout(0.9), frozen.classifier)

    heads = (ci.Head("careless", careless), *run.method.heads)
    first, *rest = execute(
        replace(run, method=replace(run.method, heads=heads))
    ).record.heads.values()
    assert rest == list(execute(run).record.heads.values())
    assert first.curve == rest[0].curve


def test_numpy_numbers_are_numbers(run):
    assert execute(replace(run, seed=np.int64(0), epochs=np.int64(1))).record.key == run.key


def test_the_host_reads_one_number_an_epoch():
    """On a GPU, each such read makes the host wait."""
    reads = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            reads.extend([function] * (function is torch.ops.aten._local_scalar_dense.default))
            return function(*args, **(kwargs or {}))

    with Watch():
        train(nn.Linear(4, 3), X, TARGETS, adam, 2, np.random.default_rng(0), batch=5)
    assert len(reads) == 2


def test_one_cycle_climbs_to_its_rate_and_falls_to_nothing():
    optimizer, schedule = one_cycle([nn.Parameter(torch.zeros(1))], 200, lr=0.1)
    rates = []
    for _ in range(200):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        schedule.step()
    assert rates[:31] == sorted(rates[:31]) and rates[30:] == sorted(rates[30:], reverse=True)
    assert rates[30] == pytest.approx(0.1, rel=1e-3) and 0 < rates[-1] < 1e-5


def test_a_recorded_run_needs_a_held_out_class(run, tmp_path):
    for attempt in (ci.execute, lambda run: ci.sweep([run], tmp_path)):
        with pytest.raises(ci.Problem, match="at least one"):
            attempt(replace(run, holdout=()))


@pytest.mark.parametrize("head", ["words", "own", "probe"])
def test_an_outcome_predicts_as_its_record_says(head):
    (run,) = ci.plan("smoke", 1, "reliable", "A", epochs=3)
    outcome, test = execute(run), run.data.load(run.classes).test
    right = test.labels[outcome.scores(test.images, head).argmax(dim=1) == test.labels]
    (result,) = (each for each in outcome.record.heads.values() if each.name == head)
    assert right.bincount(minlength=12).tolist() == result.correct
