"""Splitting and merging clusters: deterministic initialization, and escape from local optima."""

import numpy as np

from ...progress import poll_progress
from .. import Array, parallel
from .nearest import augment_centers, augment_points
from .problem import KMeansProblem, compute_cluster_means

# One round splits every cluster whose error is at least this fraction of the largest. A lower
# value needs fewer rounds; from 0.15 to 0.4, the PSNR of palettes varies by 0.02 dB or less.
_MIN_SPLIT_ERROR_FRACTION = 0.25
# Up to here, accumulating the scatter matrices of all clusters is faster than power iteration.
_MAX_SCATTER_DIMENSIONS = 10
_POWER_ITERATIONS = 4
_COSTS_PER_BLOCK = 1 << 17


def bisect_clusters(points: Array, weights: Array, labels: Array, k: int) -> Array:
    """The labels after splitting the worst clusters along their principal axes, up to `k`.

    There are fewer clusters only if there are fewer distinct points.
    """
    labels = labels.copy()
    count = int(labels.max()) + 1
    is_positive, errors = np.empty(len(labels), bool), np.zeros(max(k, count))
    # Each round analyzes only the clusters that the last one changed, under compact labels.
    changed, members, member_labels = np.arange(count), np.arange(len(labels)), labels
    while count < k:
        poll_progress()
        is_positive[members], errors[changed] = _plan_splits(
            points.T.take(members, axis=1), weights.take(members), member_labels, len(changed)
        )
        worst = np.argsort(-errors[:count], kind="stable")[: k - count]
        worst = worst[errors[worst] > _MIN_SPLIT_ERROR_FRACTION * errors[worst[0]]]
        if len(worst) == 0:
            break
        ranks = np.full(count, -1)
        ranks[worst] = np.arange(len(worst))
        point_ranks = ranks.take(labels)
        members = np.flatnonzero(point_ranks >= 0)
        member_labels = point_ranks.take(members) + len(worst) * is_positive.take(members)
        changed = np.concatenate([worst, np.arange(count, count + len(worst))])
        labels[members] = changed.take(member_labels)
        count += len(worst)
    return labels


def split_clusters(problem: KMeansProblem, centers: Array, k: int) -> Array:
    """Drop the centers of empty clusters, and add centers up to `k` by splitting the worst."""
    labels = problem.assign_labels(centers)
    is_kept = np.bincount(labels, minlength=len(centers)) > 0
    is_kept[: problem.fixed_count] = True
    labels, centers = (np.cumsum(is_kept) - 1).take(labels), centers[is_kept]
    # New labels must start past every center, including unused fixed ones.
    label_offset = len(centers) - 1 - int(labels.max())
    new_labels = bisect_clusters(problem.points, problem.weights, labels, k - label_offset)
    new_labels += label_offset * (new_labels != labels)
    added_count = max(new_labels.max() + 1 - len(centers), 0)
    placeholders = np.zeros((added_count, centers.shape[1]), centers.dtype)
    return problem.update_centers(new_labels, np.vstack([centers, placeholders]))


def merge_clusters(problem: KMeansProblem, centers: Array, k: int) -> Array:
    """Merge the pairs of non-fixed centers with the lowest Ward cost until `k` are left."""
    while len(centers) > max(k, problem.fixed_count + 1):
        labels = problem.assign_labels(centers)
        cluster_weights = np.bincount(labels, problem.weights, len(centers))
        partners, costs = _find_merge_partners(centers, cluster_weights, problem.fixed_count)
        indices = np.arange(len(centers))
        # Mutual nearest neighbors are disjoint pairs, so one round can merge all of them.
        is_mutual = partners[partners] == indices
        removed = indices[is_mutual & (partners < indices)]
        if not len(removed):  # Rounding has made the costs asymmetric.
            removed = problem.fixed_count + costs[problem.fixed_count :].argmin(keepdims=True)
        removed = removed[np.argsort(costs[removed], kind="stable")][: len(centers) - k]
        indices[removed] = partners[removed]
        centers = np.delete(problem.update_centers(indices.take(labels), centers), removed, axis=0)
    return centers


