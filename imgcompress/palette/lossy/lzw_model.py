"""The distortion model of the lossy LZW coder, and its budgets for each effort.

The constants minimize the size at equal SSIMULACRA2 on parts of two videos.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...image.color_profiles import srgb_to_linear
from ...image.frame_difference import Rectangle, unpack_pixels
from ...numeric import Array
from ...validation import Effort
from .weights import BlockWeights, DistortionModel, Ssimulacra2Model, upsample

# Linear sRGB to cone signals, and their bias, from ISO/IEC 18181-1. Responses span 0..255.
_CONE_MATRIX = np.array(
    [[0.30, 0.622, 0.078], [0.23, 0.692, 0.078], [0.24342, 0.20477, 0.55181]], np.float32
)
_CONE_BIAS = 0.0038
_BLACK_RESPONSE = math.cbrt(_CONE_BIAS)
_RESPONSE_SCALE = 255 / (math.cbrt(1 + _CONE_BIAS) - _BLACK_RESPONSE)
_LINEAR_VALUES = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
# Y, X and B - Y, each with its weight.
_OPPONENT_AXES = np.array([[0.8, 0.8, 0], [7.8, -7.8, 0], [-1.45, -1.45, 2.9]], np.float32)

# The fractions of the error that are diffused. That of luma grows where texture masks fine noise.
_LUMA_FEEDBACK = 0.35
_MASKED_LUMA_FEEDBACK = 0.4
_CHROMA_FEEDBACK = 0.4
_DITHER_FEEDBACK = 0.85
# Any error in a flat area shows as a speck or a trail.
_FLAT_WEIGHT = 4
# The ranges of 3×3 pixels, in 8-bit code values, of a sharp edge and of a smooth area, and the
# greatest distance between the two in text.
_MIN_SHARP_RANGE = 24
_MAX_SMOOTH_RANGE = 4
_SHARP_RADIUS = 6
# The score barely sees a wrong glyph or a lost pointer, so λ over the weight of such an outline is
# at most this. Set by eye. Beyond the second λ, which only a size limit needs, they degrade too.
_MAX_OUTLINE_LAMBDA = 80
MAX_PROTECTED_LAMBDA = 1500
_OUTLINE_CHROMA_RATIO = 0.3
# The context around a rectangle that its weights depend on, and the grid of the coarsest weights.
_CONTEXT_RADIUS = 16
_ALIGNMENT = 8


class LzwPreset(NamedTuple):
    """The hypotheses kept at each pixel, and the colors with which a new string may start."""

    beam_size: int
    root_count: int


LZW_PRESETS: dict[Effort, LzwPreset] = {
    "fast": LzwPreset(beam_size=4, root_count=4),
    "default": LzwPreset(beam_size=12, root_count=8),
    "best": LzwPreset(beam_size=48, root_count=24),
}


class PixelTargets(NamedTuple):
    """The 3×H×W colors to approximate, on the axes of the model, with H×W weights and feedback."""

    points: Array
    luma_weights: Array
    chroma_weights: Array
    luma_feedback: Array
    is_flat: Array

    def weight_errors(self, differences: Array) -> Array:
        """The distortion of each pixel, for 3×H×W `differences` from `points`."""
        luma, red, blue = np.square(differences)
        return self.luma_weights * luma + self.chroma_weights * (red + blue)


class LzwModel(DistortionModel):
    """The masking of `Ssimulacra2Model`, with errors in the XYB color space of the score itself.

    On saturated video, linear chroma axes lower the score that 256 colors can reach by 2 points.
    """

    shapes_noise = True

    def __init__(self) -> None:
        super().__init__()
        self._set_axes(_OPPONENT_AXES)
        self._masking_model = Ssimulacra2Model()

    def to_points(self, rgba: Array, dimensions: int) -> Array:
        channels = np.empty((4, len(rgba)), np.float32)
        responses = np.matmul(_CONE_MATRIX, _LINEAR_VALUES.take(rgba[:, :3].T), out=channels[:3])
        responses += _CONE_BIAS
        # NumPy vectorizes these two functions, and not its cube root.
        np.log(responses, out=responses)
        responses /= 3
        np.exp(responses, out=responses)
        responses -= _BLACK_RESPONSE
        responses *= _RESPONSE_SCALE
        channels[3] = rgba[:, 3]
        return super().to_points(channels.T, dimensions)

    def to_float_colors(self, points: Array) -> Array:
        colors = super().to_float_colors(points)
        signals = (colors[:, :3] / _RESPONSE_SCALE + _BLACK_RESPONSE) ** 3 - _CONE_BIAS
        linear = signals @ np.linalg.inv(_CONE_MATRIX).T
        colors[:, :3] = np.interp(linear, _LINEAR_VALUES, np.arange(256))
        return colors

    def compute_weights(self, pixels: Array) -> BlockWeights:
        luma, chroma, lowpass_fraction = self._masking_model.compute_weights(pixels)
        return BlockWeights(luma**1.25, 1.6 * chroma**0.8, lowpass_fraction)


@dataclass(frozen=True)
class LzwSettings:
    """`dither` (0..1) sets a minimum for the diffused fraction of the error."""

    model: DistortionModel
    preset: LzwPreset
    dither: float = 0.0

    @property
    def chroma_feedback(self) -> float:
        return max(_CHROMA_FEEDBACK * self.model.shapes_noise, _DITHER_FEEDBACK * self.dither)

    def compute_targets(
        self, context: Array, rectangle: Rectangle, rd_lambda: float
    ) -> PixelTargets:
        """The targets in `rectangle` of a frame, whose `get_context_rectangle` is `context`."""
        extent = get_context_rectangle(rectangle)
        luma, chroma, lowpass_fraction = (
            rectangle.crop(upsample(plane, 2, context.shape), extent)
            for plane in self.model.compute_weights(unpack_pixels(context))
        )
        is_flat = rectangle.crop(_find_flat_pixels(context), extent)
        gains = 1 + np.float32(_FLAT_WEIGHT - 1) * is_flat
        feedback = (
            _LUMA_FEEDBACK * self.model.shapes_noise + _MASKED_LUMA_FEEDBACK * lowpass_fraction
        )
        is_sharp = rectangle.crop(_find_sharp_pixels(context), extent)
        outline_weight = min(rd_lambda, MAX_PROTECTED_LAMBDA) / _MAX_OUTLINE_LAMBDA
        min_weights = is_sharp * np.float32(outline_weight)
        return PixelTargets(
            to_point_planes(rectangle.crop(context, extent), self.model),
            np.maximum(luma * gains, min_weights),
            np.maximum(chroma * gains, _OUTLINE_CHROMA_RATIO * min_weights),
            np.maximum(feedback, _DITHER_FEEDBACK * self.dither),
            is_flat,
        )


def to_point_planes(packed: Array, model: DistortionModel) -> Array:
    """Packed colors on the three color axes of `model`, which become a new first axis."""
    return model.to_points(unpack_pixels(packed).reshape(-1, 4), 3).T.reshape(3, *packed.shape)


def get_context_rectangle(rectangle: Rectangle) -> Rectangle:
    """The pixels that the weights in `rectangle` depend on. It may extend beyond the frame."""
    top, left = (
        max(side - _CONTEXT_RADIUS, 0) // _ALIGNMENT * _ALIGNMENT for side in rectangle[:2]
    )
    return Rectangle(top, left, *(side + _CONTEXT_RADIUS for side in rectangle[2:]))


def _find_flat_pixels(packed: Array) -> Array:
    padded = np.pad(packed, 1, mode="edge")
    is_flat = (packed == padded[1:-1, 2:]) & (packed == padded[1:-1, :-2])
    return is_flat & (packed == padded[2:, 1:-1]) & (packed == padded[:-2, 1:-1])


def _find_sharp_pixels(packed: Array) -> Array:
    planes = np.ascontiguousarray(np.moveaxis(unpack_pixels(packed), -1, 0))
    ranges = (_filter(np.maximum, planes, 1) - _filter(np.minimum, planes, 1)).max(axis=0)
    is_near_smooth = _filter(np.maximum, ranges <= _MAX_SMOOTH_RANGE, _SHARP_RADIUS)
    return is_near_smooth & (ranges >= _MIN_SHARP_RANGE)


def _filter(combine: np.ufunc, planes: Array, radius: int) -> Array:
    """The minimum or maximum in a square around each element, over the last two axes."""
    planes = planes.copy()
    for _ in range(radius):
        planes[..., 1:, :] = combine(planes[..., 1:, :], planes[..., :-1, :])
        planes[..., :-1, :] = combine(planes[..., 1:, :], planes[..., :-1, :])
        planes[..., 1:] = combine(planes[..., 1:], planes[..., :-1])
        planes[..., :-1] = combine(planes[..., 1:], planes[..., :-1])
    return planes
