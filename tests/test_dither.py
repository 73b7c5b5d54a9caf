import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.optimize import nnls

import imgcompress as ic
from imgcompress.palette._mixtures import refine_mixtures
from imgcompress.palette.gamut import create_gamut_table, map_to_gamut
from imgcompress.palette.ordered_dither import create_bayer_matrix, create_blue_noise_matrix
from imgcompress.palette.perception import OPAQUE
from imgcompress.palette.presets import PALETTE_PRESETS
from imgcompress.palette.shared import fit_shared_palette

from .helpers import (
    compute_abs_difference,
    make_photo,
    make_rgba_image,
    make_screenshot,
    open_image,
)

BLACK_AND_WHITE = "#000,#fff"
SIX_INKS = "#000,#fff,#f00,#ff0,#00f,#0f0"
NO_COLORS = np.zeros((0, 4), np.uint8)
METHODS = ["diffusion", "ordered", "blue-noise"]
methods = pytest.mark.parametrize("method", METHODS)


def compute_tone_psnr(original, result):
    errors = np.atleast_3d(np.asarray(result) - original.astype(float))
    return 10 * np.log10(255**2 / np.mean(ndimage.gaussian_filter(errors, (1.5, 1.5, 0)) ** 2))


@methods
def test_a_palette_fitted_for_the_dither_has_better_tone_than_kmeans(method):
    pixels = make_photo(128, 160)
    kmeans_palette = ic.quantize(pixels, 8).palette
    fitted = ic.quantize(pixels, 8, dither_method=method)
    fixed = ic.quantize(pixels, palette=kmeans_palette, dither_method=method)
    assert compute_tone_psnr(pixels, fitted) > compute_tone_psnr(pixels, fixed) + 2


@methods
def test_tone_and_noise_grow_with_the_strength(method):
    pixels = make_photo(128, 160)
    results = [ic.quantize(pixels, 8, dither=d, dither_method=method) for d in (0, 0.5, 0.8, 1)]
    assert (np.diff([compute_tone_psnr(pixels, result) for result in results]) > 0).all()
    assert (np.diff([ic.psnr(pixels, result) for result in results]) < 0).all()


def test_a_shared_palette_is_fitted_for_the_dither():
    images = [make_photo(seed=seed) for seed in range(2)]
    plain, fitted = (
        compute_tone_psnr(images[0], ic.quantize(images[0], palette=palette, dither=1))
        for palette in (
            fit_shared_palette(images, 8, PALETTE_PRESETS["default"], NO_COLORS, d, 0)
            for d in (0, 1)
        )
    )
    assert fitted > plain + 2


@methods
def test_a_gray_image_keeps_a_gray_palette(method):
    assert ic.quantize(make_photo()[..., 0], 4, dither_method=method).palette.shape == (4, 1)


@methods
def test_black_and_white_render_every_flat_gray(method):
    grays = np.arange(8, 250, 12)
    pixels = np.repeat(grays, 64 * 64).reshape(-1, 64).astype(np.uint8)
    result = ic.quantize(pixels, palette=BLACK_AND_WHITE, dither_method=method).to_array()
    assert np.abs(result.reshape(len(grays), -1).mean(axis=1) - grays).max() < 4


@pytest.mark.parametrize("palette", [BLACK_AND_WHITE, SIX_INKS])
def test_tone_with_a_fixed_palette_is_no_worse_than_pillows(palette):
    image = Image.fromarray(make_photo(128, 160))
    pixels = np.asarray(image.convert("L").convert("RGB") if palette == BLACK_AND_WHITE else image)
    result = ic.quantize(pixels, palette=palette, dither=1)
    peer = Image.fromarray(pixels).quantize(palette=result.to_pil()).convert("RGB")
    assert compute_tone_psnr(pixels, result) >= compute_tone_psnr(pixels, peer)


def test_error_from_outside_the_gamut_does_not_spread():
    pixels = np.full((64, 64, 3), 128, np.uint8)
    pixels[:32] = 0, 255, 255
    result = ic.quantize(pixels, palette="#000,#fff,#f00", dither=1).to_array()
    assert compute_abs_difference(result[33:37].mean(axis=(0, 1)), 128).max() < 8


@methods
def test_text_stays_crisp_and_a_faint_line_stays_visible(method):
    image = Image.new("L", (160, 80), 255)
    ImageDraw.Draw(image).text((4, 4), "Energy this week", 0, font_size=18)
    pixels = np.array(image)
    pixels[60:62] = 190
    result = ic.quantize(pixels, palette=BLACK_AND_WHITE, dither_method=method).to_array()
    assert (result[:40] != 255 * (pixels[:40] > 127)).sum() < 0.02 * (pixels[:40] < 255).sum()
    assert 0.1 < (result[60:62] == 0).mean() < 0.4
    assert (result[pixels == 255] == 255).all()


@methods
def test_backgrounds_pinned_colors_and_alpha_stay_exact(method):
    pixels = make_screenshot((226, 0, 116))
    result = ic.quantize(pixels, 8, dither_method=method, keep_color="#123456")
    is_background = (pixels == (226, 0, 116)).all(axis=2)
    assert (result.to_array() == pixels)[is_background].all()
    assert [18, 52, 86] in result.palette.tolist()
    alpha = make_rgba_image()[..., 3]
    result = ic.quantize(make_rgba_image(), 8, dither_method=method)
    assert (result.to_array()[..., 3] == alpha)[np.isin(alpha, (0, 255))].all()


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12), st.integers(1, 4))),
    st.integers(2, 12),
    st.sampled_from(METHODS),
    st.sampled_from([1e-9, 0.5, 1]),
    st.sampled_from([None, "#000,#fff"]),
)
def test_any_image_can_be_dithered(pixels, k, method, strength, palette):
    k += bool(palette)
    result = ic.quantize(pixels, k, dither=strength, dither_method=method, palette=palette)
    assert result.indices.max() < len(result.palette) <= k


