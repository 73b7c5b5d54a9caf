"""Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004)."""

import numpy as np

from ..numeric import Array, parallel
from .compositing import composite_pairs

WINDOW_SIZE = 7
# The paper's stabilizing constants, for a dynamic range of 255.
_C1 = (0.01 * 255) ** 2
_C2 = (0.03 * 255) ** 2
# A tile fits the cache, and is large enough that threads seldom wait for the GIL.
_TILE_HEIGHT = 96
_TILE_WIDTH = 768


def compute_ssim(reference: Array, distorted: Array) -> float:
    """SSIM with scikit-image's defaults (a uniform 7×7 window), averaged over channels.

    The window shrinks to fit a smaller image.
    """
    window_height, window_width = (min(WINDOW_SIZE, side) for side in reference.shape[:2])
    row_count = reference.shape[0] - window_height + 1
    column_count = reference.shape[1] - window_width + 1

    def sum_band(rows: slice) -> float:
        total = 0.0
        for columns in parallel.split_range(column_count, _TILE_WIDTH):
            tile = (
                slice(rows.start, rows.stop + window_height - 1),
                slice(columns.start, columns.stop + window_width - 1),
            )
            pairs = composite_pairs(reference[tile], distorted[tile])
            sums = [_sum_tile(*pair, window_height, window_width) for pair in pairs]
            total += sum(sums) / len(sums)
        return total

    bands = parallel.split_range(row_count, _TILE_HEIGHT)
    return sum(parallel.map_parallel(sum_band, bands)) / (row_count * column_count)


def _sum_tile(first: Array, second: Array, window_height: int, window_width: int) -> float:
    """The sum of SSIM over the windows of a tile, averaged over channels."""
    height, width, channel_count = first.shape
    # In terms of s = a + b and d = a - b, SSIM needs four window sums instead of five.
    terms = np.empty((4, height, width, channel_count), np.float32)
    np.add(first, second, out=terms[0])
    np.subtract(first, second, out=terms[1])
    terms[0] -= 255  # Centering reduces the rounding error of the squares.
    np.square(terms[:2], out=terms[2:])
    sums = _compute_window_sums(terms.reshape(4, -1), window_height, width * channel_count)
    sums = _compute_window_sums(sums, window_width, channel_count)

    # Index 0 is s and index 1 is d. Both arrays are scaled by powers of the window area.
    area = window_height * window_width
    squared_means, variances = np.square(sums[:2]), sums[2:]
    variances *= area
    variances -= squared_means
    variances[0] += 2 * _C2 * area * max(area - 1, 1)
    np.square(sums[0] + 255 * area, out=squared_means[0])
    squared_means[0] += 2 * _C1 * area * area
    # The last windows of each row wrap into the next row; they are computed and then discarded.
    scores = np.empty((height - window_height + 1, width * channel_count), np.float32)
    np.divide(
        (squared_means[0] - squared_means[1]) * (variances[0] - variances[1]),
        (squared_means[0] + squared_means[1]) * (variances[0] + variances[1]),
        out=scores.ravel()[: sums.shape[1]],
    )
    return float(scores[:, : (width - window_width + 1) * channel_count].sum()) / channel_count


def _compute_window_sums(rows: Array, length: int, stride: int) -> Array:
    """Along each row, the sums of `length` values that are `stride` apart, by doubling."""
    if length == 1:
        return rows
    half_sums = _compute_window_sums(rows, length // 2, stride)
    shift = length // 2 * stride
    if length % 2 == 0:
        return half_sums[:, :-shift] + half_sums[:, shift:]
    sums = half_sums[:, : -shift - stride] + half_sums[:, shift:-stride]
    sums += rows[:, 2 * shift :]
    return sums
