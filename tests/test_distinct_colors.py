"""Distinct colors keep their hue, and the histogram's bins keep their weight."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from skimage.color import rgb2lab

import imgcompress as ic
from imgcompress.metrics.hue import is_hue_changed, to_lab_chroma
from imgcompress.palette import histogram as histogram_module
from imgcompress.palette.constraints import KEEPS_HUE
from imgcompress.palette.distinct_colors import has_lost_color
from imgcompress.palette.histogram import Histogram
from imgcompress.palette.perception import PerceptualModel
from imgcompress.palette.quantizer import Quantizer

from .helpers import (
    ROOT,
    add_noise,
    compute_abs_difference,
    make_photo,
    make_screenshot,
    read_pixels,
)

MARKER = np.s_[100:108, 200:208]
INKS = {"blue": (40, 50, 170), "red": (180, 40, 40), "green": (30, 120, 60)}


def make_map():
    """Tiles in shades of blue and purple, with one small red marker."""
    rng = np.random.default_rng(0)
    shades = rng.integers(0, 6, (10, 16, 1)) / 6
    hues = np.where(np.arange(16)[:, None] < 8, (60, 110, 200), (120, 50, 150))
    pixels = np.kron(hues + shades * 0.8 * (255 - hues), np.ones((25, 25, 1))).astype(np.uint8)
    pixels[MARKER] = 215, 40, 40
    return pixels


def make_scanned_notes():
    """Lines of black text on shaded paper, and one word in each of `INKS`."""
    image = Image.new("RGB", (400, 260), "white")
    draw = ImageDraw.Draw(image)
    for line in range(10):
        draw.text((10, 8 + 24 * line), "A line of some lecture notes", "#222", font_size=18)
    for line, (name, ink) in enumerate(INKS.items()):
        draw.text((310, 20 + 80 * line), name, ink, font_size=18)
    return add_noise(np.asarray(image) * np.linspace(0.97, 0.7, 400)[:, None], 1.5)


def test_lab_matches_scikit_image():
    rgba = np.random.default_rng(0).integers(0, 256, (200, 4), np.uint8)
    assert np.allclose(to_lab_chroma(rgba)[:3].T, rgb2lab(rgba[:, :3]), atol=0.1)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((215, 40, 40), (120, 50, 150), True),
        ((40, 50, 170), (70, 70, 70), True),
        ((0, 0, 0), (70, 15, 20), True),
        ((215, 40, 40), (180, 50, 50), False),
        ((120, 120, 120), (160, 160, 160), False),
    ],
)
def test_hue_changes_with_the_color_name(first, second, expected):
    assert is_hue_changed(np.uint8([[*first, 255]]), np.uint8([[*second, 255]]))[0] == expected


@pytest.mark.parametrize(
    "options",
    [{"colors": 8}, {"colors": 8, "dither": 1}, {"min_ssim": 0.9}, {"quality": 50}],
    ids=str,
)
def test_a_marker_on_a_map_stays_red(options):
    result = ic.quantize(make_map(), **options).to_array()
    assert compute_abs_difference(result[MARKER], (215, 40, 40)).max() < 30


@pytest.mark.parametrize("dither", [0, 1])
def test_inks_keep_their_hue_at_16_colors(dither):
    pixels = make_scanned_notes()
    result = ic.quantize(pixels, 16, dither=dither).to_array().astype(int)
    for line, ink in enumerate(INKS.values()):
        word = np.s_[20 + 80 * line : 50 + 80 * line, 310:]
        mean = result[word][np.ptp(pixels[word], axis=2) > 40].mean(axis=0)
        assert mean.argmax() == np.argmax(ink)
        assert np.ptp(mean) > 30


def test_the_sample_cat_keeps_its_green_eyes():
    pixels = read_pixels(ROOT / "images/cat.png", "RGBA")
    original, result = (
        rgb2lab(image[..., :3]) for image in (pixels, ic.quantize(pixels, 32).to_array())
    )
    is_iris = (original[..., 1] < 2) & (original[..., 2] > 20) & (pixels[..., 3] == 255)
    assert is_iris.sum() > 300
    # The fur has a* of 10 to 20.
    assert np.median(result[is_iris, 1]) < 4


def test_sprites_with_a_shared_palette_keep_black_and_white_eyes():
    sprites = []
    for seed in range(8):
        tint = np.random.default_rng(seed).uniform(0.5, 1.1, 3)
        sprite = np.dstack(
            [(make_photo(32, 32, seed) * tint).astype("u1"), np.full((32, 32), 255, "u1")]
        )
        sprite[:4] = 0
        sprite[10:12, 10:12, :3], sprite[10:12, 12:14, :3] = 0, 255
        sprites.append(sprite)
    result = ic.quantize(sprites[0], palette=ic.shared_palette(sprites, 16)).to_array()
    assert compute_abs_difference(result, sprites[0])[10:12, 10:14].max() < 16


def test_min_distinct_colors_is_the_first_k_that_keeps_all():
    quantizer = Quantizer(make_map(), keeps_distinct_colors=True)
    count = quantizer.min_distinct_colors
    assert 3 <= count <= 12
    assert not has_lost_color(quantizer.histogram, quantizer.fit(count).palette.colors)
    assert has_lost_color(quantizer.histogram, quantizer.fit(count - 1).palette.colors)


def test_only_the_marker_is_constrained_to_its_hue():
    fitted = Quantizer(make_map()).fit(16)
    expected = np.zeros(fitted.nearest_indices.shape, bool)
    expected[MARKER] = True
    flags = fitted.constraints.compute_activity_and_flags(slice(0, len(expected)))[1]
    assert ((flags & KEEPS_HUE > 0) == expected).all()
    assert fitted.constraints.compatible_entries[fitted.nearest_indices[expected][0]].sum() == 1


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 30), st.just(20), st.integers(3, 4))),
    st.integers(2, 99),
)
def test_bins_keep_the_weight_and_the_mean(pixels, max_bin_count):
    histogram = Histogram.from_pixels(pixels, PerceptualModel())
    bins = histogram.tree.merge_bins(max_bin_count)
    assert len(bins.weights) <= max_bin_count
    assert np.allclose(bins.weights @ bins.points, histogram.weights @ histogram.points, atol=0.1)
    opaque_weight = histogram.weights[histogram.first_opaque :].sum()
    assert bins.weights[bins.first_opaque :].sum() == pytest.approx(opaque_weight)


def test_counts_do_not_depend_on_the_bands(monkeypatch):
    whole = Histogram.from_pixels(make_screenshot(), PerceptualModel())
    monkeypatch.setattr(histogram_module, "_BAND_PIXEL_COUNT", 1500)
    banded = Histogram.from_pixels(make_screenshot(), PerceptualModel())
    assert whole.counts.sum() == 200 * 120
    for column in ("packed_colors", "counts", "flat_counts"):
        assert np.array_equal(getattr(whole, column), getattr(banded, column))
