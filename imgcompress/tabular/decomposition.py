"""PCA and the truncated SVD of a table of numbers."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UsageError
from ..numeric import Array, Matrix, parallel, svd
from ..validation import check_integer, check_seed
from .scaling import Scaling, check_finite, is_sparse, to_points

# Up to this many columns, PCA is fastest as an eigendecomposition of the scatter matrix.
_MAX_SCATTER_COLUMNS = 500
_VALUES_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class Components:
    """n×c orthonormal `components`, and the variance along each: absolute, and as a fraction."""

    components: Array
    explained_variance: Array
    explained_variance_ratio: Array
    scaling: Scaling = field(repr=False)

    def transform(self, points: ArrayLike) -> Array:
        """The m×n coordinates of m×c `points`."""
        scaled = self.scaling.transform(to_points(points, self.components.shape[1]))
        return scaled @ self.components.T

    def inverse_transform(self, coordinates: ArrayLike) -> Array:
        """The m×c points at m×n `coordinates`."""
        coordinates = to_points(coordinates, len(self.components), "coordinates")
        return self.scaling.inverse_transform(coordinates @ self.components)


def pca(points: ArrayLike, n: int = 2, *, standardize: bool = False, seed: int = 0) -> Components:
    """Principal component analysis.

    Parameters
    ----------
    points : array-like, m×c
    n : int
        The number of components, at most min(m, c).
    standardize : bool
        Scale each column to unit variance first.
    seed : int
        For the starting vector of the iterative solver, which only large tables use.

    Returns
    -------
    Components

    Examples
    --------
    >>> pca([[0, 0], [3, 4], [6, 8]], 1).components.round(6).tolist()
    [[0.6, 0.8]]
    """
    points = to_points(points)
    n = check_integer("n", n, 1, min(points.shape))
    check_seed(seed)
    with parallel.serial_blas:
        scaling = Scaling.from_points(points, np.ones(len(points)), standardize)
        components, energies, total_energy = _find_components(points, scaling, n, seed)
    signs = np.copysign(1, components[np.arange(n), np.abs(components).argmax(axis=1)])
    variances = energies / max(len(points) - 1, 1)
    return Components(
        components * signs[:, None], variances, energies / (total_energy or 1), scaling
    )


def truncated_svd(matrix: Matrix, k: int, *, seed: int = 0) -> svd.Factors:
    """The leading singular values and vectors of a matrix.

    Parameters
    ----------
    matrix : array-like or SciPy sparse matrix, m×n
        A sparse matrix stays sparse.
    k : int
        The rank. It is clamped to min(m, n).
    seed : int
        For the starting vector of the iterative solver, which only large matrices use.

    Returns
    -------
    left, values, right : arrays of shape m×k, k and k×n
        The largest value is first, and ``left * values @ right`` approximates `matrix`.

    Examples
    --------
    >>> truncated_svd([[3, 0], [0, 4]], 1).values.tolist()
    [4.0]
    """
    if is_sparse(matrix):
        if matrix.ndim != 2 or 0 in matrix.shape or matrix.dtype.kind == "c":
            raise UsageError(f"matrix must be m×n real numbers, got {matrix.dtype} {matrix.shape}")
        matrix = matrix.tocsr().astype(np.float64)
        check_finite(matrix.data, "matrix.data")
    else:
        matrix = to_points(matrix, name="matrix")
    return svd.compute_precise_svd(matrix, check_integer("k", k, 1), check_seed(seed))


def _find_components(
    points: Array, scaling: Scaling, n: int, seed: int
) -> tuple[Array, Array, float]:
    """The components, the energy along each, and the total energy."""
    if points.shape[1] <= min(len(points), _MAX_SCATTER_COLUMNS):
        scatter = _compute_scatter_matrix(points, scaling)
        energies, axes = np.linalg.eigh(scatter)
        if energies[-n] * svd.MAX_CONDITION_NUMBER**2 > energies[-1]:
            return axes.T[::-1][:n], energies[::-1][:n], np.trace(scatter)
    scaled = scaling.transform(points)
    _, values, components = svd.compute_precise_svd(scaled, n, seed)
    return components, np.square(values), np.einsum("ij,ij", scaled, scaled)


def _compute_scatter_matrix(points: Array, scaling: Scaling) -> Array:
    """The Gram matrix of the scaled columns, without a copy of `points`."""
    block_size = min(_VALUES_PER_BLOCK // points.shape[1], len(points))
    # Subtracting an array of the same shape is several times faster than broadcasting a short row.
    origins = np.tile(scaling.origin, (block_size, 1))

    def compute_gram(rows: slice) -> Array:
        offsets = points[rows] - origins[: rows.stop - rows.start]
        return offsets.T @ offsets

    grams = parallel.imap_parallel(compute_gram, parallel.split_range(len(points), block_size))
    return sum(grams) / np.outer(scaling.scale, scaling.scale)
