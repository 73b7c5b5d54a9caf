"""The encoder's model of distortion: its color axes, and λ for each subband and patch.

The format has one quantizer step and no quantization matrix. A perceptual encoder can therefore
weight the channels through their axes, but frequencies and regions only through the λ of RDOQ.
"""

from dataclasses import dataclass, field

import numpy as np

from ...image.pixels import to_float255
from ...numeric import Array, parallel
from ...numeric.svd import truncated_svd
from .patches import COLOR_AXIS_ONE
from .pyramid import PyramidLevel
from .quantization import LagrangeMultipliers

# Color axes are fitted to about this many local differences. Those with a squared norm above the
# saturation count less, because the rate grows only with the logarithm of the energy.
_AXIS_SAMPLE_COUNT = 50_000
_AXIS_ENERGY_SATURATION = 400

# Masking uses the local variance of block means of this side, which is the scale that SSIMULACRA2
# weights most. Three binomial passes approximate its Gaussian window.
_MASKING_BLOCK_SIZE = 4
_MASKING_BLUR_PASS_COUNT = 3
# SSIMULACRA2's stabilizing constant C2, as a variance on the 0..255 scale.
_MASKING_VARIANCE_FLOOR = 41
# The variance at which masking leaves λ unchanged.
_NEUTRAL_VARIANCE = 100
_MASKING_BAND_HEIGHT = 64 * _MASKING_BLOCK_SIZE
# Scales the chroma λ of a patch with protected pixels, so that RDOQ is close to plain rounding.
_PROTECTED_LAMBDA_FACTOR = 0.25


@dataclass(frozen=True)
class FrequencyWeighting:
    """The factor (1 + (f / `corner_frequency`)²)^`exponent` on λ, for f in cycles per pixel."""

    corner_frequency: float = 1.0
    exponent: float = 0.0
    max_factor: float = 1.0

    def compute_factors(self, frequencies: Array) -> Array:
        factors = (1 + np.square(frequencies / self.corner_frequency)) ** self.exponent
        return np.minimum(factors, self.max_factor)


