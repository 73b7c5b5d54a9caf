import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, metrics

import imgcompress as ic

from .helpers import add_noise, make_photo, make_rgba_image


def test_psnr_of_a_known_pair():
    assert ic.psnr(np.zeros((9, 9), np.uint8), np.full((9, 9), 16, np.uint8)) == pytest.approx(
        24.05, abs=0.005
    )


@given(st.integers(7, 130), st.integers(7, 900), st.integers(1, 80))
def test_scores_equal_scikit_image(height, width, sigma):
    clean = make_photo(height, width)
    other = add_noise(clean, sigma)
    assert ic.psnr(clean, other) == pytest.approx(
        metrics.peak_signal_noise_ratio(clean, other), abs=1e-3
    )
    assert ic.ssim(clean, other) == pytest.approx(
        metrics.structural_similarity(clean, other, channel_axis=2), abs=1e-4
    )


@pytest.mark.parametrize("score", [ic.psnr, ic.ssim])
def test_depth_does_not_change_a_score(score):
    pair = make_photo(), add_noise(make_photo(), 9)
    assert score(*(p * np.uint16(257) for p in pair)) == pytest.approx(score(*pair), abs=1e-4)
    assert score(*(p / 255 for p in pair)) == pytest.approx(score(*pair), abs=1e-4)


def test_transparency_is_scored_over_black_and_white():
    pair = make_rgba_image(), add_noise(make_rgba_image(), 9)

    def over(background):
        return [p[..., :3] * (p[..., 3:] / 255) + background * (1 - p[..., 3:] / 255) for p in pair]

    error = np.mean([metrics.mean_squared_error(*over(background)) for background in (0, 255)])
    assert ic.psnr(*pair) == pytest.approx(10 * math.log10(255**2 / error), abs=1e-3)


def test_hidden_colors_do_not_count():
    junk = make_rgba_image()
    junk[junk[..., 3] == 0, :3] = 7
    assert (ic.psnr(make_rgba_image(), junk), ic.ssim(make_rgba_image(), junk)) == (
        math.inf,
        pytest.approx(1),
    )


def test_ciede2000_equals_scikit_image():
    pair = make_photo(), add_noise(make_photo(), 9)
    expected = color.deltaE_ciede2000(*map(color.rgb2lab, pair)).mean()
    assert ic.compare(pair[0], [pair[1]], ciede2000=True).records[0].ciede2000 == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (np.zeros((8, 9)), "differ in size"),
        (np.full((8, 8), 1.5), "0..1"),
        (np.full((8, 8), np.nan), "NaN"),
        (np.zeros((8, 8), np.int64), "uint8"),
        (np.zeros((8, 8, 5)), "channels"),
        (None, "an image must be a path"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(other, cause):
    with pytest.raises(ic.ImgcompressError, match=cause):
        ic.psnr(np.zeros((8, 8)), other)
