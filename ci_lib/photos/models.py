"""A fitted model: its network, its file, and predicting with it."""

import copy
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..errors import Problem, as_path, check_whole, listing
from ..factored.gaussians import Gaussians
from ..factored.views import TwoViews
from ..factored.worlds import with_unseen
from ..metrics import Array
from ..model import Backbone, Network, cnn
from ..names import check_list, hold_out
from ..speed.hardware import Hardware, idle_cores, tuned
from ..streams import torch_stream
from .columns import namer, plain_namer
from .memory import Item, one_by_one
from .pictures import check_count, is_picture, read_each, read_pictures, walk
from .pretrained import Pretrained

FORMAT = 2  # format 1 has no checksum, and gives every pretrained backbone RGB
FILE = "model.safetensors"
HEAD = "gaussians."  # before the names of that head's arrays in the file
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
    two_views: bool = False  # whether that of `factored` takes the CNN's place
    words: list[str] | None = None  # the classes after any renaming of their words
    by_columns: bool = False  # whether those are `columns.tagged`

    @property
    def backbone(self) -> Backbone:
        if name := self.pretrained:
            return lambda size: Pretrained(name, only_rgb=self.format == 1)
        return TwoViews if self.two_views else partial(photo_cnn, embedding=self.embedding)

    def network(self, device: str) -> Network:
        with torch_stream(0, "initialisation"):
            classes = len(self.classes)
            return Network(self.backbone, self.size, classes, "float32", self.saturation).on(device)

    def checksum(self, weights: Mapping[str, Tensor]) -> str:
        described = json.dumps(asdict(self), sort_keys=True).encode()
        return hashlib.sha256(described + safetensors.torch.save(dict(weights))).hexdigest()


def embed_files(
    network: Network, paths: Sequence[Item], size: int, failures: list[str] | None = None
) -> Iterator[tuple[list[Item], Tensor]]:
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


def as_linear(weight: Array, bias: Array) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    state = {
        "weight": torch.tensor(weight).float().contiguous(),
        "bias": torch.tensor(bias).float(),
    }
    layer.load_state_dict(state, assign=True)
    return layer.requires_grad_(False)


@dataclass(frozen=True)
class Model:
    """`network` maps uint8 images to class scores, with the calibration built in.

    Its methods take files, folders, open files, PIL images and arrays, alone or in lists.
    """

    description: Description
    network: Network
    gaussians: Gaussians | None = None  # the head of `factored`, which can place other classes

    def __repr__(self) -> str:
        return f"Model of {listing(self.description.classes)}"

    @torch.no_grad()
    def predict(self, *images: Any, top: int = 3) -> pd.DataFrame:
        """A row for each image: its `top` classes and their scores."""
        check_whole("top", top, 1, 5_000)
        names, size, failures = self.description.classes, self.description.size, list[str]()
        paths, top = image_files(images, failures), min(top, len(names))
        rows: list[list[object]] = []
        with tuned(threads_for(paths)):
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

    def embed(self, *images: Any) -> Array:
        """(N, D) embeddings, in the order of `predict`."""
        with tuned(threads_for(paths := image_files(images))):
            chunks = embed_files(self.network, paths, self.description.size)
            return torch.cat([each.cpu() for _, each in chunks]).numpy()

    def prepare(self, *images: Any) -> Tensor:
        """(N, 3, size, size) uint8 images, as `network` takes them."""
        return read_pictures(image_files(images), self.description.size).contiguous()

    def with_classes(self, names: str | Sequence[str]) -> "Model":
        """A model that knows these combinations of its words too, calibrated again for them."""
        old, names = self.description, [names] if isinstance(names, str) else names
        check_list(names)
        if not (self.gaussians and old.words):
            raise Problem("Only a model of the method factored can take more classes. Fit one.")
        named = (namer if old.by_columns else plain_namer)(old.words)
        written = {named(each): each for each in names}
        unseen = compress(old.words, map(set(old.unseen).__contains__, old.classes))
        classes = with_unseen(hold_out(old.words, list(unseen)), written)
        added = [written[name] for name in classes.names[len(old.words) :]]
        new = replace(
            old, classes=old.classes + added, unseen=old.unseen + added, words=list(classes.names)
        )
        network = copy.deepcopy(self.network)
        network.classifier = as_linear(*self.gaussians.layer(classes)).to(network.device)
        return Model(new, network, self.gaussians)

    def to_bytes(self) -> bytes:
        weights, head = self.network.weights(), vars(self.gaussians) if self.gaussians else {}
        weights |= {HEAD + name: torch.tensor(each).contiguous() for name, each in head.items()}
        stored = asdict(self.description) | {"checksum": self.description.checksum(weights)}
        return safetensors.torch.save(weights, {"ci_lib": json.dumps(stored)})


def threads_for(images: Sequence[Item]) -> int:
    """Finding the idle cores takes longer than a few images do."""
    return idle_cores() if len(images) > 32 else 1


def as_csv(table: pd.DataFrame) -> bytes:
    """In UTF-8. Text that a spreadsheet would take for a formula gets a ' in front."""
    text = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(
        index=False, lineterminator="\n"
    )
    return str(text).encode(errors="backslashreplace")


def image_files(given: Any, failures: list[str] | None = None) -> list[Item]:
    """Each image, with those under each folder. An empty one stops it, or goes to `failures`."""
    paths: list[Item] = []
    for each in one_by_one(given):
        if not (isinstance(each, Path) and each.is_dir()):
            paths.append(each)
            continue
        files = sorted(file for found in walk(each).values() for file in found)
        paths += (found := list(filter(is_picture, files)))
        if not found and failures is None:
            raise Problem(f"{each} holds no images.")
        if not found and failures is not None:
            failures.append(f"{each} (it holds no images)")
        elif others := listing((file for file in files if not is_picture(file)), 5):
            print(f"Note: Left out, as not named as an image: {others}.", file=sys.stderr)
    if not paths and failures is None:
        raise Problem("No image was given.")
    check_count(len(paths))
    return paths


def load_model(folder: str | Path, device: str = "auto") -> Model:
    """The model that `fit` wrote to `folder`. The file's own path does as well."""
    path = as_path("The model's folder", folder)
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
    head = {n.removeprefix(HEAD): state.pop(n).numpy() for n in list(state) if n.startswith(HEAD)}
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise Problem(f"The weights in {path} do not fit its backbone: {error}") from None
    return Model(description, network.eval(), Gaussians(**head) if head else None)