@dataclass(frozen=True, eq=False)
class Tuning:
    """The encoder's choices for one objective.

    Squared error is measured after `color_matrix` is applied to RGB. `rd_lambda` is in squared
    quantizer steps for a bit. The λ of luma grows with the local variance to the power
    `masking_exponent`. `filter_strength` scales the least-squares restoration filter.

    `chroma_gain` makes the chroma step finer by that factor, for the patches that contain the flat
    indices `protected_pixels`. In the other patches, a larger λ offsets it.
    """

    color_matrix: Array
    rd_lambda: float
    luma_weighting: FrequencyWeighting = FrequencyWeighting()
    chroma_weighting: FrequencyWeighting = FrequencyWeighting()
    masking_exponent: float = 0.0
    filter_strength: float = 1.0
    chroma_gain: float = 1.0
    protected_pixels: Array = field(default_factory=lambda: np.zeros(0, np.intp))

    def compute_color_axes(self, colors: Array) -> Array:
        """The fixed-point principal axes of local color differences, one in each column."""
        channel_count = colors.shape[2]
        color_matrix = self.color_matrix if channel_count == 3 else np.eye(1)
        stride = max(int(np.sqrt(colors[..., 0].size / _AXIS_SAMPLE_COUNT)), 1)
        differences = to_float255(colors[2::stride, 2::stride])
        differences -= to_float255(colors[:-2:stride, :-2:stride])
        differences = differences.reshape(-1, channel_count) @ color_matrix.T
        energies = np.square(differences).sum(axis=1, keepdims=True)
        differences /= np.sqrt(1 + energies / _AXIS_ENERGY_SATURATION)
        # The identity rows keep an axis defined when the image has no detail along it.
        samples = np.vstack([differences, np.eye(channel_count)])
        axes = truncated_svd(samples, channel_count).right.T
        axes[:, 1:] /= self.chroma_gain
        return np.rint(np.linalg.solve(color_matrix, axes) * COLOR_AXIS_ONE).astype(int)

    def compute_multipliers(
        self, levels: list[PyramidLevel], colors: Array
    ) -> list[LagrangeMultipliers]:
        """The λ of each level of the pyramid of `colors`, finest first."""
        uniform_factors: Array = np.ones(1, np.float32)
        multipliers = []
        patch_side = 1
        for level in levels:
            patch_side *= level.bases.patch_size
            channels, vertical, horizontal = level.bases.scan_order.T
            frequencies = np.hypot(vertical, horizontal) / (2 * patch_side)
            luma_factors = self.luma_weighting.compute_factors(frequencies)
            chroma_factors = self.chroma_weighting.compute_factors(frequencies)
            lambdas = self.rd_lambda * np.where(channels == 0, luma_factors, chroma_factors)
            masking_factors = uniform_factors
            if self.masking_exponent and level is levels[0]:
                masking_factors = _compute_masking(colors, patch_side) ** self.masking_exponent
            protection_factors = uniform_factors
            if len(self.protected_pixels):
                grid = np.full(level.bases.labels.shape, self.chroma_gain**2, np.float32)
                rows, columns = np.divmod(self.protected_pixels, colors.shape[1])
                grid[rows // patch_side, columns // patch_side] = _PROTECTED_LAMBDA_FACTOR
                protection_factors = grid.ravel()
            patch_factors = [masking_factors, protection_factors, protection_factors]
            multipliers.append(LagrangeMultipliers(lambdas.astype(np.float32), patch_factors))
        return multipliers


PSNR_TUNING = Tuning(color_matrix=np.eye(3), rd_lambda=0.14)
# Found by coordinate descent on file size at SSIMULACRA2 70 to 80, on six photos. The rows of the
# matrix are luma, red-green and blue-yellow.
PERCEPTUAL_TUNING = Tuning(
    color_matrix=np.array([[0.47, 1.13, 0.14], [0.61, -0.61, 0.0], [-0.35, -0.35, 0.70]]),
    rd_lambda=0.1,
    luma_weighting=FrequencyWeighting(corner_frequency=0.16, exponent=0.7, max_factor=4),
    chroma_weighting=FrequencyWeighting(corner_frequency=0.05, exponent=0.7, max_factor=8),
    masking_exponent=0.4,
    filter_strength=0.65,
)


def _compute_masking(colors: Array, patch_size: int) -> Array:
    """The relative luma variance of each patch. It is a harmonic mean, so flat parts dominate."""
    green = colors[..., colors.shape[2] // 2]
    bands = parallel.map_parallel(
        lambda rows: _average_blocks(to_float255(green[rows]), _MASKING_BLOCK_SIZE),
        parallel.split_range(len(green), _MASKING_BAND_HEIGHT),
    )
    luma = np.vstack(bands)
    variances = np.maximum(_blur_binomial(luma * luma) - np.square(_blur_binomial(luma)), 0)
    weights = (_NEUTRAL_VARIANCE + _MASKING_VARIANCE_FLOOR) / (variances + _MASKING_VARIANCE_FLOOR)
    return 1 / _average_blocks(weights, patch_size // _MASKING_BLOCK_SIZE).ravel()


def _average_blocks(plane: Array, size: int) -> Array:
    padded = np.pad(plane, [(0, -side % size) for side in plane.shape], mode="edge")
    rows = padded.reshape(-1, size, padded.shape[1]).sum(axis=1)
    return np.add.reduce([rows[:, offset::size] for offset in range(size)]) / size**2


def _blur_binomial(plane: Array) -> Array:
    plane = np.pad(plane, _MASKING_BLUR_PASS_COUNT, mode="edge")
    for _ in range(_MASKING_BLUR_PASS_COUNT):
        plane = plane[:-2] + 2 * plane[1:-1] + plane[2:]
        plane = (plane[:, :-2] + 2 * plane[:, 1:-1] + plane[:, 2:]) / 16
    return plane
