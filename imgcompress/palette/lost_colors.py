"""Detection of lost colors: groups of histogram bins whose palette entry has another hue."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..metrics.hue import (
    HUE_CHANGE_DISTANCE,
    MAX_NEUTRAL_CHROMA,
    MIN_HUE_ALPHA,
    compute_hue_distance,
    is_tint_of,
    to_lab_chroma,
)
from ..numeric import Array
from .clustering import ColorKMeans
from .histogram import Histogram
from .perception import MIN_OPAQUE, OPAQUE

# The smallest hue distance of a lost color. An olive iris that takes the color of fur is at 9.
VISIBLE_DISTANCE = 7.5
# A group is the lost bins within this hue distance and this squared error of a seed.
_GROUP_RADIUS = 9
_MAX_GROUP_ERROR = 42**2
_SEED_COUNT = 24
# More translucent colors are mostly the soft edges of other ones.
_MIN_ALPHA = 224
# A group needs one pixel for this many pixels of the image's side length: 16 in 0.4 megapixels.
_SIDE_LENGTH_PER_PIXEL = 40
# Black and white details, such as pupils and highlights, count with a multiple of their distance.
# So do the fills of a graphic, which are the bins with more than this fraction of the weight.
_EMPHASIS_FACTOR = 2
_MAX_BLACK_LIGHTNESS = 14
_MIN_WHITE_LIGHTNESS = 94
_FILL_FRACTION = 0.004
# A graphic has transparency, or more than this fraction of its pixels in flat areas.
_GRAPHIC_FLAT_FRACTION = 0.5


class ColorGroups(NamedTuple):
    """For each of G groups: its weight in each lost bin, its mean hue distance, and the decrease
    in MSE that a center of its own would give."""

    member_weights: Array
    distances: Array
    mse_gains: Array

    @property
    def weights(self) -> Array:
        return self.member_weights.sum(axis=1)


class LostColors:
    """The bins of `problem`, which are those of `histogram`, that `centers` show in another hue.

    `mse` and `mean_distance` are the squared error and the hue distance over all bins.
    `total_loss` sums the squared excess over a change of name, to compare two palettes.
    """

    def __init__(self, histogram: Histogram, problem: ColorKMeans, centers: Array) -> None:
        self._model = model = histogram.model
        pixel_count = histogram.counts.sum()
        flat_fraction = histogram.flat_counts.sum() / pixel_count
        self.is_graphic = flat_fraction > _GRAPHIC_FLAT_FRACTION or histogram.dimensions == 4
        # Details are mostly edges, whose pixels have the lowest masking weight.
        min_pixel_count = math.sqrt(pixel_count) / _SIDE_LENGTH_PER_PIXEL
        self._min_weight = min_pixel_count * model.activity_weights[-1]

        labels = problem.assign_labels(centers)
        errors = problem.compute_errors(labels, centers)
        self._total_weight = 3 * problem.weights.sum()
        self.mse = float(problem.weights @ errors / self._total_weight) + 1e-9
        colors, center_colors = model.to_colors(problem.points), model.to_colors(centers)
        lab, center_lab = to_lab_chroma(colors), to_lab_chroma(center_colors)
        weights = problem.weights * (colors[:, 3] >= _MIN_ALPHA)
        distances = compute_hue_distance(lab, center_lab.take(labels, axis=1))
        # A pinned background would bring the mean close to zero.
        free_weights = weights * (labels >= problem.fixed_count)
        self.mean_distance = float(free_weights @ distances / max(free_weights.sum(), 1))

        is_extreme = (lab[0] < _MAX_BLACK_LIGHTNESS) | (lab[0] > _MIN_WHITE_LIGHTNESS)
        is_emphasized = is_extreme & (lab[3] < MAX_NEUTRAL_CHROMA)
        excess = np.maximum(
            distances * np.where(is_emphasized, _EMPHASIS_FACTOR, 1) - HUE_CHANGE_DISTANCE, 0
        )
        self.total_loss = float(weights @ excess**2)
        if self.is_graphic:
            is_emphasized |= weights > _FILL_FRACTION * weights.sum()
        factors = np.where(is_emphasized, _EMPHASIS_FACTOR, 1).astype(np.float32)
        lost = np.flatnonzero((factors * distances >= VISIBLE_DISTANCE) & (weights > 0))
        self._columns, self._lab = problem.points.T[:, lost], lab[:, lost]
        self._weights, self._factors = weights[lost], factors[lost]
        self._errors, self._distances = errors[lost], distances[lost]
        self._center_lab = center_lab[:, center_colors[:, 3] >= MIN_HUE_ALPHA, None]

    @cached_property
    def _is_tint(self) -> Array:
        return is_tint_of(self._lab[:, None], self._center_lab).any(axis=0)

    def has_group(self, min_distance: float) -> bool:
        """A quick necessary condition for `find_groups` to find one."""
        return bool(
            self._weights @ (self._distances * self._factors >= min_distance) >= self._min_weight
        )

    def find_groups(self, min_distance: float, tint_factor: float) -> ColorGroups:
        """Overlapping groups of bins with a hue distance of `min_distance` or more.

        `tint_factor` scales the distance of a tint of a palette color, which is usually only an
        antialiased edge of that color.
        """
        distances = self._distances * self._factors * np.where(self._is_tint, tint_factor, 1)
        weights = self._weights * (distances >= min_distance)
        seeds = np.argsort(-np.sqrt(weights) * distances**4, kind="stable")[:_SEED_COUNT]
        seed_distances = compute_hue_distance(self._lab[:, seeds, None], self._lab[:, None])
        seed_errors = np.square(self._columns[:, None] - self._columns[:, seeds, None]).sum(axis=0)
        members = ((seed_distances < _GROUP_RADIUS) & (seed_errors < _MAX_GROUP_ERROR)) * weights
        is_large = members.sum(axis=1) >= self._min_weight
        members, seed_errors = members[is_large], seed_errors[is_large]
        gains = np.maximum(self._errors - seed_errors, 0) @ self._weights / self._total_weight
        return ColorGroups(members, members @ distances / members.sum(axis=1), gains)

    def create_center(self, member_weights: Array) -> Array:
        """The center for a group, whose bins are then no longer lost."""
        is_member = member_weights > 0
        # The core of a stroke, and not its blend with the background, has the stroke's color.
        core_weights = member_weights * self._distances**4
        center = (self._columns @ core_weights / core_weights.sum()).astype(np.float32)
        if len(center) == 4 and self._columns[3, is_member].max() > MIN_OPAQUE:
            center[3] = OPAQUE
        lab = to_lab_chroma(self._model.to_colors(center[None]))
        errors = np.square(self._columns - center[:, None]).sum(axis=0)
        distances = compute_hue_distance(self._lab, lab)
        self._distances = np.where(errors < self._errors, distances, self._distances) * ~is_member
        self._errors = np.minimum(self._errors, errors)
        self._is_tint[:] |= is_tint_of(self._lab, lab)
        return center
