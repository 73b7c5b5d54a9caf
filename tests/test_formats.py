"""File formats, as the commands and the public functions expose them."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import imgcompress as ic

from .format_helpers import make_camera_exif
from .helpers import (
    compute_abs_difference,
    insert_png_chunks,
    list_files,
    make_cmyk_profile,
    make_photo,
    make_png_chunk,
    make_rgba_image,
    make_wide_gamut_profile,
    open_image,
    read_pixels,
    read_srgb_pixels,
    save_image,
)

PIXELS = np.asarray(Image.fromarray(make_photo()).quantize(64).convert("RGB"))
LOSSLESS_COMMANDS = [("quantize",), ("svd", "-k", 999), ("denoise", "--sigma", 0)]
lossless_commands = pytest.mark.parametrize(
    "command", LOSSLESS_COMMANDS, ids=lambda command: command[0]
)


def save_three_frames(name):
    first, *others = (Image.fromarray(np.roll(PIXELS, shift, axis=1)) for shift in (0, 10, 20))
    first.save(name, save_all=True, append_images=others, duration=50)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "gif", "tif", "bmp", "avif"])
def test_formats_are_read(suffix):
    path = save_image(PIXELS, f"x.{suffix}")
    assert ic.psnr(read_pixels(path), ic.svd(path, 999).to_array()) == np.inf


@pytest.mark.parametrize("suffix", ["png", "webp", "gif", "tif", "bmp"])
def test_a_palette_is_written_exactly(cli, suffix):
    cli("quantize", save_image(PIXELS, "x.png"), "-o", f"out.{suffix}")
    assert (read_pixels(f"out.{suffix}") == PIXELS).all()


def test_every_input_type_gives_the_same_file(photo_png):
    inputs = (
        photo_png,
        str(photo_png),
        photo_png.read_bytes(),
        open_image(photo_png),
        make_photo(),
        make_photo() / 255,
    )
    assert len({ic.quantize(image, 8).to_bytes() for image in inputs}) == 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation, suffix):
    tags = Image.Exif()
    tags[0x0112] = orientation
    path = save_image(PIXELS, f"x.{suffix}", exif=tags)
    result = open_image(ic.svd(path, 999, keep_metadata=True).to_bytes("png"))
    assert (np.asarray(result) == np.asarray(ImageOps.exif_transpose(open_image(path)))).all()
    assert result.getexif().get(0x0112, 1) == 1


@pytest.mark.parametrize("suffix", ["png", "webp", "gif", "tif"])
def test_a_wide_gamut_profile_is_kept_or_applied(cli, suffix):
    path = save_image(PIXELS, "wide.png", icc_profile=make_wide_gamut_profile())
    cli("quantize", path, "-o", f"out.{suffix}")
    assert compute_abs_difference(read_srgb_pixels(path), PIXELS).max() > 8
    assert (
        compute_abs_difference(read_srgb_pixels(path), read_srgb_pixels(f"out.{suffix}")).max() <= 1
    )


@lossless_commands
@pytest.mark.parametrize(
    "color_chunk",
    [
        make_png_chunk(b"gAMA", struct.pack(">I", 100_000)),
        make_png_chunk(b"sRGB", b"\0"),
        make_png_chunk(b"cICP", bytes([12, 13, 0, 1])),
        make_png_chunk(
            b"cHRM", struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
        ),
    ],
    ids=lambda data: data[4:8].decode(),
)
def test_color_chunks_are_kept(cli, command, color_chunk):
    Path("x.png").write_bytes(
        insert_png_chunks(save_image(PIXELS, "x.png").read_bytes(), color_chunk)
    )
    cli(*command, "x.png", "-o", "out.png")
    assert color_chunk in Path("out.png").read_bytes()


def test_gamma_becomes_a_profile_outside_png():
    linear = insert_png_chunks(
        save_image(np.full((8, 8, 3), 55, np.uint8), "x.png").read_bytes(),
        make_png_chunk(b"gAMA", struct.pack(">I", 100_000)),
    )
    assert (
        compute_abs_difference(read_srgb_pixels(ic.quantize(linear).to_bytes("webp")), 128).max()
        <= 1
    )


def test_a_gray_profile_becomes_rgb_for_a_palette():
    path = save_image(
        PIXELS[..., 0], "gray.tif", icc_profile=imagecodecs.cms_profile("gray", gamma=1.6)
    )
    data = ic.quantize(path, 64).to_bytes()
    assert open_image(data).info["icc_profile"][16:20] == b"RGB "
    assert compute_abs_difference(read_srgb_pixels(path), read_srgb_pixels(data)).max() <= 3


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_without_a_profile(suffix):
    Image.fromarray(PIXELS).convert("CMYK").save(f"x.{suffix}", quality=98)
    assert compute_abs_difference(ic.quantize(f"x.{suffix}").to_array(), PIXELS).mean() < 2


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_is_converted_with_its_profile(suffix):
    Image.fromarray(PIXELS).convert("CMYK").save(
        path := f"x.{suffix}", icc_profile=make_cmyk_profile()
    )
    data = ic.svd(path, 999).to_bytes("png")
    assert "icc_profile" not in open_image(data).info
    assert (
        compute_abs_difference(read_pixels(data), read_srgb_pixels(path)).mean()
        < 3
        < 10
        < compute_abs_difference(read_pixels(data), read_pixels(path)).mean()
    )


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_16_bits(cli, shape, order):
    samples = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    tifffile.imwrite("samples.tif", samples, byteorder=order)
    cli("svd", "samples.tif", "-k", 99, "-o", "out.png")
    cli("denoise", "out.png", "--sigma", 0, "-o", "out.tif")
    assert (imagecodecs.png_decode(Path("out.png").read_bytes()) == samples).all()
    assert (tifffile.imread("out.tif") == samples).all()
    tifffile.imwrite("mid.tif", np.full(shape, 32896, np.uint16), byteorder=order)
    assert (ic.quantize("mid.tif").to_array() == 128).all()


@lossless_commands
@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("L", {"transparency": Image.fromarray(PIXELS).convert("L").getpixel((0, 0))}),
        ("RGB", {"transparency": tuple(PIXELS[0, 0].tolist())}),
        ("P", {"transparency": 3}),
        ("P", {"bits": 4}),
        ("LA", {}),
        ("1", {}),
    ],
)
def test_png_color_types(cli, command, mode, options):
    Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE, colors=16).save(
        "x.png", **options
    )
    cli(*command, "x.png", "-o", "out.png")
    assert ic.psnr(read_pixels("x.png", "RGBA"), read_pixels("out.png", "RGBA")) == np.inf


def test_an_mpo_decodes_to_its_first_image():
    Image.fromarray(PIXELS).save("x.mpo", save_all=True, append_images=[Image.new("RGB", (9, 9))])
    assert (ic.svd("x.mpo", 999).to_array() == read_pixels("x.mpo")).all()


@pytest.mark.parametrize(
    "arguments",
    [
        ("svd", "x.gif"),
        ("denoise", "x.gif"),
        ("quantize", "x.gif", "-o", "y.tif"),
        ("quantize", "x.tif"),
    ],
)
def test_frames_are_never_dropped(cli, arguments):
    save_three_frames("x.gif")
    save_three_frames("x.tif")
    message = cli(*arguments, status=1).err
    assert "3 frames" in message or "3 pages" in message
    assert list_files() == ["x.gif", "x.tif"]


@pytest.mark.parametrize(
    ("command", "make_pixels"), [("svd", make_rgba_image), ("quantize", make_photo)]
)
def test_the_jpeg_error_names_a_capable_format(cli, command, make_pixels):
    assert (
        "use PNG" in cli(command, save_image(make_pixels(), "x.png"), "-o", "x.jpg", status=1).err
    )


@lossless_commands
@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_camera_data_is_stripped_by_default(cli, command, suffix):
    path = save_image(
        make_photo(), "x.jpg", exif=make_camera_exif(), dpi=(300, 300), xmp=b"<x>Examplecam</x>"
    )
    cli(*command, path, "-o", f"plain.{suffix}")
    cli(*command, path, "-o", f"kept.{suffix}", "--keep-metadata")
    assert b"Examplecam" not in Path(f"plain.{suffix}").read_bytes()
    assert not open_image(f"plain.{suffix}").getexif().get_ifd(0x8825)
    assert b"<x>Examplecam</x>" in Path(f"kept.{suffix}").read_bytes()
    assert open_image(f"kept.{suffix}").getexif().get_ifd(0x8825)[2] == (51, 28, 40)
    assert suffix == "webp" or round(open_image(f"plain.{suffix}").info["dpi"][0]) == 300


@pytest.mark.parametrize("name", ["PHOTO.JPG", "my café 照片.png"])
def test_unusual_file_names(cli, name):
    save_image(make_photo(), Path("in", name), format="PNG")
    cli("quantize", "in", "-o", "out")
    assert list_files("out") == [f"{Path(name).stem}.k256.png"]


@pytest.mark.parametrize("command", ["quantize", "svd", "denoise", "sweep"])
@pytest.mark.parametrize(
    "pixels",
    [
        make_photo(1, 1),
        make_photo(1, 5000),
        make_photo(5, 5),
        np.full((20, 20), 77, np.uint8),
        np.zeros((20, 20, 4), np.uint8),
    ],
    ids=["1x1", "1x5000", "5x5", "constant", "transparent"],
)
def test_degenerate_images(cli, command, pixels):
    result = cli(command, save_image(pixels, "x.png"), "--json")
    assert "NaN" not in result.out
    assert all(0 < record["ssim"] <= 1.0001 for record in result.records)


@pytest.mark.parametrize("command", ["quantize", "svd", "denoise", "sweep", "palette", "decode"])
@pytest.mark.parametrize(
    "defect", ["empty", "text", "missing", "png", "jpeg", "webp", "gif", "tiff"]
)
def test_unreadable_files_give_a_one_line_error(cli, command, defect):
    if defect in ("png", "jpeg", "webp", "gif", "tiff"):
        complete_file = io.BytesIO()
        Image.fromarray(make_photo()).save(complete_file, defect)
        Path("bad.png").write_bytes(complete_file.getvalue()[: complete_file.tell() * 2 // 3])
    elif defect != "missing":
        Path("bad.png").write_text("hello" * (defect == "text"))
    (line,) = cli(command, "bad.png", status=1).err.splitlines()
    assert line.startswith("imgcompress: bad.png: ")
    assert set(list_files()) <= {"bad.png"}


def test_a_huge_header_is_refused_before_decoding(cli, photo_png):
    data = photo_png.read_bytes()
    Path("huge.png").write_bytes(
        data[:8]
        + make_png_chunk(b"IHDR", struct.pack(">II", 20_000, 20_000) + data[24:29])
        + data[33:]
    )
    assert "400,000,000 pixels" in cli("quantize", "huge.png", status=1).err
    assert "--max-pixels" in cli("quantize", photo_png, "--max-pixels", 6000, status=1).err


def test_pillows_own_limit_neither_applies_nor_changes(photo_png, monkeypatch, recwarn):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert ic.quantize(photo_png).indices.shape == (64, 96)
    assert (Image.MAX_IMAGE_PIXELS, len(recwarn)) == (100, 0)
