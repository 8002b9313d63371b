import pytest
from hypothesis import given
from hypothesis import strategies as st

import ci_lib as ci
from ci_lib.shapes import PAPER_CLASSES

names = st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=4).map("-".join)


@pytest.mark.parametrize(
    "a, b, expected",
    [
        ("red-circle", "red-triangle", 3 / 17),
        ("red-circle", "blue-circle", 6 / 13),
        ("red-circle", "blue-triangle", 0),
        ("big-red-cup", "red-cup", 6 / 9),
        ("Red Circle", "red_triangle", 3 / 17),
        ("caf\u00e9-noir", "cafe\u0301-lait", 4 / 12),
    ],
)
def test_equation_1(a, b, expected):
    assert ci.similarity(a, b) == pytest.approx(expected)


@given(names, names, names)
def test_one_minus_similarity_is_a_distance(a, b, c):
    s = ci.similarity
    assert s(a, a) == 1 and s(a, b) == s(b, a)
    assert 1 - s(a, c) <= (1 - s(a, b)) + (1 - s(b, c)) + 1e-12


def test_holdout_may_be_typed_freely():
    classes = ci.hold_out(PAPER_CLASSES, ["Yellow Triangle", "red_circle"])
    assert classes.holdout == ("red-circle", "yellow-triangle")
    assert classes.seen == [False] + [True] * 10 + [False]


@pytest.mark.parametrize(
    "names, holdout, message",
    [
        (PAPER_CLASSES, ["pink-circle"], "Unknown class 'pink-circle'"),
        (PAPER_CLASSES, PAPER_CLASSES[:3], "removes 'red' from training"),
        (["a-b", "B A", "a-c"], ["a-c"], "same words"),
        (["a-b", "--"], ["a-b"], "no words"),
        ("red-circle", ["red-circle"], "list of class names"),
    ],
)
def test_bad_classes_are_named(names, holdout, message):
    with pytest.raises(ci.Problem, match=message):
        ci.hold_out(names, holdout)
