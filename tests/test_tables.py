import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets, decomposition, metrics, preprocessing

import imgcompress as ic

IRIS = datasets.load_iris().data
# Our name and options, SciPy's name, and the power whose sum is minimized.
DISTANCES = [
    ("euclidean", {}, "euclidean", 2),
    ("manhattan", {}, "cityblock", 1),
    ("minkowski", {"p": 3}, "minkowski", 3),
    ("mahalanobis", {}, "mahalanobis", 2),
    ("cosine", {}, "cosine", 1),
    ("correlation", {}, "correlation", 1),
]


def test_inertia_on_digits_matches_scikit_learn():
    digits = datasets.load_digits().data
    assert (
        ic.kmeans(digits, 10).inertia
        < 1.002 * cluster.KMeans(10, n_init=10, random_state=0).fit(digits).inertia_
    )


@pytest.mark.parametrize("k", [2, 4, 9])
def test_the_suggested_k(k):
    positions = [(10 * (n % 3), 10 * (n // 3)) for n in range(k)]
    points = datasets.make_blobs(300, centers=positions, random_state=0)[0]
    clusters = ic.kmeans(points)
    assert clusters.k == k
    assert clusters.choices[k - 1].silhouette == pytest.approx(
        metrics.silhouette_score(points, clusters.labels)
    )


@pytest.mark.parametrize("init", ["bisecting", "k-means++", "random"])
@pytest.mark.parametrize(("name", "options", "metric", "power"), DISTANCES)
def test_centers_minimize_their_distance(name, options, metric, power, init):
    clusters = ic.kmeans(IRIS, 3, distance=name, init=init, restarts=2, **options)
    options = {"VI": np.linalg.inv(np.cov(IRIS.T))} if name == "mahalanobis" else options

    def compute_cost(centers):
        return (
            cdist(IRIS, centers, metric, **options)[np.arange(150), clusters.labels] ** power
        ).sum()

    assert clusters.inertia == pytest.approx(compute_cost(clusters.centers))
    assert (clusters.predict(IRIS) == clusters.labels).all()
    for offset in np.vstack([np.eye(12), -np.eye(12)]):
        assert (
            compute_cost(clusters.centers + 0.01 * offset.reshape(3, 4)) >= clusters.inertia - 1e-9
        )


def test_distances_are_scipys():
    assert ic.distances(IRIS, IRIS[:5], distance="minkowski", p=3) == pytest.approx(
        cdist(IRIS, IRIS[:5], "minkowski", p=3)
    )


def test_weights_count_as_repeats():
    weights = np.arange(150) % 4
    assert ic.kmeans(IRIS, 3, weights=weights).inertia == pytest.approx(
        ic.kmeans(IRIS.repeat(weights, axis=0), 3).inertia
    )


def test_standardizing_ignores_units():
    original, scaled = (
        ic.kmeans(IRIS * units, 3, standardize=True) for units in (1, [1e6, 1, 1, 1])
    )
    assert (original.labels == scaled.labels).all()
    assert scaled.centers == pytest.approx(original.centers * [1e6, 1, 1, 1])


def test_a_large_table_keeps_its_small_far_cluster():
    points = np.random.default_rng(0).normal(size=(200_000, 3))
    points[:3] += 5000
    assert np.bincount(ic.kmeans(points, 4).labels)[-1] == 3


@given(
    arrays(int, st.tuples(st.integers(1, 30), st.integers(1, 12)), elements=st.integers(-9, 9)),
    st.integers(1, 6),
)
def test_each_center_is_the_mean_of_its_points(points, k):
    if len(np.unique(points, axis=0)) < k:
        with pytest.raises(ic.ImgcompressError, match="distinct points"):
            ic.kmeans(points, k)
    else:
        clusters = ic.kmeans(points, k)
        assert clusters.centers == pytest.approx(
            np.array([points[clusters.labels == n].mean(axis=0) for n in range(k)]), abs=1e-9
        )


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("points", [IRIS, IRIS[:40].T], ids=["tall", "wide"])
def test_pca_equals_scikit_learn(points, standardize):
    scaled = preprocessing.scale(points) if standardize else points
    result, peer = ic.pca(points, 2, standardize=standardize), decomposition.PCA(2).fit(scaled)
    assert result.components == pytest.approx(peer.components_, abs=1e-8)
    assert result.explained_variance_ratio == pytest.approx(peer.explained_variance_ratio_)
    assert result.transform(points) == pytest.approx(peer.transform(scaled), abs=1e-8)


def test_a_sparse_matrix_that_is_too_large_to_densify():
    rng = np.random.default_rng(0)
    positions = rng.integers(0, 60_000, (2, 3000))
    matrix = sparse.coo_array((rng.pareto(1, 3000), positions), (60_000, 60_000)).tocsr()
    peer = decomposition.TruncatedSVD(4, algorithm="arpack").fit(matrix)
    assert ic.truncated_svd(matrix, 4).values == pytest.approx(peer.singular_values_)


@pytest.mark.parametrize("shape", [(4, 9), (9, 4), (1200, 1100)])
@pytest.mark.parametrize("matrix_rank", [0, 2])
def test_singular_vectors_are_orthonormal_past_the_rank(shape, matrix_rank):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(shape[0], matrix_rank)) @ rng.normal(size=(matrix_rank, shape[1]))
    left, values, right = ic.truncated_svd(matrix, 4)
    np.testing.assert_allclose([left.T @ left, right @ right.T], [np.eye(4)] * 2, atol=1e-9)
    np.testing.assert_allclose(left * values @ right, matrix, atol=1e-9)


def test_pca_with_as_many_components_as_rows():
    components = ic.pca(np.random.default_rng(0).normal(size=(4, 9)), 4).components
    np.testing.assert_allclose(components @ components.T, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("init", ["bisecting", "k-means++", "random"])
@pytest.mark.parametrize(
    ("values", "k", "inertia"),
    [
        ([0, 0.1, 5, 5.1, 1e10], 3, 0.01),
        ([0, 0.1, 5, 5.1, 1e30], 3, 0.01),
        ([0, 1, 50, 51, 1e12, 1e12 + 1, 1e12 + 50, 1e12 + 51], 4, 2),
    ],
)
def test_outliers_do_not_hide_small_clusters(values, k, inertia, init):
    assert ic.kmeans(values, k, init=init).inertia == pytest.approx(inertia)


@pytest.mark.parametrize("distance", ["euclidean", "mahalanobis"])
def test_a_wide_table(distance):
    points = np.random.default_rng(0).normal(size=(20, 100))
    clusters = ic.kmeans(points, 3, distance=distance)
    means = np.array([points[clusters.labels == label].mean(axis=0) for label in range(3)])
    np.testing.assert_allclose(clusters.centers, means, atol=1e-9)
    # Whitening turns m points in more than m dimensions into a regular simplex.
    expected = (
        np.square(points - means[clusters.labels]).sum() if distance == "euclidean" else 19 * 17
    )
    assert clusters.inertia == pytest.approx(expected)


def test_memory_does_not_grow_with_the_square_of_k():
    points = np.random.default_rng(0).random((4000, 2))
    tracemalloc.start()
    try:
        clusters = ic.kmeans(points, 2000)
        assert tracemalloc.get_traced_memory()[1] < 2000**2 * 4
    finally:
        tracemalloc.stop()
    assert len(set(clusters.labels)) == 2000


def test_kmeans_reports_progress_and_can_be_cancelled():
    stages = []
    ic.kmeans(IRIS, on_progress=lambda stage, _: stages.append(stage))
    assert list(dict.fromkeys(stages)) == ["select k", "initialize", "refine"]
    with pytest.raises(ZeroDivisionError):
        ic.kmeans(IRIS, 3, on_progress=lambda *_: 1 / 0)


@pytest.mark.parametrize(
    "points",
    [[[1, np.nan]], [["a", "b"]], [], [[1], [1, 2]], None, [1j], np.ma.masked_equal([1, 2], 2)],
)
@pytest.mark.parametrize("function", [ic.kmeans, ic.pca, ic.truncated_svd])
def test_invalid_points_are_usage_errors(function, points):
    with pytest.raises(ic.UsageError, match="number"):
        function(points, 1)


@pytest.mark.parametrize(
    "name", ["k", "weights", "standardize", "init", "restarts", "distance", "p", "seed"]
)
@pytest.mark.parametrize("value", ["x", {}, -1.5])
def test_invalid_options_are_usage_errors(name, value):
    with pytest.raises(ic.UsageError, match=name):
        ic.kmeans(IRIS, **{name: value})


def test_labels_repeat_integer_cells_and_get_a_new_column_name(cli):
    Path("t.csv").write_text("zip,cluster\n01234,3\n01235,9007199254740993\n")
    cli("cluster", "t.csv", "-k", 1, "-o", "out.csv")
    lines = Path("out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines == ["zip,cluster,cluster_2", "01234,3,0", "01235,9007199254740993,0"]


def test_a_qualified_average_row_is_an_error(cli):
    Path("t.csv").write_text("name,a,b\nAl,1,2\nBo,3,4\nCy,8,9\nClass average,4,5\n")
    assert "line 5" in cli("cluster", "t.csv", "-k", 2, status=1).err
