"""The distortion models of the lossy remaps: color axes, and weights for blocks of 2×2 pixels.

The distortion of a pixel is `luma` × (luma error)² + `chroma` × (red error² + blue error²), on the
axes of the model's `to_points`. An alpha error has the weight of luma.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...image.color_profiles import srgb_to_linear
from ...numeric import Array
from ..histogram import pack_colors
from ..perception import MID_GRAY, PerceptualModel, compute_activity

# XYB's Y is close to the cube root of this mix of linear R, G and B, plus a bias.
_LUMA_COEFFICIENTS = np.array([0.265, 0.657, 0.078])
_OPSIN_BIAS = 0.0038
_INVERSE_ITERATION_COUNT = 14

# The constants of Ssimulacra2Model minimize the PNG size at scores of 70 and 80 on crops of eight
# photos, with a penalty on the loss of PSNR. Those that are marked "visual" were set at 3× zoom.
_LUMA_SCALE = 1.6
_RED_AXIS = 0.7 * np.array([1, -1, 0])
_BLUE_AXIS = 0.86 * np.array([-0.3, -0.7, 1])
# A weight that no texture masks. It bounds the loss of PSNR.
_BASE_WEIGHT = 0.1
_DETAIL_WEIGHT = 0.75
_CHROMA_WEIGHT = 0.45
# The variances, in squared code values, that halve the sensitivity to fine and to coarse errors.
_DETAIL_MASKING_VARIANCE = 78
_COARSE_MASKING_VARIANCE = 47
_MASKING_EXPONENT = 0.77
# An edge masks only by this multiple of the gradient energy along it. Visual.
_ALONG_EDGE_FACTOR = 10
# The weight of a straight edge, and the gradient energy from which it applies. The score misses
# ragged edges, and this term costs 2% of the size. Visual.
_EDGE_WEIGHT = 0.5
_MIN_EDGE_ENERGY = 30


class BlockWeights(NamedTuple):
    """Arrays of ceil(H / 2) × ceil(W / 2). Only the ratios between weights have a meaning.

    `lowpass_fraction` is the part of `luma` that applies only to the error's low frequencies.
    """

    luma: Array
    chroma: Array
    lowpass_fraction: Array


class DistortionModel(PerceptualModel, ABC):
    """A perceptual model whose axes are luma, red, blue and alpha."""

    # Whether the model gains from moving error to high frequencies.
    shapes_noise: bool

    @abstractmethod
    def compute_weights(self, pixels: Array) -> BlockWeights:
        """The weights of H×W×C uint8 `pixels`, which may be a strip of an image."""

    def _set_axes(self, axes: Array) -> None:
        self._transform = axes.astype(np.float32)
        self._inverse_transform = np.linalg.inv(self._transform)


class SquaredErrorModel(DistortionModel):
    """The distance and masking of `PerceptualModel(strength)`, which stay close to PSNR."""

    shapes_noise = False

    def __init__(self, strength: float) -> None:
        super().__init__(strength)
        basis = np.linalg.qr(np.column_stack([_LUMA_COEFFICIENTS, _RED_AXIS, _BLUE_AXIS]))[0]
        scales = np.linalg.norm(self._transform @ basis, axis=0)
        self._set_axes((basis * scales).T)

    def compute_weights(self, pixels: Array) -> BlockWeights:
        activity = compute_activity(pack_colors(pixels))
        weights = downsample(self.activity_weights.astype(np.float32).take(activity))
        return BlockWeights(weights, weights, np.zeros_like(weights))


class Ssimulacra2Model(DistortionModel):
    """A quadratic approximation of SSIMULACRA2, with a term that keeps edges straight.

    The score divides the luma error by the local variance, at full resolution and mostly at 1/4
    and 1/8 of it.
    """

    shapes_noise = True

    def __init__(self) -> None:
        super().__init__()
        # With luma approximated as linear, which is where `to_float_colors` starts.
        self._set_axes(np.array([_LUMA_SCALE * _LUMA_COEFFICIENTS, _RED_AXIS, _BLUE_AXIS]))

    def to_points(self, rgba: Array, dimensions: int) -> Array:
        points = super().to_points(rgba, dimensions)
        points[:, 0] = _LUMA_SCALE * _compute_luma(rgba if dimensions == 4 else rgba[:, :3])
        return points

    def to_float_colors(self, points: Array) -> Array:
        alpha = super().to_float_colors(points)[:, 3:]
        estimate = points.astype(float)
        # Adding gray changes only the luma, at a slope near 1, so this iteration converges.
        for _ in range(_INVERSE_ITERATION_COUNT):
            rgb = estimate[:, :3] @ self._inverse_transform.T * 255 / np.maximum(alpha, 1)
            luma = _to_luma(
                srgb_to_linear(np.maximum(rgb + MID_GRAY, 0) / 255) @ _LUMA_COEFFICIENTS
            )
            estimate[:, 0] += points[:, 0] - _LUMA_SCALE * luma * alpha[:, 0] / 255
        return super().to_float_colors(estimate)

    def compute_weights(self, pixels: Array) -> BlockWeights:
        luma = _compute_luma(pixels)
        block_luma = downsample(luma)
        energy, directed_energy = _compute_structure_tensor(luma)
        texture = np.minimum(energy, _ALONG_EDGE_FACTOR * np.abs(energy - directed_energy))
        detail = (1 + texture / _DETAIL_MASKING_VARIANCE) ** -_MASKING_EXPONENT
        edge = directed_energy / (energy + _MIN_EDGE_ENERGY)
        coarse, coarse_luma = np.zeros_like(block_luma), block_luma
        for factor in (2, 4):
            coarse_luma = downsample(coarse_luma)
            variance = np.abs(blur(coarse_luma**2, 4) - blur(coarse_luma, 4) ** 2)
            coarse += upsample(
                0.5 / (1 + variance / _COARSE_MASKING_VARIANCE), factor, coarse.shape
            )
        coarse **= _MASKING_EXPONENT
        total = _BASE_WEIGHT + _DETAIL_WEIGHT * detail + _EDGE_WEIGHT * edge * edge * edge + coarse
        return BlockWeights(total, _BASE_WEIGHT + _CHROMA_WEIGHT * np.sqrt(coarse), coarse / total)


def downsample(plane: Array) -> Array:
    """The means of 2×2 blocks over the first two axes. An odd last row or column is repeated."""
    for _ in range(2):
        if len(plane) % 2:
            plane = np.concatenate([plane, plane[-1:]])
        plane = (plane[::2] + plane[1::2]).swapaxes(0, 1)
    return plane / 4


def upsample(plane: Array, factor: int, shape: tuple[int, ...]) -> Array:
    """Repeat each element `factor` times along the first two axes, and crop to `shape`."""
    return plane.repeat(factor, axis=1)[:, : shape[1]].repeat(factor, axis=0)[: shape[0]]


def blur(plane: Array, pass_count: int = 1) -> Array:
    """Apply the binomial filter [1, 2, 1] / 4 along the first two axes, `pass_count` times."""
    for _ in range(2 * pass_count):
        padded = np.concatenate([plane[:1], plane, plane[-1:]])
        sums = padded[:-1] + padded[1:]
        plane = (sums[:-1] + sums[1:]).swapaxes(0, 1)
    return plane / 16**pass_count


def _to_luma(luminance: Array) -> Array:
    """XYB's Y, scaled to -127.5..127.5."""
    black, white = np.cbrt(_OPSIN_BIAS), np.cbrt(1 + _OPSIN_BIAS)
    return 255 * (np.cbrt(luminance + _OPSIN_BIAS) - black) / (white - black) - MID_GRAY


