"""The parameters that the dither's palette fit and its remap share."""

import math
from dataclasses import dataclass

import numpy as np

from .perception import LUMA_COEFFICIENTS

# Rows that map premultiplied RGB and alpha to luma, red-green, blue-yellow and alpha.
OPPONENT_AXES = np.array(
    [
        [*(math.sqrt(3) * LUMA_COEFFICIENTS), 0],
        [0.707, -0.707, 0, 0],
        [-0.408, -0.408, 0.816, 0],
        [0, 0, 0, 1],
    ],
    np.float32,
)

# Between these color counts, the dither changes from rendering tones to only removing banding,
# since its noise costs bytes and a large palette has little tone error.
_MAX_FULL_INTENSITY_COLORS = 64
_ZERO_INTENSITY_COLORS = 256
# Between these RMS errors, entries change from mixing partly in linear light to mixing in sRGB
# values. Linear light is what the eye averages, but it darkens a coarse pattern at high zoom.
_FULL_LINEARITY_ERROR = 5.0
_ZERO_LINEARITY_ERROR = 16.0


@dataclass(frozen=True)
class DitherSettings:
    """`strength` is the caller's, in 0..1. `rms_error` is that of the nearest-color remap."""

    strength: float
    color_count: int
    rms_error: float
    is_fixed_palette: bool = False

    @property
    def intensity(self) -> float:
        """From 0, which removes banding in smooth areas, to 1, which renders every tone."""
        octave_count = math.log(_ZERO_INTENSITY_COLORS / _MAX_FULL_INTENSITY_COLORS)
        return min(math.log(_ZERO_INTENSITY_COLORS / self.color_count) / octave_count, 1)

    @property
    def linearity(self) -> float:
        """From 0 to 1: the weight of the corrections for linear light and for visible noise."""
        error_range = (_FULL_LINEARITY_ERROR, _ZERO_LINEARITY_ERROR)
        return float(np.interp(self.rms_error, error_range, (1, 0)))

    @property
    def has_limited_gamut(self) -> bool:
        """Whether the palette may be far from the image's colors, as that of a display is."""
        return self.is_fixed_palette and self.intensity == 1
