"""Overlapping tiles, and the aggregation of patch estimates within and across them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..numeric import Array, parallel
from . import _kernels
from .noise_model import NoiseModel

# A tile's planes and accumulators stay in the L2 cache.
_TILE_SIZE = 192


@dataclass(frozen=True, eq=False)
class Tile:
    """A padded `region` of the planes, and the corners of its reference patches within it."""

    region: tuple[slice, slice, slice]
    rows: Array
    columns: Array
    patch_size: int

    def get_noise_gains(self, noise: NoiseModel) -> Array:
        """Patches×channels: the gain at the center of each reference patch."""
        top, left = (span.start + self.patch_size // 2 for span in self.region[1:])
        return noise.get_gains(self.rows + top, self.columns + left)


class Aggregator:
    """The weighted sums of the patch estimates of a tile. `window` tapers each patch."""

    def __init__(self, shape: tuple[int, ...], window: Array) -> None:
        self.sums = np.zeros(shape, np.float32)
        self._corner_weights = np.zeros(shape, np.float32)
        self._window = window.astype(np.float32)

    def compute_sample_offsets(self, channels: slice) -> Array:
        """The offsets of the samples of a patch, from its top left pixel in the first plane."""
        channel_count, height, width = self.sums.shape
        steps = np.arange(len(self._window), dtype=np.uint32)
        planes = np.arange(channel_count, dtype=np.uint32)[channels, None, None]
        return ((planes * height + steps[:, None]) * width + steps).ravel()

    def add_groups(
        self,
        groups: Array,
        channels: slice,
        patches: Array,
        means: Array,
        scales: Array,
        weights: Array,
    ) -> None:
        """Add the output of `gather_groups`, divided by its `scales`, with a weight per group."""
        corner_weights = self._corner_weights[channels]
        window = np.tile(np.outer(self._window, self._window).ravel(), len(corner_weights))
        sample_weights = weights[:, None] * window / scales
        sample_offsets = self.compute_sample_offsets(channels)
        _kernels.aggregate_groups(
            patches, means, sample_weights, groups, sample_offsets, self.sums.ravel()
        )
        for plane in corner_weights:
            np.add.at(plane.ravel(), groups.ravel(), weights.repeat(groups.shape[1]))

    def compute_weight_sums(self) -> Array:
        weights, origin = self._corner_weights, -(len(self._window) // 2)
        for axis in (1, 2):
            weights = ndimage.convolve1d(weights, self._window, axis, None, "constant", 0, origin)
        return weights


def split_tiles(shape: tuple[int, ...], patch_size: int, stride: int, margin: int) -> list[Tile]:
    """Tiles whose reference patches lie `stride` apart, with `margin` pixels around them."""
    tiles = []
    column_spans = list(_split_axis(shape[2], patch_size, stride, margin))
    for row_span, rows in _split_axis(shape[1], patch_size, stride, margin):
        for column_span, columns in column_spans:
            corners = rows.repeat(len(columns)), np.tile(columns, len(rows))
            tiles.append(Tile((slice(None), row_span, column_span), *corners, patch_size))
    return tiles


def accumulate_tiles(
    filter_tile: Callable[[Tile], Aggregator],
    tiles: list[Tile],
    sums: Array,
    weight_sums: Array,
    on_progress: Callable[[float], None],
) -> Array:
    """Add all tiles to `sums` and `weight_sums`, and return their ratio in `sums`.

    Tiles are added in a fixed order, so the result does not depend on the thread count.
    `on_progress` receives the count of pixels that each tile completes.
    """

    def run_tile(tile: Tile) -> tuple[Array, Array]:
        aggregator = filter_tile(tile)
        return aggregator.sums, aggregator.compute_weight_sums()

    results = parallel.imap_parallel(run_tile, tiles)
    for tile, (tile_sums, tile_weight_sums) in zip(tiles, results, strict=True):
        sums[tile.region] += tile_sums
        weight_sums[tile.region] += tile_weight_sums
        on_progress(sums[0].size / len(tiles))
    sums /= weight_sums
    return sums


def _split_axis(length: int, size: int, stride: int, margin: int) -> Iterator[tuple[slice, Array]]:
    """The padded span of each tile on one axis, and the starts of its patches in that span."""
    starts = np.append(np.arange(0, length - size, stride), length - size)
    for tile_starts in np.array_split(starts, math.ceil(length / _TILE_SIZE)):
        first = max(tile_starts[0] - margin, 0)
        yield slice(first, tile_starts[-1] + size + margin), tile_starts - first
