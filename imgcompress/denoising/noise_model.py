"""The noise model: a power spectrum for each channel, scaled by a map of local gains.

A sensor's noise is white. Demosaicing, noise reduction, sharpening and JPEG then filter it, and the
tone curve makes it depend on brightness. Uniform white noise is the simplest case.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..numeric import Array

# The knots of the radial spectrum, in cycles per pixel.
FREQUENCIES = np.array([0.025, 0.045, 0.07, 0.11, 0.17, 0.24, 0.33, 0.44, 0.58])
# The grid of overlapping blocks on which noise is estimated.
BLOCK_SIZE = 16
BLOCK_STRIDE = 8
_FFT_SIZE = 64
# Relative to the largest amplitude. It keeps covariance matrices invertible in float32.
_MIN_RELATIVE_AMPLITUDE = 0.01
# The fraction of its peak amplitude that a camera's noise has lost near the Nyquist frequency.
_TYPICAL_ROLLOFF = 0.7
# These apply to such noise, and were chosen for PSNR on real and simulated cameras: the factor for
# each channel, and the reduction of the gains' exponent.
_INFLATION_FACTORS = np.array([1.17, 1.4, 1.4])
_GAIN_COMPRESSION = 0.4
# The white noise that is added, relative to the middle bands, and its limit for each channel. JPEG
# artifacts do not grow with the noise beyond the quantizer step.
_WHITE_FLOOR_RATIO = 0.85
_MAX_WHITE_FLOORS = np.array([7.5, 5, 5])
_MIDDLE_BANDS = slice(2, 5)
# Streaks concentrate their power in a narrower angle than cos 2θ describes.
_STREAK_INFLATION = 0.55


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Zero-mean Gaussian noise that is independent between the opponent color channels.

    `amplitudes` is channels×FREQUENCIES: the square root of the power spectral density, which for
    white noise equals sigma. `gains` is rows×columns×channels, with `gain_spacing` pixels between
    its entries. For each channel, the power is multiplied by exp(`anisotropy` · cos 2θ), where θ is
    the angle of a frequency from the horizontal; vertical streaks have a positive value.
    """

    amplitudes: Array
    gains: Array
    anisotropy: Array
    gain_spacing: float = BLOCK_STRIDE

    @classmethod
    def from_sigma(cls, sigma: float, channel_count: int) -> NoiseModel:
        amplitudes = np.full((channel_count, len(FREQUENCIES)), float(sigma))
        return cls(amplitudes, np.ones((1, 1, channel_count), np.float32), np.zeros(channel_count))

    @property
    def sigma(self) -> float:
        """The standard deviation of one sample at gain 1, over all channels."""
        return math.sqrt(self._compute_power_spectra().mean())

    @property
    def nonflatness(self) -> Array:
        """For each channel: 0 for white noise, and 1 for the low-pass noise of a camera."""
        rolloffs = 1 - self.amplitudes[:, -2] / (self.amplitudes.max(axis=1) + 1e-12)
        return np.square(np.minimum(rolloffs / _TYPICAL_ROLLOFF, 1))

    def scale(self, factors: float | Array) -> NoiseModel:
        """Multiply the amplitudes by `factors`, which broadcast to channels×FREQUENCIES."""
        return replace(self, amplitudes=self.amplitudes * factors)

    def with_uniform_gain(self) -> NoiseModel:
        return replace(self, gains=np.ones_like(self.gains[:1, :1]))

    def inflate_correlated_noise(self, value_span: float = 255) -> NoiseModel:
        """The noise that the filter should assume; white noise is unchanged.

        Overlapping patches share correlated noise, which then resembles signal. Noise reduction
        and JPEG also leave sparse artifacts, which exceed a threshold set by their mean power.
        `value_span` is the part of the 0..255 scale that the data uses.
        """
        nonflatness = self.nonflatness[:, None]
        factors = _INFLATION_FACTORS[: len(nonflatness), None] ** nonflatness
        factors *= 1 + _STREAK_INFLATION * nonflatness * np.square(self.anisotropy[:, None])
        middle_amplitudes = self.amplitudes[:, _MIDDLE_BANDS].mean(axis=1, keepdims=True)
        max_floors = _MAX_WHITE_FLOORS[: len(factors), None] * value_span / 255
        white_floor = nonflatness * np.minimum(_WHITE_FLOOR_RATIO * middle_amplitudes, max_floors)
        gains = self.gains ** np.float32(1 - _GAIN_COMPRESSION * nonflatness[0, 0])
        return replace(
            self, amplitudes=np.hypot(self.amplitudes * factors, white_floor), gains=gains
        )

    def downscale(self) -> NoiseModel:
        """The noise of the image at half its width and height."""
        amplitudes = [np.interp(FREQUENCIES / 2, FREQUENCIES, row) / 2 for row in self.amplitudes]
        return replace(self, amplitudes=np.array(amplitudes), gain_spacing=self.gain_spacing / 2)

    def get_gains(self, rows: Array, columns: Array) -> Array:
        """…×channels: the gains at the given pixel coordinates."""
        row_indices, column_indices = (
            (coordinates / self.gain_spacing - 0.5).astype(np.intp).clip(0, count - 1)
            for coordinates, count in zip((rows, columns), self.gains.shape, strict=False)
        )
        return self.gains[row_indices, column_indices]

    def compute_patch_covariances(self, size: int) -> Array:
        """Channels×size²×size²: the noise covariance of a flattened patch at gain 1."""
        spectra = self._compute_power_spectra()
        spectra = np.maximum(spectra, spectra.max() * _MIN_RELATIVE_AMPLITUDE**2)
        autocovariances = np.fft.ifft2(spectra).real.astype(np.float32)
        rows, columns = np.indices((size, size)).reshape(2, -1)
        return autocovariances[:, rows[:, None] - rows, columns[:, None] - columns]

    def _compute_power_spectra(self) -> Array:
        axis = np.fft.fftfreq(_FFT_SIZE)
        radii = np.hypot(axis[:, None], axis)
        spectra = np.square([np.interp(radii, FREQUENCIES, row) for row in self.amplitudes])
        directions = np.cos(2 * np.arctan2(axis[:, None], axis))
        factors = np.exp(self.anisotropy[:, None, None] * directions)
        return spectra * factors / factors.mean(axis=(1, 2), keepdims=True)
