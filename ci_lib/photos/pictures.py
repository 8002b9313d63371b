"""Image files as square RGB arrays."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pillow_heif
import torch
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError
from torch import Tensor
from tqdm import tqdm

from ..errors import Problem, listing
from ..speed.hardware import cores
from .memory import Item, opened

pillow_heif.register_heif_opener()

SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
SUFFIXES |= {".heic", ".heif", ".hif", ".jpe", ".pgm", ".ppm"}
UNREADABLE = {".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
TURNS |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
MAX_PIXELS = 250_000_000
MAX_IMAGES = 500_000
GREY = (128, 128, 128)  # behind margins and transparency, so that black and white both show


def entries(folder: Path, above: tuple[Path, ...] = ()) -> tuple[list[Path], list[Path]]:
    """Its folders and its files, less those that systems and editors leave in it."""
    try:
        if folder.is_symlink() and any(
            each.resolve().is_relative_to(folder.resolve()) for each in above
        ):
            raise Problem(f"{folder} links to a folder that contains it.")
        found = sorted(os.scandir(folder), key=lambda entry: entry.name)
        found = [each for each in found if each.name[0] != "." and each.name.lower() not in LITTER]
        folders: list[Path] = []
        files: list[Path] = []
        for each in found:  # a broken link that is named as a picture is one bad file
            path = folder / each.name
            is_file = each.is_symlink() and is_picture(path) or not each.is_dir()
            (files if is_file else folders).append(path)
        return folders, files
    except OSError as error:
        raise Problem(f"Cannot read the folder {error.filename}: {error.strerror}.") from None


def walk(folder: Path, above: tuple[Path, ...] = ()) -> dict[Path, list[Path]]:
    """The files of this folder, and of each folder under it."""
    folders, files = entries(folder, above)
    tree = {folder: files}
    for each in folders:
        tree |= walk(each, (*above, folder))
    return tree


def is_picture(path: Path) -> bool:
    """Formats that we cannot read count too, so that they are refused rather than left out."""
    return path.suffix.lower() in SUFFIXES or path.suffix.lower() in UNREADABLE


def check_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise Problem(f"There are {count:,} images; the limit is {MAX_IMAGES:,}.")


@lru_cache(maxsize=32)
def to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or does not fit the picture, which viewers ignore too."""
    with suppress(ImageCms.PyCMSError):
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE  # threads share it
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=flags)
    return None


def decode(file: Image.Image) -> Image.Image:
    """Upright, in sRGB with 8 bits a channel, and on grey where it is transparent."""
    is_32_bit = file.mode == "F" or (file.mode, file.format) == ("I", "TIFF")
    tiles, image = getattr(file, "tile", ()), file
    is_16_bit_colour = any(";16" in str(tile.args) for tile in tiles) and file.format != "BMP"
    profile = image.info.get("icc_profile")
    image.load()  # this turns a TIFF itself
    # Not ImageOps.exif_transpose: it rewrites the other tags, and fails on a camera's sloppy ones.
    if (turn := TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(Image.Transpose[turn])
    unclear = ValueError("32-bit, or 16-bit with no value over 4,095: save it with 8 bits")
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        values = np.asarray(image)
        if is_32_bit or 0 < values.max() < 4_096:
            raise unclear
        image = Image.fromarray((values / 257).round().astype(np.uint8))
    elif is_16_bit_colour and np.asarray(image.convert("RGB")).max() < 16:  # the high bytes
        raise unclear
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if profile and (transform := to_srgb(profile, mode)):
        image = transform.apply(image.convert(mode))
    image = image.convert("RGB")
    return Image.composite(image, Image.new("RGB", image.size, GREY), alpha) if alpha else image


def read_picture(item: Item, size: int) -> Image.Image:
    """The whole picture, in proportion, in the middle of a square."""
    if isinstance(source := opened(item), Image.Image):
        image = decode(source)
    else:
        # Given a path, Pillow would map a plain TIFF into memory, and scramble a turned one.
        with source, Image.open(source) as file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"over the limit of {MAX_PIXELS:,} pixels")
            file.draft(None, (2 * size, 2 * size))  # decodes a large JPEG at a fraction of its size
            image = decode(file)
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    canvas = Image.new("RGB", (size, size), GREY)
    small = image.resize((width, height), Image.Resampling.BILINEAR)
    canvas.paste(small, ((size - width) // 2, (size - height) // 2))
    return canvas


@contextmanager
def our_limits() -> Iterator[None]:
    """Pillow's own are below a phone's pixels, and an editor's metadata."""
    before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS = max(MAX_PIXELS, before[0] or 0)
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = before


def read_each(paths: Sequence[Item], size: int, progress: bool) -> tuple[Tensor, dict[int, str]]:
    """(N, 3, size, size) uint8, channels last; and by its place, why a file could not be read."""
    pixels, failures = np.zeros((len(paths), size, size, 3), np.uint8), {}

    def read(index: int) -> None:
        try:
            pixels[index] = np.asarray(read_picture(paths[index], size))
        except UnidentifiedImageError:
            failures[index] = f"{paths[index]} (damaged, or a format to convert to JPEG or PNG)"
        except Exception as error:  # each of Pillow's decoders fails in its own way
            cause = getattr(error, "strerror", None) or str(error).strip() or "too little memory"
            failures[index] = f"{paths[index]} ({cause})"

    with (
        our_limits(),
        ThreadPoolExecutor(cores()) as pool,
        tqdm(desc="Reading", total=len(paths), unit="image", delay=1, disable=not progress) as bar,
    ):
        for start in range(0, len(paths), 256):
            bar.update(len(list(pool.map(read, range(len(paths))[start : start + 256]))))
    return torch.from_numpy(pixels).permute(0, 3, 1, 2), dict(sorted(failures.items()))


def read_pictures(paths: Sequence[Item], size: int, progress: bool = True) -> Tensor:
    """Like `read_each`, but one error names every file that cannot be read."""
    images, failures = read_each(paths, size, progress)
    if failures:
        raise Problem(f"Cannot read {len(failures):,} image(s): {listing(failures.values())}.")
    return images
