"""A fitted model: its network, its file, and predicting with it."""

import hashlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..errors import Problem, check_whole, listing
from ..model import Backbone, Network, cnn
from ..speed.hardware import Hardware, idle_cores, tuned
from ..streams import torch_stream
from .pictures import check_count, is_picture, read_each, walk
from .pretrained import Pretrained

FORMAT = 2  # format 1 has no checksum, and gives every pretrained backbone RGB
FILE = "model.safetensors"
CHUNK = 128  # images in memory at once


class Unreadable(Problem):
    """Some files could not be read. `predictions` has the others."""

    predictions: pd.DataFrame


def photo_cnn(size: int, embedding: int) -> nn.Module:
    """The paper's CNN, in second place, where model files have its weights."""
    return nn.Sequential(nn.Identity(), cnn(size, embedding=embedding))


@dataclass(frozen=True)
class Description:
    """All that a model's file holds besides its weights."""

    classes: list[str]  # as the user wrote them, in the order of the scores
    unseen: list[str]  # those that training never saw
    size: int
    pretrained: str | None  # the backbone's name; None is the paper's CNN
    embedding: int  # the width of that CNN's embedding
    saturation: float = 1
    format: int = FORMAT

    @property
    def backbone(self) -> Backbone:
        if name := self.pretrained:
            return lambda size: Pretrained(name, only_rgb=self.format == 1)
        return partial(photo_cnn, embedding=self.embedding)

    def network(self, device: str) -> Network:
        with torch_stream(0, "initialisation"):
            classes = len(self.classes)
            return Network(self.backbone, self.size, classes, "float32", self.saturation).on(device)

    def checksum(self, weights: Mapping[str, Tensor]) -> str:
        described = json.dumps(asdict(self), sort_keys=True).encode()
        return hashlib.sha256(described + safetensors.torch.save(dict(weights))).hexdigest()


def embed_files(
    network: Network, paths: Sequence[Path], size: int, failures: list[str] | None = None
) -> Iterator[tuple[list[Path], Tensor]]:
    """A chunk of files at a time, with their embeddings. Bad files stop it, or go to `failures`."""
    with tqdm(desc="Embedding", total=len(paths), unit="image", delay=1) as bar:
        for start in range(0, len(paths), CHUNK):
            images, bad = read_each(chunk := paths[start : start + CHUNK], size, progress=False)
            if failures is not None:
                failures += bad.values()
            elif bad:
                raise Problem(f"Cannot read {listing(bad.values())}.")
            good = [place for place in range(len(chunk)) if place not in bad]
            yield [chunk[place] for place in good], network.embed_all(images)[good]
            bar.update(len(chunk))


@dataclass(frozen=True)
class Model:
    """`network` maps uint8 images to class scores, with the calibration built in."""

    description: Description
    network: Network

    @torch.no_grad()
    def predict(self, *images: str | Path | Sequence[str | Path], top: int = 3) -> pd.DataFrame:
        """A row for each image file, named or under a folder: its `top` classes and scores."""
        check_whole("top", top, 1, 5_000)
        names, size, failures = self.description.classes, self.description.size, list[str]()
        paths, top = image_files(images, failures), min(top, len(names))
        rows: list[list[object]] = []
        with tuned(idle_cores()):
            for files, embeddings in embed_files(self.network, paths, size, failures):
                best = self.network.classifier(embeddings).softmax(dim=1).topk(top)
                for file, scores, labels in zip(files, *(x.tolist() for x in best), strict=True):
                    pairs = ((names[k], round(x, 4)) for k, x in zip(labels, scores, strict=True))
                    rows.append([str(file), *(cell for pair in pairs for cell in pair)])
        columns = (f"{kind}_{place + 1}" for place in range(top) for kind in ("class", "score"))
        table = pd.DataFrame(rows, columns=["file", *columns])
        if failures:
            error = Unreadable(f"Cannot read {len(failures):,} image(s): {', '.join(failures)}.")
            error.predictions = table
            raise error
        return table

    def to_bytes(self) -> bytes:
        weights = self.network.weights()
        stored = asdict(self.description) | {"checksum": self.description.checksum(weights)}
        return safetensors.torch.save(weights, {"ci_lib": json.dumps(stored)})


def as_csv(table: pd.DataFrame) -> bytes:
    """In UTF-8. Text that a spreadsheet would take for a formula gets a ' in front."""
    text = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(
        index=False, lineterminator="\n"
    )
    return str(text).encode(errors="backslashreplace")


def image_files(
    given: Sequence[str | Path | Sequence[str | Path]], failures: list[str]
) -> list[Path]:
    paths: list[Path] = []
    for each in given:
        if not isinstance(each, str | Path):
            paths += image_files(each, failures)
        elif not (path := Path(each).expanduser()).is_dir():
            paths.append(path)
        else:
            files = sorted(file for found in walk(path).values() for file in found)
            paths += (found := list(filter(is_picture, files)))
            if not found:
                failures.append(f"{path} (it holds no images)")
            elif others := listing((file for file in files if not is_picture(file)), 5):
                print(f"Note: Left out, as not named as an image: {others}.", file=sys.stderr)
    check_count(len(paths))
    return paths


def load_model(folder: str | Path, device: str = "auto") -> Model:
    """The model that `fit` wrote to `folder`. The file's own path does as well."""
    path = Path(folder).expanduser()
    path = path / FILE if path.is_dir() else path
    if not path.exists():
        raise Problem(f"There is no model at {path}.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {})["ci_lib"])
        if (found := stored["format"]) in (1, FORMAT):
            checksum, state = stored.pop("checksum", None), safetensors.torch.load_file(path)
            description = Description(**stored)
            if (checksum or found > 1) and checksum != description.checksum(state):
                raise ValueError("its checksum does not match")
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise Problem(f"{path} is damaged, or is not a model from `fit`: {error}.") from None
    if found not in (1, FORMAT):
        raise Problem(f"{path} has model format {found}; this ci_lib reads {FORMAT}. Upgrade it.")
    network = description.network(Hardware(device).resolve().device)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise Problem(f"The weights in {path} do not fit its backbone: {error}") from None
    return Model(description, network.eval())
