"""K-means under other distances, each with the centroid that minimizes it."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from .. import Array, parallel
from .problem import KMeansProblem, group_by_label

type DistanceName = Literal[
    "euclidean", "manhattan", "minkowski", "mahalanobis", "cosine", "correlation"
]

DISTANCE_NAMES: tuple[DistanceName, ...] = get_args(DistanceName.__value__)

_DISTANCES_PER_BLOCK = 1 << 18
# Whitening drops directions whose standard deviation is below this fraction of the largest.
_RANK_TOLERANCE = 1e-6
# The search for an Lp centroid ends at this relative size of the bracket or the derivative.
_CENTROID_TOLERANCE = 1e-9
_MAX_CENTROID_ITERATIONS = 60


@dataclass(frozen=True, eq=False)
class Distance:
    """The Minkowski distance with exponent `p`, between points that `embed` has mapped."""

    p: float = 2.0

    def embed(self, points: Array) -> Array:
        return points

    def unembed(self, centers: Array) -> Array:
        """Points that `embed` maps to `centers`."""
        return centers

    def compute_pairwise(self, first: Array, second: Array) -> Array:
        """The m×n distances between embedded points."""
        return _compute_minkowski(first, second, self.p)

    def create_problem(self, embedded: Array, weights: Array) -> KMeansProblem:
        if self.p == 2:
            return KMeansProblem(embedded, weights)
        return _LpKMeans(embedded, weights, p=self.p)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectedDistance(Distance):
    """The Euclidean distance after a c×r linear `projection`, whose r×c `inverse` maps back."""

    origin: Array
    projection: Array
    inverse: Array

    @classmethod
    def from_span(cls, points: Array) -> ProjectedDistance:
        """The Euclidean distance in the span of m `points`, which has at most m dimensions."""
        basis = np.linalg.qr(points.T)[0]
        return cls(origin=np.zeros(points.shape[1]), projection=basis, inverse=basis.T)

    @classmethod
    def from_covariance(cls, points: Array, weights: Array) -> ProjectedDistance:
        """The Mahalanobis distance, whose projection whitens the points."""
        fractions = weights / weights.sum()
        mean = fractions @ points
        # The unbiased weighted covariance is deviations.T @ deviations.
        bias_correction = 1 - fractions @ fractions or 1
        deviations = (points - mean) * np.sqrt(fractions / bias_correction)[:, None]
        # Standardizing first keeps a column of small values from being dropped as constant.
        norms = np.linalg.norm(deviations, axis=0)
        is_varying = np.ptp(points[weights > 0], axis=0) * norms > 0
        scale = np.where(is_varying, norms, 1)
        triangle = np.linalg.qr(deviations * (is_varying / scale), "r")
        _, values, axes = np.linalg.svd(triangle, full_matrices=False)
        rank = max(np.count_nonzero(values > _RANK_TOLERANCE * values[0]), 1)
        values, axes = np.where(values > 0, values, 1)[:rank, None], axes[:rank]
        return cls(origin=mean, projection=(axes / values / scale).T, inverse=axes * values * scale)

    def embed(self, points: Array) -> Array:
        return (self.projection.T @ (points - self.origin).T).T

    def unembed(self, centers: Array) -> Array:
        return centers @ self.inverse + self.origin


@dataclass(frozen=True, eq=False, kw_only=True)
class AngularDistance(Distance):
    """The cosine distance, or the correlation distance if rows are `is_centered` first."""

    is_centered: bool

    def embed(self, points: Array) -> Array:
        """Unit vectors, or zero for a point that has no direction."""
        if self.is_centered:
            points = points - points[:, :1]  # Makes a constant row exactly zero.
            points -= points.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(points, axis=1, keepdims=True)
        return points / np.where(norms > 0, norms, 1)

    def compute_pairwise(self, first: Array, second: Array) -> Array:
        similarities = parallel.matmul(first, second.T)
        return np.subtract(1, similarities, out=similarities).clip(0, 2, out=similarities)

    def create_problem(self, embedded: Array, weights: Array) -> KMeansProblem:
        return _SphericalKMeans(embedded, weights)


def create_distance(name: DistanceName, p: float, points: Array, weights: Array) -> Distance:
    """`p` is the Minkowski exponent. `points` and `weights` give the Mahalanobis covariance."""
    match name:
        case "mahalanobis":
            return ProjectedDistance.from_covariance(points, weights)
        case "cosine" | "correlation":
            return AngularDistance(is_centered=name == "correlation")
        case _:
            return Distance({"euclidean": 2, "manhattan": 1, "minkowski": p}[name])


def compute_silhouette(distances: Array, weights: Array, labels: Array) -> float:
    """Rousseeuw's (1987) mean silhouette, from all m×m `distances`."""
    cluster_weights = np.bincount(labels, weights)
    if np.count_nonzero(cluster_weights) < 2:
        return 0.0
    own_cluster = (labels, np.arange(len(labels)))
    sums = ((labels == np.arange(len(cluster_weights))[:, None]) * weights) @ distances
    other_member_weight = cluster_weights[labels] - weights
    within = sums[own_cluster] / np.where(other_member_weight > 0, other_member_weight, 1)
    sums[own_cluster] = sums[cluster_weights == 0] = np.inf
    nearest = (sums / np.where(cluster_weights > 0, cluster_weights, 1)[:, None]).min(axis=0)
    scores = (nearest - within) / np.maximum(np.maximum(nearest, within), 1e-300)
    return float(np.average(scores * (other_member_weight > 0), weights=weights))


