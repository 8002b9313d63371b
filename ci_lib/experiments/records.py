"""The record of a run: its format, and reading it."""

import operator
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec

from .. import metrics
from ..errors import Problem

FORMAT = 1
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
# By its stored name and its function, what a head of `reliable` from before 0.4 is called now.
RENAMED = {("own", "word_ridge"): "words", ("classifier", "own"): "own"}


def rounded(values: Iterable[Any], digits: int) -> list[float]:
    """Significant digits, which keep records small."""
    return [float(f"{value:.{digits}g}") for value in values]


class Curve(msgspec.Struct, frozen=True):
    """101 points of the seen/unseen curve, and the exact area under the whole of it."""

    bias: list[float]
    seen: list[float]
    holdout: list[float]
    area: Share

    @staticmethod
    def of(scores: metrics.Array, labels: metrics.Array, seen: metrics.Array) -> "Curve":
        biases, on_seen, on_holdout = metrics.bias_curve(scores, labels, seen)
        points = metrics.thin_curve(on_seen, on_holdout)
        return Curve(
            rounded(biases[points], 3),
            rounded(on_seen[points], 4),
            rounded(on_holdout[points], 4),
            round(metrics.curve_area(on_seen, on_holdout), 10),
        )


class HeadResult(msgspec.Struct, frozen=True):
    name: str
    settings: dict[str, Any]
    weights: str  # digest of the backbone that it was fitted on
    calibrated: bool
    validation_accuracy: Share
    correct: list[int]  # the confusion matrix's diagonal, as this head predicts
    mistakes: list[tuple[int, int, int]]  # the rest of it: true class, predicted class, count
    bias: float  # set on seen validation images
    calibrated_correct: list[int]  # `correct` with that bias
    harmonic_mean: Share  # of seen and holdout accuracy, at zero bias
    curve: Curve
    oracle_harmonic_mean: float | None = None  # at the best bias, each class weighing the same
    calibration_errors: tuple[float, float] | None = None  # on seen and on held-out images

    def renamed(self) -> "HeadResult":
        name = RENAMED.get((self.name, str(self.settings.get("fit", {}).get("@"))))
        return msgspec.structs.replace(self, name=name) if name else self


class Factorisation(msgspec.Struct, frozen=True):
    score: float
    shuffled: float  # the mean score with shuffled names
    p_value: Share  # how often shuffled names score as well


class Provenance(msgspec.Struct, frozen=True):
    versions: dict[str, str]
    commit: str | None
    device: str
    processor: str
    precision: str
    threads: int
    train_seconds: float
    seconds: float


class Labels(msgspec.Struct, frozen=True):
    study: str
    scale: str
    method: str
    reading: str = "literal"


class Record(msgspec.Struct, frozen=True):
    format: int
    protocol: int
    key: str
    study: str
    scale: str
    method: str
    holdout: str
    seed: int
    settings: dict[str, Any]
    classes: list[str]
    seen: list[bool]
    test_images: list[int]  # of each class
    train_images: int  # shown to the backbone, over all epochs
    loss: list[float]
    lr: list[float]
    best_epoch: int
    weights: str  # digest of the checkpoint
    factorisation: Factorisation
    heads: dict[str, HeadResult]  # by the head's key
    provenance: Provenance
    reading: str = "literal"
    aliases: list[Labels] = []  # other labels under which the same run has been asked for

    @property
    def labels(self) -> list[Labels]:
        return [Labels(self.study, self.scale, self.method, self.reading), *self.aliases]

    def under(self, labels: Labels) -> "Record":
        return msgspec.structs.replace(self, aliases=[], **msgspec.structs.asdict(labels))

    def __post_init__(self) -> None:
        counts = [
            c for head in self.heads.values() for c in (head.correct, head.calibrated_correct)
        ]
        if {len(self.seen), len(self.test_images), *map(len, counts)} != {len(self.classes)}:
            raise ValueError("its counts do not match its classes")
        if any(min(each) < 0 or any(map(operator.gt, each, self.test_images)) for each in counts):
            raise ValueError("it counts more correct images than there are, or fewer than none")


class _Version(msgspec.Struct):
    format: int


def read_record(path: Path) -> Record:
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Version).format
        if version == FORMAT:
            record = msgspec.json.decode(text, type=Record)
            record.heads.update({key: head.renamed() for key, head in record.heads.items()})
            return record
    except OSError as error:
        raise Problem(f"Cannot read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Problem(
            f"{path} is damaged or is not a record: {error}. Restore it, or move it away."
        ) from None
    raise Problem(f"{path} has record format {version}; this ci_lib reads {FORMAT}. Upgrade it.")
