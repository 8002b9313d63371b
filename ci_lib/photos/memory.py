"""Images that a program holds: PIL images, arrays, tensors and open files."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from PIL import Image

from ..errors import Problem

CHANNELS = 1, 3, 4


@dataclass(frozen=True, eq=False)
class Given:
    """Stands where a file's path would."""

    name: str
    image: Any

    def __str__(self) -> str:
        return self.name


Item = Path | Given


def one_by_one(given: Any) -> list[Item]:
    """Each path or image in `given`, which may be one, a batch, or lists of those."""

    def flat(each: Any) -> Iterator[Any]:
        if isinstance(each, np.ndarray | torch.Tensor) and each.ndim > 1:
            is_one = each.ndim == 2 or (each.ndim == 3 and {*each.shape[::2]} & {*CHANNELS})
            yield from [each] if is_one else each
        elif isinstance(each, str | os.PathLike | Image.Image | bytes):
            yield each
        elif hasattr(each, "read"):
            if getattr(each, "closed", False) or not isinstance(each.read(0), bytes):
                raise Problem("An image's file must be open, in binary mode.")
            if getattr(each, "seekable", bool)():
                each.seek(0)
            yield each.read()
        elif (
            isinstance(each, Iterable)
            and not isinstance(each, Mapping)
            and getattr(each, "ndim", 1) == 1
        ):
            for inner in each:
                yield from flat(inner)
        else:
            raise Problem(
                "Expected a path, an open file, a PIL image, an array of pixels or a list of them, "
                f"not {type(each).__name__}."
            )

    return [
        Path(each).expanduser()
        if isinstance(each, str | os.PathLike)
        else Given(f"image {n}", each)
        for n, each in enumerate(flat(given))
    ]


def opened(item: Item) -> BinaryIO | Image.Image:
    """A file to decode, or an image that is decoded already."""
    image: Any = item.image if isinstance(item, Given) else item
    if getattr(image, "tile", None) and getattr(image, "filename", "") and not image.tell():
        image = Path(image.filename)  # PIL has not loaded it yet, so read it as any file is read
    if isinstance(image, Path | bytes):
        return image.open("rb") if isinstance(image, Path) else io.BytesIO(image)
    if isinstance(image, Image.Image):
        return image
    is_tensor = isinstance(image, torch.Tensor)
    if is_tensor:
        image = (image.float() if image.is_floating_point() else image).detach().cpu()
    values = np.asarray(image)
    if values.ndim == 3 and values.shape[0] in CHANNELS:
        values = (
            np.moveaxis(values, 0, 2) if is_tensor or values.shape[2] not in CHANNELS else values
        )
    if (
        values.ndim not in (2, 3)
        or values.shape[2:] not in ((), (1,), (3,), (4,))
        or not values.size
    ):
        raise ValueError(f"the shape {values.shape} is not height x width, with 1, 3 or 4 channels")
    top = 255 if values.dtype.kind in "iu" else 1
    if values.dtype.kind not in "biuf" or not 0 <= values.min() <= values.max() <= top + 1e-3:
        raise ValueError("pixels must be whole numbers from 0 to 255, or floats from 0 to 1")
    pixels = (values * (255 / top)).round().astype(np.uint8) if values.dtype != np.uint8 else values
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
