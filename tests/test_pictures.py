import io
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

import ci_lib as ci
from ci_lib.photos import pictures
from ci_lib.photos.pictures import read_pictures

GREYS = np.random.default_rng(0).integers(0, 256, (24, 32), np.uint8)
PLAIN = Image.fromarray(GREYS).convert("RGB")


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # stored on its side, as a phone held upright stores it
    return PLAIN.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


def with_red_and_blue_swapped():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def long_metadata():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "edit " * 400_000, zip=True)
    return {"pnginfo": text}


def write_16_bit_colour(path, values):
    """Pillow cannot write such a PNG."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    (file := io.BytesIO()).write(b"\x89PNG\r\n\x1a\n")
    for kind, data in [(b"IHDR", header), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]:
        PngImagePlugin.putchunk(file, kind, data)
    path.write_bytes(file.getvalue())
    return path


def read(image, path, size=16, **options):
    image.save(path, **options)
    return read_pictures([path], size)[0]


@pytest.mark.parametrize(
    "file, image, options",
    [
        ("grey.PNG", PLAIN.convert("L"), {}),
        ("palette.gif", PLAIN.convert("L").convert("P"), {}),
        ("alpha.png", PLAIN.convert("RGBA"), {}),
        ("grey-alpha.png", PLAIN.convert("LA"), {}),
        ("deep.png", Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
        ("deep.tif", Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
        ("deep.pgm", Image.fromarray(GREYS.astype(np.uint16) * 257), {}),
        ("print.tif", PLAIN.convert("CMYK"), {}),
        ("web.webp", PLAIN, {"lossless": True}),
        ("misnamed.jpg", PLAIN, {"format": "png"}),
        ("turned.png", *turned()),
        ("turned.tif", *turned()),
        ("turned-grey.tif", turned()[0].convert("L"), turned()[1]),
        ("turned-alpha.tif", turned()[0].convert("RGBA"), turned()[1]),
        ("edited.png", PLAIN, long_metadata()),
        ("broken-profile.png", PLAIN, {"icc_profile": b"no profile"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_way_to_save_a_picture_reads_alike(file, image, options, tmp_path):
    assert torch.equal(read(image, tmp_path / file, **options), read(PLAIN, tmp_path / "a.png"))


@pytest.mark.parametrize("file, mode", [("a.png", "RGB"), ("a.png", "RGBA"), ("a.tif", "RGB")])
def test_a_colour_profile_is_applied(file, mode, tmp_path):
    stored = Image.new(mode, (20, 20), (30, 90, 220))
    found = read(stored, tmp_path / file, icc_profile=with_red_and_blue_swapped())
    assert found[:, 8, 8].tolist() == pytest.approx([220, 90, 30], abs=1)


def test_a_phones_heic_stands_upright(tmp_path):
    image = Image.new("RGB", (64, 32), "white")
    image.paste("red", (0, 0, 16, 16))
    found = read(image, tmp_path / "IMG.HEIC", 32, exif=turned()[1]["exif"].tobytes())
    assert found[:, 2, 21].tolist() == pytest.approx([255, 0, 0], abs=12) and found[0, 9, 2] == 128


def test_a_jpeg_of_200_megapixels(tmp_path):
    before = Image.MAX_IMAGE_PIXELS
    assert read(Image.new("L", (16_320, 12_240), 200), tmp_path / "a.jpg")[0, 8, 8] == 200
    assert before == Image.MAX_IMAGE_PIXELS


def test_16_bit_colour_is_read_unless_it_would_be_black(tmp_path):
    values = np.asarray(PLAIN).astype(np.uint16)
    full = read_pictures([write_16_bit_colour(tmp_path / "16.png", values * 257)], 16)
    assert torch.equal(full[0], read(PLAIN, tmp_path / "8.png"))
    with pytest.raises(ci.Problem, match="no value over 4,095"):
        read_pictures([write_16_bit_colour(tmp_path / "12.png", values * 16)], 16)


def test_a_large_turned_jpeg_stands_upright_and_loses_no_corner(tmp_path):
    image = Image.new("RGB", (800, 400), "white")
    image.paste("red", (0, 0, 100, 100))
    image.paste("blue", (700, 300, 800, 400))
    found = read(image, tmp_path / "a.JPG", 32, exif=turned()[1]["exif"]).permute(1, 2, 0).int()
    assert (found[:, :8] == 128).all() and (found[:, 24:] == 128).all()
    assert found[0, 23].tolist() == pytest.approx([255, 0, 0], abs=12)
    assert found[31, 8].tolist() == pytest.approx([0, 0, 255], abs=12)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_is_pillows_even_beside_a_sloppy_tag(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = orientation, "72"
    PLAIN.save(tmp_path / "a.png", exif=exif)
    expected = read(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")), tmp_path / "b.png")
    sloppy = exif.tobytes().replace(b"\x01\x0f", b"\x01\x1a")  # a resolution that is text
    assert torch.equal(read(PLAIN, tmp_path / "c.png", exif=sloppy), expected)


def test_colours_under_transparency_do_not_show(tmp_path):
    assert (read(Image.new("RGBA", (9, 9), (255, 0, 0, 0)), tmp_path / "a.png") == 128).all()


def test_one_error_names_every_bad_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 1_000)
    PLAIN.save(tmp_path / "good.png")
    PLAIN.resize((64, 64)).save(tmp_path / "huge.png")
    PLAIN.convert("F").save(tmp_path / "floats.tif")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:300])
    Image.fromarray(GREYS.astype(np.uint16)).save(tmp_path / "dim.png")
    (tmp_path / "phone.heic").write_bytes(b"ftypheic")
    with pytest.raises(ci.Problem) as error:
        read_pictures(sorted(tmp_path.iterdir()), 16)
    for part in (
        "5 image",
        "dim.png",
        "cut.png",
        "floats.tif (32-bit",
        "huge.png (over",
        "phone.heic",
    ):
        assert part in str(error.value)
