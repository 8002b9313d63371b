"""Check records by training them again."""

import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from scipy import stats

from .errors import Problem, check_whole
from .hardware import has_bfloat16
from .keys import PROTOCOL, agrees
from .paths import SHIPPED_RESULTS
from .records import Record
from .results import read_folder, tidy
from .settings import Run, plan
from .sweeps import sweep

FALSE_ALARMS = 0.01  # of the comparison with the spread, for each run
MEASURES = [
    "accuracy",
    "seen_accuracy",
    "validation_accuracy",
    "calibrated_accuracy",
    "curve_area",
    "factorisation",
]
STUDIES = "reproduction", "reliable"  # those whose runs `plan` can rebuild from a name
OTHER_SEEDS = 4  # the fewest that give a spread


@dataclass(frozen=True)
class Check:
    name: str
    test: str
    passed: bool | None  # None: no test could be made
    detail: str

    def __str__(self) -> str:
        word = {True: "passed", False: "FAILED", None: "UNCHECKED"}[self.passed]
        return f"{self.name}: {word} ({self.test}): {self.detail}"


def name_of(record: Record) -> str:
    return f"{record.scale}/{record.method}/{record.holdout}/{record.seed}"


def verify(
    names: Sequence[str] = (), count: int = 3, scale: str = "small", results: str | None = None
) -> list[Check]:
    """Retrain the runs named (as small/mixed/A/0, or by key), or `count` random ones of `scale`."""
    folder = Path(results).expanduser() if results else SHIPPED_RESULTS
    records = [record for record in read_folder(folder) if record.study in STUDIES]
    known = {name: record for record in records for name in (record.key, name_of(record))}
    if unknown := [name for name in names if name not in known]:
        raise Problem(f"{folder} has no run {unknown[0]!r}. Names look like small/mixed/A/0.")
    chosen = [known[name] for name in names]
    if not chosen:
        candidates = [record for record in records if record.scale == scale]
        if not candidates:
            raise Problem(f"{folder} has no runs of the paper's experiments at scale {scale!r}.")
        check_whole("The number of runs", count, 1, len(candidates))
        chosen = random.sample(candidates, count)
    runs = [rebuild(record) for record in chosen]
    on_cpu = all(record.provenance.device == "cpu" for record in chosen)
    as_recorded = {record.provenance.precision for record in chosen} == {"bfloat16"}
    precision = "auto" if as_recorded else "float32"
    device = "cpu" if on_cpu and (has_bfloat16("cpu") or not as_recorded) else "auto"
    with tempfile.TemporaryDirectory() as empty:
        retrained = sweep(runs, empty, device=device, precision=precision)
    return [compare(old, new, records) for old, new in zip(chosen, retrained, strict=True)]


def rebuild(record: Record) -> Run:
    if record.protocol != PROTOCOL:
        raise Problem(
            f"{name_of(record)} was made under protocol {record.protocol}, not {PROTOCOL}."
        )
    run = plan(record.scale, record.seed + 1, record.method, record.holdout)[-1]
    if run.key != record.key:
        raise Problem(f"The record {record.key} is not the run {name_of(record)} that it claims.")
    return run


def compare(old: Record, new: Record, records: Sequence[Record]) -> Check:
    def setting(record: Record) -> tuple[object, ...]:
        at = record.provenance
        libraries = at.versions["torch"], at.versions["numpy"]
        return at.device, at.processor, at.precision, at.threads, libraries

    # GPU kernels add in no fixed order, so only CPU runs can be equal.
    if old.provenance.device == "cpu" and setting(old) == setting(new):
        return compare_exactly(old, new)
    others = [
        each
        for each in records
        if (each.scale, each.method, each.holdout) == (old.scale, old.method, old.holdout)
        and each.seed != old.seed
    ]
    return compare_with_spread(old, new, others)


def compare_exactly(old: Record, new: Record) -> Check:
    def numbers(record: Record) -> dict[str, object]:
        found = msgspec.structs.asdict(record)
        for key in new.heads.keys() & record.heads.keys():
            head = msgspec.structs.asdict(record.heads[key])
            found |= {f"{new.heads[key].name}.{field}": value for field, value in head.items()}
        skipped = ("provenance", "heads", "settings")
        return {field: value for field, value in found.items() if not field.endswith(skipped)}

    before, after = numbers(old), numbers(new)
    differing = [field for field in after if before.get(field) != after[field]]
    if not agrees(old.settings, new.settings):
        differing.append("settings")
    detail = f"differs in {', '.join(differing[:6])}" if differing else "every number is equal"
    return Check(name_of(old), "same hardware and versions: equality", not differing, detail)


def compare_with_spread(old: Record, new: Record, others: Sequence[Record]) -> Check:
    """Other arithmetic makes a run part ways with its record, at worst as far as another seed."""
    test = f"other hardware or versions: spread over {len(others)} other seeds"
    if len(others) < OTHER_SEEDS:
        return Check(name_of(old), test, None, f"this test needs {OTHER_SEEDS}")
    # Stale batch-norm statistics wreck a checkpoint now and then, so those heads obey no limit.
    tables = (tidy(each).set_index(["head", "class_name"]) for each in ([old], [new], others))
    before, after, rest = (
        table.drop(["own-stale", "probe-stale"], level="head", errors="ignore")[MEASURES]
        for table in tables
    )
    rest = rest.groupby(["head", "class_name"])
    critical = stats.t.isf(FALSE_ALARMS / 2 / before.size, len(others) - 1)
    # The floor is for scores that hardly move, the range for those that move only now and then.
    limit = (critical * 2**0.5 * rest.std()).clip(lower=0.05).clip(lower=rest.max() - rest.min())
    gap = (before - after).abs().stack().dropna()
    limit = limit.stack().reindex(gap.index)
    worst, blind = (gap / limit).idxmax(), (limit >= 0.5).sum()
    detail = (
        f"{' '.join(worst)} differs by {100 * gap[worst]:.1f} points, against a limit of "
        f"{100 * limit[worst]:.1f}. {blind} of {len(gap)} scores vary so much by seed that an "
        "error of 50 points would pass, so this does not confirm them."
    )
    return Check(name_of(old), test, bool((gap <= limit).all()), detail)
