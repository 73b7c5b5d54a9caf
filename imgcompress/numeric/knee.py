"""Knee point detection."""

import numpy as np
from numpy.typing import ArrayLike


def find_knee(costs: ArrayLike, gains: ArrayLike) -> int:
    """The index of the point farthest above the chord of a rising curve; the last if none is.

    This is the criterion of Satopää et al.'s Kneedle (2011).
    """
    x, y = np.asarray(costs, float), np.asarray(gains, float)
    heights = y - np.interp(x, x[[0, -1]], y[[0, -1]])
    return int(heights.argmax()) if heights.max() > 1e-9 * np.ptp(y) else len(x) - 1
