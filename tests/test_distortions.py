import numpy as np
import pytest
import torch
from scipy.stats import binomtest, chisquare

import ci_lib as ci
from ci_lib.distortions import expanded, mixed, random_copies
from ci_lib.shapes import PAPER_CLASSES
from ci_lib.training import cross_entropy

CLASSES = ci.hold_out(PAPER_CLASSES, ci.HOLDOUTS["B"])
SEEN = [k for k, seen in enumerate(CLASSES.seen) if seen]
EACH = 4000
LABELS = torch.tensor(SEEN).repeat_interleave(EACH)


def copies(distortion):
    """(K, K) counts of copies, by true and false class."""
    targets, n = distortion(LABELS, CLASSES, np.random.default_rng(0)), len(LABELS)
    assert torch.equal(targets.rows[:n], torch.arange(n)) and torch.equal(
        targets.labels[:n], LABELS
    )
    assert torch.equal(targets.table, torch.eye(12))
    counts = np.zeros((12, 12), int)
    np.add.at(counts, (LABELS[targets.rows[n:]], targets.labels[n:]), 1)
    return counts


def test_equations_2_and_3_by_hand():
    rows = torch.tensor([[1, 3 / 17, 0], [3 / 17, 1, 8 / 15], [0, 8 / 15, 1]])
    found = ci.mixed_labels(["red-circle", "red-triangle", "blue-triangle"])
    torch.testing.assert_close(found, rows / rows.sum(dim=1, keepdim=True))


def test_held_out_classes_get_target_mass():
    table = mixed(LABELS, CLASSES, None).table
    assert table[PAPER_CLASSES.index("red-circle"), PAPER_CLASSES.index("green-circle")] > 0.1


def test_soft_loss_is_equation_3_and_on_one_hot_targets_is_cross_entropy():
    scores, labels = torch.linspace(-3, 3, 60).sin().view(5, 12), torch.tensor([0, 3, 3, 7, 11])
    log_p = (scores.exp() / scores.exp().sum(dim=1, keepdim=True)).log()
    soft = ci.mixed_labels(PAPER_CLASSES)[labels]
    torch.testing.assert_close(cross_entropy(None, scores, soft), -(soft * log_p).sum() / 5)
    hard = cross_entropy(None, scores, torch.eye(12)[labels])
    torch.testing.assert_close(hard, -log_p[range(5), labels].mean())


def test_equation_4_rates_lie_within_binomial_bounds():
    counts = copies(expanded)
    for j in SEEN:
        for i in range(12):
            chance = 0.2 * ci.similarity(PAPER_CLASSES[j], PAPER_CLASSES[i])
            if i == j or i not in SEEN or chance == 0:
                assert counts[j, i] == 0
            else:
                assert binomtest(counts[j, i], EACH, chance).pvalue > 1e-4


def test_the_control_has_as_many_copies_spread_evenly_over_other_seen_classes():
    counts = copies(random_copies)
    assert counts.sum(axis=1).tolist() == copies(expanded).sum(axis=1).tolist()
    for j in SEEN:
        allowed = counts[j, [i for i in SEEN if i != j]]
        assert allowed.sum() == counts[j].sum() and chisquare(allowed).pvalue > 1e-4


def test_bad_rates_and_similarities_are_named():
    with pytest.raises(ci.Problem, match="beta"):
        expanded(LABELS, CLASSES, None, beta=2)
    with pytest.raises(
        ci.Problem, match="0 to 1, but that of 'red-circle' and 'blue-circle' is -1"
    ):
        ci.mixed_labels(PAPER_CLASSES, lambda a, b: -1 * (b == "blue-circle"))
    assert ci.similarity_matrix(PAPER_CLASSES, lambda a, b: 1.0000002).max() == 1


MANY = ci.grid([f"colour{i}" for i in range(20)], [f"shape{i}" for i in range(25)])


@pytest.mark.parametrize("names", [PAPER_CLASSES, MANY], ids=["12", "500"])
def test_additive_labels_are_label_smoothing_of_each_word_apart(names):
    table = ci.additive_labels(names).double()
    torch.testing.assert_close(table.diag(), torch.full_like(table[0], 0.8), atol=1e-3, rtol=0)
    as_grid = table[0].reshape(len({name.split("-")[0] for name in names}), -1)
    torch.testing.assert_close(as_grid, as_grid.sum(1).outer(as_grid.sum(0)), atol=0, rtol=1e-4)