def refine_split_merge(
    problem: KMeansProblem,
    centers: Array,
    round_count: int,
    max_iterations: int,
    relaxation_factor: float,
) -> Array:
    """Split the worst clusters, merge the closest ones, and keep the result if its inertia fell.

    This follows Fritzke's breathing k-means (2020).
    """
    k = len(centers)
    if round_count == 0 or k - problem.fixed_count < 2:
        return centers
    best_inertia = problem.compute_inertia(centers)
    split_count = max(k // 6, 2)
    for _ in range(round_count):
        trial = split_clusters(problem, centers, k + split_count)
        trial = problem.run_lloyd(trial, max_iterations, relaxation_factor=relaxation_factor)
        trial = merge_clusters(problem, trial, k)
        trial = problem.run_lloyd(trial, max_iterations, relaxation_factor=relaxation_factor)
        if (inertia := problem.compute_inertia(trial)) < best_inertia:
            best_inertia, centers = inertia, trial
        elif split_count > 1:
            split_count = split_count * 2 // 3
        else:
            break
    return centers


def _find_merge_partners(
    centers: Array, cluster_weights: Array, fixed_count: int
) -> tuple[Array, Array]:
    """For each center, the non-fixed center with the lowest Ward cost, and that cost."""
    coefficients, augmented = augment_centers(centers, centers.dtype), augment_points(centers)
    inverse_weights = (1 / np.maximum(cluster_weights, 1e-30)).astype(centers.dtype)

    def search_rows(rows: slice) -> Array:
        costs = coefficients[rows] @ augmented
        costs /= inverse_weights[rows, None] + inverse_weights
        costs[:, :fixed_count] = np.inf
        np.fill_diagonal(costs[:, rows], np.inf)
        return costs.argmin(axis=1)

    blocks = parallel.split_range(len(centers), _COSTS_PER_BLOCK // len(centers))
    partners = np.concatenate(parallel.map_parallel(search_rows, blocks))
    distances = np.square(centers - centers[partners]).sum(axis=1)
    return partners, distances / (inverse_weights + inverse_weights[partners])


def _plan_splits(columns: Array, weights: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """For c×m `columns`: each point's side of its cluster's mean along the principal axis, and
    each cluster's squared error along that axis."""
    means = compute_cluster_means(columns.T, weights, labels, np.zeros((count, len(columns))))
    offsets = columns - means.T.take(labels, axis=1)
    is_low_dimensional = len(columns) <= _MAX_SCATTER_DIMENSIONS
    find_axes = _find_axes_by_scatter if is_low_dimensional else _find_axes_by_power_iteration
    axes, errors = find_axes(offsets, weights, labels, count)
    is_positive = _project_offsets(offsets, axes, labels) > 0
    # Rounding can give identical points an error, but cannot put them on both sides.
    side_counts = np.bincount(2 * labels + is_positive, minlength=2 * count)
    return is_positive, errors * (np.minimum(side_counts[::2], side_counts[1::2]) > 0)


def _find_axes_by_scatter(
    offsets: Array, weights: Array, labels: Array, count: int
) -> tuple[Array, Array]:
    offsets = offsets.astype(np.float64, copy=False)
    weighted = offsets * weights
    scatter = np.zeros((count, len(offsets), len(offsets)))
    for row in range(len(offsets)):
        for column in range(row + 1):
            scatter[:, row, column] = np.bincount(labels, weighted[row] * offsets[column], count)
    errors, axes = np.linalg.eigh(scatter)
    return axes[:, :, -1], errors[:, -1]


def _find_axes_by_power_iteration(
    offsets: Array, weights: Array, labels: Array, count: int
) -> tuple[Array, Array]:
    """Iterates on all clusters at once, starting from the farthest point of each."""
    order = np.argsort(weights * np.einsum("ij,ij->j", offsets, offsets), kind="stable")
    farthest = np.zeros(count, np.intp)
    np.maximum.at(farthest, labels[order], np.arange(len(order)))
    axes = _normalize_rows(offsets.T[order[farthest]])
    for _ in range(_POWER_ITERATIONS):
        scaled = offsets * _project_offsets(offsets, axes, labels)
        axes = _normalize_rows(compute_cluster_means(scaled.T, weights, labels, axes))
    errors = weights * np.square(_project_offsets(offsets, axes, labels))
    return axes, np.bincount(labels, errors, count)


def _project_offsets(offsets: Array, axes: Array, labels: Array) -> Array:
    return np.einsum("ij,ij->j", offsets, axes.T.astype(offsets.dtype).take(labels, axis=1))


def _normalize_rows(vectors: Array) -> Array:
    # Scaling by the largest entry first keeps the squares from overflowing.
    vectors = vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-300)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
