"""`fit`: from a user's images to a model and its reports."""

import io
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from itertools import compress
from os import PathLike
from os.path import realpath
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from ..errors import Problem, as_path, check_choice, check_whole, listing
from ..experiments.files import write_all, writing_to
from ..experiments.outcomes import provenance
from ..factored.worlds import hidden_in_turn
from ..methods import NAMED_METHODS
from ..names import vocabulary, words
from ..speed.hardware import Hardware, idle_cores, tuned
from . import models, page, pretrained
from .learning import Learner, default_epochs, embed_photos
from .models import Description, Model
from .scores import cross_validated, of_factored, scores, worst_mistakes
from .source import Photos, read_photos
from .vocabulary import Words

REPORT_FORMAT = 1
FILES = models.FILE, "report.html", "report.json"
SIZE = 64
FOLDS = 5
FEW_TO_LEARN, FEW_TO_MEASURE = 10, 100


@dataclass(frozen=True, repr=False)
class Fitted:
    model: Model
    report: dict[str, Any]  # as in report.json
    out: Path

    def __repr__(self) -> str:
        return f"{page.summary(self.report)}\nThe model and report.html are in {self.out}."


def fit(
    folder: Any,
    holdout: str | Sequence[str] = (),
    *,
    out: str | Path,
    method: str = "factored",
    epochs: int | None = None,
    size: int | None = None,
    backbone: str | None = None,
    rename: Mapping[str, str] | None = None,
    drop: Words = (),
    keep: Words = (),
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    quiet: bool = False,
    subfolders: str | None = None,
    labels: Any = None,
    cross_validate: bool = False,
) -> Fitted:
    """Train `method` and a one-hot baseline on `folder`; write the model and reports to `out`.

    `folder` is anything that `read_photos` takes. With `cross_validate`, seen classes are also
    hidden in turn. `subfolders` says whether folders within a class's folder are more "words" of
    its name, or are to "ignore". `quiet` hides the progress and the notes, which the reports keep.
    """
    start, out, hardware = time.perf_counter(), as_path("out", out), Hardware(device).resolve()
    check_choice("method", method, NAMED_METHODS)
    chosen, length = NAMED_METHODS[method], NAMED_METHODS[method].length
    if backbone and length > 1:
        raise Problem(
            f"The method {method} works by training the backbone, and {backbone} is frozen."
        )
    size = (pretrained.SIZE if backbone else SIZE) if size is None else size
    check_whole("size", size, 16, 1_024 if backbone else 256)
    check_whole("seed", seed, 0, 2**32)
    if epochs is not None:
        check_whole("epochs", epochs, 1, 10_000 // length)
    given = Path(folder).expanduser() if isinstance(folder, str | PathLike) else None
    if given and Path(realpath(out)).is_relative_to(realpath(given)):
        raise Problem(f"{out} is inside the folder of images, where it would be taken for a class.")
    if taken(out) and not overwrite:
        raise Problem(f"{out} already has {taken(out)}. Name another folder, or pass --overwrite.")

    backbone = pretrained.checked(backbone, size) if backbone else None

    with tuned(threads := idle_cores()), redirect_stderr(io.StringIO() if quiet else sys.stderr):
        side = SIZE if backbone else size
        photos = read_photos(folder, holdout, side, rename, drop, keep, subfolders, labels)
        classes, counts = photos.data.classes, photos.counts(photos.data.classes)
        unseen = [name for name, seen in zip(photos.written, classes.seen, strict=True) if not seen]
        notes = photos.notes + cautions(photos, counts)
        for note in notes:
            print(f"Note: {note}", file=sys.stderr)
        folds = hidden_in_turn(classes, FOLDS, seed) if cross_validate else []
        with writing_to(out):
            tempfile.TemporaryFile(dir=out).close()  # fails now, rather than after training
        epochs, trained = epochs or default_epochs(sum(counts["train"])), time.perf_counter()
        width = min(max(64, 2 * len(vocabulary(classes.names))), 512)  # a feature for each word
        description = Description(
            list(photos.written),
            unseen,
            size,
            backbone,
            width,
            two_views=bool(chosen.wrap and not backbone),
            words=list(photos.names),
            by_columns=photos.by_columns,
        )
        frozen = embed_photos(photos, description, hardware.device) if backbone else None
        total = epochs * (length * (1 + len(folds)) + (method != "standard"))
        with tqdm(desc="Training", total=total, unit="epoch", disable=bool(frozen)) as bar:
            learner = Learner(
                photos, description, epochs, seed, hardware, frozen, lambda loss: bar.update()
            )
            learnt, baseline = learner.learn(chosen), learner.baseline()
            hidden = cross_validated(learner, chosen, folds) if folds else None

    now = time.perf_counter()
    report = {"format": REPORT_FORMAT, "classes": description.classes, "unseen": unseen}
    report |= (
        scores(photos, learnt)
        | of_factored(photos, learnt)
        | {
            "cross_validation": hidden,
            "worst_mistakes": worst_mistakes(photos, learnt),
            "baseline": scores(photos, baseline),
            "images": {
                part: dict(zip(photos.written, n, strict=True)) for part, n in counts.items()
            },
            "notes": notes,
            "settings": {"method": method, "backbone": backbone, "size": size, "epochs": epochs}
            | {"seed": seed, "words": list(photos.names), "data_digest": photos.digest},
            "provenance": msgspec.to_builtins(
                provenance(hardware, threads, now - trained, now - start)
            ),
        }
    )
    description = replace(description, saturation=learnt.network.saturation)
    model = Model(description, learnt.network, getattr(learnt.scorer, "gaussians", None))
    html = page.render(report, photos).encode(errors="backslashreplace")
    text = json.dumps(report, indent=1, ensure_ascii=False).encode(errors="backslashreplace")
    return Fitted(model, report, save(out, [model.to_bytes(), html, text], overwrite))


def taken(out: Path) -> str:
    return listing(name for name in FILES if (out / name).exists())


def save(out: Path, contents: Sequence[bytes], overwrite: bool) -> Path:
    """Write to `out` or, if that has been taken or locked meanwhile, to a new folder in it."""
    if overwrite or not taken(out):
        try:
            write_all({out / name: each for name, each in zip(FILES, contents, strict=True)}, out)
            return out
        except Problem as problem:
            print(f"Note: {problem}", file=sys.stderr)
    with writing_to(out):
        other = Path(tempfile.mkdtemp(prefix="fit-", dir=out))
    write_all({other / name: each for name, each in zip(FILES, contents, strict=True)}, other)
    return other


def cautions(photos: Photos, counts: dict[str, list[int]]) -> list[str]:
    """What these numbers of images do not allow."""
    rows = list(zip(photos.written, counts["train"], counts["test"], strict=True))
    validation, on_seen = sum(counts["validation"]), sum(test for _, train, test in rows if train)
    seen = list(map(words, compress(photos.names, photos.data.classes.seen)))
    trained = Counter(word for each in seen for word in each)
    lists = {
        "These words are hard to carry to unseen classes, as only one class teaches each": sorted(
            {word for name in photos.holdout for word in words(name) if trained[word] == 1}
        ),
        "These may not be unseen, as a longer name with their words is trained on (see --drop)": [
            name for name in photos.holdout if any(words(name) < each for each in seen)
        ],
        "No image measures these classes, though the model can predict them": [
            name for name, _, test in rows if not test
        ],
        f"Too few images to trust: these classes train on under {FEW_TO_LEARN}": [
            name for name, train, _ in rows if 0 < train < FEW_TO_LEARN
        ],
        f"Too few images to trust: these held-out classes are scored on under {FEW_TO_LEARN}": [
            name for name, train, test in rows if not train and 0 < test < FEW_TO_LEARN
        ],
    }
    notes = [f"{text}: {listing(names)}." for text, names in lists.items() if names]
    if photos.holdout and validation < FEW_TO_MEASURE:
        notes.append(
            f"Too few images to calibrate well: {validation} are set aside for it, and it needs "
            f"{FEW_TO_MEASURE}. Unseen classes may be predicted too often, or too seldom."
        )
    if on_seen < FEW_TO_MEASURE:
        notes.append(f"Too few images to trust seen accuracy: it is measured on {on_seen}.")
    return notes
