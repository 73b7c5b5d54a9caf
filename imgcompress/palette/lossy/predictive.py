"""A remap for dense texture, in which few matches exist: differential coding of the indices.

PNG's Sub filter stores each index minus the one to its left. The palette is a lattice of luma
levels × chroma classes, so that a small change of color is the same few differences anywhere in
it, and their Huffman codes are short.
"""

import copy

import numpy as np

from ...numeric import Array, parallel
from ...numeric.kmeans.bisecting import bisect_clusters
from ...numeric.kmeans.problem import compute_cluster_means
from ..histogram import pack_colors, unpack_colors
from ._trellis import ENTRY_COUNT, SURVIVOR_COUNT, search_rows
from .layouts import BLOCK_WEIGHTS
from .strip import update_bias
from .weights import DistortionModel, blur, downsample, upsample

# An entry's index is its luma level × this + its chroma class.
_CLASS_COUNT = 16
# The range of the luma levels.
_LUMA_PERCENTILES = (0.05, 99.95)
_STRIP_ROW_COUNT = 128
# The fractions of a row's error that go to the next. More shows as streaks in smooth areas.
_LUMA_DIFFUSION = 0.5
_CHROMA_DIFFUSION = 0.25
# An entry moves by this fraction of the way to the mean of its pixels. Above 1, passes oscillate.
_REFIT_STEP = 0.9


class PredictiveRemap:
    """Each `refine` chooses the indices of opaque `pixels`, then their code lengths and colors."""

    def __init__(self, pixels: Array, model: DistortionModel) -> None:
        self._model = model
        points = model.to_points(unpack_colors(pack_colors(pixels)).reshape(-1, 4), 3)
        self._points = np.ascontiguousarray(points).reshape(*pixels.shape[:2], 3)
        self._weights = model.compute_weights(pixels)
        self._centers = _create_lattice(self._points)
        self._bias: Array | float = 0.0
        self.indices = np.zeros(pixels.shape[:2], np.uint8)
        # Until the first pass, a difference costs more bits the more levels and classes it spans.
        differences = np.arange(ENTRY_COUNT).astype(np.int8) / _CLASS_COUNT
        level_changes = np.rint(differences)
        class_changes = np.abs(differences - level_changes) * _CLASS_COUNT
        self._residual_bits = 2 + np.abs(level_changes) + np.minimum(2 * class_changes, 5)

    @property
    def colors(self) -> Array:
        return self._model.to_colors(self._centers)

    def copy(self) -> PredictiveRemap:
        """A remap that continues from this state without changing it."""
        return copy.copy(self)

    def refine(self, rd_lambda: float) -> None:
        """One pass, in which a bit is worth `rd_lambda` squared error at the average weight."""
        luma, chroma, lowpass_fraction = self._weights
        blocks = np.zeros(luma.shape, BLOCK_WEIGHTS)
        scale = 1 / (rd_lambda * float(luma.mean()))
        blocks["luma"], blocks["chroma"] = luma * scale, chroma * scale
        targets = self._points.copy()
        if self._model.shapes_noise:
            blocks["luma_gain"] = _LUMA_DIFFUSION * lowpass_fraction
            blocks["chroma_gain"] = _CHROMA_DIFFUSION
        if isinstance(self._bias, np.ndarray):
            targets += upsample(self._bias, 2, targets.shape)
        centers = np.ascontiguousarray(self._centers.T)
        bits = np.tile(self._residual_bits, 2).astype(np.float32)
        indices = np.empty_like(self.indices)

        def search_strip(rows: slice) -> None:
            # The zeroed first survivors are index 0 at no cost, which the filter predicts there.
            survivors = np.zeros((indices.shape[1] + 1, SURVIVOR_COUNT), np.int32)
            costs, weights = np.empty(ENTRY_COUNT, np.int32), blocks[rows.start // 2 :]
            search_rows(targets[rows], weights, centers, bits, costs, survivors, indices[rows])

        parallel.map_parallel(search_strip, parallel.split_range(len(indices), _STRIP_ROW_COUNT))
        self.indices = indices
        # The pseudocount gives an unused difference a finite cost.
        counts = np.bincount(np.diff(indices).ravel(), minlength=ENTRY_COUNT) + 0.3
        self._residual_bits = np.maximum(np.log2(counts.sum() / counts), 1)
        self._refit_centers(targets)
        if self._model.shapes_noise:
            errors = self._centers.take(indices, axis=0) - self._points
            self._bias = update_bias(self._bias, errors)

    def _refit_centers(self, targets: Array) -> None:
        labels = self.indices.ravel().astype(np.intp)
        means = self._centers.copy()
        for axes, plane in [(slice(1), self._weights.luma), (slice(1, 3), self._weights.chroma)]:
            weights = upsample(plane, 2, self.indices.shape).ravel()
            points = targets.reshape(-1, 3)[:, axes]
            means[:, axes] = compute_cluster_means(points, weights, labels, means[:, axes])
        self._centers = self._centers + _REFIT_STEP * (means - self._centers)


def _create_lattice(points: Array) -> Array:
    """256×3 centers for H×W×3 `points`: parallel luma ramps, one through each cluster of chroma."""
    sample = blur(downsample(points))[::2, ::2].reshape(-1, 3)
    luma, chroma = sample[:, :1] - sample[:, 0].mean(), sample[:, 1:]
    slopes = (luma * chroma).sum(axis=0) / (np.square(luma).sum() + 1)
    offsets, weights = chroma - sample[:, :1] * slopes, np.ones(len(sample))
    labels = bisect_clusters(offsets, weights, np.zeros(len(sample), np.intp), _CLASS_COUNT)
    classes = compute_cluster_means(offsets, weights, labels, offsets[np.zeros(_CLASS_COUNT, int)])
    # Neighbors along the principal axis get adjacent class numbers.
    principal_axis = np.linalg.svd(classes - classes.mean(axis=0))[2][0]
    classes = classes[np.argsort(classes @ principal_axis)]
    low, high = np.percentile(points[..., 0], _LUMA_PERCENTILES)
    levels, class_numbers = np.divmod(np.arange(ENTRY_COUNT), _CLASS_COUNT)
    # Adjacent classes are half a level apart, which doubles the resolution of luma.
    positions = levels + class_numbers % 2 / 2
    lumas = (low + (high - low) * positions / positions.max())[:, None]
    return np.hstack([lumas, classes[class_numbers] + lumas * slopes]).astype(np.float32)
