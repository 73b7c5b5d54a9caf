"""Weighted k-means: assignment, update, k-means++ and Lloyd's algorithm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...progress import poll_progress
from .. import Array, parallel
from .nearest import augment_centers, augment_points, find_nearest_centers

_POINTS_PER_SUM = 1 << 16
# With many columns and few clusters, a product with one-hot weights is faster than np.bincount.
_MIN_ONE_HOT_DIMENSIONS = 10
_MAX_ONE_HOT_CLUSTERS = 32


def compute_cluster_means(points: Array, weights: Array, labels: Array, centers: Array) -> Array:
    """The weighted mean of each cluster. An empty cluster keeps its row of `centers`."""
    k, dimensions = centers.shape

    def sum_rows(rows: slice) -> Array:
        """The weighted sums of each column, and then of 1, by cluster."""
        block_labels, block_weights = labels[rows], weights[rows]
        sums = np.empty((dimensions + 1, k))
        if dimensions >= _MIN_ONE_HOT_DIMENSIONS and k <= _MAX_ONE_HOT_CLUSTERS:
            one_hot = np.zeros((len(block_labels), k))
            one_hot[np.arange(len(block_labels)), block_labels] = block_weights
            sums[:-1] = points[rows].T @ one_hot
        else:
            for index, column in enumerate(points[rows].T):
                sums[index] = np.bincount(block_labels, column * block_weights, k)
        sums[-1] = np.bincount(block_labels, block_weights, k)
        return sums

    if len(points) <= _POINTS_PER_SUM:
        totals = sum_rows(slice(None))
    else:
        blocks = parallel.split_range(len(points), _POINTS_PER_SUM)
        totals = np.sum(parallel.map_parallel(sum_rows, blocks), axis=0)
    means = centers.astype(points.dtype)
    np.divide(totals[:-1], totals[-1], out=means.T, where=totals[-1] > 0)
    return means


def group_by_label(labels: Array) -> list[tuple[int, Array]]:
    """Each label that occurs, with the indices of its points."""
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [(label, members) for label, members in enumerate(groups) if len(members)]


@dataclass
class KMeansProblem:
    """m×c `points` with their `weights`. The first `fixed_count` centers never move.

    Subclasses change the distance, or constrain the centers, through the first four methods.
    """

    points: Array
    weights: Array
    fixed_count: int = 0

    def assign_labels(self, centers: Array) -> Array:
        """The assignment step: the label of each point."""
        return find_nearest_centers(self.points, centers)

    def update_centers(self, labels: Array, centers: Array) -> Array:
        """The update step: the centers that minimize the inertia for `labels`."""
        means = compute_cluster_means(self.points, self.weights, labels, centers)
        means[: self.fixed_count] = centers[: self.fixed_count]
        return means

    def compute_errors(self, labels: Array, centers: Array) -> Array:
        """The unweighted contribution of each point to the inertia."""
        errors = np.empty(len(labels), np.result_type(self.points, centers))

        def compute_rows(rows: slice) -> None:
            offsets = self.points[rows].T - centers.T.take(labels[rows], axis=1)
            np.einsum("ij,ij->j", offsets, offsets, out=errors[rows])

        parallel.map_parallel(compute_rows, parallel.split_range(len(labels), _POINTS_PER_SUM))
        return errors

    def compute_pairwise_errors(self, centers: Array) -> Array:
        """k×m values, approximately proportional to the error of each point at each center."""
        errors = augment_centers(centers, self.points.dtype) @ self._augmented_points
        return np.abs(errors, out=errors)  # Rounding can make them negative.

    def compute_inertia(self, centers: Array) -> float:
        return float(self.weights @ self.compute_errors(self.assign_labels(centers), centers))

    def init_kmeans_plusplus(self, k: int, rng: np.random.Generator) -> Array:
        """`k` initial centers by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
        local_trial_count = 2 + int(np.log(k))
        selected: list[int] = []
        errors = np.full(len(self.points), np.inf, self.points.dtype)
        for _ in range(k):
            poll_progress()
            potentials = self.weights * errors if selected else self.weights
            cdf = np.cumsum(potentials if potentials.any() else self.weights, dtype=np.float64)
            candidates = np.searchsorted(cdf, rng.random(local_trial_count) * cdf[-1])
            trials = self.compute_pairwise_errors(self.points[candidates])
            best = int(np.argmin(np.minimum(trials, errors, out=trials) @ self.weights))
            selected.append(int(candidates[best]))
            errors = trials[best]
        return self.points[selected]

    def run_lloyd(
        self,
        centers: Array,
        max_iterations: int,
        *,
        relaxation_factor: float = 1.0,
        tolerance: float = 0.0,
    ) -> Array:
        """Improve `centers` by Lloyd's algorithm, until their mean squared shift is < `tolerance`.

        A `relaxation_factor` in 1..2 over-relaxes every update but the last, which converges in
        about half the iterations.
        """
        labels = None
        for iteration in range(1, max_iterations + 1):
            previous_labels, labels = labels, self.assign_labels(centers)
            updated = self.update_centers(labels, centers)
            if (
                iteration == max_iterations
                or np.square(updated - centers).sum() < tolerance * len(centers)
                or (previous_labels is not None and np.array_equal(previous_labels, labels))
            ):
                return updated
            centers = centers + relaxation_factor * (updated - centers)
        return centers

    @cached_property
    def _augmented_points(self) -> Array:
        return augment_points(self.points)
