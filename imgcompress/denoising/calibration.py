"""Calibration of nearly white noise against the highest bands, where signal is weakest.

They measure such noise more exactly than the networks predict it. Each correction fades out as a
channel's spectrum becomes low-pass, because JPEG and noise reduction then dominate those bands.
"""

from dataclasses import replace

import numpy as np

from ..numeric import Array
from .block_statistics import BlockStatistics
from .noise_model import NoiseModel

_FIRST_MEASURED_BAND = 6
# The smooth blocks are those below this quantile of luma power in the bands of texture.
_SMOOTH_QUANTILE = 0.4
_TEXTURE_BANDS = slice(2, 5)
# Limits each correction, because fine texture also reaches the highest bands.
_FACTOR_RANGE = (0.85, 1.7)
# Between these ratios of its lowest to its highest amplitude, a spectrum comes to count as white.
_WHITE_FLATNESS_RANGE = (0.55, 0.75)


def calibrate_white_noise(noise: NoiseModel, statistics: BlockStatistics) -> NoiseModel:
    """Correct the spectrum, and then the gains of each brightness, to a mean square of 1."""
    is_valid, bins = statistics.is_valid, statistics.brightness_bins
    factors = _measure_factors(noise, statistics, is_valid)
    factors[:, :_FIRST_MEASURED_BAND] = factors[:, _FIRST_MEASURED_BAND, None]
    noise = replace(noise, amplitudes=_flatten_white_spectra(noise.amplitudes * factors))
    gains = noise.gains.copy()
    for index in np.unique(bins[is_valid]):
        is_member = bins == index
        gains[is_member] *= _measure_factors(noise, statistics, is_member & is_valid)[:, -1]
    rms_gains = np.sqrt(np.square(gains[is_valid]).mean(axis=0))
    return replace(noise, gains=gains / rms_gains).scale(rms_gains[:, None])


def _measure_factors(noise: NoiseModel, statistics: BlockStatistics, is_selected: Array) -> Array:
    """Channels×bands: measured over predicted amplitude, in the smooth ones of some blocks."""
    powers = statistics.powers[is_selected, : len(noise.amplitudes)]
    texture = powers[:, 0, _TEXTURE_BANDS].sum(axis=1)
    is_smooth = texture <= np.quantile(texture, _SMOOTH_QUANTILE)
    predicted_powers = np.square(noise.gains[is_selected][is_smooth, :, None] * noise.amplitudes)
    factors = np.sqrt(np.median(powers[is_smooth] / (predicted_powers + 1e-6), axis=0))
    return factors.clip(*_FACTOR_RANGE) ** (1 - noise.nonflatness[:, None])


def _flatten_white_spectra(amplitudes: Array) -> Array:
    """Replace each nearly flat spectrum with its mean, because the ripple is prediction error."""
    flatness = amplitudes.min(axis=1, keepdims=True) / (amplitudes.max(1, keepdims=True) + 1e-12)
    weights = np.interp(flatness, _WHITE_FLATNESS_RANGE, (0, 1))
    return amplitudes + weights * (amplitudes.mean(axis=1, keepdims=True) - amplitudes)
