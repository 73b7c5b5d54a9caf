"""The spectrum of each block of an image, and the features that the estimator derives from them.

A change to the features requires fitting the networks again.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ..numeric import Array, parallel
from ..numeric.dct import dct
from .noise_model import BLOCK_SIZE, BLOCK_STRIDE, FREQUENCIES

# The lowest bands are measured after downscaling, on a support twice as wide as a block.
_COARSE_BAND_COUNT = 2
_COARSE_FACTOR = 4
_COARSE_BLOCK_SIZE = 8
# Blocks per task: their coefficients fit in the L2 cache.
_TASK_BLOCK_COUNT = 512
# Added before taking logarithms. Rounding to 8 bits leaves a power of 1/12.
_POWER_FLOOR = 0.05
# A block whose mean is this close to black or white has lost its noise to clipping.
_CLIPPING_MARGIN = 2
# The quantile ranges of texture whose mean spectra are features.
_TEXTURE_QUANTILES = ((0, 0.08), (0.08, 0.3), (0.3, 0.7))
# The fraction of blocks with the flattest spectra, which form another selection.
_WHITEST_FRACTION = 0.15
# Anisotropy is measured on a sample of the blocks below this quantile of texture.
_ANISOTROPY_QUANTILE = 0.4
_ANISOTROPY_BLOCK_COUNT = 512
# In luma, oriented texture accounts for much of the measured anisotropy.
_LUMA_ANISOTROPY_WEIGHT = 0.4
# The noise floor of a brightness is this quantile of the blocks in its bin.
_BRIGHTNESS_BIN_WIDTH = 24
_FLOOR_QUANTILE = 0.15
# The first bands of the low, middle, high and highest frequency groups.
_BAND_GROUP_STARTS = (0, 3, 6, 8)


@dataclass(frozen=True, eq=False)
class BlockStatistics:
    """Statistics on a grid of overlapping blocks. Gray images have zeros for chroma.

    `powers` is rows×columns×3×bands, and `means` is rows×columns×3. `is_valid` excludes the blocks
    that say nothing about the noise: clipped, transparent, or in or beside a constant region.
    """

    powers: Array
    means: Array
    is_valid: Array

    @classmethod
    def from_planes(cls, planes: Array, alpha: Array | None = None) -> BlockStatistics:
        powers = compute_band_powers(planes)
        means = np.zeros(powers.shape[:3], np.float32)
        for channel, plane in enumerate(planes):
            means[..., channel] = _compute_block_means(plane) / np.sqrt(len(planes))
        is_constant = powers[..., _COARSE_BAND_COUNT:].max(axis=(2, 3)) < 1e-3
        is_valid = ~ndimage.maximum_filter(is_constant, 3)
        is_valid &= np.abs(means[..., 0] - 127.5) < 127.5 - _CLIPPING_MARGIN
        if alpha is not None:
            is_valid &= _compute_block_means(alpha == 0) == 0
        return cls(powers, means, is_valid)

    @property
    def brightness_bins(self) -> Array:
        return self.means[..., 0].clip(0, 255) // _BRIGHTNESS_BIN_WIDTH

    def compute_image_features(self) -> Array:
        """The mean log spectra of several selections of smooth blocks, as one vector."""
        log_powers = np.log(self.powers[self.is_valid] + _POWER_FLOOR)
        brightness = self.means[self.is_valid, 0] / 255
        luma, chroma = log_powers[:, 0], log_powers[:, 1:].mean(axis=1)
        texture = luma[:, :-2].sum(axis=1) + chroma[:, :4].sum(axis=1) / 2
        by_texture = np.argsort(texture)
        by_slope = np.argsort(luma[:, :3].mean(axis=1) - luma[:, 3:6].mean(axis=1))
        selections = [_slice_quantiles(by_texture, *bounds) for bounds in _TEXTURE_QUANTILES]
        selections.append(_slice_quantiles(by_slope, 0, _WHITEST_FRACTION))
        # The smoothest blocks overall are those of the brightness with the least noise.
        bins = self.brightness_bins[self.is_valid][by_texture]
        strata = [by_texture[bins == index] for index in np.unique(bins)]
        selections.append(np.hstack([_slice_quantiles(s, 0, _FLOOR_QUANTILE) for s in strata]))
        features = [(log_powers[selections[1], 1] - log_powers[selections[1], 2]).mean(axis=0)]
        for blocks in selections:
            dispersion = luma[blocks, 3:6].mean(axis=1).std()
            features += [luma[blocks].mean(axis=0), chroma[blocks].mean(axis=0)]
            features.append([brightness[blocks].mean(), dispersion])
        return np.concatenate(features, dtype=np.float32)

    def compute_block_features(self, amplitudes: Array) -> Array:
        """Rows×columns×features: each block and its context, relative to 3×bands `amplitudes`."""
        noise_levels = _pool_log_powers(np.square(amplitudes, dtype=np.float32))
        levels = _pool_log_powers(self.powers) - noise_levels
        # The noise floor of the blocks of similar brightness, anywhere in the image.
        bins = self.brightness_bins
        floors = np.zeros_like(levels)
        for index in np.unique(bins[self.is_valid]):
            is_member = bins == index
            valid_levels = levels[is_member & self.is_valid]
            floors[is_member] = np.quantile(valid_levels, _FLOOR_QUANTILE, axis=0)
        log_brightness = np.log(self.means[..., :1].clip(1, 255))
        features = [
            levels,
            ndimage.uniform_filter(levels, (3, 3, 1)),
            ndimage.uniform_filter(ndimage.minimum_filter(levels, (5, 5, 1)), (3, 3, 1)),
            floors,
            np.broadcast_to(noise_levels, levels.shape),
            self.means / 255,
            log_brightness,
            log_brightness - log_brightness[self.is_valid].mean(),
            self.is_valid[..., None],
        ]
        return np.concatenate(features, axis=2, dtype=np.float32)


def measure_flatness(luma: Array, statistics: BlockStatistics) -> float:
    """The median fraction of a valid block's pixels that equal their right and lower neighbors."""
    is_flat = np.zeros(luma.shape, bool)
    is_flat[:-1, :-1] = (luma[:-1, :-1] == luma[1:, :-1]) & (luma[:-1, :-1] == luma[:-1, 1:])
    return float(np.median(_compute_block_means(is_flat)[statistics.is_valid]))


