"""One low-rank pass: group similar patches, shrink each group, and aggregate the estimates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..numeric import Array, parallel
from ..numeric.jit import INDEX_MASK
from . import _kernels, shrinkage
from .noise_model import NoiseModel
from .presets import FilterPass
from .tiling import Aggregator, Tile, accumulate_tiles, split_tiles

# Groups per batch: enough to fill the SIMD lanes, and few enough to stay in the cache.
_BATCH_SIZE = 64
# The aggregation weight of the pilot, which fills the pixels that no group covers.
_PILOT_WEIGHT = 0.01
# The weight of a threshold pass in its average with the pilot.
_THRESHOLD_PASS_WEIGHT = 0.85
# Matching on the pilot alone selects heavily overlapping patches in flat areas, and matching on the
# noisy image selects similar noise. This fraction of the noise gave the highest PSNR.
_GUIDE_NOISE_FRACTION = 0.4


def run_pass(
    planes: Array,
    pilot: Array,
    noise: NoiseModel,
    filter_pass: FilterPass,
    on_progress: Callable[[float], None],
) -> None:
    """Refine `pilot`, an estimate of the noisy `planes`, in place."""
    channel_count = filter_pass.channel_sets[-1].stop
    planes, pilot = planes[:channel_count], pilot[:channel_count]
    size = filter_pass.patch_size
    covariances = noise.scale(filter_pass.assumed_noise_fraction).compute_patch_covariances(size)
    tile_filter = _TileFilter(planes, pilot, noise, filter_pass, covariances)
    tiles = split_tiles(planes.shape, size, filter_pass.stride, filter_pass.window_size // 2)
    sums, weight_sums = pilot * _PILOT_WEIGHT, np.full_like(pilot, _PILOT_WEIGHT)
    estimate = accumulate_tiles(tile_filter.apply, tiles, sums, weight_sums, on_progress)
    if filter_pass.is_threshold:
        # The two estimates have different errors, so their average is better than either.
        estimate *= _THRESHOLD_PASS_WEIGHT
        estimate += (1 - _THRESHOLD_PASS_WEIGHT) * pilot
    pilot[:] = estimate


def match_patches(guide: Array, offsets: Array, filter_pass: FilterPass) -> Array:
    """G×K: the offsets of the patches of `guide` that are most similar to those at `offsets`."""
    group_size = filter_pass.group_size
    window_size = min(filter_pass.window_size, *guide.shape[1:])
    distances, window_offsets = _kernels.compute_patch_distances(
        guide, offsets, filter_pass.patch_size, window_size
    )
    distances.partition(group_size - 1, axis=1)
    # The order that `partition` leaves depends on the CPU.
    rows, columns = np.divmod(np.sort(distances[:, :group_size] & INDEX_MASK), window_size)
    return (window_offsets[:, None] + rows * guide.shape[2] + columns).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class _TileFilter:
    planes: Array
    pilot: Array
    noise: NoiseModel
    filter_pass: FilterPass
    covariances: Array

    def apply(self, tile: Tile) -> Aggregator:
        filter_pass = self.filter_pass
        pilot = self.pilot[tile.region].copy()
        residual = self.planes[tile.region] - pilot
        noisy = pilot + filter_pass.residual_noise_fraction * residual
        channel_sets = [item for item in filter_pass.channel_sets if item.start < len(pilot)]
        guide = pilot + _GUIDE_NOISE_FRACTION * (noisy - pilot)
        offsets = tile.rows * pilot.shape[2] + tile.columns
        batches = parallel.split_range(len(offsets), _BATCH_SIZE)
        groups = np.vstack([match_patches(guide, offsets[batch], filter_pass) for batch in batches])

        aggregator = Aggregator(pilot.shape, np.ones(filter_pass.patch_size))
        basis = shrinkage.build_dct_basis(filter_pass.patch_size)
        inverse_gains = 1 / tile.get_noise_gains(self.noise)
        for channels in channel_sets:
            covariance = block_diag(*self.covariances[channels])
            mean_variances = shrinkage.compute_dct_variances(self.covariances[channels], basis)
            mean_variances /= filter_pass.group_size
            sample_offsets = aggregator.compute_sample_offsets(channels)
            for batch in batches:
                # Dividing by the local gain gives all groups the same noise covariance.
                scales = inverse_gains[batch, channels].repeat(len(basis), axis=1)
                (patches, means), (pilot_patches, pilot_means) = (
                    _kernels.gather_groups(source.ravel(), groups[batch], sample_offsets, scales)
                    for source in (noisy, pilot)
                )
                if filter_pass.is_threshold:
                    gains = shrinkage.compute_threshold_gains(patches, covariance)
                else:
                    gains = shrinkage.compute_wiener_gains(pilot_patches, covariance)
                patches = gains @ patches
                means = shrinkage.shrink_means(means, pilot_means, basis, mean_variances)
                # The residual noise variance grows with the effective rank.
                weights = 1 / (1 + np.einsum("gii->g", gains).clip(0))
                aggregator.add_groups(groups[batch], channels, patches, means, scales, weights)
        return aggregator
