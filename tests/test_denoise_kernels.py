from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from imgcompress.denoising import _kernels, shrinkage
from imgcompress.denoising.estimation import estimate_noise
from imgcompress.denoising.grouping import match_patches
from imgcompress.denoising.noise_model import NoiseModel
from imgcompress.denoising.presets import FilterPass, select_preset
from imgcompress.denoising.tiling import Aggregator


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("size", [2, 6, 36])
def test_inverse_matches_lapack(rng, size):
    factors = rng.standard_normal((11, size, 20), np.float32)
    matrices = factors @ factors.swapaxes(1, 2)
    addend = np.float32(3 * np.eye(size) + 1)
    expected = np.linalg.inv(matrices + addend)
    _kernels.invert_sums(matrices, addend)
    assert matrices == pytest.approx(expected, abs=2e-4)


def test_wiener_gains_scale_singular_values(rng):
    group = rng.standard_normal((1, 16, 24), np.float32) * 5
    left, values, right = np.linalg.svd(group[0], full_matrices=False)
    expected = left * (values**3 / (values**2 + 24 * 9)) @ right
    gains = shrinkage.compute_wiener_gains(group, 9 * np.eye(16, dtype=np.float32))
    assert (gains @ group)[0] == pytest.approx(expected, abs=1e-2)


def test_threshold_gains_find_the_rank(rng):
    signal = 3 * rng.normal(size=(8, 36, 2)) @ rng.normal(size=(8, 2, 32))
    groups = np.float32(signal + rng.normal(size=signal.shape))
    gains = shrinkage.compute_threshold_gains(groups, np.eye(36, dtype=np.float32))
    eigenvalues = np.linalg.eigvalsh(gains)
    assert eigenvalues[:, -2:].min() > 0.95
    assert eigenvalues[:, :-2].max() < 0.5


@pytest.mark.parametrize("corner", [(0, 0), (9, 7), (16, 16)])
def test_matching_equals_exhaustive_search(rng, corner):
    guide = rng.random((3, 20, 20), np.float32) * 255
    patches = sliding_window_view(guide, (4, 4), (1, 2))
    distances = np.square(patches - patches[:, *corner][:, None, None]).sum(axis=(0, 3, 4))
    filter_pass = FilterPass(patch_size=4, group_size=10, stride=4, window_size=20)
    (offsets,) = match_patches(guide, np.array([corner[0] * 20 + corner[1]]), filter_pass)
    matched_distances = np.sort(distances[np.divmod(offsets, 20)])
    assert matched_distances == pytest.approx(np.sort(distances.ravel())[:10], rel=0.005)


def test_aggregation_inverts_gathering(rng):
    planes = rng.random((3, 9, 12), np.float32)
    aggregator = Aggregator(planes.shape, np.kaiser(4, 2))
    groups = np.uint32(12 * np.arange(6)[:, None] + np.arange(9))
    scales = 1 + rng.random((6, 48), np.float32)
    sample_offsets = aggregator.compute_sample_offsets(slice(0, 3))
    patches, means = _kernels.gather_groups(planes.ravel(), groups, sample_offsets, scales)
    aggregator.add_groups(groups, slice(0, 3), patches, means, scales, scales[:, 0])
    assert aggregator.sums / aggregator.compute_weight_sums() == pytest.approx(planes, abs=1e-5)


def test_white_noise_has_diagonal_covariance_and_is_not_inflated():
    noise = NoiseModel.from_sigma(7, 3).inflate_correlated_noise()
    assert noise.compute_patch_covariances(4)[1] == pytest.approx(49 * np.eye(16), abs=1e-3)
    assert noise.downscale().sigma == pytest.approx(3.5)


def test_vertical_streaks_give_vertical_correlation(rng):
    streaks = gaussian_filter(rng.normal(128, 30, (128, 128, 1)), (1.5, 0.5, 0))
    noise = estimate_noise(streaks.astype(np.uint8))
    isotropic_noise = replace(noise, anisotropy=np.zeros(1))
    _, horizontal, vertical, _ = noise.compute_patch_covariances(2)[0, 0]
    isotropic = isotropic_noise.compute_patch_covariances(2)[0, 0, 1]
    assert horizontal < 0.95 * isotropic
    assert vertical > 1.05 * isotropic


@pytest.mark.parametrize(
    ("effort", "sigma", "is_single_pass"),
    [("default", 4, True), ("default", 25, False), ("best", 4, False)],
)
def test_large_image_with_weak_noise_gets_a_single_pass(effort, sigma, is_single_pass):
    assert (len(select_preset(effort, sigma, 12_000_000).passes) == 1) == is_single_pass
