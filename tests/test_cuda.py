"""With an NVIDIA card: CUDA_VISIBLE_DEVICES=0 python -m pytest tests/test_cuda.py"""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from support import write_folder
from torch import nn

import ci_lib as ci
from ci_lib import training
from ci_lib.experiments.sweeps import work, work_together
from ci_lib.model import Network, cnn
from ci_lib.speed.hardware import Hardware
from ci_lib.speed.replay import replayable
from ci_lib.training import adam, one_cycle, train

cuda = pytest.mark.skipif("not torch.cuda.is_available()")


class Custom(nn.Sequential):
    pass


def test_only_what_does_the_same_at_every_step_is_replayed():
    def sgd(parameters, steps):
        optimizer = torch.optim.SGD(parameters, 0.1)
        return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1)

    def cycled_momentum(parameters, steps):
        optimizer, _ = adam(parameters, steps)
        return optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, steps)

    def allowed(model, optimiser=adam):
        return replayable(model, *optimiser(model.parameters(), 10))

    plain, hooked = Network(cnn, 16, 12), Network(cnn, 16, 12)
    hooked.backbone[0].register_forward_hook(lambda *_: None)
    assert allowed(plain) and allowed(plain, one_cycle)
    assert not allowed(plain, sgd) and not allowed(plain, cycled_momentum)
    assert not allowed(Network(lambda size: Custom(cnn(size)), 16, 12))
    assert not allowed(hooked) and not allowed(nn.BatchNorm1d(4, momentum=None))


def impatient(parameters, steps):
    optimizer, schedule = adam(parameters, steps, patience=0)
    schedule.threshold = 0.9
    return optimizer, schedule


@cuda
@pytest.mark.parametrize(("optimiser", "count"), [(impatient, 5), (one_cycle, 15)])
def test_replayed_steps_equal_ordinary_ones(optimiser, count, monkeypatch):
    """With a short last batch, and a rate and targets that change."""
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    images, rows = ci.Shapes(size=16).draw("red-circle", 75), torch.arange(75)
    targets = ci.Targets(rows, rows % 3, lambda epoch: torch.eye(3) * (1 + (epoch > 0)))
    ours = Network(cnn, 16, 3, saturation=0.5).cuda()
    theirs, replays, replay = copy.deepcopy(ours), [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda self: replays.append(replay(self)))
    fast = train(ours, images, targets, optimiser, 5, np.random.default_rng(0))
    monkeypatch.setattr(training, "replayable", lambda *_: False)
    slow = train(theirs, images, targets, optimiser, 5, np.random.default_rng(0))
    assert len(replays) == count and fast.lr == slow.lr and len(set(fast.lr)) > 1
    assert fast.loss == pytest.approx(slow.loss, rel=2e-3)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0.01, atol=2e-3)


@cuda
@pytest.mark.parametrize("method", [*ci.METHODS, "reliable"])
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_card_follows_the_cpu(method, precision):
    (run,) = ci.plan("smoke", 1, method, "A", epochs=2)
    card = ci.execute(run, Hardware("cuda", precision), 1).record
    cpu = ci.execute(run, Hardware("cpu", "float32"), 1).record
    assert card.provenance.device == "cuda" and card.loss == pytest.approx(cpu.loss, rel=0.05)


def test_runs_side_by_side_equal_runs_alone(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    seeds, epochs = (4, 30) if torch.cuda.is_available() else (1, 1)
    runs = ci.plan("smoke", seeds, ["mixed", "expanded"], "A", epochs, reading="12")
    together = work_together([partial(work, 0, run, Hardware(), None) for run in runs])
    for run, (_, (record, *_)) in zip(runs, together, strict=True):
        alone = ci.execute(run, threads=1).record
        assert (record.loss, record.heads) == (alone.loss, alone.heads)


@cuda
def test_compiled_training_follows_the_cpu():
    (run,) = ci.plan("smoke", 1, "expanded", "A", epochs=3, heads=["own"])
    card = ci.execute(run, Hardware("cuda", "float32", compiled=True), 1).record
    assert card.loss == pytest.approx(
        ci.execute(run, Hardware("cpu", "float32"), 1).record.loss, 0.01
    )


@cuda
def test_a_sweep_on_a_card_can_gain_heads_on_the_cpu(tmp_path):
    runs = ci.plan("smoke", 2, "mixed", "A")
    fewer = [replace(run, method=replace(run.method, heads=run.method.heads[:1])) for run in runs]
    ci.sweep(fewer, tmp_path, workers=2)
    for record in ci.sweep(runs, tmp_path, workers=1, device="cpu"):
        assert record.provenance.device == "cuda"
        assert [head.weights for head in record.heads.values()] == [record.weights] * 5


@cuda
def test_a_model_fitted_on_a_card_predicts_the_same_on_the_cpu(tmp_path):
    folder = write_folder(tmp_path / "in", count=40)
    ci.fit(folder, "red-cross", size=16, epochs=10, out=tmp_path / "out", quiet=True)
    card, cpu = (ci.load_model(tmp_path / "out", on).predict(folder) for on in ("cuda", "cpu"))
    assert card.score_1.tolist() == pytest.approx(cpu.score_1.tolist(), abs=2e-3)
    assert (card.class_1 == cpu.class_1).mean() > 0.99
