"""Correction of the bias toward gray that clipping at black and white gives to noisy samples."""

import numpy as np
from scipy.special import ndtr

from ..image.pixels import get_dtype_max, split_row_bands
from ..numeric import Array
from .noise_model import NoiseModel

# With fewer samples at a limit, it is the extreme of unclipped data.
_MIN_CLIPPED_COUNT = 16
# The distance of a true value from a limit, in sigmas, and the mean distance of its clipped
# samples. Beyond the last entry the bias is negligible.
_TRUE_DISTANCES = np.linspace(0, 3, 61)
_NORMAL_DENSITIES = np.exp(-np.square(_TRUE_DISTANCES) / 2) / np.sqrt(2 * np.pi)
_CLIPPED_DISTANCES = _TRUE_DISTANCES * ndtr(_TRUE_DISTANCES) + _NORMAL_DENSITIES


def correct_clipping_bias(estimate: Array, pixels: Array, noise: NoiseModel) -> None:
    """Correct the H×W×C `estimate` of the noisy `pixels` in place. It is on the 0..255 scale."""
    sigma = noise.sigma
    max_distance = sigma * noise.gains.max() * _CLIPPED_DISTANCES[-1]
    for limit, direction, clipped_value in ((0, 1, 0), (255, -1, get_dtype_max(pixels.dtype))):
        if np.count_nonzero(pixels == clipped_value) < _MIN_CLIPPED_COUNT:
            continue
        for rows in split_row_bands(estimate):
            band = estimate[rows]
            distances = direction * (band - limit)
            indices = np.nonzero(distances < max_distance)
            sigmas = sigma * noise.get_gains(indices[0] + rows.start, indices[1])[:, 0]
            biases = np.interp(
                distances[indices] / sigmas,
                _CLIPPED_DISTANCES,
                _CLIPPED_DISTANCES - _TRUE_DISTANCES,
                right=0,
            )
            band[indices] -= direction * sigmas * biases
