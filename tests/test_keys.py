import importlib
from dataclasses import dataclass, field, make_dataclass, replace
from functools import partial

import pytest

import ci_lib as ci
from ci_lib import shapes
from ci_lib.distortions import expanded, mixed
from ci_lib.experiments import keys
from ci_lib.model import cnn
from ci_lib.training import adam


def with_method(run, **parts):
    return replace(run, method=replace(run.method, **parts))


def test_whatever_changes_the_experiment_changes_the_key(run, monkeypatch):
    variants = [
        run,
        replace(run, seed=1),
        replace(run, epochs=2),
        replace(run, batch=16),
        replace(run, holdout=ci.HOLDOUTS["B"]),
        replace(run, data=replace(run.data, background=255)),
        replace(run, backbone=partial(cnn, embedding=32)),
        with_method(run, distortion=expanded),
        with_method(run, distortion=partial(expanded, beta=0.3)),
        with_method(run, optimiser=partial(adam, weight_decay=0.5)),
    ]
    found = [each.key for each in variants]
    monkeypatch.setattr(shapes, "GENERATOR_VERSION", 99)
    found.append(replace(run, data=replace(run.data)).key)
    monkeypatch.setattr(keys, "PROTOCOL", 99)
    found.append(replace(run).key)
    assert len(set(found)) == len(found)


def test_labels_heads_and_spelling_do_not(run):
    for same in [
        replace(run, study="other", scale="other", keep_embeddings=True),
        replace(run, holdout=("Yellow Triangle", "red_circle")),
        replace(run, data=replace(run.data, shade=30.0)),
        with_method(run, name="other", heads=run.method.heads[:1]),
        with_method(run, optimiser=partial(adam, lr=0.001)),
    ]:
        assert same.key == run.key


def test_a_new_setting_with_a_neutral_default_orphans_nothing():
    old = make_dataclass("Settings", [("a", int)])
    new = make_dataclass("Settings", [("a", int), ("b", int, field(default=0))])
    old.__module__ = new.__module__ = "ci_lib.settings"
    assert keys.key(old(1)) == keys.key(new(1)) != keys.key(new(1, 2))


READER = """
import functools
from dataclasses import dataclass
from torch import nn
POWER, DEFAULT = 1, 6
@dataclass(frozen=True)
class Scale:
    by: int = 7
    def __call__(self, x):
        return x * self.by
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.width = 5
    @staticmethod
    def act(x):
        return x + 8
@functools.cache
def helper(a, b):
    return (a == b) + 2
def make(floor):
    def mine(a, b, default=DEFAULT):
        return max(floor, sum(helper(a, b) for _ in "x") ** POWER * Scale()(3)) if Block else mine
    return mine
mine = make(4)
"""


def test_a_readers_function_is_keyed_by_its_source_and_all_that_it_uses(run, tmp_path):
    def key_of(source, name):
        (path := tmp_path / f"{name}.py").write_text(source)
        exec(compile(source, path, "exec"), space := {"__name__": "__main__"})
        return with_method(run, distortion=partial(mixed, similarity=space["mine"])).key

    edited = {key_of(READER.replace(digit, "9"), digit) for digit in "12345678"}
    assert len(edited) == 8
    assert key_of(READER, "a") == key_of(READER, "b") not in edited


def test_comments_and_docstrings_do_not_count(tmp_path):
    remarked = READER.replace("b):\n", 'b):  # why\n    """What.\n\n    # More."""\n\n    # How.\n')
    remarked = remarked.replace("Module):\n", 'Module):\n    "A block."\n')
    found = []
    for name, source in enumerate([READER, remarked, READER.replace('"x"', '"x # y"')]):
        (path := tmp_path / f"{name}.py").write_text(source)
        exec(compile(source, path, "exec"), space := {"__name__": "__main__"})
        found.append(keys.key(space["mine"]))
    assert remarked != READER and found[0] == found[1] != found[2]


def test_a_record_from_when_comments_counted_is_still_found(run, tmp_path, monkeypatch):
    def halves(a, b):
        """With a docstring."""
        return 0.5

    def head(frozen):
        return frozen.classifier  # and a comment

    distortion = partial(mixed, similarity=lambda a, b: halves(a, b))
    mine = with_method(run, distortion=distortion, heads=(ci.Head("mine", head),))
    with monkeypatch.context() as formerly:
        formerly.setattr(keys, "essence", lambda described: described)
        (old,) = ci.sweep([mine], tmp_path)
    monkeypatch.setenv("CI_LIB_NO_TRAINING", "1")
    assert old.key != mine.key and ci.sweep([mine], tmp_path) == [old]
    with pytest.raises(ci.Problem, match="1 of 1 runs are missing"):
        ci.sweep([with_method(mine, saturation=0.5)], tmp_path)


def test_a_misspelt_setting_is_named(run):
    with pytest.raises(ci.Problem, match="expanded.*'betta'"):
        ci.sweep([with_method(run, distortion=partial(expanded, betta=0.1))])


@dataclass(frozen=True)
class Constant:
    value: float

    def similarity(self, a, b):
        return self.value


def test_bound_methods_and_lambdas_on_one_line_have_their_own_keys():
    lambdas = [lambda a, b: 0.1, lambda a, b: 0.5]
    parts = [*lambdas, Constant(0.1).similarity, Constant(0.5).similarity]
    assert len(set(map(keys.key, parts))) == 4


def test_values_read_from_a_readers_module_count(tmp_path, monkeypatch):
    (tmp_path / "my_settings.py").write_text("BETA = 0.1")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("my_settings")

    def imports():
        from my_settings import BETA

        return BETA

    before = keys.key(imports), keys.key(lambda_ := lambda: module.BETA)
    module.BETA = 0.9
    assert keys.key(imports) != before[0] and keys.key(lambda_) != before[1]


def test_what_cannot_be_keyed_is_named():
    thing = object()

    def mine():
        return thing

    with pytest.raises(ci.Problem, match="mine uses a value of type object"):
        keys.key(mine)
