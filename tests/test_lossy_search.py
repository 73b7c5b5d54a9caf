"""The searches of `quantize` for a quality or a size."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import imgcompress as ic
from imgcompress.metrics.hue import is_hue_changed
from imgcompress.numeric import parallel
from imgcompress.palette.lossy import deflate, predictive_search, steering
from imgcompress.palette.lossy.presets import LOSSY_PRESETS

from .helpers import make_photo, make_rgba_image, make_screenshot, read_pixels

# From 225 pixels on, SSIMULACRA2 uses all its scales.
PHOTO = make_photo(232, 240)


def make_gradient():
    y, x = np.indices((232, 240))
    return np.dstack([60 + x // 3, 90 + y // 3, 200 - (x + y) // 6]).astype(np.uint8)


@pytest.mark.parametrize("image", [PHOTO, make_rgba_image(), make_screenshot()])
def test_the_file_meets_the_quality(image):
    file = ic.quantize(image, quality=45).to_bytes()
    assert ic.ssimulacra2(image, file) >= 45
    assert len(file) < ic.quantize(image).record.bytes


def test_quality_beats_the_search_for_psnr_and_the_plain_palette():
    result = ic.quantize(PHOTO, quality=60)
    assert result.record.ssimulacra2 < 61
    assert result.record.bytes < 0.7 * ic.quantize(PHOTO, quality=60, lossy=0).record.bytes
    psnr_result = ic.quantize(PHOTO, min_psnr=result.record.psnr + 0.5)
    assert ic.ssimulacra2(PHOTO, psnr_result.to_array()) < 60


def test_dither_meets_a_quality_that_the_plain_palette_misses():
    plain_score = ic.ssimulacra2(make_gradient(), ic.quantize(make_gradient(), 64).to_array())
    result = ic.quantize(make_gradient(), 64, quality=plain_score + 10)
    assert result.record.ssimulacra2 >= plain_score + 10


def test_quality_100_keeps_an_image_that_fits_the_palette():
    image = ic.quantize(make_photo(), 40).to_array()
    assert np.array_equal(ic.quantize(image, quality=100).to_array(), image)


@pytest.mark.parametrize("target", [{"quality": 20}, {"min_psnr": 20}, {"max_size": 2500}])
def test_a_small_marker_keeps_its_hue(target):
    image = Image.fromarray(PHOTO[..., 0]).convert("RGB")
    ImageDraw.Draw(image).rectangle((100, 100, 105, 105), fill=(230, 20, 20))
    marker = read_pixels(ic.quantize(image, **target).to_bytes(), "RGBA")[100:106, 100:106]
    expected = np.full((36, 4), (230, 20, 20, 255), np.uint8)
    assert not is_hue_changed(expected, marker.reshape(-1, 4)).any()


def test_a_search_keeps_alpha_0_and_255():
    image = make_rgba_image()
    alpha = ic.quantize(image, quality=30).to_array()[..., 3]
    is_extreme = np.isin(image[..., 3], (0, 255))
    assert np.array_equal(alpha[is_extreme], image[..., 3][is_extreme])


def test_a_search_keeps_a_fixed_palette():
    palette = ic.quantize(make_photo(), 32).palette
    result = ic.quantize(make_photo(), palette=palette, min_psnr=24)
    assert np.array_equal(result.palette, palette)


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 3)])
def test_tiny_images_meet_a_quality(shape):
    image = make_photo(70, 70)[: shape[0], : shape[1]]
    assert ic.quantize(image, quality=80).record.ssimulacra2 >= 80


def test_webp_meets_its_own_size():
    assert 4500 <= len(ic.quantize(PHOTO, max_size=5000, format="webp").to_bytes()) <= 5000


def test_the_thread_count_does_not_change_the_file():
    with parallel.limit_threads(1):
        expected = ic.quantize(PHOTO, quality=50, effort="fast").to_bytes()
    with parallel.limit_threads(4):
        assert ic.quantize(PHOTO, quality=50, effort="fast").to_bytes() == expected


@pytest.fixture
def steered_photo(monkeypatch):
    """A small photo, with the thresholds scaled down so that it counts as large."""
    preset = replace(LOSSY_PRESETS["default"], min_large_pixel_count=100_000)
    monkeypatch.setitem(LOSSY_PRESETS, "default", preset)
    monkeypatch.setattr(deflate, "_STRIP_PIXEL_COUNT", 30_000)
    monkeypatch.setattr(steering, "_SAMPLE_PIXEL_COUNT", 40_000)
    monkeypatch.setattr(steering, "_TILE_SIZE", 96)
    return make_photo(400, 300)


def test_a_steered_search_meets_a_psnr_and_reports_its_stages(steered_photo):
    stages = []
    result = ic.quantize(
        steered_photo, min_psnr=33, on_progress=lambda name, _: stages.append(name)
    )
    assert 33 <= ic.psnr(steered_photo, result.to_bytes()) < 33.3
    assert {"calibrate", "remap", "search"} <= set(stages)


def test_a_steered_search_fills_a_size(steered_photo):
    assert 13_800 <= len(ic.quantize(steered_photo, max_size=15_000).to_bytes()) <= 15_000


def make_texture(channel_count=3):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 0.7)
    luma = 128 + 40 * noise[..., None] / noise.std()
    tint = np.linspace([0, 10, 20], [20, 0, -10], 200)
    return np.clip(luma + tint, 0, 255).astype(np.uint8)[..., :channel_count]


@pytest.mark.parametrize("channel_count", [1, 3])
def test_dense_texture_is_smaller_with_differential_coding(monkeypatch, channel_count):
    texture = make_texture(channel_count)
    file = ic.quantize(texture, min_psnr=35).to_bytes()
    assert ic.psnr(texture, file) >= 35
    monkeypatch.setattr(predictive_search, "_MIN_BITS_PER_PIXEL", 99)
    assert len(file) < 0.93 * ic.quantize(texture, min_psnr=35).record.bytes


def test_a_marker_on_dense_texture_keeps_its_hue():
    texture = make_texture()
    texture[100:105, 100:105] = 230, 20, 20
    marker = read_pixels(ic.quantize(texture, min_psnr=35).to_bytes(), "RGBA")[100:105, 100:105]
    expected = np.full((25, 4), (230, 20, 20, 255), np.uint8)
    assert not is_hue_changed(expected, marker.reshape(-1, 4)).any()


@pytest.mark.parametrize("background_alpha", [60, 128, 250])
def test_merging_keeps_an_opaque_entry_beside_a_translucent_background(background_alpha):
    pixels = np.full((96, 96, 4), (200, 200, 200, background_alpha), np.uint8)
    pixels[40:56, 40:56, :3] = np.random.default_rng(0).integers(195, 205, (16, 16, 3))
    pixels[40:56, 40:56, 3] = 255
    assert (ic.quantize(pixels, quality=50).to_array()[40:56, 40:56, 3] == 255).all()
