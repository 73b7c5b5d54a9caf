"""Error diffusion: it renders tones with a small palette, and removes banding with a large one."""

from functools import reduce

import numpy as np

from ..numeric import Array, parallel
from ._diffuse import diffuse_error
from .constraints import LOCKED, RemapConstraints
from .dither_settings import OPPONENT_AXES, DitherSettings
from .gamut import create_gamut_table, map_to_gamut
from .histogram import unpack_colors
from .ordered_dither import dither_ordered
from .perception import ACTIVITY_LEVELS, RGB_MODEL

_STRIP_ROW_COUNT = 256
# Each strip starts this many rows early, so that its diffused error has reached a steady state.
_WARMUP_ROW_COUNT = 16
# The diffused fraction of the error. All of it would add noise and bytes, and draw stray dots next
# to colors that are outside the gamut. A coarse palette needs more, to keep its tones.
_MAX_STRENGTH = 0.9
_MAX_COARSE_STRENGTH = 0.96
_MAX_FINE_STRENGTH = 0.6
# In units of the palette's RMS error: the activity that halves the strength.
_HALF_STRENGTH_ACTIVITY = 4.0
# The same units: the largest norm of the diffused error, at intensity 0 and at intensity 1.
_ERROR_LIMITS = (2.5, 30.0)
# The weight of luma in the choice of an entry, for texture and for flat areas. It moves the noise
# to chroma, and prevents stray dots of another brightness.
_TEXTURE_LUMA_WEIGHT = 1.5
_FLAT_LUMA_WEIGHT = 8.0
_HALF_LUMA_WEIGHT_ACTIVITY = 3
# The second-order term of mixing, at full linearity. It is 0.6 for physically linear light.
_MAX_CURVATURE = 0.45
# Shorter runs are the antialiasing of text, where dots would be noise.
_MIN_LINE_LENGTH = 12


def compute_dither_strengths(strength: float, activity: Array, rms_error: float) -> Array:
    """The fraction of the diffused error that each pixel adds. Activity masks a smaller error."""
    relative_activity = np.arange(ACTIVITY_LEVELS) / (_HALF_STRENGTH_ACTIVITY * max(rms_error, 1))
    return (strength * _MAX_STRENGTH / (1 + relative_activity**4)).astype(np.float32).take(activity)


def dither_by_diffusion(
    constraints: RemapConstraints, colors: Array, nearest_indices: Array, settings: DitherSettings
) -> Array:
    """H×W indices into the K×4 RGBA `colors`."""
    strengths, luma_weights = _create_activity_tables(settings)
    limit = max(settings.rms_error, 1) * float(
        np.interp(settings.intensity**2, (0, 1), _ERROR_LIMITS)
    )
    curvature = _MAX_CURVATURE * settings.linearity
    gamut_table = create_gamut_table(colors) if settings.has_limited_gamut else None
    entries = RGB_MODEL.to_centers(colors)
    indices = np.empty_like(nearest_indices)
    is_locked = np.empty(indices.shape, bool)

    def dither_strip(rows: slice) -> None:
        padded_rows = slice(max(rows.start - _WARMUP_ROW_COUNT, 0), rows.stop)
        activity, flags = constraints.compute_activity_and_flags(padded_rows)
        rgba = unpack_colors(constraints.pack_rows(padded_rows))
        if gamut_table:
            rgba = map_to_gamut(rgba, gamut_table)
        strip_indices = nearest_indices[padded_rows].copy()
        diffuse_error(
            rgba,
            activity,
            flags,
            strengths,
            luma_weights,
            entries,
            OPPONENT_AXES,
            curvature,
            limit,
            strip_indices,
        )
        indices[rows] = strip_indices[rows.start - padded_rows.start :]
        is_locked[rows] = flags[rows.start - padded_rows.start :] & LOCKED

    parallel.map_parallel(dither_strip, parallel.split_range(len(indices), _STRIP_ROW_COUNT))
    if settings.has_limited_gamut and (is_line := _find_thin_lines(is_locked)).any():
        # Most of a thin line's error goes to its locked neighbors, so a faint one would vanish.
        pattern = dither_ordered(constraints, colors, nearest_indices, settings, "blue-noise")
        np.copyto(indices, pattern, where=is_line)
    return indices


def _find_thin_lines(is_locked: Array) -> Array:
    """The unlocked pixels of horizontal and vertical lines, one or two thick, in locked areas."""
    is_line = np.zeros_like(is_locked)
    for locked, line in ((is_locked, is_line), (is_locked.T, is_line.T)):
        if locked.shape[1] >= _MIN_LINE_LENGTH and locked.any():
            padded = np.pad(locked, ((2, 2), (0, 0)))
            above, below = padded[1:-3], padded[3:-1]
            is_thin = ~locked & ((above & (below | padded[4:])) | (below & padded[:-4]))
            start_count = locked.shape[1] - _MIN_LINE_LENGTH + 1
            windows = [
                np.s_[:, offset : offset + start_count] for offset in range(_MIN_LINE_LENGTH)
            ]
            is_start = reduce(np.logical_and, (is_thin[window] for window in windows))
            for window in windows:
                line[window] |= is_start
    return is_line


def _create_activity_tables(settings: DitherSettings) -> tuple[Array, Array]:
    """The diffusion strength and the luma weight for each activity."""
    activity, intensity = np.arange(ACTIVITY_LEVELS), settings.intensity
    # Gamut mapping leaves no error that could build up, so all of it can be diffused.
    coarse_strength = 1 if settings.has_limited_gamut else _MAX_COARSE_STRENGTH
    max_strength = np.interp(settings.linearity, (0, 1), (coarse_strength, _MAX_STRENGTH))
    max_strength = np.interp(intensity, (0, 1), (_MAX_FINE_STRENGTH, max_strength))
    strength = settings.strength * float(max_strength) / _MAX_STRENGTH
    masking_error = settings.rms_error / max(1 - intensity, 1e-3)
    flatness = 1 / (1 + (activity / _HALF_LUMA_WEIGHT_ACTIVITY) ** 2)
    luma_weights = np.interp(flatness, (0, 1), (_TEXTURE_LUMA_WEIGHT, _FLAT_LUMA_WEIGHT))
    min_exponent = 0 if settings.has_limited_gamut else 0.5
    luma_weights **= intensity * np.interp(settings.linearity, (0, 1), (min_exponent, 1))
    return compute_dither_strengths(strength, activity, masking_error), luma_weights.astype(
        np.float32
    )
