"""Image files as square RGB arrays."""

import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, UnidentifiedImageError
from torch import Tensor
from tqdm import tqdm

from ..errors import Problem, some
from ..hardware import cores

SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".jpe", ".pgm", ".ppm"}
UNREADABLE = {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
MAX_PIXELS = 120_000_000
MAX_IMAGES = 500_000
GREY = (128, 128, 128)  # behind margins and transparency, so that black and white both show


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, less the files that systems and editors leave in it."""
    try:
        found = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise Problem(f"Cannot read the folder {folder}: {error.strerror}.") from None
    return [each for each in found if each.name[0] != "." and each.name.lower() not in LITTER]


def files_under(folder: Path) -> list[Path]:
    found: list[Path] = []
    for entry in entries(folder):
        path = folder / entry.name
        if not entry.is_dir():
            found.append(path)
        elif entry.is_symlink() and folder.resolve().is_relative_to(path.resolve()):
            raise Problem(f"{path} links to a folder that contains it.")
        else:
            found += files_under(path)
    return found


def is_picture(path: Path) -> bool:
    """Formats that we cannot read count too, so that they are refused rather than left out."""
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in UNREADABLE


def check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise Problem(f"There are {count:,} images; the limit is {MAX_IMAGES:,}.")


def square(image: Image.Image, size: int) -> Image.Image:
    """The whole picture, upright and in proportion, in the middle of a square."""
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"over the limit of {MAX_PIXELS:,} pixels")
    image.draft(None, (2 * size, 2 * size))  # a large JPEG is decoded at a fraction of its size
    is_32_bit = image.mode == "F" or (image.mode, image.format) == ("I", "TIFF")
    image.load()  # this turns a TIFF itself
    # Not ImageOps.exif_transpose: it rewrites the other tags, and fails on a camera's sloppy ones.
    if (turn := TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(Image.Transpose[turn])
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        values = np.asarray(image)
        if is_32_bit or 0 < values.max() < 4_096:
            raise ValueError("32-bit, or 16-bit with no value over 4,095: save it with 8 bits")
        image = Image.fromarray((values / 257).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, GREY), image.convert("RGBA"))
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    small = image.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    canvas = Image.new("RGB", (size, size), GREY)
    canvas.paste(small, ((size - width) // 2, (size - height) // 2))
    return canvas


def read_pictures(paths: Sequence[Path], size: int, progress: bool = True) -> Tensor:
    """(N, 3, size, size) uint8, channels last. One error names every file that cannot be read."""
    pixels = np.empty((len(paths), size, size, 3), np.uint8)

    def read(index: int) -> str | None:
        try:
            with Image.open(paths[index]) as image:
                pixels[index] = np.asarray(square(image, size))
        except UnidentifiedImageError:
            return f"{paths[index]} (damaged, or a format to convert to JPEG or PNG)"
        except Exception as error:  # each of Pillow's decoders fails in its own way
            return f"{paths[index]} ({getattr(error, 'strerror', None) or error})"
        return None

    failures: list[str] = []
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        ThreadPoolExecutor(cores()) as pool,
        tqdm(desc="Reading", total=len(paths), unit="image", delay=1, disable=not progress) as bar,
    ):
        for start in range(0, len(paths), 256):
            chunk = range(len(paths))[start : start + 256]
            failures += filter(None, pool.map(read, chunk))
            bar.update(len(chunk))
    if failures:
        raise Problem(f"Cannot read {len(failures):,} image(s): {some(failures)}.")
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)
