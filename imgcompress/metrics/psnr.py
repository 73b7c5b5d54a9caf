"""Mean squared error and peak signal-to-noise ratio."""

import math
from collections.abc import Callable

from ..numeric import Array, parallel
from .compositing import composite_pairs

# Pixels in a band of rows, so that its float copies stay in the cache.
_BAND_PIXEL_COUNT = 1 << 16


def average_pixel_error(
    reference: Array, distorted: Array, compute_mean_error: Callable[[Array, Array], float]
) -> float:
    """The mean of a per-pixel error over bands of rows, and over compositing backgrounds."""
    height, width = reference.shape[:2]

    def sum_rows(rows: slice) -> float:
        pairs = composite_pairs(reference[rows], distorted[rows])
        errors = [compute_mean_error(*pair) for pair in pairs]
        return sum(errors) / len(errors) * (rows.stop - rows.start)

    bands = parallel.split_range(height, _BAND_PIXEL_COUNT // width)
    return sum(parallel.map_parallel(sum_rows, bands)) / height


def compute_mse(reference: Array, distorted: Array) -> float:
    """The mean squared error over all samples, on the 0..255 scale."""

    def compute_band_mse(first: Array, second: Array) -> float:
        differences = (first - second).ravel()
        return float(differences @ differences) / differences.size

    return average_pixel_error(reference, distorted, compute_band_mse)


def mse_to_psnr(mse: float) -> float:
    """PSNR in dB; infinite for an error of 0."""
    return 10 * math.log10(255**2 / mse) if mse else math.inf


def psnr_to_mse(psnr: float) -> float:
    return 255**2 / 10 ** (psnr / 10)