class _SphericalKMeans(KMeansProblem):
    """Points and centers are unit vectors, whose cosine distance is half their squared distance."""

    def update_centers(self, labels: Array, centers: Array) -> Array:
        means = super().update_centers(labels, centers)
        # If the members cancel out, every direction is equally good.
        means[~means.any(axis=1)] = self.points[0]
        return means / np.linalg.norm(means, axis=1, keepdims=True)

    def compute_errors(self, labels: Array, centers: Array) -> Array:
        return super().compute_errors(labels, centers) / 2


@dataclass(kw_only=True)
class _LpKMeans(KMeansProblem):
    """Minimizes the sum of Minkowski distances to the power `p`. With p=1, this is k-medians."""

    p: float

    def __post_init__(self) -> None:
        self.points = np.ascontiguousarray(self.points)  # SciPy reads one row at a time.

    def assign_labels(self, centers: Array) -> Array:
        labels = parallel.map_parallel(
            lambda rows: _compute_minkowski(self.points[rows], centers, self.p).argmin(axis=1),
            parallel.split_range(len(self.points), _DISTANCES_PER_BLOCK // len(centers)),
        )
        return np.concatenate(labels)

    def update_centers(self, labels: Array, centers: Array) -> Array:
        updated = centers.copy()
        for label, members in group_by_label(labels):
            points, weights = self.points[members], self.weights[members]
            if self.p == 1:
                updated[label] = _compute_weighted_median(points, weights)
            else:
                updated[label] = _compute_lp_centroid(points, weights, self.p, centers[label])
        return updated

    def compute_errors(self, labels: Array, centers: Array) -> Array:
        return (np.abs(self.points - centers[labels]) ** self.p).sum(axis=1)

    def compute_pairwise_errors(self, centers: Array) -> Array:
        return _compute_minkowski(centers, self.points, self.p) ** self.p


def _compute_minkowski(first: Array, second: Array, p: float) -> Array:
    from scipy.spatial.distance import cdist

    first, second = np.ascontiguousarray(first), np.ascontiguousarray(second)
    distances = np.empty((len(first), len(second)))
    parallel.map_parallel(
        lambda rows: cdist(first[rows], second, "minkowski", p=p, out=distances[rows]),
        parallel.split_range(len(first), _DISTANCES_PER_BLOCK // len(second)),
    )
    return distances


def _compute_weighted_median(points: Array, weights: Array) -> Array:
    """For each column, the midpoint of the lower and the upper weighted median."""
    if weights.min() == weights.max():
        return np.median(points, axis=0)
    order = np.argsort(points, axis=0)
    cumulative = np.cumsum(weights[order], axis=0)
    half = cumulative[-1] / 2
    ranks = np.array([(cumulative < half).sum(axis=0), (cumulative <= half).sum(axis=0)])
    return np.take_along_axis(points, np.take_along_axis(order, ranks, 0), 0).mean(axis=0)


def _compute_lp_centroid(points: Array, weights: Array, p: float, initial: Array) -> Array:
    """For each column, the minimum of the weighted sum of |offset|^p, which is convex.

    Newton's method finds the root of the derivative. It falls back on bisection wherever a step
    would leave the bracket, or is not half as long as the one before.
    """
    low, high = points.min(axis=0), points.max(axis=0)
    tolerance = _CENTROID_TOLERANCE * (high - low)
    centroid, step = initial.clip(low, high), high - low
    active = np.flatnonzero(step)
    for _ in range(_MAX_CENTROID_ITERATIONS):
        if not len(active):
            break
        current = centroid[active]
        offsets = current - points[:, active]
        powers = np.maximum(np.abs(offsets), tolerance[active] / 1000) ** (p - 2)
        terms = powers * offsets
        slope, curvature = weights @ terms, (p - 1) * (weights @ powers)
        lower = low[active] = np.where(slope > 0, low[active], current)
        upper = high[active] = np.where(slope > 0, current, high[active])
        newton = current - slope / np.maximum(curvature, 1e-300)
        is_safe = (lower <= newton) & (newton <= upper) & (2 * abs(newton - current) < step[active])
        centroid[active] = np.where(is_safe, newton, (lower + upper) / 2)
        step[active] = abs(centroid[active] - current)
        has_slope = abs(slope) > _CENTROID_TOLERANCE * (weights @ abs(terms))
        centroid[active[~has_slope]] = current[~has_slope]
        active = active[has_slope & (upper - lower > tolerance[active])]
    return centroid
