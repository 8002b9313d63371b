"""A fitted model: its network, its file, and predicting with it."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..errors import Problem, check_whole, some
from ..hardware import Hardware, idle_cores, tuned
from ..model import Backbone, Network, cnn
from ..streams import torch_stream
from .pictures import check_count, files_under, is_picture, read_pictures
from .pretrained import Pretrained

FORMAT = 1
FILE = "model.safetensors"
CHUNK = 128  # images in memory at once


class Shift(nn.Module):
    """In training, move each image by up to an eighth of its side, repeating its edge."""

    def forward(self, pixels: Tensor) -> Tensor:
        if not self.training:
            return pixels
        count, _, size, _ = pixels.shape
        moves = torch.randint(-(size // 8), size // 8 + 1, (2, count, 1))
        rows, columns = (torch.arange(size) + moves).clamp(0, size - 1).to(pixels.device)
        places = rows[:, :, None] * size + columns[:, None, :]
        places += torch.arange(count, device=pixels.device)[:, None, None] * size**2
        moved = pixels.permute(0, 2, 3, 1).reshape(-1, 3).index_select(0, places.flatten())
        return moved.view(count, size, size, 3).permute(0, 3, 1, 2)


def shifted_cnn(size: int, embedding: int) -> nn.Module:
    return nn.Sequential(Shift(), cnn(size, embedding=embedding))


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
            return lambda size: Pretrained(name)
        return partial(shifted_cnn, embedding=self.embedding)

    def network(self, device: str, precision: str = "float32", seed: int = 0) -> Network:
        with torch_stream(seed, "initialisation"):
            return Network(
                self.backbone, self.size, len(self.classes), precision, self.saturation
            ).to(device)


def embed_files(network: Network, paths: Sequence[Path], size: int) -> Iterator[Tensor]:
    """Embeddings (n, D), a chunk of files at a time."""
    with tqdm(desc="Embedding", total=len(paths), unit="image", delay=1) as bar:
        for start in range(0, len(paths), CHUNK):
            chunk = paths[start : start + CHUNK]
            try:
                images = read_pictures(chunk, size, progress=False)
            except Problem:
                read_pictures(paths[start:], 1)  # fails too, and names every bad file at once
                raise
            yield network.embed_all(images)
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
        names, paths = self.description.classes, image_files(images)
        rows: list[dict[str, object]] = []
        with tuned(idle_cores()):
            for embeddings in embed_files(self.network, paths, self.description.size):
                best = self.network.classifier(embeddings).softmax(dim=1).topk(min(top, len(names)))
                for labels, scores in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                    row: dict[str, object] = {"file": str(paths[len(rows)])}
                    for place, (label, score) in enumerate(zip(labels, scores, strict=True), 1):
                        row |= {f"class_{place}": names[label], f"score_{place}": round(score, 4)}
                    rows.append(row)
        return pd.DataFrame(rows)

    def to_bytes(self) -> bytes:
        description = json.dumps(asdict(self.description))
        return safetensors.torch.save(self.network.weights(), {"ci_lib": description})


def as_csv(table: pd.DataFrame) -> bytes:
    """In UTF-8. Text that a spreadsheet would take for a formula gets a ' in front."""
    text = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(
        index=False, lineterminator="\n"
    )
    return str(text).encode(errors="backslashreplace")


def image_files(given: Sequence[str | Path | Sequence[str | Path]]) -> list[Path]:
    paths: list[Path] = []
    for each in given:
        if not isinstance(each, str | Path):
            paths += image_files(each)
        elif not (path := Path(each).expanduser()).is_dir():
            paths.append(path)
        elif found := list(filter(is_picture, files := files_under(path))):
            paths += found
            if others := [file for file in files if not is_picture(file)]:
                print(
                    f"Note: Left out, as not named as an image: {some(others, 5)}.", file=sys.stderr
                )
        else:
            raise Problem(f"{path} holds no images.")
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
        if (found := stored["format"]) == FORMAT:
            description, state = Description(**stored), safetensors.torch.load_file(path)
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise Problem(f"{path} is damaged, or is not a model from `fit`: {error}.") from None
    if found != FORMAT:
        raise Problem(f"{path} has model format {found}; this ci_lib reads {FORMAT}. Upgrade it.")
    network = description.network(Hardware(device).resolve().device)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise Problem(f"The weights in {path} do not fit its backbone: {error}") from None
    return Model(description, network.eval())