# Each channel's term of a 16-bit luminance, and the luma of their sum.
_LUMINANCE_TERMS = np.rint(
    np.outer(65535 * _LUMA_COEFFICIENTS, srgb_to_linear(np.arange(256) / 255))
).astype(np.intp)
_LUMAS = _to_luma(np.arange(_LUMINANCE_TERMS[:, -1].sum() + 1) / 65535).astype(np.float32)


def _compute_luma(colors: Array) -> Array:
    """The luma of uint8 `colors` with 1 to 4 channels on the last axis, premultiplied by alpha."""
    channel_count = colors.shape[-1]
    channels = range(3) if channel_count >= 3 else [0, 0, 0]
    red, green, blue = (
        terms.take(colors[..., c]) for terms, c in zip(_LUMINANCE_TERMS, channels, strict=True)
    )
    luma = _LUMAS.take(red + green + blue)
    return luma if channel_count % 2 else luma * (colors[..., -1] / np.float32(255))


def _compute_structure_tensor(luma: Array) -> tuple[Array, Array]:
    """For each block, the mean of the tensor's eigenvalues and half their difference."""
    padded = np.pad(luma, ((0, 1), (0, 1)), mode="edge")
    # Diagonal differences (the Roberts cross) share a center, and need no wider support.
    first, second = padded[1:, 1:] - padded[:-1, :-1], padded[1:, :-1] - padded[:-1, 1:]
    a, b, c = (
        blur(downsample(x * y)) for x, y in [(first, first), (second, second), (first, second)]
    )
    return (a + b) / 2, np.sqrt((a - b) ** 2 / 4 + c * c)
