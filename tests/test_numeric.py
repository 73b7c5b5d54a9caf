"""The numerical kernels, against direct evaluation of their definitions."""

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist

from imgcompress.numeric import jacobi
from imgcompress.numeric.dct import dct, inverse_dct
from imgcompress.numeric.kmeans.bisecting import bisect_clusters, merge_clusters
from imgcompress.numeric.kmeans.distances import Distance
from imgcompress.numeric.kmeans.nearest import find_nearest_centers
from imgcompress.numeric.kmeans.problem import KMeansProblem, compute_cluster_means
from imgcompress.numeric.knee import find_knee

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("point_count", "k"), [(1, 1), (500, 7), (500, 45), (7000, 170), (30_000, 256), (2000, 1100)]
)
def test_each_search_finds_the_nearest_center(point_count, k, dtype):
    rng = np.random.default_rng(k)
    points = (rng.laplace(size=(point_count, 3)) * [30, 8, 4]).astype(dtype)
    centers = (rng.normal(size=(k, 3)) * [30, 8, 4]).astype(dtype)
    distances = cdist(points, centers, "sqeuclidean")
    selected = distances[np.arange(point_count), find_nearest_centers(points, centers)]
    np.testing.assert_allclose(selected, distances.min(axis=1), rtol=1e-4, atol=0.02)


@pytest.mark.parametrize("k", [5, 50])
def test_the_search_is_exact_far_from_the_origin(k):
    rng = np.random.default_rng(0)
    points, centers = 1e10 + rng.random((200, 2)), 1e10 + rng.random((k, 2))
    assert (find_nearest_centers(points, centers) == cdist(points, centers).argmin(axis=1)).all()


@pytest.mark.parametrize("dimensions", [3, 20])
def test_cluster_means_are_weighted_and_keep_empty_centers(dimensions):
    rng = np.random.default_rng(0)
    points, weights = rng.random((70_000, dimensions)), rng.random(70_000)
    labels = rng.integers(0, 2, 70_000)
    means = compute_cluster_means(points, weights, labels, np.full((3, dimensions), 7.0))
    expected = [np.average(points[labels == n], 0, weights[labels == n]) for n in (0, 1)]
    np.testing.assert_allclose(means, [*expected, np.full(dimensions, 7.0)])


@pytest.mark.parametrize("dimensions", [2, 40])
def test_bisecting_separates_distant_groups(dimensions):
    groups = np.arange(200) % 4
    points = np.random.default_rng(0).normal(size=(200, dimensions)) + 50 * groups[:, None]
    labels = bisect_clusters(points, np.ones(200), np.zeros(200, np.intp), 4)
    assert len(set(zip(groups, labels, strict=True))) == len(set(labels)) == 4


def test_merging_takes_the_lowest_ward_cost_and_keeps_fixed_centers():
    centers = np.array([[0.0], [0.1], [10], [11], [20], [23]])
    problem = KMeansProblem(centers, np.array([1, 1, 100, 100, 1, 2.0]), fixed_count=1)
    assert merge_clusters(problem, centers, 5).ravel().tolist() == [0, 0.1, 10, 11, 22]


@given(seeds, st.sampled_from([1, 1.1, 1.5, 3, 20]), st.integers(1, 30))
def test_lp_centroids_minimize_their_sum(seed, p, point_count):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(-5, 6, point_count) / 5, rng.random(point_count) + 0.1
    problem = Distance(p).create_problem(values[:, None], weights)
    centroid = problem.update_centers(np.zeros(point_count, int), values[:1, None]).item()

    def compute_sum(center):
        return weights @ np.abs(values - center) ** p

    expected = minimize_scalar(compute_sum, bounds=(-1, 1), options={"xatol": 1e-10}).fun
    assert compute_sum(centroid) <= expected * (1 + 1e-6) + 1e-12


@given(seeds, st.integers(1, 40))
def test_the_dct_equals_scipys_and_inverts(seed, length):
    values = np.random.default_rng(seed).normal(size=(2, length))
    np.testing.assert_allclose(dct(values), scipy.fft.dct(values, norm="ortho"), atol=1e-12)
    np.testing.assert_allclose(inverse_dct(dct(values)), values, atol=1e-12)


def test_jacobi_rotations_diagonalize_a_gram_matrix():
    rows = np.random.default_rng(0).normal(size=(6, 9))
    gram = rows @ rows.T
    basis = jacobi.to_basis(jacobi.find_rotations(gram, 0, 1e-9, 4096), 6, 4096)
    np.testing.assert_allclose(basis @ basis.T, np.eye(6), atol=1e-12)
    variances = np.sort(np.diag(basis @ gram @ basis.T))
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(gram), atol=1e-4)


def test_the_knee_is_the_corner_or_else_the_end():
    assert find_knee(range(5), [0, 8, 9, 9.5, 10]) == 1
    assert find_knee(range(5), range(5)) == 4
