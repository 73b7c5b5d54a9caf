"""An approximate eigenbasis as a short list of Givens rotations, by the truncated Jacobi method.

Run to convergence, the rotations diagonalize a Gram matrix. Each omitted rotation saves the bits
that would store it, and the basis is orthonormal after any number of them.
"""

import numpy as np

from . import Array

_MAX_ROUNDS = 200


def find_rotations(
    gram: Array, variance_floor: float, min_gain_bits: float, angle_steps: int
) -> Array:
    """N×3 rotations (row, row, angle) that decorrelate the rows whose Gram matrix is `gram`.

    Angles are integer multiples of π/`angle_steps`. A rotation must have a coding gain of
    `min_gain_bits` per column, for a Gaussian source whose variance below `variance_floor` is free.
    """
    gram = gram.astype(np.float64)
    rows = np.arange(len(gram))
    min_squared_correlation = -np.expm1(-min_gain_bits * np.log(4))
    rounds = [np.zeros((0, 3), int)]
    for _ in range(_MAX_ROUNDS):
        variances = np.diag(gram) + variance_floor
        squared_correlations = np.square(gram) / np.outer(variances, variances)
        np.fill_diagonal(squared_correlations, 0)
        partners = squared_correlations.argmax(axis=1)
        has_gain = squared_correlations[rows, partners] > min_squared_correlation
        # Mutually most correlated pairs are disjoint, so one round rotates all of them.
        first = rows[(partners[partners] == rows) & (rows < partners) & has_gain]
        second = partners[first]
        difference = variances[first] - variances[second]
        covariances = gram[first, second] * np.copysign(1, difference)
        radians = np.arctan2(2 * covariances, np.abs(difference)) / 2
        angles = np.rint(radians * angle_steps / np.pi).astype(int)
        rotations = np.column_stack([first, second, angles])[angles != 0]
        if not len(rotations):
            break
        _rotate_rows(gram, rotations, angle_steps)
        _rotate_rows(gram.T, rotations, angle_steps)
        rounds.append(rotations)
    return np.vstack(rounds)


def to_basis(rotations: Array, size: int, angle_steps: int) -> Array:
    """The orthonormal matrix that applies `rotations` in order; its rows are the basis vectors."""
    basis = np.eye(size)
    for rotation in rotations:
        _rotate_rows(basis, rotation[None], angle_steps)
    return basis


def _rotate_rows(matrix: Array, rotations: Array, angle_steps: int) -> None:
    """Apply disjoint Givens rotations in place."""
    first, second, angles = rotations.T
    radians = angles[:, None] * (np.pi / angle_steps)
    cosine, sine = np.cos(radians), np.sin(radians)
    first_rows, second_rows = matrix[first], matrix[second]
    matrix[first] = cosine * first_rows + sine * second_rows
    matrix[second] = cosine * second_rows - sine * first_rows
