"""Records as one tidy table."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from math import nan
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from ..errors import Problem
from ..metrics import harmonic_mean
from .files import SHIPPED_RESULTS
from .records import Record, read_record

MANIFEST = SHIPPED_RESULTS / "manifest.json"


@cache
def manifest() -> Any:
    return json.loads(MANIFEST.read_bytes())


def shipped_seeds(study: str, scale: str, method: str) -> int:
    """n, where seeds 0 to n - 1 are shipped and reported. "*" stands for every other method."""
    seeds = manifest().get(study, {}).get(scale, {})
    return int(seeds.get(method, seeds.get("*", 0)))


def read_folder(folder: Path) -> Iterator[Record]:
    """Each record once for each of its labels, however many copies of its file there are."""
    if not folder.is_dir():
        raise Problem(f"There is no folder of records at {folder}.")
    keys = set()
    for path in sorted(folder.glob("[!.]*.json"), key=lambda path: len(path.name)):
        if path.name != MANIFEST.name and (record := read_record(path)).key not in keys:
            keys.add(record.key)
            yield from map(record.under, record.labels)


def reported() -> list[Record]:
    """The shipped records whose seeds the manifest names."""
    shipped = read_folder(SHIPPED_RESULTS)
    return [r for r in shipped if r.seed < shipped_seeds(r.study, r.scale, r.method)]


def load_results(path: str | Path | None = None) -> pd.DataFrame:
    """A row per run, head and held-out class: of a folder, or of the reported shipped runs."""
    return tidy(reported() if path is None else read_folder(Path(path).expanduser()))


def tidy(records: Iterable[Record]) -> pd.DataFrame:
    """The columns are described in docs/records.md."""
    frame = pd.DataFrame([row for record in records for row in rows(record)])
    if frame.empty:
        raise Problem("There are no records here yet. `python -m ci_lib sweep` trains them.")
    order = ["study", "scale", "reading", "method", "holdout", "seed", "key"]
    return frame.sort_values(order, kind="stable", ignore_index=True)


def rows(record: Record) -> Iterator[dict[str, Any]]:
    seen, images = record.seen, record.test_images
    seen_images = sum(compress(images, seen))
    held_out = [k for k, is_seen in enumerate(seen) if not is_seen]
    for head_key, head in record.heads.items():
        seen_accuracy = sum(compress(head.correct, seen)) / seen_images
        calibrated_seen_accuracy = sum(compress(head.calibrated_correct, seen)) / seen_images
        pooled = sum(head.correct[k] for k in held_out) / sum(images[k] for k in held_out)
        shares = [right / count for right, count in zip(head.correct, images, strict=True)]
        balanced = fmean(compress(shares, seen)), fmean(shares[k] for k in held_out)
        errors = head.calibration_errors or (nan, nan)
        for k in held_out:
            yield {
                "study": record.study,
                "scale": record.scale,
                "reading": record.reading,
                "method": record.method,
                "head": head.name,
                "holdout": record.holdout,
                "seed": record.seed,
                "class_name": record.classes[k],
                "accuracy": shares[k],
                "seen_accuracy": seen_accuracy,
                "validation_accuracy": head.validation_accuracy,
                "calibrated": head.calibrated,
                "calibrated_accuracy": head.calibrated_correct[k] / images[k],
                "calibrated_seen_accuracy": calibrated_seen_accuracy,
                "curve_area": head.curve.area,
                "harmonic_mean": harmonic_mean(seen_accuracy, pooled),
                "balanced_seen_accuracy": balanced[0],
                "balanced_harmonic_mean": harmonic_mean(*balanced),
                "oracle_harmonic_mean": nan if (h := head.oracle_harmonic_mean) is None else h,
                "seen_calibration_error": errors[0],
                "holdout_calibration_error": errors[1],
                "factorisation": record.factorisation.score,
                "factorisation_shuffled": record.factorisation.shuffled,
                "test_images": images[k],
                "train_images": record.train_images,
                "epochs": len(record.loss),
                "train_seconds": record.provenance.train_seconds,
                "precision": record.provenance.precision,
                "key": record.key,
                "head_key": head_key,
            }
