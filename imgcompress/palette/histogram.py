"""The weighted histogram of an image's distinct colors."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..errors import ImgcompressError
from ..image.pixels import to_rgba
from ..numeric import Array, parallel
from .bins import ColorTree
from .perception import ACTIVITY_LEVELS, PerceptualModel, compute_activity

# A packed color is RGBA in one uint32, with red in the low byte and alpha in the high byte.
# Sorting therefore orders colors from transparent, through translucent, to opaque.
TRANSPARENT_PACKED = 0
MIN_OPAQUE_PACKED = 0xFF000000
# A color is a background if its flat areas cover more than this fraction of the visible pixels.
_BACKGROUND_FRACTION = 0.04
# A solid color has at least this many pixels, and this fraction of its pixels, in flat areas.
_MIN_FLAT_PIXEL_COUNT = 64
_MIN_FLAT_FRACTION = 0.5
# An image is synthetic if flat areas of solid colors cover more than this fraction of it.
_SYNTHETIC_FRACTION = 0.1
# Bands of this many pixels are sorted in parallel. Smaller ones would repeat more colors.
_BAND_PIXEL_COUNT = 1 << 20
# Masking weights are averaged over cells of similar colors, in a sample of the rows. That gives
# the same scores as the weights of all pixels, in less time.
_CELL_COUNT = 1 << 15
_PRIOR_ACTIVITY = 8
_MIN_SAMPLE_SIZE = 40_000
_MAX_SAMPLE_STRIDE = 32
_SAMPLE_BLOCK_HEIGHT = 3
# For each activity: the visibility of dither noise, as SSIM's contrast masking predicts it.
_SMOOTHNESS = 1 / (1 + np.arange(ACTIVITY_LEVELS) ** 2 / 20)


def pack_colors(pixels: Array) -> Array:
    """H×W packed colors. Every pixel with alpha 0 becomes TRANSPARENT_PACKED."""
    if pixels.shape[2] == 3 and pixels.size:
        # A 4-byte load at a 3-byte stride is several times faster than three shifts.
        data = np.append(pixels, np.uint8(0))
        strides = (pixels.shape[1] * 3, 3)
        return np.ndarray(pixels.shape[:2], "<u4", data, strides=strides) | MIN_OPAQUE_PACKED
    rgba = pixels if pixels.shape[2] == 4 else to_rgba(pixels)
    packed = np.ascontiguousarray(rgba).view("<u4")[..., 0]
    return packed * (packed >= 1 << 24)


def unpack_colors(packed_colors: Array) -> Array:
    """RGBA colors, on a new last axis."""
    return np.ascontiguousarray(packed_colors, "<u4")[..., None].view(np.uint8)


def pack_rows_with_activity(pixels: Array, rows: slice) -> tuple[Array, Array]:
    """The packed colors and the spatial activity of a band of rows."""
    packed, inner_rows = _pack_padded_rows(pixels, rows)
    return packed[inner_rows], compute_activity(packed)[inner_rows]


def _pack_padded_rows(pixels: Array, rows: slice) -> tuple[Array, slice]:
    """The packed colors of `rows` and of their neighbors, and the position of `rows` in them."""
    top_padding = min(rows.start, 1)
    packed = pack_colors(pixels[rows.start - top_padding : rows.stop + 1])
    return packed, slice(top_padding, top_padding + rows.stop - rows.start)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Sorted distinct `packed_colors`, with four sums over the pixels of each.

    `counts` counts all pixels, `flat_counts` those in flat areas. `weights` sums the masking
    weights of `model`, and `smooth_counts` the visibility of noise, in 0..1.
    """

    model: PerceptualModel
    packed_colors: Array
    counts: Array
    flat_counts: Array
    weights: Array
    smooth_counts: Array

    @classmethod
    def from_pixels(cls, pixels: Array, model: PerceptualModel) -> Histogram:
        bands = parallel.split_range(len(pixels), _BAND_PIXEL_COUNT // pixels.shape[1])
        band_counts = parallel.map_parallel(partial(_count_colors, pixels), bands)
        packed_colors, counts, flat_counts = _sum_by_color(band_counts)
        sample, activity = _sample_activity(pixels)
        sample_cells, cells = _to_cells(sample), _to_cells(packed_colors)
        cell_counts = np.bincount(sample_cells, minlength=_CELL_COUNT).take(cells)

        def sum_over_pixels(values_by_activity: Array) -> Array:
            """Estimated from each color's cell, with a prior of one textured pixel."""
            sums = np.bincount(sample_cells, values_by_activity.take(activity), _CELL_COUNT)
            prior = values_by_activity[_PRIOR_ACTIVITY]
            return counts * (sums.take(cells) + prior) / (cell_counts + 1)

        weights = sum_over_pixels(model.activity_weights)
        return cls(model, packed_colors, counts, flat_counts, weights, sum_over_pixels(_SMOOTHNESS))

    @classmethod
    def merge(cls, histograms: Iterable[Histogram]) -> Histogram:
        """The sum of `histograms`, with only two in memory at a time."""
        remaining = iter(histograms)
        if (total := next(remaining, None)) is None:
            raise ImgcompressError("`images` is empty; a shared palette needs at least one image")
        for other in remaining:
            total = cls(total.model, *_sum_by_color([total._columns, other._columns]))
        return total

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.packed_colors, self.counts, self.flat_counts, self.weights, self.smooth_counts

    @property
    def dimensions(self) -> int:
        """3 if all colors are opaque, else 4."""
        return 3 if self.packed_colors[0] >= MIN_OPAQUE_PACKED else 4

    @cached_property
    def points(self) -> Array:
        return self.model.to_points(unpack_colors(self.packed_colors), self.dimensions)

    @cached_property
    def is_solid(self) -> Array:
        """Whether each color is mostly in flat areas."""
        return self.flat_counts >= np.maximum(
            _MIN_FLAT_PIXEL_COUNT, _MIN_FLAT_FRACTION * self.counts
        )

    @cached_property
    def is_synthetic(self) -> bool:
        """Whether the image is not photographic, as a screenshot or a chart is not."""
        return bool(self.flat_counts[self.is_solid].sum() > _SYNTHETIC_FRACTION * self.counts.sum())

    @property
    def has_solid_fills(self) -> bool:
        """Whether the visible part alone is synthetic, which that of a cut-out photo is not."""
        is_visible = self.packed_colors != TRANSPARENT_PACKED
        solid_count = self.flat_counts[self.is_solid & is_visible].sum()
        return bool(solid_count > _SYNTHETIC_FRACTION * self.counts[is_visible].sum())

    def find_background_colors(self) -> Array:
        """The packed colors that fill large flat areas, in order of decreasing area."""
        visible_count = self.counts[self.packed_colors != TRANSPARENT_PACKED].sum()
        indices = np.flatnonzero(self.flat_counts > _BACKGROUND_FRACTION * visible_count)
        return self.packed_colors[indices[np.argsort(-self.flat_counts[indices], kind="stable")]]

    @property
    def first_opaque(self) -> int:
        return int(np.searchsorted(self.packed_colors, np.uint32(MIN_OPAQUE_PACKED)))

    @cached_property
    def tree(self) -> ColorTree:
        return ColorTree(unpack_colors(self.packed_colors), self.points, self.weights)


def _count_colors(pixels: Array, rows: slice) -> tuple[Array, ...]:
    """The sorted packed colors of a band of rows, with their counts and their flat counts."""
    padded, inner_rows = _pack_padded_rows(pixels, rows)
    packed = padded[inner_rows]
    flat_colors, flat_color_counts = _count_values(packed[_find_flat_pixels(padded)[inner_rows]])
    packed_colors, counts = _count_values(packed.reshape(-1))
    flat_counts = np.zeros_like(counts)
    flat_counts[np.searchsorted(packed_colors, flat_colors)] = flat_color_counts
    return packed_colors, counts, flat_counts


def _sum_by_color(tables: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Merge tables whose first column is sorted packed colors, and sum the other columns."""
    if len(tables) == 1:
        return tables[0]
    packed, *columns = map(np.concatenate, zip(*tables, strict=True))
    order = np.argsort(packed, kind="stable")
    packed = packed.take(order)
    starts = _find_run_starts(packed)
    return packed.take(starts), *(np.add.reduceat(column.take(order), starts) for column in columns)


def _count_values(values: Array) -> tuple[Array, Array]:
    """The distinct values and their counts. Sorts `values` in place."""
    values.sort()
    starts = _find_run_starts(values)
    return values.take(starts), np.diff(starts, append=len(values))


def _find_flat_pixels(packed: Array) -> Array:
    """Whether each pixel equals its four neighbors, as far as it has them."""
    is_flat = np.ones(packed.shape, bool)
    for mask, values in ((is_flat, packed), (is_flat.T, packed.T)):
        is_equal = values[1:] == values[:-1]
        mask[1:] &= is_equal
        mask[:-1] &= is_equal
    return is_flat


def _sample_activity(pixels: Array) -> tuple[Array, Array]:
    """The packed colors and the activity of evenly spaced blocks of rows, as flat arrays."""
    height, width = pixels.shape[:2]
    period = min(height * width // _MIN_SAMPLE_SIZE, _MAX_SAMPLE_STRIDE) * _SAMPLE_BLOCK_HEIGHT
    if not _SAMPLE_BLOCK_HEIGHT < period < height // _SAMPLE_BLOCK_HEIGHT:
        packed = pack_colors(pixels)
        return packed.ravel(), compute_activity(packed).ravel()
    # Each block has one more row above and below, for the gradients.
    rows = np.arange(0, height - period + 1, period)[:, None] + np.arange(_SAMPLE_BLOCK_HEIGHT + 2)
    packed = pack_colors(pixels[rows.ravel()])
    blocks = (values.reshape(*rows.shape, width) for values in (packed, compute_activity(packed)))
    colors, activity = (values[:, 1:-1].ravel() for values in blocks)
    return colors, activity


def _to_cells(packed: Array) -> Array:
    """The index of each color's cell, from the high 5 bits of red, green and blue."""
    return (packed >> 3 & 0x1F | packed >> 6 & 0x3E0 | packed >> 9 & 0x7C00).astype(np.intp)


def _find_run_starts(sorted_values: Array) -> Array:
    is_start = np.ones(len(sorted_values), bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)
