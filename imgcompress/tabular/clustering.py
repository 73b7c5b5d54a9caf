"""K-means and pairwise distances on a table of numbers."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ImgcompressError, UsageError
from ..numeric import Array, parallel
from ..numeric.kmeans.distances import (
    DISTANCE_NAMES,
    AngularDistance,
    Distance,
    DistanceName,
    ProjectedDistance,
    create_distance,
)
from ..numeric.kmeans.solver import (
    INIT_METHODS,
    InitMethod,
    KScore,
    score_k_values,
    select_k,
    solve_kmeans,
)
from ..progress import ProgressCallback, use_progress_callback
from ..validation import check_choice, check_integer, check_number, check_seed
from .scaling import Scaling, to_points, to_weights

_MAX_CLUSTERS = 10_000
_MAX_SUGGESTED_K = 20
_MAX_MINKOWSKI_EXPONENT = 20
_MAX_DEFAULT_RESTARTS = 10
# The default restarts initialize at most this many centers in all. With many clusters, the inertia
# varies little between restarts, and split-merge refinement removes the difference.
_DEFAULT_RESTART_BUDGET = 1000
_MEDIAN_SAMPLE_SIZE = 255


@dataclass(frozen=True, eq=False)
class Clusters:
    """k×c `centers` in the units of the points, largest cluster first, and each point's label.

    `inertia` is the minimized sum. If k was suggested, `choices` has the scores of each candidate.
    """

    centers: Array
    labels: Array
    inertia: float
    choices: list[KScore] = field(repr=False)
    scaling: Scaling = field(repr=False)
    distance: Distance = field(repr=False)

    @property
    def k(self) -> int:
        return len(self.centers)

    def predict(self, points: ArrayLike) -> Array:
        """The label of the nearest center for each of m×c `points`."""
        points = to_points(points, self.centers.shape[1])
        embedded = _embed_points(self.scaling.transform(points), self.distance)
        problem = self.distance.create_problem(embedded, np.ones(len(points)))
        return problem.assign_labels(self.distance.embed(self.scaling.transform(self.centers)))


def kmeans(
    points: ArrayLike,
    k: int | None = None,
    *,
    weights: ArrayLike | None = None,
    standardize: bool = False,
    init: InitMethod = "bisecting",
    restarts: int | None = None,
    distance: DistanceName = "euclidean",
    p: float | None = None,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Clusters:
    """Partition points into clusters by k-means.

    Parameters
    ----------
    points : array-like, m×c
    k : int, optional
        The number of clusters, from 1 to 10,000. By default, the silhouette and the elbow of the
        inertia suggest one up to 20.
    weights : array-like, m, optional
    standardize : bool
        Scale each column to unit variance first. `centers` are in the original units, and
        `inertia` in the scaled ones.
    init : {"bisecting", "k-means++", "random"}
        Bisecting is deterministic, so its restarts use k-means++.
    restarts : int, optional
        The number of initializations. The default is 10 up to k=100, and 1000 // k, but at least
        1, above that.
    distance : {"euclidean", "manhattan", "minkowski", "mahalanobis", "cosine", "correlation"}
    p : float, optional
        The Minkowski exponent, from 1 to 20; 2 by default.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    Clusters

    Examples
    --------
    >>> kmeans([[0, 0], [0, 1], [0, 2], [9, 9], [9, 8]]).centers.tolist()
    [[0.0, 1.0], [9.0, 8.5]]
    """
    k = None if k is None else check_integer("k", k, 1, _MAX_CLUSTERS)
    restarts = None if restarts is None else check_integer("restarts", restarts, 1)
    check_choice("init", init, INIT_METHODS)
    exponent = _resolve_exponent(distance, p)
    check_seed(seed)
    points = to_points(points)
    weights = to_weights(weights, len(points))
    with use_progress_callback(on_progress), parallel.serial_blas:
        scaling = _fit_scaling(points, weights, standardize, distance)
        scaled = scaling.transform(points)
        metric = create_distance(distance, exponent, scaled, weights)
        if distance == "euclidean" and points.shape[1] > 2 * len(points):
            metric = ProjectedDistance.from_span(scaled)
        embedded = _embed_points(scaled, metric)
        problem = weighted_problem = metric.create_problem(embedded, weights)
        if not weights.all():
            weighted_problem = metric.create_problem(embedded[weights > 0], weights[weights > 0])
        distinct_count = _count_distinct_points(points, weights, k or _MAX_SUGGESTED_K)
        scores = [] if k else score_k_values(weighted_problem, metric, distinct_count, seed)
        k = k or select_k(scores)
        restarts = restarts or max(min(_DEFAULT_RESTART_BUDGET // k, _MAX_DEFAULT_RESTARTS), 1)
        centers = solve_kmeans(weighted_problem, min(k, distinct_count), init, restarts, seed)
        if len(centers) < k:
            raise ImgcompressError(f"k={k} is more than the {len(centers)} distinct points")
        labels = problem.assign_labels(centers)
        inertia = float(weights @ problem.compute_errors(labels, centers))
        order = np.argsort(-np.bincount(labels, weights, k), kind="stable")
        centers = scaling.inverse_transform(metric.unembed(centers[order]))
    return Clusters(centers, np.argsort(order)[labels], inertia, scores, scaling, metric)


def distances(
    points: ArrayLike,
    others: ArrayLike | None = None,
    *,
    distance: DistanceName = "euclidean",
    p: float | None = None,
) -> Array:
    """Compute the distance between each pair of points.

    Parameters
    ----------
    points : array-like, m×c
    others : array-like, n×c, optional
        `points` by default.
    distance, p
        As in `kmeans`. The Mahalanobis distance uses the covariance of `points`.

    Returns
    -------
    array, m×n

    Examples
    --------
    >>> distances([[0, 0]], [[3, 4]], distance="manhattan").tolist()
    [[7.0]]
    """
    exponent = _resolve_exponent(distance, p)
    points = to_points(points)
    with parallel.serial_blas:
        metric = create_distance(distance, exponent, points, np.ones(len(points)))
        first = second = _embed_points(points, metric)
        if others is not None:
            second = _embed_points(to_points(others, points.shape[1], "others"), metric)
        result = metric.compute_pairwise(first, second)
    if others is None:
        np.fill_diagonal(result, 0)
    return result


def _resolve_exponent(distance: DistanceName, p: float | None) -> float:
    check_choice("distance", distance, DISTANCE_NAMES)
    if p is not None and distance != "minkowski":
        raise UsageError(f"p={p!r} requires distance='minkowski', got distance={distance!r}")
    return check_number("p", 2 if p is None else p, 1, _MAX_MINKOWSKI_EXPONENT)


def _fit_scaling(
    points: Array, weights: Array, standardize: bool, distance: DistanceName
) -> Scaling:
    scaling = Scaling.from_points(points, weights, standardize)
    if distance in ("cosine", "correlation"):  # Angles depend on the origin.
        return scaling if standardize else replace(scaling, origin=np.zeros(points.shape[1]))
    # Subtracting a mean that an outlier has shifted would round off the other points' digits.
    sample = points[:: len(points) // _MEDIAN_SAMPLE_SIZE + 1]
    return replace(scaling, origin=np.sort(sample, axis=0)[len(sample) // 2])


def _count_distinct_points(points: Array, weights: Array, limit: int) -> int:
    """The number of distinct points with a positive weight, up to `limit`."""
    distinct = set()
    for index in np.flatnonzero(weights):
        distinct.add((points[index] + 0.0).tobytes())  # The addition turns -0.0 into 0.0.
        if len(distinct) == limit:
            break
    return len(distinct)


def _embed_points(points: Array, metric: Distance) -> Array:
    embedded = metric.embed(points)
    if isinstance(metric, AngularDistance) and not (has_direction := embedded.any(axis=1)).all():
        state, name = ("constant", "correlation") if metric.is_centered else ("all zeros", "cosine")
        raise ImgcompressError(
            f"point {has_direction.argmin() + 1} is {state}, so its {name} distance is undefined"
        )
    return embedded
