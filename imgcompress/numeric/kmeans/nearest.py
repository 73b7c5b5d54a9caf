"""Nearest-center search: the assignment step of k-means."""

from functools import partial

import numpy as np

from .. import Array, parallel

# These constants affect only speed, and were chosen by timing palettes and Gaussian blobs.
# A block of this many distances stays in the L2 cache between the product and the minimum.
_DISTANCES_PER_BLOCK = 1 << 16
_MIN_POINTS_PER_BLOCK = 32
# Not a power of two, which would map all rows of a task's points to the same cache sets.
_POINTS_PER_TASK = 24_000
# NumPy's argmin is vectorized over this many 32-bit values, and slow on a remainder.
_ARGMIN_WIDTH = 32
_MIN_ARGMIN_CENTERS = 40
_MIN_PRUNED_CENTERS = 160
_MIN_PRUNED_POINTS = 6000
_POINTS_PER_PRUNED_BLOCK = 1000
# The pruning radius is this quantile of the nearest distances in a sample of this size.
_RADIUS_QUANTILE = 0.97
_RADIUS_SAMPLE_SIZE = 64
_MIN_TREE_CENTERS = 1024
_MAX_TREE_DIMENSIONS = 6

# A float64 squared distance below this fraction of |point|² may have under six correct digits.
_CANCELLATION_THRESHOLD = 1e-9


def find_nearest_centers(points: Array, centers: Array) -> Array:
    """The index of the nearest of k×c `centers` for each of m×c `points`.

    Float32 points must be near the origin, as colors are. Float64 points may be anywhere.
    """
    is_prunable = points.dtype == np.float32 and len(centers) >= _MIN_PRUNED_CENTERS
    search = partial(_search_pruned if is_prunable else _search_exhaustively, centers=centers)
    if len(centers) >= _MIN_TREE_CENTERS and centers.shape[1] <= _MAX_TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        tree = KDTree(centers)
        search = partial(lambda block: tree.query(block)[1])
    labels = np.empty(len(points), np.intp)

    def assign_rows(rows: slice) -> None:
        labels[rows] = search(points[rows])

    parallel.map_parallel(assign_rows, parallel.split_range(len(points), _POINTS_PER_TASK))
    return labels


def augment_points(points: Array) -> Array:
    """Columns (p, 1, |p|²), whose product with `augment_centers` gives k×m squared distances."""
    augmented = np.empty((points.shape[1] + 2, len(points)), points.dtype)
    augmented[:-2], augmented[-2] = points.T, 1
    np.einsum("ij,ij->j", augmented[:-2], augmented[:-2], out=augmented[-1])
    return augmented


def augment_centers(centers: Array, dtype: np.dtype) -> Array:
    """Rows (-2c, |c|², 1)."""
    augmented = np.empty((len(centers), centers.shape[1] + 2), dtype)
    augmented[:, :-2], augmented[:, -1] = -2 * centers, 1
    augmented[:, -2] = np.einsum("ij,ij->i", centers, centers)
    return augmented


