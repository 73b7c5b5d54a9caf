"""Encoding: each file decodes, in another library, to the picture that the encoder reports."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from imgcompress.formats import webp
from imgcompress.formats.presets import EncoderSettings
from imgcompress.formats.write import encode_picture
from imgcompress.image.metadata import Metadata
from imgcompress.image.picture import Animation, Picture
from imgcompress.image.pixels import to_rgba
from imgcompress.image.samples import match_sample_range
from imgcompress.numeric.parallel import limit_threads

from .format_helpers import PHOTO, decode_file, encode_with_tifffile, make_camera_exif
from .helpers import compute_abs_difference, make_rgba_image, open_image, read_pixels

RGBA = make_rgba_image(47, 61)
CHANNEL_LAYOUTS = {"L": RGBA[..., :1], "LA": RGBA[..., 2:], "RGB": RGBA[..., :3], "RGBA": RGBA}


def make_animation(frames, durations):
    stills = [Picture(frame) for frame in frames]
    return Picture(frames[0], animation=Animation(durations, 3, stills.__iter__))


@pytest.mark.parametrize("mode", CHANNEL_LAYOUTS)
@pytest.mark.parametrize("format", ["png", "webp", "tiff", "bmp", "avif"])
def test_lossless_encoders_are_exact_even_under_transparent_pixels(format, mode):
    pixels = np.ascontiguousarray(CHANNEL_LAYOUTS[mode])
    settings = EncoderSettings(quality=100 if format == "avif" else None)
    data = encode_picture(Picture(pixels), format, settings).data
    assert np.array_equal(read_pixels(data, "RGBA"), to_rgba(pixels))
    assert np.array_equal(to_rgba(decode_file(data).pixels), to_rgba(pixels))


@pytest.mark.parametrize("subsample_chroma", [False, True])
@pytest.mark.parametrize(("format", "pixels"), [("jpeg", PHOTO), ("webp", RGBA), ("avif", RGBA)])
def test_lossy_encoders_report_the_decoded_pixels(format, pixels, subsample_chroma):
    low, high = (
        encode_picture(
            Picture(pixels),
            format,
            EncoderSettings(quality=quality, subsample_chroma=subsample_chroma),
        )
        for quality in (20, 90)
    )
    assert len(low.data) < len(high.data)
    for file in (low, high):
        assert np.array_equal(read_pixels(file.data, "RGBA"), to_rgba(file.picture.pixels))
    is_visible = to_rgba(pixels)[..., 3] > 0
    assert 0 < compute_abs_difference(high.picture.pixels, pixels)[is_visible].mean() < 3


def test_webp_coding_is_detected():
    for picture in (Picture(RGBA), make_animation([PHOTO, ~PHOTO], (50, 50))):
        assert webp.is_lossless(encode_picture(picture, "webp").data)
        assert not webp.is_lossless(
            encode_picture(picture, "webp", EncoderSettings(quality=80)).data
        )


@pytest.mark.parametrize("format", ["webp", "avif"])
def test_lossy_animations_keep_their_timeline(format):
    frames = [PHOTO, PHOTO, ~PHOTO, PHOTO]
    picture = make_animation(frames, (50, 120, 80, 30))
    file = encode_picture(picture, format, EncoderSettings(quality=90))
    assert 0 < compute_abs_difference(file.picture.to_array(), frames).mean() < 4
    animation = decode_file(file.data).animation
    assert (sum(animation.durations), animation.loop_count) == (280, 3)


def test_avif_bytes_depend_on_neither_the_core_count_nor_the_clock():
    picture = make_animation([PHOTO, ~PHOTO], (50, 50))
    with limit_threads(1):
        data = encode_picture(picture, "avif").data
    assert data == encode_picture(picture, "avif").data
    assert data[data.index(b"mvhd") + 8 :][:16] == bytes(16)


@pytest.mark.parametrize("quality", [90, 100])
def test_jpeg_of_dense_color_noise(quality):
    noise = np.random.default_rng(0).integers(0, 2, (256, 256, 3), np.uint8) * 255
    data = encode_picture(Picture(noise), "jpeg", EncoderSettings(quality=quality)).data
    assert compute_abs_difference(read_pixels(data), noise).mean() < 8


@pytest.mark.parametrize(("color_count", "bit_count"), [(2, 1), (3, 4), (16, 4), (17, 8)])
def test_indexed_bmp(color_count, bit_count):
    palette = np.random.default_rng(0).integers(0, 256, (color_count, 3), np.uint8)
    indices = RGBA[..., 0] % color_count
    data = encode_picture(Picture(indices, palette=palette), "bmp").data
    assert struct.unpack_from("<I22xH", data, 2) == (len(data), bit_count)
    assert np.array_equal(open_image(data), indices)
    assert open_image(data).getpalette() == palette.ravel().tolist()


def test_a_16_bit_palette_keeps_its_values():
    picture = Picture(PHOTO[..., 0] % 4, palette=np.arange(4, dtype=np.uint16)[:, None])
    decoded = imagecodecs.png_decode(encode_picture(picture, "png").data)
    assert decoded.dtype == np.uint16
    assert np.array_equal(decoded, picture.samples)


@pytest.mark.parametrize("byte_order", "<>")
def test_16_bit_tiff_with_exif(byte_order):
    samples = np.random.default_rng(0).integers(0, 1 << 16, (300, 200, 3), np.uint16)
    picture = Picture(samples, Metadata(exif=make_camera_exif(byte_order=byte_order)))
    data = encode_picture(picture, "tiff").data
    assert np.array_equal(tifffile.imread(io.BytesIO(data)), samples)
    assert np.array_equal(imagecodecs.tiff_decode(data), samples)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("int8", -100, 100),
        ("int16", -32768, 32767),
        ("int32", -(2**31), 2**31 - 1),
        ("uint32", 0, 5),
        ("float32", 0, 0.5),
        ("float32", -20, 4000),
        ("float64", 100, 101),
    ],
)
def test_tiff_restores_the_sample_type_and_range(dtype, low, high):
    samples = np.linspace(low, high, 256).astype(dtype).reshape(16, 16)
    picture = decode_file(encode_with_tifffile(samples))
    assert 0 <= picture.samples.min() < picture.samples.max() <= 1
    restored = tifffile.imread(io.BytesIO(encode_picture(picture, "tiff").data))
    assert restored.dtype == dtype
    tolerance = 1e-6 * (high - low) if "float" in dtype else 0
    assert compute_abs_difference(restored, samples).max() <= tolerance


def test_equal_values_in_different_ranges_compare_equal():
    first, second = (
        decode_file(encode_with_tifffile(np.array([values], np.float32)))
        for values in ([50, 0, 100], [50, -100, 400])
    )
    assert match_sample_range(second, first).samples.ravel() == pytest.approx([0.5, -1, 4])


@pytest.mark.parametrize("format", ["png", "jpeg", "webp", "tiff", "bmp", "avif"])
@pytest.mark.parametrize("dpi", [0.01, 254_000, 2.54e8, 1e300])
def test_any_resolution_can_be_written(format, dpi):
    data = encode_picture(Picture(PHOTO[:8, :8], Metadata(dpi=(dpi, dpi))), format).data
    stored_dpi = decode_file(data).metadata.dpi
    assert stored_dpi is None or stored_dpi == pytest.approx((dpi, dpi))
    if format == "tiff" and dpi < 1e9:
        assert Image.open(io.BytesIO(data)).info["dpi"][0] == pytest.approx(dpi)
