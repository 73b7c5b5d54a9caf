"""The choice between the global palette and a local one, for each frame of a GIF."""

import numpy as np

from ...image.frame_difference import pack_pixels
from ...numeric import Array
from ...numeric.kmeans.bisecting import bisect_clusters
from ...numeric.kmeans.problem import KMeansProblem
from ..fit import Palette
from ..perception import PerceptualModel

# The pixels that a palette is fitted to and judged on.
SAMPLE_SIZE = 6000

_ITERATION_COUNT = 2
_BITS_PER_ENTRY = 24
# A local palette rarely removes more than this fraction of the global one's error.
_MAX_GAIN = 0.7
# The last local palette is the start of the next fit if its error is below this ratio to the
# global palette's. Otherwise the scene has changed.
_MAX_REUSE_RATIO = 0.9


class LocalPaletteSelector:
    """Fits palettes of the size of an opaque global `palette`, with its pinned colors first."""

    def __init__(self, palette: Palette, model: PerceptualModel) -> None:
        self._model = model
        self._pinned_colors = palette.colors[palette.is_pinned]
        self._global_centers = model.to_points(palette.colors, 3)
        self._last_centers: Array | None = None

    def select_palette(self, points: Array, weights: Array, scales: Array) -> Array | None:
        """The packed colors of a local palette, or None if it does not repay its color table.

        The cost in bits of an error at one of the N×3 `points` is its square times its weight,
        after the axes are multiplied by `scales`.
        """
        pinned_count, color_count = len(self._pinned_colors), len(self._global_centers)
        if len(points) < color_count or pinned_count == color_count:
            return None
        problem = KMeansProblem(points * scales, weights, pinned_count)
        global_cost = problem.compute_inertia(self._global_centers * scales)
        table_cost = _BITS_PER_ENTRY * color_count
        if _MAX_GAIN * global_cost < table_cost:
            return None
        centers = None if self._last_centers is None else self._last_centers * scales
        if centers is None or problem.compute_inertia(centers) > _MAX_REUSE_RATIO * global_cost:
            labels = np.zeros(len(points), np.intp)
            labels = bisect_clusters(problem.points, weights, labels, color_count - pinned_count)
            pinned_centers = self._model.to_points(self._pinned_colors, 3) * scales
            centers = np.pad(pinned_centers, ((0, int(labels.max()) + 1), (0, 0)))
            centers = problem.update_centers(labels + pinned_count, centers)
        centers = problem.run_lloyd(centers, _ITERATION_COUNT)
        self._last_centers = centers / scales
        if global_cost - problem.compute_inertia(centers) < table_cost:
            return None
        colors = self._model.to_colors(self._last_centers[pinned_count:])
        return pack_pixels(np.vstack([self._pinned_colors, colors]))


def sample_pixels(mask: Array) -> tuple[tuple[Array, ...], int]:
    """The rows and columns of evenly spaced pixels of `mask`, and how many each one stands for."""
    indices = np.flatnonzero(mask)
    # An odd step does not select the same columns in each row of the usual even widths.
    step = len(indices) // SAMPLE_SIZE | 1
    return np.divmod(indices[::step], mask.shape[1]), step
