"""Conversion between RGB or gray pixels and planes in an opponent color space."""

import math

import numpy as np

from ..image.pixels import split_row_bands, to_float255
from ..numeric import Array

# Orthonormal, so white noise keeps its sigma: luma, red minus blue, and magenta minus green.
_OPPONENT_BASIS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_RANGE_QUANTILES = (0.005, 0.995)
_RANGE_SAMPLE_COUNT = 200_000


def to_planes(pixels: Array) -> Array:
    basis = _get_basis(pixels.shape[2])
    planes = np.empty((len(basis), *pixels.shape[:2]), np.float32)
    for rows in split_row_bands(pixels):
        planes[:, rows] = np.tensordot(basis, to_float255(pixels[rows]), (1, 2))
    return planes


def from_planes(planes: Array) -> Array:
    """H×W×C float32 samples on the 0..255 scale, not clipped."""
    samples = planes.reshape(len(planes), -1).T @ _get_basis(len(planes))
    return samples.reshape(*planes.shape[1:], len(planes))


def find_value_range(pixels: Array) -> tuple[float, float]:
    """The range of the samples on the 0..255 scale, without outliers such as stars."""
    step = max(math.isqrt(pixels.size // _RANGE_SAMPLE_COUNT), 1)
    low, high = np.quantile(to_float255(pixels[::step, ::step]), _RANGE_QUANTILES)
    return float(low), float(high)


def _get_basis(channel_count: int) -> Array:
    return (_OPPONENT_BASIS if channel_count == 3 else np.eye(1)).astype(np.float32)
