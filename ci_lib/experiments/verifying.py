"""Check records by training them again."""

import io
import os
import random
import runpy
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import matplotlib
import msgspec
from msgspec.structs import asdict

from ..errors import Problem, check_whole
from ..speed.hardware import has_bfloat16
from .files import PROJECT, SHIPPED_RESULTS
from .frames import read_folder, tidy
from .keys import PROTOCOL, matcher
from .plans import Run, plan
from .records import Record
from .store import open_store
from .sweeps import NO_TRAINING, distinct, sweep

# How far one run's mean over its heads may move on other hardware, where it is as good as another
# seed. The mean of n runs may move by 1 / sqrt(n) of this.
LIMITS = {"accuracy": 0.5, "seen_accuracy": 0.08}
NEED_FILES = "cards", "benchmark", "tuning", "custom"  # studies whose images we cannot draw
NOT_NUMBERS = {"key", "study", "scale", "method", "reading", "aliases", "name"}
NOT_NUMBERS |= {"provenance", "heads", "settings"}


@dataclass(frozen=True)
class Check:
    name: str
    test: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{self.name}: {'passed' if self.passed else 'FAILED'} ({self.test}): {self.detail}"


def name_of(record: Record) -> str:
    """As small/mixed/A/0. In the further studies, that would not be unique, so it is the key."""
    plain = record.study in ("reproduction", "reliable")
    return f"{record.scale}/{record.method}/{record.holdout}/{record.seed}" if plain else record.key


def verify(
    names: Sequence[str] = (), count: int = 3, scale: str = "small", results: str | None = None
) -> list[Check]:
    """Retrain the runs named (as small/mixed/A/0, or by key), or `count` random ones of `scale`."""
    folder = Path(results).expanduser() if results else SHIPPED_RESULTS
    known = {name: each for each in read_folder(folder) for name in (each.key, name_of(each))}
    if unknown := [name for name in names if name not in known]:
        raise Problem(f"{folder} has no run {unknown[0]!r}. Names look like small/mixed/A/0.")
    chosen = [known[name] for name in names]
    if not chosen:
        at_scale = {each.key: each for each in known.values() if each.scale == scale}
        candidates = [each for each in at_scale.values() if each.study not in NEED_FILES]
        if not candidates:
            raise Problem(f"{folder} has no runs of this project's studies at scale {scale!r}.")
        check_whole("The number of runs", count, 1, len(candidates))
        chosen = random.sample(candidates, count)
    runs = list(map(rebuild, chosen))
    on_cpu = all(record.provenance.device == "cpu" for record in chosen)
    as_recorded = {record.provenance.precision for record in chosen} == {"bfloat16"}
    precision = "auto" if as_recorded else "float32"
    device = "cpu" if on_cpu and (has_bfloat16("cpu") or not as_recorded) else "auto"
    with tempfile.TemporaryDirectory() as empty:
        retrained = sweep(runs, empty, device=device, precision=precision)
    for place, (run, new) in enumerate(zip(runs, retrained, strict=True)):
        heads = dict(zip(run.head_keys, new.heads.values(), strict=True))  # under the stored keys
        retrained[place] = msgspec.structs.replace(new, key=run.key, heads=heads)
    return list(compare(chosen, retrained))


@cache
def notebook_variables(path: Path) -> dict[str, Any]:
    """Run a notebook's .py twin, which may neither train nor write, for what it defines."""
    matplotlib.use("agg")
    with patch.dict(os.environ, {NO_TRAINING: "1"}), redirect_stdout(io.StringIO()):
        return runpy.run_path(str(path))


@cache
def study_runs() -> dict[str, Run]:
    """The runs that the notebooks' studies ask for, by the keys of their records."""
    paths = (path for path in PROJECT.glob("notebooks/*.py") if b"nb.study" in path.read_bytes())
    runs = distinct([run for path in paths for run in notebook_variables(path)["nb"].runs])
    store = open_store(SHIPPED_RESULTS)
    for run in runs:
        store.adopt(run)
    return {run.key: run for run in runs}


def rebuild(record: Record) -> Run:
    """The run that makes this record, with as many of its heads as can be found."""
    name, runs = name_of(record), []
    if record.protocol != PROTOCOL:
        raise Problem(f"{name} was made under protocol {record.protocol}, not {PROTOCOL}.")
    with suppress(Problem):
        how = record.scale, record.seed + 1, record.method, record.holdout, len(record.loss)
        runs = [run for run in plan(*how, reading=record.reading)[-1:] if run.key == record.key]
    in_a_study = not runs and name == record.key
    if in_a_study or (runs and record.heads.keys() - set(runs[0].head_keys)):
        runs += filter(None, [study_runs().get(record.key)])
    if not runs or not matcher(runs[0])(record.settings):
        raise Problem(f"The record {record.key} is not the run that it claims, or not one of ours.")
    (run,) = distinct([replace(each) for each in runs])
    open_store(SHIPPED_RESULTS).adopt(run)
    return run


def compare(olds: Sequence[Record], news: Sequence[Record]) -> Iterator[Check]:
    def setting(record: Record) -> tuple[object, ...]:
        at = record.provenance
        libraries = at.versions["torch"], at.versions["numpy"]
        return at.device, at.processor, at.precision, at.threads, libraries

    drifted = []
    for old, new in zip(olds, news, strict=True):
        # GPU kernels add in no fixed order, so only CPU runs can be equal.
        if old.provenance.device == "cpu" and setting(old) == setting(new):
            yield compare_exactly(old, new)
        else:
            drifted.append((old, new))
    if drifted:
        yield compare_means(*zip(*drifted, strict=True))


def compare_exactly(old: Record, new: Record) -> Check:
    pairs = [("", asdict(old), asdict(new))] + [
        (f"{head.name}.", asdict(head), asdict(new.heads[key]))
        for key, head in old.heads.items()
        if key in new.heads
    ]
    differing = [
        prefix + field
        for prefix, before, after in pairs
        for field in before
        if field not in NOT_NUMBERS and before[field] not in (after[field], None)
    ]
    detail = f"differs in {', '.join(differing[:6])}" if differing else "every number is equal"
    return Check(name_of(old), "same hardware and versions: equality", not differing, detail)


def compare_means(olds: Sequence[Record], news: Sequence[Record]) -> Check:
    """Over the runs and their heads, less the stale ones, which are too erratic."""
    both = tidy(olds).merge(tidy(news), on=["key", "head_key", "class_name"])
    both, passed, said = both[~both.head_x.str.endswith("-stale")], True, []
    for (column, limit), title in zip(LIMITS.items(), ("holdout", "seen"), strict=True):
        old, new = both.groupby("key")[[f"{column}_x", f"{column}_y"]].mean().mean()
        passed &= abs(old - new) <= (limit := limit / len(olds) ** 0.5)
        said.append(f"{title} {old:.1%} then, {new:.1%} now (limit {100 * limit:.0f} points)")
    detail = f"{'; '.join(said)}. More runs narrow the limits."
    return Check(", ".join(map(name_of, olds)), "other hardware or versions: means", passed, detail)
