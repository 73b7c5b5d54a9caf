"""The initial estimate: hard thresholding of the DCT of overlapping patches.

It needs no block matching, which on noisy patches finds similar noise and leaves ripples.
"""

from collections.abc import Callable

import numpy as np

from ..numeric import Array, parallel
from . import _kernels
from .noise_model import NoiseModel
from .shrinkage import build_dct_basis, compute_dct_variances
from .tiling import Aggregator, Tile, accumulate_tiles, split_tiles

_PATCH_SIZE = 8
_WINDOW = np.kaiser(_PATCH_SIZE, 2)
# In standard deviations of a coefficient's noise, as in BM3D.
_THRESHOLD = 2.7
_BATCH_SIZE = 768


def threshold_patches(
    planes: Array, noise: NoiseModel, stride: int, on_progress: Callable[[float], None]
) -> Array:
    """Denoise `planes` from the patches at every `stride`th pixel."""
    basis = build_dct_basis(_PATCH_SIZE)
    covariances = noise.compute_patch_covariances(_PATCH_SIZE)
    thresholds = _THRESHOLD * np.sqrt(compute_dct_variances(covariances, basis))
    thresholds[:, 0] = 0

    def filter_tile(tile: Tile) -> Aggregator:
        noisy = planes[tile.region].copy()
        aggregator = Aggregator(noisy.shape, _WINDOW)
        # Each patch is a group of one, whose mean is the patch itself.
        groups = (tile.rows * noisy.shape[2] + tile.columns).astype(np.uint32)[:, None]
        inverse_gains = 1 / tile.get_noise_gains(noise)
        for channel, channel_thresholds in enumerate(thresholds):
            channels = slice(channel, channel + 1)
            sample_offsets = aggregator.compute_sample_offsets(channels)
            for batch in parallel.split_range(len(groups), _BATCH_SIZE):
                scales = inverse_gains[batch, channels].repeat(len(basis), axis=1)
                zeros, patches = _kernels.gather_groups(
                    noisy.ravel(), groups[batch], sample_offsets, scales
                )
                coefficients = patches @ basis.T
                is_kept = np.abs(coefficients) >= channel_thresholds
                coefficients *= is_kept
                # The residual noise variance is proportional to the count of kept coefficients.
                weights = 1 / is_kept.sum(axis=1, dtype=np.float32)
                patches = coefficients @ basis
                aggregator.add_groups(groups[batch], channels, zeros, patches, scales, weights)
        return aggregator

    tiles = split_tiles(planes.shape, _PATCH_SIZE, stride, margin=0)
    sums, weight_sums = np.zeros_like(planes), np.zeros_like(planes)
    return accumulate_tiles(filter_tile, tiles, sums, weight_sums, on_progress)
