"""The rate-distortion choice of a lossy frame's rectangle.

LZW codes n transparent pixels in about sqrt(2 n) codes, since each string is one pixel longer than
the last. A small change far from the others may not repay the area between them.
"""

import numpy as np

from ...image.frame_difference import Rectangle
from ...numeric import Array

# A run of changed pixels ends one string and starts another.
_CODES_PER_RUN = 1.5
# A smaller saving, in codes, does not repay the time of a second parse.
_MIN_SAVING = 8
_MAX_GAIN = 1e6


def select_rectangle(gains: Array, is_changed: Array) -> Rectangle:
    """The part of a parsed frame to code again, or all of it. It is at least one pixel.

    `gains` is the distortion that each pixel's change removes, in units of one code.
    """
    is_run_start = np.diff(is_changed, axis=1, prepend=False) & is_changed
    # The parse also counts diffused errors, so a change that it made has some value.
    gains = np.clip(gains - _CODES_PER_RUN * is_run_start, 0, _MAX_GAIN, dtype=float) * is_changed
    whole = Rectangle(0, 0, *gains.shape)
    rows, columns = whole.rows, whole.columns
    for _ in range(2):
        rows = _select_span(gains[:, columns].sum(axis=1), columns.stop - columns.start)
        columns = _select_span(gains[rows].sum(axis=0), rows.stop - rows.start)
    rectangle = Rectangle(rows.start, columns.start, rows.stop, columns.stop)
    saving = np.sqrt(2 * whole.area) - np.sqrt(2 * rectangle.area)
    saving -= gains.sum() - rectangle.crop(gains).sum()
    return rectangle if saving > _MIN_SAVING else whole


def _select_span(gains: Array, breadth: int) -> slice:
    """The span of lines with the highest gain, less the cost of its area."""
    indices = np.flatnonzero(gains)
    if not len(indices):
        return slice(0, 1)
    totals = np.cumsum(gains[indices])
    first, last = 0, len(indices) - 1
    # The cost is concave, so each end is optimized from the widest span inward.
    for _ in range(2):
        areas = breadth * (indices[first:] - indices[first] + 1)
        last = first + int(np.argmax(totals[first:] - np.sqrt(2 * areas)))
        areas = breadth * (indices[last] - indices[: last + 1] + 1)
        first = int(np.argmax((gains[indices] - totals)[: last + 1] - np.sqrt(2 * areas)))
    return slice(int(indices[first]), int(indices[last]) + 1)
