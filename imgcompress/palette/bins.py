"""Adaptive merging of histogram colors into bins, on which k-means runs faster."""

from typing import NamedTuple

import numpy as np

from ..numeric import Array

# Each byte with its bits moved to every fourth position.
_SPREAD_BITS = np.array([int("000".join(f"{byte:08b}"), 2) for byte in range(256)], np.uint64)
_INDEX_BIT_COUNT = 31
# A cell's priority for a split is its squared side times this power of its weight. Squared error
# alone would call for 1; less keeps rare colors apart.
_WEIGHT_EXPONENT = 0.5
# A level with more than this many cells for each bin is too fine to be split.
_MAX_CELLS_PER_BIN = 3


class Bins(NamedTuple):
    """The mean `points` and the `weights` of bins. Those from `first_opaque` on are opaque."""

    points: Array
    weights: Array
    first_opaque: int
    starts: Array


class ColorTree:
    """The cells of an octree over RGBA colors, as ranges of the colors in Morton order.

    `rgba` is N×4 distinct colors, with their N×D `points` and their `weights`.
    """

    def __init__(self, rgba: Array, points: Array, weights: Array) -> None:
        keys = np.zeros(len(rgba), np.uint64)
        for channel in range(points.shape[1]):
            keys |= (_SPREAD_BITS << _INDEX_BIT_COUNT + channel).take(rgba[:, channel])
        if points.shape[1] == 4:
            keys |= (rgba[:, 3] == 255).astype(np.uint64) << 63
        keys |= np.arange(len(keys), dtype=np.uint64)
        keys.sort()
        self._order = (keys & (1 << _INDEX_BIT_COUNT) - 1).view(np.int64)
        self._first_opaque = int(np.count_nonzero(rgba[:, 3] < 255))
        self._weights = weights.take(self._order)
        self._weighted_points = points.T.take(self._order, axis=1) * self._weights.astype(
            np.float32
        )
        self._changed_bits = keys >> _INDEX_BIT_COUNT
        self._changed_bits[1:] ^= self._changed_bits[:-1]
        self._changed_bits[0] = 1 << 32

    def merge_bins(self, max_bin_count: int) -> Bins:
        """At most `max_bin_count` cells, which are smaller where the weight is higher."""
        starts = np.arange(len(self._order))
        if len(starts) > max_bin_count:
            starts = self._select_starts(max_bin_count)
        weights = np.add.reduceat(self._weights, starts)
        sums = np.add.reduceat(self._weighted_points, starts, axis=1, dtype=np.float64)
        points = (sums / weights).astype(np.float32).T
        return Bins(points, weights, int(np.searchsorted(starts, self._first_opaque)), starts)

    def sum_by_bin(self, bins: Bins, values: Array) -> Array:
        """The sum over each of `bins`, of `values` for the colors."""
        return np.add.reduceat(values.take(self._order), bins.starts)

    def _select_starts(self, bin_count: int) -> Array:
        """The first color of each bin, after the splits with the highest priority."""
        starts, changed_bits, weights = (
            np.arange(len(self._order)),
            self._changed_bits,
            self._weights,
        )
        candidates, priorities = [], []
        for level in range(1, 9):
            # Cells with a side of 2**level. Each later child of one is a candidate for a split.
            is_first = changed_bits >= 1 << 4 * level
            firsts, others = np.flatnonzero(is_first), np.flatnonzero(~is_first)
            weights = np.add.reduceat(weights, firsts)
            if len(firsts) < _MAX_CELLS_PER_BIN * bin_count:
                cell_priorities = weights.astype(np.float32) ** _WEIGHT_EXPONENT * 4**level
                candidates.append(starts.take(others))
                priorities.append(cell_priorities.take(others - np.arange(len(others)) - 1))
            starts, changed_bits = starts.take(firsts), changed_bits.take(firsts)
        all_priorities = np.concatenate(priorities)
        rank = max(len(all_priorities) - bin_count + len(starts) - 1, 0)
        is_split = all_priorities > np.partition(all_priorities, rank)[rank]
        return np.sort(np.concatenate([starts, np.concatenate(candidates)[is_split]]))
