"""Per-pixel constraints on a remap: solid colors, the edges drawn on them, and alpha 0 or 255."""

import numpy as np

from ..metrics.hue import MIN_HUE_ALPHA, find_compatible_entries
from ..numeric import Array
from .fit import Palette
from .histogram import (
    MIN_OPAQUE_PACKED,
    TRANSPARENT_PACKED,
    Histogram,
    pack_colors,
    pack_rows_with_activity,
    unpack_colors,
)
from .perception import FLAT

# Constraint flags. A LOCKED pixel keeps the index of its nearest palette entry.
MUST_BE_OPAQUE = 1
LOCKED = 2
# The pixel may take only an entry that is compatible with its nearest one.
KEEPS_HUE = 4

# An entry is a small distinct color if its compatible entries cover less than this fraction of the
# pixels. Quality scores detect a change of hue in larger areas.
_MAX_DISTINCT_FRACTION = 0.02

# A palette has a solid color if an entry is within this many code values of it.
_SOLID_COLOR_TOLERANCE = 2
# Pixels with at least this activity, within this radius of a solid area, are text or line art.
_MIN_EDGE_ACTIVITY = 7
_EDGE_RADIUS = 6
# The pairwise comparison of solid colors is quadratic, and more than this many are a gradient.
_MAX_SOLID_COLOR_COUNT = 2000


class RemapConstraints:
    """The input of the dithered and lossy remaps, computed for a band of rows at a time.

    `is_synthetic` is true for a non-photographic image, such as a screenshot or a chart.
    `compatible_entries` is K×K, and true for the pairs of entries that have the same color name.
    If `renders_tones`, only what the palette can show without dithering is locked.
    """

    def __init__(
        self,
        pixels: Array,
        histogram: Histogram,
        palette: Palette,
        pinned_colors: Array,
        labels: Array,
        nearest_indices: Array,
        renders_tones: bool,
    ) -> None:
        self._pixels = pixels
        self._nearest_indices = nearest_indices
        self.compatible_entries = find_compatible_entries(palette.colors)
        entry_counts = np.bincount(labels, histogram.counts, len(palette.colors))
        is_distinct = (
            self.compatible_entries @ entry_counts < _MAX_DISTINCT_FRACTION * entry_counts.sum()
        )
        self._entry_flags = (is_distinct & (palette.colors[:, 3] >= MIN_HUE_ALPHA)) * np.uint8(
            KEEPS_HUE
        )
        self.is_synthetic = histogram.is_synthetic
        self._renders_tones = renders_tones
        # In a photo, small flat areas are clipped highlights or borders, and contain no text.
        solids = histogram.packed_colors[histogram.is_solid & self.is_synthetic]
        solids = np.union1d(solids, backgrounds := histogram.find_background_colors())
        entries = palette.colors[labels[np.searchsorted(histogram.packed_colors, solids)]]
        errors = np.abs(entries.astype(np.int16) - unpack_colors(solids)).max(axis=1, initial=0)
        is_locked = (
            (errors == 0) | _is_isolated(solids) | _is_in_sorted(solids, np.sort(backgrounds))
        )
        if renders_tones:
            is_locked &= errors <= _SOLID_COLOR_TOLERANCE
        self._solid_colors = solids[is_locked]
        self._locked_colors = np.union1d(
            self._solid_colors,
            np.append(pack_colors(pinned_colors[None]), np.uint32(TRANSPARENT_PACKED)),
        )

    def pack_rows(self, rows: slice) -> Array:
        return pack_colors(self._pixels[rows])

    def compute_activity_and_flags(self, rows: slice) -> tuple[Array, Array]:
        """The spatial activity and the constraint flags of `rows`, both H×W uint8."""
        padded_rows = slice(
            max(rows.start - _EDGE_RADIUS, 0), min(rows.stop + _EDGE_RADIUS, len(self._pixels))
        )
        packed, activity = pack_rows_with_activity(self._pixels, padded_rows)
        is_locked = _is_in_sorted(packed, self._locked_colors)
        if len(self._solid_colors):
            is_solid = is_locked & (activity == FLAT) & (packed != TRANSPARENT_PACKED)
            is_edge = _dilate_mask(is_solid, _EDGE_RADIUS) & (activity >= _MIN_EDGE_ACTIVITY)
            if self._renders_tones:
                # A faint line has the index of its background, and only dithering shows it.
                is_edge &= _find_index_edges(self._nearest_indices[padded_rows])
            is_locked |= is_edge
        flags = (packed >= MIN_OPAQUE_PACKED) * np.uint8(MUST_BE_OPAQUE)
        flags |= is_locked * np.uint8(LOCKED)
        inner_rows = slice(rows.start - padded_rows.start, rows.stop - padded_rows.start)
        return activity[inner_rows], flags[inner_rows] | self._entry_flags.take(
            self._nearest_indices[rows]
        )


def _find_index_edges(indices: Array) -> Array:
    """Whether each pixel has another index in its 3×3 neighborhood."""
    padded, (height, width) = np.pad(indices, 1, mode="edge"), indices.shape
    return np.logical_or.reduce(
        [padded[y : y + height, x : x + width] != indices for y in range(3) for x in range(3)]
    )


def _is_isolated(solid_colors: Array) -> Array:
    """Whether each color has at most one other within 3 code values, unlike a gradient's bands."""
    if len(solid_colors) > _MAX_SOLID_COLOR_COUNT:
        return np.zeros(len(solid_colors), bool)
    colors = unpack_colors(solid_colors).astype(np.int16)
    return (np.abs(colors[:, None] - colors).max(axis=2, initial=0) <= 3).sum(axis=1) <= 2


def _is_in_sorted(values: Array, sorted_values: Array) -> Array:
    if len(sorted_values) <= 16:
        return np.logical_or.reduce(
            [values == value for value in sorted_values] or [np.zeros(values.shape, bool)]
        )
    return sorted_values.take(np.searchsorted(sorted_values, values), mode="clip") == values


def _dilate_mask(mask: Array, radius: int) -> Array:
    mask = mask.copy()
    for view in (mask, mask.T):
        for _ in range(radius):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return mask
