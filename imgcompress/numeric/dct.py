"""The orthonormal DCT-II along the last axis, by FFT. Importing SciPy's would cost 0.2 s."""

import numpy as np

from . import Array


def dct(values: Array) -> Array:
    length = values.shape[-1]
    spectrum = np.fft.rfft(values.astype(np.float64), 2 * length)[..., :length]
    return (spectrum * _compute_twiddle_factors(length)).real


def inverse_dct(coefficients: Array) -> Array:
    length = coefficients.shape[-1]
    spectrum = coefficients * _compute_twiddle_factors(length).conj()
    spectrum[..., 0] *= 2  # The inverse real FFT counts every term twice except DC.
    return np.fft.irfft(spectrum, 2 * length)[..., :length] * length


def _compute_twiddle_factors(length: int) -> Array:
    frequencies = np.arange(length)
    normalization = np.sqrt(np.where(frequencies, 2, 1) / length)
    return np.exp(-0.5j * np.pi * frequencies / length) * normalization
