"""The truncated singular value decomposition."""

from typing import NamedTuple

import numpy as np

from . import Array, Matrix, parallel

# Up to this many rows per subspace vector, one eigendecomposition is faster than iterating.
_MAX_GRAM_ROWS_PER_VECTOR = 5
_MAX_ITERATIONS = 1000
# Gram eigenvalues below this fraction of the largest are rounding error.
_RANK_TOLERANCE = 1e-13
# Up to this many rows, a dense eigendecomposition is faster than Lanczos iteration.
_MAX_DENSE_GRAM_ROWS = 1000
# Vectors from a Gram matrix are orthogonal to about 1e-16 times the square of this ratio.
MAX_CONDITION_NUMBER = 1e3


class Factors(NamedTuple):
    """`matrix ≈ left * values @ right`, with shapes m×k, k and k×n, largest value first."""

    left: Array
    values: Array
    right: Array

    def truncate(self, rank: int) -> Factors:
        return Factors(self.left[:, :rank], self.values[:rank], self.right[:rank])

    def transpose(self) -> Factors:
        return Factors(self.right.T, self.values, self.left.T)


def truncated_svd(matrix: Matrix, rank: int, *, tolerance: float = 2e-3, seed: int = 0) -> Factors:
    """The `rank` leading singular triplets of a dense or sparse float matrix, in its precision.

    Large matrices use subspace iteration (Halko, Martinsson and Tropp, 2011), until an iteration
    removes less than `tolerance` of the residual energy; 2e-3 is 0.009 dB.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return truncated_svd(matrix.T, rank, tolerance=tolerance, seed=seed).transpose()
    rank = min(rank, matrix.shape[0])
    # Oversampling speeds up the convergence of the last requested vectors.
    subspace_size = rank + max(14, rank // 4)
    with parallel.serial_blas:
        if matrix.shape[0] <= _MAX_GRAM_ROWS_PER_VECTOR * subspace_size:
            left = _decompose_gram(matrix.T)[1][:, :rank].astype(matrix.dtype)
            scaled_right = parallel.matmul(matrix.T, left)
        else:
            left, scaled_right = _iterate_subspace(matrix, rank, subspace_size, tolerance, seed)
    return _normalize_factors(left, scaled_right)


def compute_precise_svd(matrix: Matrix, rank: int, seed: int) -> Factors:
    """Like `truncated_svd`, to float64 precision, and orthonormal even past the matrix's rank."""
    if matrix.shape[0] > matrix.shape[1]:
        return compute_precise_svd(matrix.T, rank, seed).transpose()
    rank = min(rank, matrix.shape[0])
    with parallel.serial_blas:
        if matrix.shape[0] <= max(_MAX_DENSE_GRAM_ROWS, _MAX_GRAM_ROWS_PER_VECTOR * rank):
            left = _decompose_gram(matrix.T)[1][:, :rank]
        else:
            left = _run_lanczos(matrix, rank, seed)
        scaled_right = parallel.matmul(matrix.T, left)
        factors = _normalize_factors(left, scaled_right)
        if factors.values[0] < MAX_CONDITION_NUMBER * factors.values.min():
            return factors
        # A Rayleigh-Ritz step recovers the small triplets, which the Gram matrix has rounded.
        right, values, rotation = np.linalg.svd(scaled_right, full_matrices=False)
        return _fix_signs(Factors(left @ rotation.T, values, right.T))


def compute_energy(matrix: Matrix) -> float:
    """The squared Frobenius norm."""
    if not isinstance(matrix, np.ndarray):
        return float(matrix.multiply(matrix).sum())
    energies = parallel.map_parallel(
        lambda rows: _compute_column_energies(matrix[rows].T).sum(),
        parallel.split_range(len(matrix), 256),
    )
    return float(sum(energies))


def _normalize_factors(left: Array, scaled_right: Array) -> Factors:
    values = np.sqrt(_compute_column_energies(scaled_right)).astype(left.dtype)
    return _fix_signs(Factors(left, values, (scaled_right / np.where(values > 0, values, 1)).T))


def _fix_signs(factors: Factors) -> Factors:
    """Make the largest entry of each left vector positive, as LAPACK builds differ in sign."""
    left, values, right = factors
    signs = np.copysign(1, left[np.abs(left).argmax(axis=0), np.arange(len(values))])
    return Factors(left * signs, values, right * signs[:, None])


def _run_lanczos(matrix: Matrix, rank: int, seed: int) -> Array:
    """The leading left singular vectors, by ARPACK."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    row_count, energy = matrix.shape[0], compute_energy(matrix)
    if energy == 0:
        return np.eye(row_count, rank)
    # ARPACK's convergence test is absolute for tiny eigenvalues, so the operator is normalized.
    gram = LinearOperator(
        (row_count, row_count), lambda vector: matrix @ (matrix.T @ vector) / energy, dtype=float
    )
    return eigsh(gram, rank, tol=1e-12, rng=seed)[1][:, ::-1]


def _iterate_subspace(
    matrix: Matrix, rank: int, subspace_size: int, tolerance: float, seed: int
) -> tuple[Array, Array]:
    """The left singular vectors, and the right ones times their singular values."""
    total_energy = compute_energy(matrix)
    rng = np.random.default_rng(seed)
    right = rng.standard_normal((matrix.shape[1], subspace_size), matrix.dtype)
    captured_energy = 0.0
    for _ in range(_MAX_ITERATIONS):
        left, _ = _orthonormalize(parallel.matmul(matrix, right))
        scaled_right = parallel.matmul(matrix.T, left)
        right, energies = _orthonormalize(scaled_right)
        previous_energy, captured_energy = captured_energy, energies[:rank].sum()
        if captured_energy - previous_energy <= tolerance * max(total_energy - captured_energy, 0):
            break
    rotation = _decompose_gram(scaled_right)[1][:, :rank].astype(matrix.dtype)
    return left @ rotation, scaled_right @ rotation


def _compute_column_energies(columns: Array) -> Array:
    return np.einsum("ij,ij->j", columns, columns).astype(np.float64)


def _decompose_gram(columns: Matrix) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of the Gram matrix, largest first."""
    # The Gram matrix squares the condition number, for which float32 is too coarse.
    columns = columns.astype(np.float64, copy=False)
    gram = columns.T @ columns
    energies, axes = np.linalg.eigh(gram if isinstance(gram, np.ndarray) else gram.toarray())
    return np.maximum(energies[::-1], 0), axes[:, ::-1]


def _orthonormalize(columns: Array) -> tuple[Array, Array]:
    """An orthonormal basis of `columns`, zero past their rank, and the energy along each vector."""
    energies, axes = _decompose_gram(columns)
    is_nonzero = energies > energies[0] * _RANK_TOLERANCE
    scales = is_nonzero / np.sqrt(np.where(is_nonzero, energies, 1))
    return (columns @ (axes * scales)).astype(columns.dtype), energies
