"""Removal of hot pixels, which the low-rank filter would keep as signal."""

import numpy as np

from ..image.pixels import split_row_bands, to_float255
from ..numeric import Array

# A hot sample exceeds its 8 neighbors by this many sigmas, and by this fraction of the image's
# range. The lens spreads a star or a highlight over several pixels.
_MIN_EXCESS_SIGMAS = 6
_MIN_EXCESS_FRACTION = 0.2
# In color, the other channels exceed their neighbors' median by less than this fraction of that
# excess. In gray, the range of the neighbors is less than it.
_MAX_CONTEXT_FRACTION = 0.25
_NEIGHBOR_ROWS = np.array([-1, -1, -1, 0, 0, 1, 1, 1])
_NEIGHBOR_COLUMNS = np.array([-1, 0, 1, -1, 1, -1, 0, 1])


def remove_hot_pixels(pixels: Array, sigma: float, value_range: float) -> Array:
    """`pixels` with each hot sample replaced by its neighbors' median; a copy if there is any.

    `sigma` and `value_range` are on the 0..255 scale.
    """
    if min(pixels.shape[:2]) < 3:
        return pixels
    min_excess = max(_MIN_EXCESS_SIGMAS * sigma, _MIN_EXCESS_FRACTION * value_range)
    padded = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    repaired = pixels
    for band in split_row_bands(pixels):
        samples = to_float255(padded[band.start : band.stop + 2])
        rows, columns, channels, medians = _find_hot_samples(samples, min_excess)
        if len(rows):
            repaired = pixels.copy() if repaired is pixels else repaired
            source = (
                rows + band.start + _NEIGHBOR_ROWS[medians],
                columns + _NEIGHBOR_COLUMNS[medians],
            )
            repaired[rows + band.start - 1, columns - 1, channels] = padded[*source, channels]
    return repaired


def _find_hot_samples(samples: Array, min_excess: float) -> tuple[Array, Array, Array, Array]:
    """The row, column and channel of each hot interior sample, and its median neighbor's index."""
    horizontal_maxima = np.maximum(samples[1:-1, :-2], samples[1:-1, 2:])
    is_candidate = samples[1:-1, 1:-1] - horizontal_maxima > min_excess
    rows, columns, channels = np.unravel_index(np.flatnonzero(is_candidate), is_candidate.shape)
    rows, columns = rows + 1, columns + 1
    centers = samples[rows, columns]
    neighbors = samples[rows[:, None] + _NEIGHBOR_ROWS, columns[:, None] + _NEIGHBOR_COLUMNS]
    candidates = np.arange(len(rows))
    channel_neighbors = neighbors[candidates, :, channels]
    excesses = centers[candidates, channels] - channel_neighbors.max(axis=1)
    if samples.shape[2] == 1:
        context = np.ptp(channel_neighbors, axis=1)
    else:
        context = np.sort(centers - np.median(neighbors, axis=1), axis=1)[:, -2]
    is_hot = (excesses > min_excess) & (context < _MAX_CONTEXT_FRACTION * excesses)
    medians = np.argsort(channel_neighbors[is_hot], axis=1, kind="stable")[:, 4]
    return rows[is_hot], columns[is_hot], channels[is_hot], medians
