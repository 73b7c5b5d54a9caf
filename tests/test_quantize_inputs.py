"""What `quantize` does with indexed, 16-bit and wide-gamut inputs, and with fixed palettes."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import imgcompress as ic

from .helpers import (
    compute_abs_difference,
    make_photo,
    make_rgba_image,
    make_wide_gamut_profile,
    open_image,
    read_pixels,
    read_srgb_pixels,
    save_image,
)

# Not in order of luma, with a duplicate and an unused entry.
STORED_PALETTE = [255, 0, 255, 250, 250, 250, 0, 0, 0, 9, 99, 9, 0, 0, 0, 200, 30, 30]
STORED_INDICES = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 4, 5]), (24, 24))


def save_indexed_image(name="sprite.png"):
    image = Image.fromarray(STORED_INDICES)
    image.putpalette(STORED_PALETTE)
    image.save(name)
    return Path(name)


@pytest.mark.parametrize("name", ["sprite.png", "sprite.gif", "sprite.bmp"])
@pytest.mark.parametrize("k", [None, 6])
def test_an_indexed_input_that_fits_keeps_its_indices(name, k):
    path = save_indexed_image(name)
    stored = open_image(path)
    output = open_image(ic.quantize(path, k).to_bytes())
    assert (np.asarray(output) == np.asarray(stored)).all()
    assert output.getpalette()[:15] == stored.getpalette()[:15]


def test_an_indexed_input_is_fitted_if_it_does_not_fit_or_is_resized():
    assert ic.quantize(save_indexed_image(), 3).k == 3
    assert ic.quantize(save_indexed_image(), resize="50%").indices.shape == (12, 12)


def test_a_small_png_gets_the_requested_palette():
    path = save_image(np.eye(16, dtype=bool), "small.png", optimize=True)
    palette = np.random.default_rng(0).integers(0, 256, (40, 3))
    palette[[7, 30]] = [[0], [255]]
    output = open_image(ic.quantize(path, palette=palette).to_bytes())
    assert output.getpalette() == palette.ravel().tolist()
    assert set(np.unique(output)) == {7, 30}


def test_a_fixed_palette_with_pinned_colors_respects_k():
    options = {"palette": "#000,#fff", "keep_color": ["#f00", "#f00"]}
    assert ic.quantize(make_photo(), 3, **options).k == 3
    with pytest.raises(ic.ImgcompressError, match=r"needs 3 entries .* limit of 2"):
        ic.quantize(make_photo(), 2, **options)


@pytest.mark.parametrize("options", [{}, {"colors": 4}, {"quality": 80}], ids=str)
def test_16_bit_labels_keep_their_values(options):
    labels = np.random.default_rng(0).integers(0, 4, (20, 30), np.uint16)
    assert (imagecodecs.png_decode(ic.quantize(labels, **options).to_bytes()) == labels).all()


def test_16_bit_colors_that_8_bits_can_tell_apart_get_a_palette():
    pixels = np.random.default_rng(0).choice(np.uint16([100, 30000, 65000]), (20, 30))
    assert open_image(ic.quantize(pixels).to_bytes()).mode == "P"


def test_hex_colors_are_srgb_in_a_wide_gamut_image():
    pixels = np.full((8, 8, 3), (200, 90, 60), np.uint8)
    path = save_image(pixels, "wide.png", icc_profile=make_wide_gamut_profile())
    shown = read_srgb_pixels(path)[0, 0].tolist()
    for options in ({"palette": [shown, (200, 90, 60)]}, {"colors": 1, "keep_color": shown}):
        output = read_srgb_pixels(ic.quantize(path, **options).to_bytes())
        assert compute_abs_difference(output, shown).max() <= 2


@pytest.mark.parametrize("threshold", [1, 128, 255])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_alpha_threshold_makes_alpha_binary(threshold, scale):
    pixels = make_rgba_image()
    result = ic.quantize(pixels * scale, 16, alpha_threshold=threshold, format="gif")
    alpha = read_pixels(result.to_bytes(), "RGBA")[..., 3]
    assert (alpha == 255 * (pixels[..., 3] >= threshold)).all()


def test_format_same_follows_the_input():
    path = save_image(make_photo(), "photo.webp", lossless=True)
    assert open_image(ic.quantize(path, 8, format="same").to_bytes()).format == "WEBP"


def test_only_an_input_with_nothing_to_gain_is_unchanged():
    data = ic.quantize(make_photo(), 8).to_bytes()
    assert ic.quantize(data, 8).is_unchanged
    assert not ic.quantize(data, 4).is_unchanged
    assert not ic.quantize(save_image(read_pixels(data), "true_color.png"), 8).is_unchanged
