"""The hue distance: a color difference that tells whether a viewer would use another color name.

It has the form of CIE94 (CIE 116-1995). Lightness has a low weight, and the tolerances follow the
lower of the two chromas, so that a color which turns gray is far and a duller shade is near.
"""

import numpy as np

from ..numeric import Array

# From this distance on, two colors have different names: blue ink and gray ink, red and orange.
# Chosen on charts and scanned notes.
HUE_CHANGE_DISTANCE = 14.0
# The hue of a more transparent color depends on the background.
MIN_HUE_ALPHA = 160
# Up to this chroma, a color is black, gray or white.
MAX_NEUTRAL_CHROMA = 8
# A tint is within 14° of the hue angle of its base color.
_MIN_TINT_COSINE = 0.97
_MIN_BASE_CHROMA_RATIO = 0.98
# CIE94's parametric factor kL. Darker and lighter shades of a color keep its name.
_LIGHTNESS_FACTOR = 3.5

_SRGB_VALUES = np.arange(256) / 255
_SRGB_TO_LINEAR = np.where(
    _SRGB_VALUES <= 0.04045, _SRGB_VALUES / 12.92, ((_SRGB_VALUES + 0.055) / 1.055) ** 2.4
).astype(np.float32)
# Linear sRGB to XYZ, with each row divided by its D65 white value.
_LINEAR_TO_XYZ = np.array(
    [[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]], np.float32
)
_XYZ_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)


def to_lab_chroma(rgba: Array) -> Array:
    """4×N rows of CIELAB L*, a*, b* and C*, for N×4 uint8 colors. Alpha is ignored."""
    xyz = _LINEAR_TO_XYZ @ _SRGB_TO_LINEAR.take(rgba.T[:3])
    lab = _XYZ_TO_LAB @ np.where(xyz > 0.008856, np.cbrt(xyz) - 16 / 116, 7.787 * xyz)
    return np.vstack([lab, np.sqrt(lab[1] ** 2 + lab[2] ** 2)])


def compute_hue_distance(first: Array, second: Array) -> Array:
    """The distance between results of `to_lab_chroma`, whose other axes broadcast."""
    lightness, a, b, chroma = np.square(first - second)
    min_chroma = np.minimum(first[3], second[3])
    hue = np.maximum(a + b - chroma, 0)
    return np.sqrt(
        lightness / _LIGHTNESS_FACTOR**2
        + chroma / (1 + 0.09 * min_chroma) ** 2
        + hue / (0.8 + 0.015 * min_chroma) ** 2
    )


def is_tint_of(tint: Array, base: Array) -> Array:
    """Whether `base` has the hue angle of `tint` and at least its chroma; both as above."""
    cosine = (tint[1] * base[1] + tint[2] * base[2]) / np.maximum(tint[3] * base[3], 1e-6)
    is_chromatic = tint[3] > MAX_NEUTRAL_CHROMA
    return is_chromatic & (cosine > _MIN_TINT_COSINE) & (base[3] > _MIN_BASE_CHROMA_RATIO * tint[3])


def is_hue_changed(original_colors: Array, new_colors: Array) -> Array:
    """For two N×4 arrays of RGBA colors, whether each pair has different names."""
    distances = compute_hue_distance(to_lab_chroma(original_colors), to_lab_chroma(new_colors))
    return distances >= HUE_CHANGE_DISTANCE


def find_compatible_entries(colors: Array) -> Array:
    """K×K bool: whether two of K×4 `colors` have the same name."""
    lab = to_lab_chroma(colors)
    return compute_hue_distance(lab[:, :, None], lab[:, None]) < HUE_CHANGE_DISTANCE
