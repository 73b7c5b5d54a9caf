"""SSIMULACRA2 against a plain float64 formulation, and its handling of every pixel format."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from imgcompress.errors import ImgcompressError
from imgcompress.metrics import _ssimulacra2_kernels as kernels
from imgcompress.metrics.ssimulacra2 import Ssimulacra2Scorer
from imgcompress.numeric import parallel


def make_texture(height, width, channel_count=3, seed=0):
    """Smooth color regions with fine grain, as uint8."""
    rng = np.random.default_rng(seed)
    shape = (height, width, channel_count)
    regions = ndimage.gaussian_filter(rng.normal(size=shape), (6, 6, 0), mode="wrap")
    return (128 + 900 * regions + rng.normal(0, 4, shape)).clip(0, 255).astype(np.uint8)


def posterize(pixels, step=8):
    return pixels // step * step + step // 2


def compute_score(reference, distorted):
    return Ssimulacra2Scorer(reference).score(distorted)


def blur_plane(plane):
    return ndimage.gaussian_filter(plane, 1.5, radius=5, mode=("reflect", "constant"))


def compute_kernel_errors(reference, distorted, first_row, row_count):
    width = reference.shape[1]
    errors = np.empty((2, row_count, width), np.float32)
    moments = kernels.allocate_moments(row_count, width)
    kernels.compute_errors(reference, distorted, first_row, moments, errors)
    return errors


def test_xyb_kernel_matches_numpy():
    linear = np.random.default_rng(0).random((3, 1001), np.float32) ** 4
    linear[:, :2] = 0, 1
    planes = np.empty_like(linear)
    kernels.convert_to_xyb(linear, *planes)
    matrix = [[0.3, 0.622, 0.078], [0.23, 0.692, 0.078], [0.24342269, 0.20476744, 0.55180987]]
    bias = 0.00379307326
    long, medium, short = np.cbrt(matrix @ linear + bias) - np.cbrt(bias)
    luma = (long + medium) / 2
    expected = [7 * (long - medium) + 0.42, luma + 0.01, short - luma + 0.55]
    np.testing.assert_allclose(planes, expected, atol=5e-6)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (6, 40), (7, 41)])
def test_downsampling_kernel_matches_numpy(height, width):
    planes = np.random.default_rng(0).random((3, height, width), np.float32)
    padded = np.pad(planes, ((0, 0), (0, height % 2), (0, width % 2)), "edge")
    expected = padded.reshape(3, -1, 2, padded.shape[2] // 2, 2).mean(axis=(2, 4))
    halved = np.empty(expected.shape, np.float32)
    kernels.downsample_planes(planes, halved)
    np.testing.assert_allclose(halved, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("height", "width"), [(1, 1), (2, 3), (13, 255), (13, 256), (13, 257), (40, 515)]
)
def test_error_kernel_matches_scipy(height, width):
    rng = np.random.default_rng(0)
    reference = rng.uniform(0.4, 0.6, (height, width)).astype(np.float32)
    distorted = (reference + rng.normal(0, 0.02, reference.shape)).astype(np.float32)
    a, b = reference.astype(float), distorted.astype(float)
    mean_a, mean_b = blur_plane(a), blur_plane(b)
    covariance = blur_plane(a * b) - mean_a * mean_b
    variance_sum = blur_plane(a * a) - mean_a**2 + blur_plane(b * b) - mean_b**2
    ssim = (1 - (mean_a - mean_b) ** 2) * (2 * covariance + 0.0009) / (variance_sum + 0.0009)
    edge_change = (1 + abs(b - mean_b)) / (1 + abs(a - mean_a)) - 1
    expected = np.array([np.maximum(1 - ssim, 0), edge_change])
    for first_row in (0, height // 2):
        errors = compute_kernel_errors(reference, distorted, first_row, height - first_row)
        np.testing.assert_allclose(errors, expected[:, first_row:], rtol=1e-3, atol=1e-6)


def test_sum_kernels_match_numpy():
    errors = np.random.default_rng(0).normal(0, 0.3, (2, 8, 36)).astype(np.float32)
    errors[0] = abs(errors[0])
    maps = np.array([errors[0], errors[1].clip(0), (-errors[1]).clip(0)])
    terms = np.concatenate([maps, maps**4])
    sums = np.zeros(6)
    kernels.sum_errors(errors, sums)
    np.testing.assert_allclose(sums, terms.sum(axis=(1, 2)), rtol=1e-5)
    weights, blocks = np.arange(1.0, 7.0), np.zeros((2, 9))
    kernels.accumulate_error_blocks(errors, weights, 2, blocks)
    expected = np.tensordot(weights, terms, 1).reshape(2, 4, 9, 4).sum(axis=(1, 3))
    np.testing.assert_allclose(blocks, expected, rtol=1e-5)


@pytest.mark.parametrize("height", [29, 40, 72, 163, 227])
@pytest.mark.parametrize("step", [2, 32])
def test_score_matches_the_ssimulacra2_package(tmp_path, height, step):
    package = pytest.importorskip("ssimulacra2")
    reference = make_texture(height, 301)
    distorted = posterize(reference, step)
    paths = [tmp_path / "reference.png", tmp_path / "distorted.png"]
    for pixels, path in zip((reference, distorted), paths, strict=True):
        Image.fromarray(pixels).save(path)
    expected = package.compute_ssimulacra2(*paths)
    assert compute_score(reference, distorted) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
def test_equal_images_score_100_in_any_dtype_and_layout(channel_count):
    pixels = make_texture(33, 47, channel_count)
    scorer = Ssimulacra2Scorer(pixels)
    uint16_pixels = pixels.astype(np.uint16) * 257
    for equal_pixels in (
        pixels,
        uint16_pixels,
        uint16_pixels.astype(">u2"),
        pixels / 255,
        pixels / np.float32(255),
        np.asfortranarray(pixels),
    ):
        assert scorer.score(equal_pixels) == 100
    assert not scorer.compute_error_map(pixels).any()


def test_gray_equals_its_opaque_rgba_form():
    gray = make_texture(20, 30, 1)
    assert compute_score(gray, np.dstack([gray, gray, gray, np.full_like(gray, 255)])) == 100


def test_float_samples_are_clipped():
    pixels = make_texture(20, 30) / 100 - 0.5
    assert compute_score(pixels.clip(0, 1), pixels) == 100


@pytest.mark.parametrize(("reference_channels", "distorted_channels"), [(4, 4), (3, 4), (4, 3)])
def test_transparent_pair_gets_the_lower_score_of_two_backgrounds(
    reference_channels, distorted_channels
):
    def composite(pixels, background):
        alpha = pixels[..., 3:] / 255 if pixels.shape[2] == 4 else 1
        return pixels[..., :3] / 255 * alpha + background * (1 - alpha)

    pixels = make_texture(40, 50, 4)
    pair = pixels[..., :reference_channels], posterize(pixels)[..., :distorted_channels]
    expected = min(
        compute_score(*(composite(image, background) for image in pair))
        for background in (0.1, 0.9)
    )
    assert compute_score(*pair) == pytest.approx(expected, abs=0.02)


def test_color_under_zero_alpha_is_ignored():
    reference = make_texture(20, 30, 4)
    reference[:10, :, 3] = 0
    distorted = reference.copy()
    distorted[:10, :, :3] = 0
    assert compute_score(reference, distorted) == 100


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (3, 5), (16, 16), (32, 32), (72, 72)])
def test_small_image_score_falls_with_distortion(shape):
    reference = make_texture(80, 80)[: shape[0], : shape[1]] / 255
    scores = [compute_score(reference, reference * gain) for gain in (0.99, 0.9, 0.3)]
    assert np.isfinite(scores).all()
    assert 100 > scores[0] > scores[1] > scores[2]
    assert scores[0] > 85
    assert scores[2] < 50


def test_results_do_not_depend_on_threads():
    reference = make_texture(530, 520)
    distorted = posterize(reference)
    with parallel.limit_threads(1):
        scorer = Ssimulacra2Scorer(reference)
        expected_score, expected_map = scorer.score(distorted), scorer.compute_error_map(distorted)
    with parallel.limit_threads(3):
        assert compute_score(reference, distorted) == expected_score
        np.testing.assert_array_equal(scorer.compute_error_map(distorted), expected_map)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(scorer.score, [distorted] * 3)) == {expected_score}


def test_error_map_locates_the_distortion_and_adds_up_to_the_error():
    reference = make_texture(530, 515)
    distorted = posterize(reference, 2)
    distorted[400:416, 96:112] = 0
    scorer = Ssimulacra2Scorer(reference)
    error_map = scorer.compute_error_map(distorted)
    assert (error_map.shape, error_map.dtype) == ((67, 65), np.float32)
    row, column = np.unravel_index(error_map.argmax(), error_map.shape)
    assert 49 <= row <= 52
    assert 11 <= column <= 14
    error = np.polyval([6.2484966e-5, -0.02088452, 2.3267656, 0], 0.95623826 * error_map.sum())
    assert 100 - 10 * error**0.62763365 == pytest.approx(scorer.score(distorted), abs=1e-3)


@pytest.mark.parametrize(
    ("distorted", "message"),
    [
        (np.zeros((4, 6, 3), np.uint8), "differ in size: 5x4 and 6x4"),
        (np.zeros((4, 5), np.uint8), r"shape=\(4, 5\)"),
        (np.zeros((4, 5, 5), np.uint8), r"shape=\(4, 5, 5\)"),
        (np.zeros((0, 5, 3), np.uint8), r"shape=\(0, 5, 3\)"),
        (np.zeros((4, 5, 3), np.int64), "dtype=int64"),
    ],
)
def test_invalid_pixels_are_rejected(distorted, message):
    with pytest.raises(ImgcompressError, match=message):
        compute_score(np.zeros((4, 5, 3), np.uint8), distorted)


@pytest.mark.parametrize("side", [16, 32, 72, 128])
def test_a_uniform_change_of_brightness_is_detected_in_small_images(side):
    dark, gray = (np.full((side, side, 1), value, np.uint8) for value in (20, 87))
    assert compute_score(dark, gray) < 60