def _search_pruned(points: Array, centers: Array) -> Array:
    """Search only the centers whose projection on their principal axis is near the point's.

    The distance between projections is a lower bound of the distance. Points are sorted by
    projection, so that a block of them shares one window of centers. A point that has no center
    within the radius of its window is then searched exhaustively, so the result is exact.
    """
    if len(points) < _MIN_PRUNED_POINTS:
        return _search_exhaustively(points, centers)
    deviations = (centers - centers.mean(axis=0)).astype(points.dtype)
    axis = np.linalg.eigh(deviations.T @ deviations)[1][:, -1]
    center_order = np.argsort(centers @ axis, kind="stable")
    sorted_centers = centers[center_order].astype(points.dtype)
    coefficients = np.ascontiguousarray(augment_centers(sorted_centers, points.dtype).T)

    projections = points @ axis
    # 8-bit keys get a radix sort. The order affects only the width of the windows.
    low, high = projections.min(), projections.max()
    keys = ((projections - low) * (255 / (high - low or 1))).astype(np.uint8)
    order = np.argsort(keys, kind="stable")
    augmented, projections = augment_points(points.T.take(order, axis=1).T), projections.take(order)

    sample = augmented[:, :: len(points) // _RADIUS_SAMPLE_SIZE]
    sample_distances = np.sort((coefficients.T @ sample).min(axis=0))
    radius = np.sqrt(abs(sample_distances[int(_RADIUS_QUANTILE * len(sample_distances))]))
    starts = np.arange(0, len(points), _POINTS_PER_PRUNED_BLOCK)
    lows, highs = np.minimum.reduceat(projections, starts), np.maximum.reduceat(projections, starts)
    firsts, lasts = (sorted_centers @ axis).searchsorted([lows - radius, highs + radius])
    widths = (lasts - firsts) // _ARGMIN_WIDTH * _ARGMIN_WIDTH + _ARGMIN_WIDTH
    firsts = np.minimum(firsts, len(centers) - widths).clip(0)

    ranks = np.empty(len(points), np.intp)
    for start, first, width in zip(starts.tolist(), firsts.tolist(), widths.tolist(), strict=True):
        block = slice(start, start + _POINTS_PER_PRUNED_BLOCK)
        distances = augmented[:, block].T @ coefficients[:, first : first + width]
        np.add(distances.view(np.int32).argmin(axis=1), first, out=ranks[block])
    offsets = augmented[:-2] - sorted_centers.T.take(ranks, axis=1)
    unproven = np.flatnonzero(np.einsum("ij,ij->j", offsets, offsets) > radius**2)
    ranks[unproven] = _search_by_argmin(augmented.take(unproven, axis=1), coefficients.T, None)
    labels = np.empty_like(ranks)
    labels[order] = center_order.take(ranks)
    return labels


def _search_exhaustively(points: Array, centers: Array) -> Array:
    # Both searches compare distances as integers, since non-negative floats order as their bits do.
    search = _search_by_argmin if len(centers) >= _MIN_ARGMIN_CENTERS else _search_by_packing
    augmented, coefficients = augment_points(points), augment_centers(centers, points.dtype)
    distances = np.empty(len(points)) if points.dtype == np.float64 else None
    labels = search(augmented, coefficients, distances)
    if distances is not None:
        inexact = np.flatnonzero(distances < _CANCELLATION_THRESHOLD * augmented[-1])
        for block in parallel.split_range(len(inexact), _DISTANCES_PER_BLOCK // centers.size):
            offsets = points[inexact[block], None] - centers
            labels[inexact[block]] = np.einsum("ijk,ijk->ij", offsets, offsets).argmin(axis=1)
    return labels


def _search_by_argmin(augmented: Array, coefficients: Array, min_distances: Array | None) -> Array:
    """The labels, from one argmin per point. `min_distances` is an optional output."""
    k = len(coefficients)
    # The padding centers are at the largest finite distance from every point.
    padded = np.zeros((len(augmented), k + -k % _ARGMIN_WIDTH), augmented.dtype)
    padded[:, :k], padded[-2, k:] = coefficients.T, np.finfo(padded.dtype).max
    labels = np.empty(augmented.shape[1], np.intp)
    block_size = max(_DISTANCES_PER_BLOCK // k, _MIN_POINTS_PER_BLOCK)
    for block in parallel.split_range(len(labels), block_size):
        distances = augmented[:, block].T @ padded
        distances.view(f"i{distances.itemsize}").argmin(axis=1, out=labels[block])
        if min_distances is not None:
            min_distances[block] = distances[np.arange(len(distances)), labels[block]]
    return labels


def _search_by_packing(augmented: Array, coefficients: Array, min_distances: Array | None) -> Array:
    """The same, from an elementwise minimum of distances with the index in their low bits."""
    k = len(coefficients)
    minima = np.empty(augmented.shape[1], f"i{augmented.itemsize}")
    indices, index_mask = np.arange(k, dtype=minima.dtype)[:, None], (1 << (k - 1).bit_length()) - 1
    for block in parallel.split_range(len(minima), _DISTANCES_PER_BLOCK // k):
        packed = (coefficients @ augmented[:, block]).view(minima.dtype)
        packed &= ~index_mask
        packed |= indices
        np.minimum.reduce(packed, axis=0, out=minima[block])
    if min_distances is not None:
        min_distances[:] = minima.view(min_distances.dtype)
    return minima & index_mask
