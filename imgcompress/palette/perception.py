"""The perceptual model: a color distance, and a masking weight for each pixel.

Colors map to points whose squared Euclidean distance is the visible error. The mean squared error
over black and over white equals the error over mid-gray plus 3/4 of the squared alpha difference,
so alpha is an ordinary fourth axis. Color under alpha 0 has no cost, and edges get no halo.
"""

import numpy as np

from ..numeric import Array

MID_GRAY = 127.5
_ALPHA_SCALE = np.sqrt(3) / 2
# The fourth coordinate of an opaque color.
OPAQUE = np.float32(255 * _ALPHA_SCALE)
MIN_OPAQUE = np.float32(OPAQUE - 0.1)

# Spatial activity is an integer below ACTIVITY_LEVELS. FLAT means that all 4 neighbors are equal.
FLAT = 0
ACTIVITY_LEVELS = 32
LUMA_COEFFICIENTS = np.array([0.3, 0.6, 0.1])
# The fraction of the error that is measured in luma, where edges and banding are most visible.
_LUMA_FRACTION = 0.25
# Texture masks error, so a pixel's weight falls with its activity by this exponent.
_MASKING_EXPONENT = 0.24
# Higher activity is edges and text, which would lose their color at a still lower weight.
_MAX_MASKING_ACTIVITY = 10


class PerceptualModel:
    """The color transform and the masking weights. `strength=0` gives plain squared error."""

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength
        luma_fraction = strength * _LUMA_FRACTION
        luma_metric = np.outer(LUMA_COEFFICIENTS, LUMA_COEFFICIENTS)
        metric = (1 - luma_fraction) * np.eye(3) + luma_fraction * 3 * luma_metric
        self._transform = np.linalg.cholesky(metric).T.astype(np.float32)
        self._inverse_transform = np.linalg.inv(self._transform)
        activity = np.minimum(np.arange(ACTIVITY_LEVELS), _MAX_MASKING_ACTIVITY)
        self.activity_weights = (1 + activity**2 / 10) ** (-strength * _MASKING_EXPONENT)

    def to_points(self, rgba: Array, dimensions: int) -> Array:
        """M×4 colors as M×`dimensions` points. `dimensions=3` requires opaque colors."""
        channels = rgba.T.astype(np.float32, order="C")
        channels[:3] -= MID_GRAY
        if dimensions == 4:
            channels[:3] *= channels[3] / 255
            channels[3] *= OPAQUE / 255
        channels[:3] = self._transform @ channels[:3]
        return channels[:dimensions].T

    def to_centers(self, rgba: Array) -> Array:
        """A palette in the 4×K layout that the kernels read."""
        return np.ascontiguousarray(self.to_points(rgba, 4).T)

    def to_float_colors(self, points: Array) -> Array:
        """The RGBA color of each point, on 0..255. Only alpha is rounded."""
        colors = np.full((len(points), 4), 255.0)
        rgb = points[:, :3] @ self._inverse_transform.T
        if points.shape[1] == 4:
            colors[:, 3:] = alpha = np.clip(np.rint(points[:, 3:] / _ALPHA_SCALE), 0, 255)
            rgb = rgb * 255 / np.maximum(alpha, 1)
        colors[:, :3] = np.clip(rgb + MID_GRAY, 0, 255)
        return colors

    def to_colors(self, points: Array) -> Array:
        """The nearest 8-bit RGBA color to each point."""
        return round_colors(self.to_float_colors(points))


# Its points are premultiplied RGB around mid-gray, and alpha.
RGB_MODEL = PerceptualModel(strength=0)


def round_colors(rgba: Array) -> Array:
    """N×4 colors as uint8. Colors with alpha 0 become black."""
    # The first rounding keeps the channels of a gray equal when it lies between two integers.
    return (np.rint(np.round(rgba, 2)) * (rgba[:, 3:] > 0)).astype(np.uint8)


def compute_luma(rgba: Array) -> Array:
    return rgba[:, :3] @ LUMA_COEFFICIENTS


def compute_activity(packed_colors: Array) -> Array:
    """The spatial activity of H×W packed colors: the mean absolute luma gradient in 3×3, plus 1.

    It is FLAT only where a pixel equals its four neighbors.
    """
    padded = np.pad(packed_colors, 1, mode="edge")
    # R + 2G + B + 4A, so that alpha edges count too.
    channel_sum = padded & 0xFF
    channel_sum += (padded >> 7) & 0x1FE
    channel_sum += (padded >> 16) & 0xFF
    channel_sum += (padded >> 22) & 0x3FC
    luma = channel_sum.astype(np.int16)
    dx, dy = np.abs(luma[:, 1:] - luma[:, :-1]), np.abs(luma[1:] - luma[:-1])
    dx, dy = dx[:, 1:] + dx[:, :-1], dy[1:] + dy[:-1]
    total = dx[:-2] + dx[1:-1] + dx[2:] + dy[:, :-2] + dy[:, 1:-1] + dy[:, 2:]
    mean_gradient = np.minimum(total // 48, ACTIVITY_LEVELS - 2).astype(np.uint8)
    differs = (packed_colors != padded[1:-1, 2:]) | (packed_colors != padded[1:-1, :-2])
    differs |= (packed_colors != padded[2:, 1:-1]) | (packed_colors != padded[:-2, 1:-1])
    return (mean_gradient + 1) * differs
