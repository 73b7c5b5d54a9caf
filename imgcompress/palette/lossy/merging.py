"""The color count for a given λ, by entropy-constrained merging of palette entries.

Two entries merge when the distortion that this adds is less than λ times the bits that it saves:
one entry in the file, and the choice between the two at each pixel where the color changes. Unlike
k-means with a smaller K, this keeps rare colors, which cost few bits.
"""

from bisect import bisect_right

import numpy as np

from ...image.pixels import split_row_bands
from ...numeric import Array, parallel
from ..constraints import LOCKED
from ..fit import Palette
from ..postprocess import sort_entries
from ..quantizer import FittedPalette
from ..remap import find_nearest_labels
from .weights import DistortionModel, upsample

# An entry's bytes in the palette, and its code length in a Huffman table.
_ENTRY_BITS = 30
# In a photo, the lossy remap codes only about this fraction of the transitions as literals.
_PHOTO_LITERAL_FRACTION = 0.05
# SSIMULACRA2 takes 4-norms of chroma errors, which in a graphic are confined to a few regions.
_CHROMA_FACTOR = 6
# The weight of an axis on which an entry may not move.
_FIXED_WEIGHT = 1e15


class PaletteMerger:
    """A nested family of palettes, from `fitted` down to `min_count` entries.

    A transition is a pixel whose index differs from those to its left and above it.
    `transition_fraction` is their fraction of the image, and `locked_fraction` the fraction of
    them that a lossy remap may not change.
    """

    def __init__(self, fitted: FittedPalette, model: DistortionModel, min_count: int) -> None:
        self._fitted, self._model = fitted, model
        bands = split_row_bands(fitted.quantizer.pixels)
        luma, chroma, locked, unlocked = np.sum(
            parallel.map_parallel(self._sum_band, bands), axis=0
        )
        transition_count = locked.sum() + unlocked.sum() + 1
        self.transition_fraction = float(transition_count / fitted.nearest_indices.size)
        self.locked_fraction = float(locked.sum() / transition_count)
        if model.shapes_noise and fitted.constraints.is_synthetic:
            chroma *= _CHROMA_FACTOR
        weights = np.column_stack([luma, chroma, chroma, luma]) + 1e-6
        weights *= fitted.nearest_indices.size / luma.sum()
        colors, is_pinned = fitted.palette
        is_opaque = colors[:, 3] == 255
        weights[is_opaque, 3] = weights[is_pinned] = _FIXED_WEIGHT
        self._weights, self._points = weights, model.to_points(colors, 4).astype(float)
        # Opaque pixels need an opaque entry, which cannot merge with a pinned translucent one.
        needs_opaque_entry = is_opaque.any() and not is_opaque[is_pinned].any()
        min_count = max(min_count, int(is_pinned.sum()) + bool(needs_opaque_entry))
        literal_fraction = 1 if fitted.constraints.is_synthetic else _PHOTO_LITERAL_FRACTION
        literal_counts = locked + literal_fraction * unlocked + 1e-3
        self.color_counts = range(min_count, len(colors) + 1)
        self._pairs, self._lambdas = _order_merges(
            self._points.copy(), weights.copy(), literal_counts, len(colors) - min_count
        )

    def get_color_count(self, rd_lambda: float) -> int:
        return len(self._points) - bisect_right(self._lambdas, rd_lambda)

    def create_palette(self, color_count: int) -> FittedPalette:
        fitted, groups = self._fitted, np.arange(len(self._points))
        if color_count == len(groups):
            return fitted
        for kept, removed in self._pairs[: len(groups) - color_count]:
            groups[groups == removed] = kept
        membership = np.flatnonzero(groups == np.arange(len(groups)))[:, None] == groups
        means = membership @ (self._weights * self._points) / (membership @ self._weights)
        palette = Palette(self._model.to_colors(means), membership @ fitted.palette.is_pinned)
        labels = find_nearest_labels(fitted.quantizer.histogram, palette.colors)
        return FittedPalette(fitted.quantizer, *sort_entries(palette, labels))

    def _sum_band(self, rows: slice) -> Array:
        """For each entry: its luma and chroma weights, and its locked and unlocked transitions."""
        fitted = self._fitted
        indices = fitted.nearest_indices[rows]
        is_transition = np.ones(indices.shape, bool)
        is_transition[:, 1:] = indices[:, 1:] != indices[:, :-1]
        is_transition[1:] &= indices[1:] != indices[:-1]
        is_locked = fitted.constraints.compute_activity_and_flags(rows)[1] & LOCKED > 0
        weights = self._model.compute_weights(fitted.quantizer.pixels[rows])
        planes = [upsample(plane, 2, indices.shape) for plane in (weights.luma, weights.chroma)]
        planes += [is_transition & is_locked, is_transition & ~is_locked]
        indices = indices.ravel().astype(np.intp)
        color_count = len(fitted.palette.colors)
        return np.array([np.bincount(indices, plane.ravel(), color_count) for plane in planes])


def _order_merges(
    points: Array, weights: Array, counts: Array, merge_count: int
) -> tuple[list[tuple[int, int]], list[float]]:
    """Greedy merges as (kept, removed) entries, and the λ from which each pays. Works in place."""

    def compute_lambdas(entries: Array | int) -> Array:
        weight, count = weights[entries, None], counts[entries, None]
        squares = np.square(points[entries, None] - points)
        # Ward's criterion, by axis.
        distortions = (weight * weights / (weight + weights) * squares).sum(axis=-1)
        totals = count + counts
        bits = count * np.log2(totals / count) + counts * np.log2(totals / counts)
        return distortions / (bits + _ENTRY_BITS)

    lambdas = compute_lambdas(np.arange(len(points)))
    np.fill_diagonal(lambdas, np.inf)
    pairs, thresholds = [], []
    for _ in range(merge_count):
        kept, removed = divmod(int(lambdas.argmin()), len(points))
        pairs.append((kept, removed))
        thresholds.append(lambdas[kept, removed])
        weights[kept] += weights[removed]
        points[kept] += weights[removed] / weights[kept] * (points[removed] - points[kept])
        counts[kept] += counts[removed]
        lambdas[removed] = lambdas[:, removed] = np.inf
        row = np.where(lambdas[kept] < np.inf, compute_lambdas(kept), np.inf)
        lambdas[kept] = lambdas[:, kept] = row
    return pairs, np.maximum.accumulate(thresholds).tolist()
