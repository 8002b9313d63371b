"""The parts of our method, against answers worked out another way."""

import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal
from torch import nn

import ci_lib as ci
from ci_lib import metrics
from ci_lib.factored import views
from ci_lib.factored.gaussians import fit_gaussians
from ci_lib.factored.head import gaussian
from ci_lib.factored.worlds import factors, open_world
from ci_lib.heads import Frozen
from ci_lib.names import word_table

CLASSES = ci.hold_out(ci.grid(["blue", "green", "red"], ["box", "cup"]), ["red-cup"])
SEEN, TABLE = np.array(CLASSES.seen), word_table(CLASSES.names)


def test_edges_know_neither_hue_nor_which_side_is_lighter():
    pixels = ci.Shapes(size=32).draw("red-triangle", 2) / 255
    for other in (pixels.roll(1, dims=1), 1 - pixels):
        torch.testing.assert_close(views.edges(other), views.edges(pixels), atol=1e-4, rtol=0)
    assert not torch.allclose(views.edges(pixels.mT)[:, 2], views.edges(pixels)[:, 2], atol=0.1)


@pytest.mark.parametrize("size", [16, 17, 32, 50, 200])
def test_any_size_gives_the_same_width(size):
    assert views.TwoViews(size)(torch.rand(2, 3, size, size)).shape == (2, 128 + views.COLOURS)


def test_the_loss_leaves_an_unseen_class_alone():
    table = views.seen_additive(torch.arange(5), CLASSES, None).table
    assert table.diag()[SEEN].mean() == pytest.approx(0.75, abs=1e-3)
    scores = torch.linspace(-3, 3, 60).view(2, 5, 6).requires_grad_()
    loss = views.each_view(None, scores, table[:5])
    alone = [nn.functional.cross_entropy(each[:, :5], table[:5, :5]) for each in scores]
    assert loss.item() == pytest.approx(sum(alone).item() / 2)
    assert not torch.autograd.grad(loss, scores)[0][..., 5].any()


@pytest.mark.parametrize(
    "names, expected",
    [
        (["red cup", "blue cup", "red box"], ["blue red", "box cup"]),
        (["red cup", "cup blue", "box red", "green box"], ["blue green red", "box cup"]),
        (
            ["red cup", "blue cup", "big red box", "big blue cup", "blue box"],
            ["big", "blue red", "box cup"],
        ),
    ],
)
def test_factors_are_the_words_that_exclude_each_other(names, expected):
    assert sorted(map(" ".join, factors(names).values())) == expected


def test_the_open_world_lets_a_word_be_absent_if_it_ever_is():
    world = open_world(ci.hold_out(["red cup", "blue cup", "big red box", "blue box"], []))
    assert len(set(map(ci.words, world.names))) == 8 and len(world.holdout) == 4


def test_the_scores_are_log_densities_of_gaussians_whose_means_add():
    rng, labels = np.random.default_rng(0), np.arange(5).repeat(4000)
    means, mixing = TABLE @ rng.normal(size=(5, 3)) + 7, rng.normal(size=(3, 3))
    train, validation = (
        (means[labels] + rng.normal(size=(20_000, 3)) @ mixing, labels) for _ in "ab"
    )
    fitted = fit_gaussians(train, validation, CLASSES, [0])
    ours = fitted.scores(fitted.evidence(means), CLASSES, calibrated=False)[:]
    true = np.array([multivariate_normal(m, mixing.T @ mixing).logpdf(means) for m in means]).T
    ours, true = (each - each.mean(axis=1, keepdims=True) for each in (ours, true))
    assert np.abs(ours - true).max() < 0.07 * np.abs(true).max()


@pytest.mark.parametrize("shape_view", ["edges", "both"])
def test_each_factor_is_read_from_the_view_that_knows_it(shape_view):
    torch.manual_seed(0)
    layer, labels = views.WordsByView(5 + views.COLOURS, CLASSES.names), torch.arange(5).repeat(60)
    layer.words.weight.data = torch.cat([torch.eye(5), torch.eye(5, views.COLOURS)], dim=1)
    is_colour, words = torch.tensor([1, 0, 0, 1, 1]), torch.tensor(TABLE)[labels]

    def draw():
        x = 0.1 * torch.randn(300, 5 + views.COLOURS)
        x[:, :10] += torch.cat([words * (1 - is_colour), words * is_colour], dim=1)
        if shape_view == "both":
            x[:, 6:8] = x[:, 1:3]
        return x

    scorer = gaussian(Frozen(draw(), labels, CLASSES, layer, 0, (draw(), labels)))
    assert scorer.views == {"blue, green, red": "colours", "box, cup": shape_view}
    assert not scorer.gaussians.weight[[0, 3, 4]].any()


@pytest.mark.parametrize("unseen, spoilt", [(1, 3), (2, 6), (40, 12)])
def test_the_fair_bias_spends_in_proportion_to_errors_and_unseen_classes(unseen, spoilt):
    seen, scores = np.arange(10 + unseen) < 10, np.full((100, 10 + unseen), -50.0)
    scores[:80, 0], scores[80:, 1] = 0, 0  # a fifth are wrong
    scores[:, -1] = -np.arange(1, 101) / 1000
    bias = metrics.fair_bias(scores, np.zeros(100, int), seen)
    assert bias == pytest.approx(spoilt / 1000, abs=0.0011)


def test_the_fair_bias_raises_the_odds_at_most_fourfold():
    scores, labels = 1000 * np.eye(6)[:5], np.arange(5)
    sharpness, _ = metrics.sharpness(scores, labels, SEEN)
    assert sharpness * metrics.fair_bias(scores, labels, SEEN) == pytest.approx(np.log(4))
    doubt = 1 / 7  # so the best probability of the true class is known
    assert np.exp(1000 * sharpness) == pytest.approx((1 - 0.8 * doubt) / (doubt / 5), rel=0.05)
