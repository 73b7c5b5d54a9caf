"""The complete k-means solver for tables: restarts, coresets for large inputs, and choosing k."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from ...progress import report_progress, track_progress
from .. import Array
from ..knee import find_knee
from .bisecting import bisect_clusters, refine_split_merge, split_clusters
from .distances import Distance, compute_silhouette
from .problem import KMeansProblem

type InitMethod = Literal["bisecting", "k-means++", "random"]

INIT_METHODS: tuple[InitMethod, ...] = get_args(InitMethod.__value__)

# Restarts compete on a coreset of this size. The winner is refined on successively larger ones.
_MIN_SAMPLE_SIZE = 6000
_SAMPLES_PER_CENTER = 100
_SAMPLE_GROWTH_FACTOR = 8
_SILHOUETTE_SAMPLE_SIZE = 1500
_TRIAL_ITERATIONS = 12
_MAX_ITERATIONS = 300
_SPLIT_MERGE_ROUNDS = 8
_RELAXATION_FACTOR = 1.7
# On a large table, iteration ends when the mean squared shift is this fraction of the mean error.
_RELATIVE_TOLERANCE = 5e-6
# Silhouettes this close to the best are a tie, which the elbow decides.
_SILHOUETTE_TOLERANCE = 0.02


class KScore(NamedTuple):
    k: int
    inertia: float
    silhouette: float


def solve_kmeans(
    problem: KMeansProblem, k: int, init: InitMethod, restart_count: int, seed: int
) -> Array:
    """`k` centers; fewer only if there are fewer distinct points."""
    rng = np.random.default_rng(seed)
    sampler = _CoresetSampler(problem, rng)
    sample_size = max(_MIN_SAMPLE_SIZE, _SAMPLES_PER_CENTER * k)
    sample = sampler.draw_sample(sample_size)
    # Bisecting is deterministic, so its restarts use k-means++.
    methods = [init, *["k-means++" if init == "bisecting" else init] * (restart_count - 1)]
    trials = (
        sample.run_lloyd(_initialize_centers(sample, k, method, rng), _TRIAL_ITERATIONS)
        for method in track_progress(methods, len(methods), "initialize")
    )
    centers = min(trials, key=sample.compute_inertia)
    report_progress("refine")
    centers = _refine_centers(sample, centers, k)
    tolerance = _RELATIVE_TOLERANCE * sample.compute_inertia(centers) / sample.weights.sum()
    # Over-relaxation needs a quadratic objective and unconstrained centers.
    relaxation_factor = _RELAXATION_FACTOR if type(problem) is KMeansProblem else 1.0
    while sample is not problem:
        sample_size *= _SAMPLE_GROWTH_FACTOR
        sample = sampler.draw_sample(sample_size)
        if len(centers) < k:
            centers = split_clusters(sample, centers, k)
        centers = sample.run_lloyd(
            centers, _MAX_ITERATIONS, relaxation_factor=relaxation_factor, tolerance=tolerance
        )
    report_progress("refine", 1.0)
    return centers


def score_k_values(
    problem: KMeansProblem, distance: Distance, max_k: int, seed: int
) -> list[KScore]:
    """The inertia and the silhouette of a sample, at each k up to `max_k`."""
    sampler = _CoresetSampler(problem, np.random.default_rng(seed))
    sample = sampler.draw_sample(_SILHOUETTE_SAMPLE_SIZE)
    distances = distance.compute_pairwise(sample.points, sample.points)
    max_k = min(max_k, max(len(sample.points) - 1, 1))
    scores = []
    for k in track_progress(range(1, max_k + 1), max_k, "select k"):
        centers = sample.run_lloyd(_init_bisecting(sample, k), _TRIAL_ITERATIONS)
        centers = _refine_centers(sample, centers, k)
        silhouette = compute_silhouette(distances, sample.weights, sample.assign_labels(centers))
        scores.append(KScore(k, sample.compute_inertia(centers), silhouette))
    return scores


def select_k(scores: list[KScore]) -> int:
    """The k with the best silhouette; among near ties, the one closest to the elbow."""
    k_values, inertias, silhouettes = np.array(scores).T
    elbow = k_values[find_knee(k_values, -inertias)]
    tied = k_values[silhouettes >= silhouettes.max() - _SILHOUETTE_TOLERANCE]
    return int(tied[np.abs(tied - elbow).argmin()])


def _refine_centers(problem: KMeansProblem, centers: Array, k: int) -> Array:
    centers = refine_split_merge(problem, centers, _SPLIT_MERGE_ROUNDS, _TRIAL_ITERATIONS, 1.0)
    # The split replaces the centers of empty clusters.
    return problem.run_lloyd(split_clusters(problem, centers, k), _MAX_ITERATIONS)


def _initialize_centers(
    problem: KMeansProblem, k: int, method: InitMethod, rng: np.random.Generator
) -> Array:
    match method:
        case "bisecting":
            return _init_bisecting(problem, k)
        case "k-means++":
            return problem.init_kmeans_plusplus(k, rng)
        case "random":
            point_count, probabilities = (
                len(problem.points),
                problem.weights / problem.weights.sum(),
            )
            indices = rng.choice(point_count, min(k, point_count), replace=False, p=probabilities)
            return problem.points[indices]


def _init_bisecting(problem: KMeansProblem, k: int) -> Array:
    points = problem.points
    labels = bisect_clusters(points, problem.weights, np.zeros(len(points), np.intp), k)
    return problem.update_centers(labels, np.zeros((labels.max() + 1, points.shape[1])))


@dataclass
class _CoresetSampler:
    """Importance sampling that favors far points, so that a small, distant cluster is not missed.

    The samples are the lightweight coresets of Bachem, Lucic and Krause (2018).
    """

    problem: KMeansProblem
    rng: np.random.Generator

    def draw_sample(self, expected_size: int) -> KMeansProblem:
        """A weighted subset, or the problem itself if that is not much larger."""
        points, weights = self.problem.points, self.problem.weights
        if len(points) <= 3 * expected_size:
            return self.problem
        indices = np.flatnonzero(self.rng.random(len(points)) < expected_size * self._importances)
        probabilities = np.minimum(expected_size * self._importances[indices], 1)
        sampled_points = points.T.take(indices, axis=1).T
        return replace(
            self.problem, points=sampled_points, weights=weights[indices] / probabilities
        )

    @cached_property
    def _importances(self) -> Array:
        points, weights = self.problem.points, self.problem.weights
        fractions = weights / weights.sum()
        labels, mean = np.zeros(len(points), np.intp), fractions @ points
        errors = weights * KMeansProblem(points, weights).compute_errors(labels, mean[None])
        return (fractions + errors / (errors.sum() or 1)) / 2
