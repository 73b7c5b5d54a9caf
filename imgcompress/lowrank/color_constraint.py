"""The constraint that a small region of a distinct color keeps its color name.

Image metrics average over the picture, so a marker, a chart series or a colored ink can turn gray
without lowering them much.
"""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import TargetMissed
from ..image.picture import Picture
from ..image.pixels import split_alpha, to_dtype
from ..metrics.hue import HUE_CHANGE_DISTANCE, MIN_HUE_ALPHA, compute_hue_distance, to_lab_chroma
from ..metrics.registry import Metric
from ..numeric import Array, parallel
from ..search.parameter_search import Candidate, Search, SearchSpace
from ..search.target import Target

# A region is the distinct pixels of one tile that have the same sector of the hue circle.
_TILE_SIZE = 32
_HUE_SECTOR_COUNT = 8
# A distinct pixel is at least this far from gray and from its tile's mean, in the plane of R − G
# and B − G on the 0..255 scale. Chosen to include the series of charts and the inks of scans.
_MIN_CHROMA = 45
_MIN_CHROMA_CONTRAST = 40
# A region needs this many pixels, and in a large image one for every 100 of the side length.
_MIN_REGION_PIXEL_COUNT = 8
_SIDE_LENGTH_PER_PIXEL = 100
# The mean color of a region may move by this hue distance: a little less than a change of name.
_MAX_DISTANCE = 0.7 * HUE_CHANGE_DISTANCE


class ColorConstraint:
    """The distinct regions of a still `reference`, and the tests of their decoded colors."""

    def __init__(self, reference: Picture) -> None:
        self._reference = reference
        pixels = reference.pixels
        side_length = math.sqrt(reference.pixel_count)
        min_count = max(_MIN_REGION_PIXEL_COUNT, side_length / _SIDE_LENGTH_PER_PIXEL)
        tile_rows = parallel.split_range(len(pixels), _TILE_SIZE) if pixels.shape[2] >= 3 else []
        regions = parallel.map_parallel(
            lambda rows: _find_regions(pixels, rows, min_count), tile_rows
        )
        empty = np.zeros(0, np.intp)
        # Flat pixel indices, with those of each region adjacent.
        self._pixel_indices = np.concatenate([empty, *(indices for indices, _ in regions)])
        self._region_sizes = np.concatenate([empty, *(sizes for _, sizes in regions)])
        self._reference_colors = self._compute_region_colors(pixels)

    def is_met[Value](self, candidate: Candidate[Value]) -> bool:
        return self._compute_max_violation(candidate.file.picture.pixels) <= 1

    def find_changed_pixels[Value](
        self, candidate: Candidate[Value], min_violation: float
    ) -> Array:
        """The flat indices of the regions whose change is above this multiple of the limit."""
        is_changed = self._compute_violations(candidate.file.picture.pixels) > min_violation
        return self._pixel_indices[is_changed.repeat(self._region_sizes)]

    def search_space[Value](
        self, target: Target, space: SearchSpace[Value]
    ) -> Candidate[Value] | None:
        """The smallest file of `space` that meets the constraint and a quality `target`, if any."""
        if not target.has_quality_constraint:
            return None
        metric = Metric(
            "color_fidelity",
            "color fidelity",
            1,
            bind_pixels=lambda _: self._compute_max_violation,
            to_score=lambda violation: -20 * math.log10(max(violation, 1e-3)),
        )
        strict_target = replace(target, min_scores={**target.min_scores, metric: 0.0})
        search = Search[Value](strict_target, self._reference)
        search.search_parameter(space)
        with suppress(TargetMissed):
            return search.finish()
        return None

    def _compute_max_violation(self, pixels: Array) -> float:
        return float(self._compute_violations(pixels).max(initial=0))

    def _compute_violations(self, pixels: Array) -> Array:
        """The color change of each region, as a multiple of the limit."""
        colors = self._compute_region_colors(pixels)
        return compute_hue_distance(self._reference_colors, colors) / _MAX_DISTANCE

    def _compute_region_colors(self, pixels: Array) -> Array:
        if not len(self._region_sizes):
            return np.zeros((4, 0))
        colors = pixels[*np.divmod(self._pixel_indices, pixels.shape[1]), :3]
        starts = np.cumsum(self._region_sizes) - self._region_sizes
        sums = np.add.reduceat(to_dtype(colors, np.uint8), starts, dtype=np.int32)
        return to_lab_chroma(np.rint(sums / self._region_sizes[:, None]).astype(np.uint8))


def _find_regions(pixels: Array, rows: slice, min_count: float) -> tuple[Array, Array]:
    """The flat pixel indices of the regions in one row of tiles, and the size of each region."""
    colors, alpha = split_alpha(to_dtype(pixels[rows], np.uint8))
    height, width = colors.shape[:2]
    red, green, blue = np.moveaxis(colors, 2, 0).astype(np.float32, order="C")
    chroma = np.array([red - green, blue - green])
    tile_starts = np.arange(0, width, _TILE_SIZE)
    tile_widths = np.diff(tile_starts, append=width)
    tile_means = np.add.reduceat(chroma.sum(axis=1), tile_starts, axis=1) / (height * tile_widths)
    contrast = chroma - tile_means.astype(np.float32).repeat(tile_widths, axis=1)[:, None]
    is_distinct = np.square(contrast).sum(axis=0) > _MIN_CHROMA_CONTRAST**2
    is_distinct &= np.square(chroma).sum(axis=0) > _MIN_CHROMA**2
    if alpha is not None:
        is_distinct &= alpha[..., 0] >= MIN_HUE_ALPHA
    indices = np.flatnonzero(is_distinct)
    turns = np.arctan2(*chroma.reshape(2, -1)[:, indices]) / (2 * np.pi)
    sectors = np.rint(turns * _HUE_SECTOR_COUNT).astype(np.intp) % _HUE_SECTOR_COUNT
    labels = indices % width // _TILE_SIZE * _HUE_SECTOR_COUNT + sectors
    sizes = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    order = order[sizes[labels[order]] >= min_count]
    return indices[order] + rows.start * width, sizes[sizes >= min_count]
