"""Removal of small regions from an indexed image, for prints, stencils and vector tracing."""

import numpy as np
from skimage.measure import label

from ..numeric import Array
from ..progress import poll_progress


def despeckle_indices(indices: Array, centers: Array, min_area: int) -> Array:
    """Merge each 4-connected region of fewer than `min_area` pixels into a neighbor.

    A region takes the color that is nearest to its own among its larger neighbors. `centers` are
    the K×D points of the palette entries.
    """
    distances = np.square(centers[:, None] - centers).sum(axis=2)
    distance_ranks = np.argsort(np.argsort(distances, kind="stable"), kind="stable")
    regions, region_count = label(indices.astype(np.int16), -1, return_num=True, connectivity=1)
    regions = regions.astype(np.int32) - 1
    areas = np.bincount(regions.ravel())
    entries = np.empty(region_count, np.uint8)
    entries[regions] = indices
    first = np.concatenate([regions[:, :-1].ravel(), regions[:-1].ravel()])
    second = np.concatenate([regions[:, 1:].ravel(), regions[1:].ravel()])
    parents = np.arange(region_count, dtype=np.int32)
    while True:
        poll_progress()
        # Only the borders of small regions remain in the adjacency list.
        is_border = (first != second) & (np.minimum(areas[first], areas[second]) < min_area)
        first, second = first[is_border], second[is_border]
        if not len(first):
            return entries[parents][regions]
        # The smaller region of each pair is the one to merge, which rules out cycles.
        is_swapped = (areas[first] > areas[second]) | (areas[first] == areas[second]) & (
            first < second
        )
        first, second = np.where(is_swapped, second, first), np.where(is_swapped, first, second)
        choices = np.full(region_count, np.iinfo(np.int64).max)
        np.minimum.at(
            choices, first, distance_ranks[entries[first], entries[second]] << 32 | second
        )
        parents[first] = choices[first] & 0xFFFFFFFF
        parents = _find_roots(parents)
        areas = np.bincount(parents, areas, region_count).astype(np.intp)
        first, second = parents[first], parents[second]


def _find_roots(parents: Array) -> Array:
    """Pointer jumping, until every node of the forest points to its root."""
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents
