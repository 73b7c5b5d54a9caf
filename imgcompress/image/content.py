"""What a picture shows: a photo or synthetic content, and a subject on a plain background."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..numeric import Array
from .pixels import to_dtype

# In a synthetic picture, over this fraction of the pixels equals its neighbor. Most photos stay
# under 0.25, and screenshots over 0.6.
_MIN_REPEAT_FRACTION = 0.35
# A smooth photo repeats as many, but also has steps of at most `_MAX_SMALL_STEP` levels: under 1.6
# repeats for each such step, where icons have over 2 and screenshots over 9.
_MIN_REPEATS_PER_SMALL_STEP = 1.8
_MAX_SMALL_STEP = 3
# The background is found in blocks of this size, from every nth pixel. Up to the second number of
# the other blocks represent the subject.
_BLOCK_SIZE = 16
_PIXEL_STEP = 4
_MAX_SAMPLE_BLOCK_COUNT = 1500


class Subject(NamedTuple):
    """The part of a picture that is not background: its fraction of the area, and its kind."""

    area_fraction: float
    is_photo: bool


def find_subject(pixels: Array) -> Subject | None:
    """The subject of H×W×C `pixels`, if all four corners have the same solid color."""
    row_count, column_count = (side // _BLOCK_SIZE for side in pixels.shape[:2])
    if min(row_count, column_count) < 3:
        return None
    covered = pixels[: row_count * _BLOCK_SIZE, : column_count * _BLOCK_SIZE]
    levels = to_dtype(covered[::_PIXEL_STEP, ::_PIXEL_STEP], np.uint8).astype(np.int16)
    is_background = np.abs(levels - levels[0, 0]) <= _MAX_SMALL_STEP
    cells = is_background.reshape(row_count, _BLOCK_SIZE // _PIXEL_STEP, column_count, -1)
    is_subject = ~cells.all(axis=(1, 3))
    if is_subject[[0, 0, -1, -1], [0, -1, 0, -1]].any() or not is_subject.any():
        return None
    origins = np.argwhere(is_subject) * _BLOCK_SIZE
    origins = origins[:: len(origins) // _MAX_SAMPLE_BLOCK_COUNT + 1]
    blocks = sliding_window_view(covered, (_BLOCK_SIZE, _BLOCK_SIZE), (0, 1))[*origins.T]
    sample = np.vstack(np.moveaxis(blocks, 1, -1))
    return Subject(float(is_subject.mean()), not is_synthetic(sample))


def is_synthetic(pixels: Array) -> bool:
    """Whether H×W×C `pixels` have the exact repeats that lossless coding needs, on either axis."""
    levels = to_dtype(pixels, np.uint8).astype(np.int16)
    return any(_has_exact_repeats(np.abs(np.diff(levels, axis=axis))) for axis in (1, 0))


def _has_exact_repeats(differences: Array) -> bool:
    steps = differences.max(axis=2)
    repeat_count = np.count_nonzero(steps == 0)
    small_step_count = np.count_nonzero(steps <= _MAX_SMALL_STEP) - repeat_count
    min_count = max(
        _MIN_REPEAT_FRACTION * steps.size, _MIN_REPEATS_PER_SMALL_STEP * small_step_count
    )
    return bool(repeat_count > min_count)