def measure_anisotropy(planes: Array, statistics: BlockStatistics) -> Array:
    """For each channel, the slope of the smoothest blocks' log power against cos 2θ."""
    texture = statistics.powers[statistics.is_valid, 0].sum(axis=1)
    selection = _slice_quantiles(np.argsort(texture), 0, _ANISOTROPY_QUANTILE)
    selection = selection[:: len(selection) // _ANISOTROPY_BLOCK_COUNT + 1]
    corners = np.argwhere(statistics.is_valid)[selection].T * BLOCK_STRIDE
    blocks = sliding_window_view(planes, (BLOCK_SIZE, BLOCK_SIZE), (1, 2))[:, *corners]
    basis = _build_band_transform(BLOCK_SIZE, 1)[0]
    log_powers = np.log(np.square(basis.T @ blocks @ basis).mean(axis=1) + _POWER_FLOOR)
    # The axes hold straight edges and JPEG's block boundaries, and the upper half little noise.
    indices = np.arange(1, BLOCK_SIZE // 2)
    directions = np.cos(2 * np.arctan2(indices[:, None], indices))
    log_powers = log_powers[:, indices[:, None], indices]
    slopes = (log_powers * directions).sum(axis=(1, 2)) / np.square(directions).sum()
    slopes[0] *= _LUMA_ANISOTROPY_WEIGHT
    return slopes


def compute_band_powers(planes: Array) -> Array:
    """Rows×columns×3×bands: the mean squared DCT coefficient of each block in each band."""
    rows, columns = ((side - BLOCK_SIZE) // BLOCK_STRIDE + 1 for side in planes.shape[1:])
    powers = np.zeros((rows, columns, 3, len(FREQUENCIES)), np.float32)
    margin = (_COARSE_BLOCK_SIZE - BLOCK_SIZE // _COARSE_FACTOR) // 2
    for channel, plane in enumerate(planes):
        # Scaling the mean by the factor preserves the power spectral density.
        coarse = _compute_cell_means(plane, _COARSE_FACTOR) * _COARSE_FACTOR
        coarse = np.pad(coarse, margin, mode="reflect")
        coarse_powers = _measure_bands(coarse, _COARSE_BLOCK_SIZE, _COARSE_FACTOR)
        fine_powers = _measure_bands(plane, BLOCK_SIZE, 1)
        powers[:, :, channel] = np.concatenate([coarse_powers, fine_powers], axis=2)
    return powers


def _measure_bands(plane: Array, size: int, factor: int) -> Array:
    basis, band_weights = _build_band_transform(size, factor)
    stride = BLOCK_STRIDE // factor
    blocks = sliding_window_view(plane, (size, size))[::stride, ::stride]

    def measure_rows(rows: slice) -> Array:
        transformed_rows = (blocks[rows].reshape(-1, size) @ basis).reshape(-1, size, size)
        coefficients = (basis.T @ transformed_rows).reshape(-1, blocks.shape[1], size * size)
        return np.square(coefficients, out=coefficients) @ band_weights

    row_ranges = parallel.split_range(len(blocks), _TASK_BLOCK_COUNT // blocks.shape[1])
    return np.concatenate(parallel.map_parallel(measure_rows, row_ranges))


@cache
def _build_band_transform(size: int, factor: int) -> tuple[Array, Array]:
    """The DCT basis, and the size²×bands matrix that averages the coefficients of each band."""
    rows, columns = np.indices((size, size)).reshape(2, -1)
    frequencies = np.hypot(rows, columns) / (2 * size * factor)
    bands = np.arange(len(FREQUENCIES))
    bands = bands[_COARSE_BAND_COUNT:] if factor == 1 else bands[:_COARSE_BAND_COUNT]
    is_member = np.abs(frequencies[:, None] - FREQUENCIES).argmin(axis=1)[:, None] == bands
    # The mean and the two gradients of a block are shading.
    is_member[rows + columns <= 1] = False
    band_weights = is_member / is_member.sum(axis=0)
    return dct(np.eye(size)).astype(np.float32), band_weights.astype(np.float32)


def _compute_cell_means(plane: Array, size: int) -> Array:
    """The means of the complete, non-overlapping size×size cells."""
    rows, columns = (side // size for side in plane.shape)
    cells = plane[: rows * size, : columns * size].reshape(rows, size, columns * size)
    row_means = cells.mean(axis=1, dtype=np.float32).reshape(rows, columns, size)
    return row_means @ np.full(size, 1 / size, np.float32)


def _compute_block_means(plane: Array) -> Array:
    cells = _compute_cell_means(plane, BLOCK_STRIDE)
    return (cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / 4


def _slice_quantiles(order: Array, low: float, high: float) -> Array:
    return order[int(low * len(order)) : int(high * len(order)) + 1]


def _pool_log_powers(powers: Array) -> Array:
    """From …×3×bands to …×8: the log power of luma and chroma in four frequency groups."""
    log_powers = np.add.reduceat(np.log(powers + _POWER_FLOOR), _BAND_GROUP_STARTS, axis=-1)
    log_powers /= np.diff([*_BAND_GROUP_STARTS, len(FREQUENCIES)])
    chroma = (log_powers[..., 1, :] + log_powers[..., 2, :]) / 2
    return np.concatenate([log_powers[..., 0, :], chroma], axis=-1)