def test_an_ordered_pattern_has_a_period_of_8():
    pixels = np.full((32, 32), 100, np.uint8)
    indices = ic.quantize(pixels, palette=BLACK_AND_WHITE, dither_method="ordered").indices
    assert (indices == np.tile(indices[:8, :8], (4, 4))).all()
    assert indices[:8, :8].sum() == 25


@pytest.mark.parametrize("create_matrix", [create_bayer_matrix, create_blue_noise_matrix])
def test_threshold_matrices_are_uniform_and_have_no_low_frequencies(create_matrix):
    matrix = create_matrix()
    assert np.allclose(np.sort(matrix, None), (np.arange(matrix.size) + 0.5) / matrix.size)
    white_noise = np.random.default_rng(0).random((64, 64))
    for threshold in (0.05, 0.5, 0.9):
        deviation, white_deviation = (
            ndimage.gaussian_filter(1.0 * (values < threshold), 3, mode="wrap").std()
            for values in (matrix, white_noise)
        )
        assert deviation < 0.3 * white_deviation


def test_mixtures_project_onto_the_convex_hull():
    rng = np.random.default_rng(0)
    points, centers = (
        np.column_stack([rng.uniform(-100, 100, (count, 3)), np.full(count, OPAQUE)]).astype("f4")
        for count in (50, 7)
    )
    mixtures = np.zeros((50, 7), np.float32)
    refine_mixtures(points, centers.T.copy(), np.zeros_like(points), 200, mixtures)
    assert mixtures.min() >= 0
    assert np.allclose(mixtures.sum(axis=1), 1)
    # A large weight on the constant alpha axis constrains the sum to 1.
    scale = np.array([1, 1, 1, 100])
    expected = [nnls((centers * scale).T, point * scale)[1] for point in points]
    assert np.allclose(np.linalg.norm(mixtures @ centers - points, axis=1), expected, atol=0.5)


def test_gamut_mapping_keeps_the_colors_inside_the_gamut():
    table = create_gamut_table(np.uint8([[0, 0, 0, 255], [255, 255, 255, 255], [255, 0, 0, 255]]))
    inside, outside = [[90, 90, 90, 7], [200, 60, 60, 255]], [[0, 200, 0, 255]]
    mapped = map_to_gamut(np.uint8([inside + outside]), table)[0]
    assert compute_abs_difference(mapped[:2], inside).max() <= 1
    assert np.ptp(mapped[2, :3]) <= 1


@given(arrays(np.uint8, (12, 14), elements=st.sampled_from([0, 90, 255])), st.integers(2, 200))
def test_despeckle_leaves_no_small_region(pixels, min_area):
    result = ic.quantize(pixels, despeckle=min_area).to_array()
    for value in np.unique(pixels):
        areas = np.bincount(ndimage.label(result == value)[0].ravel())[1:]
        assert (areas >= min(min_area, pixels.size)).all()
        regions = ndimage.label(pixels == value)[0]
        is_large = (np.bincount(regions.ravel()) >= min_area)[regions] & (regions > 0)
        assert (result[is_large] == value).all()


def test_a_speck_takes_the_nearest_color_among_its_neighbors():
    pixels = np.repeat(np.uint8([[0] * 9 + [255] * 3]), 8, axis=0)
    pixels[3, 8] = 200
    assert ic.quantize(pixels, despeckle=2).to_array()[3, 8] == 255


@pytest.mark.parametrize("options", [{"despeckle": 4}, {"dither_method": "ordered"}], ids=str)
def test_lossy_is_rejected_where_it_would_undo_an_option(options):
    with pytest.raises(ic.UsageError, match="lossy=50 would undo"):
        ic.quantize(make_photo(), lossy=50, **options)


@pytest.mark.parametrize("options", [{}, {"dither": 1}, {"dither_method": "ordered"}])
def test_gray_lines_on_white_use_no_ink(options):
    pixels = np.full((64, 96, 3), 255, np.uint8)
    pixels[20, 10:80] = pixels[30:60, 40] = 0x77
    result = ic.quantize(pixels, palette="#000,#fff,#f00", **options)
    assert set(np.unique(result.indices)) == {0, 1}


def test_a_faint_thin_line_is_rendered_with_its_tone():
    pixels = np.full((240, 240, 3), 255, np.uint8)
    pixels[10, 20:220] = pixels[30:230, 10] = 0xCC
    result = ic.quantize(pixels, palette="#000,#fff", dither=1).to_array()
    assert result[10, 20:220].mean() == pytest.approx(0xCC, abs=30)
    assert result[30:230, 10].mean() == pytest.approx(0xCC, abs=30)


def test_an_unused_transparent_entry_keeps_a_bmp_indexed():
    data = ic.quantize(make_photo(), palette="#000,#fff,#f00,#0000").to_bytes("bmp")
    assert open_image(data).mode == "P"
