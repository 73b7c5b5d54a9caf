"""K-means, PCA and the truncated SVD, against scikit-learn with equal restarts and run counts."""

import numpy as np
from scipy import sparse
from sklearn import cluster, datasets, decomposition

import imgcompress as ic

from .measure import Row, make_speedup_row, run_imgcompress, time_interleaved

_PEER = "scikit-learn"
_RUN_COUNT = 2


def run_suite(corpus):
    clusters = ic.kmeans(np.loadtxt(corpus.directory / "points" / "four-clusters.txt"))
    yield Row("four clusters, suggested K", f"K = {clusters.k}, inertia {clusters.inertia:.3f}")

    rng = np.random.default_rng(1)
    blobs = datasets.make_blobs(10**6, 8, centers=24, cluster_std=4, random_state=1)[0]
    wide, dense = rng.normal(size=(200, 1000)), rng.normal(size=(20_000, 2))
    yield from _compare_kmeans("digits", datasets.load_digits().data, 10, 10)
    yield from _compare_kmeans("24 overlapping blobs", blobs, 16, 1)
    yield from _compare_kmeans("24 overlapping blobs", blobs, 16, 10)
    yield from _compare_kmeans("uniform", rng.random((10**6, 8)), 16, 1)
    yield from _compare_kmeans("normal", wide, 5, 10)
    yield from _compare_kmeans("normal", dense, 2000, 1)
    yield _compare_mahalanobis(wide)

    path = corpus.scratch_directory / "points.npy"
    np.save(path, dense)
    usage = run_imgcompress("cluster", path, "-k", 10_000, run_count=1)
    yield Row("`cluster -k 10000`, 20,000 × 2, whole command", str(usage))

    yield from _compare_values(
        "PCA, 1,000,000 × 8, n = 2",
        lambda points: ic.pca(points, 2).explained_variance,
        lambda points: decomposition.PCA(2).fit(points).explained_variance_,
        blobs,
    )
    arpack = decomposition.TruncatedSVD(10, algorithm="arpack")
    yield from _compare_values(
        "truncated SVD, sparse 30,000 × 20,000, k = 10",
        lambda matrix: ic.truncated_svd(matrix, 10).values,
        lambda matrix: arpack.fit(matrix).singular_values_,
        sparse.random_array((30_000, 20_000), density=5e-4, format="csr", rng=rng),
    )


def _time_with_results(function, peer_function, argument):
    """The best time of each function, and what each returned."""
    results = {}
    recorders = [
        lambda argument, timed=timed: results.update({timed: timed(argument)})
        for timed in (function, peer_function)
    ]
    times = time_interleaved(recorders, [argument], _RUN_COUNT)
    return times, results[function], results[peer_function]


def _compare_kmeans(name, points, k, restarts):
    times, inertia, peer_inertia = _time_with_results(
        lambda points: ic.kmeans(points, k, restarts=restarts).inertia,
        lambda points: cluster.KMeans(k, n_init=restarts, random_state=0).fit(points).inertia_,
        points,
    )
    work = f"{name}, {len(points):,} × {points.shape[1]:,}, k = {k:,}, restarts = {restarts}"
    yield make_speedup_row(f"time, {work}", *times, _PEER)
    difference = f"{inertia / peer_inertia - 1:+.2%}"
    yield Row(f"inertia, {work}", f"{inertia:.6g}", f"{_PEER} {peer_inertia:.6g}", difference)


def _compare_mahalanobis(points):
    """The peer has no such distance, so it clusters the whitened points."""
    whitening = decomposition.PCA(len(points) - 1, whiten=True)
    estimator = cluster.KMeans(5, n_init=10, random_state=0)
    times, *_ = _time_with_results(
        lambda points: ic.kmeans(points, 5, restarts=10, distance="mahalanobis"),
        lambda points: estimator.fit(whitening.fit_transform(points)),
        points,
    )
    return make_speedup_row("time, Mahalanobis, 200 × 1,000, k = 5, restarts = 10", *times, _PEER)


def _compare_values(work, function, peer_function, argument):
    times, values, peer_values = _time_with_results(function, peer_function, argument)
    yield make_speedup_row(f"time, {work}", *times, _PEER)
    difference = np.abs(values / peer_values - 1).max()
    yield Row(f"largest relative difference, {work}", f"{difference:.0e}", _PEER)
