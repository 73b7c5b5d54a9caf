"""The time-domain lapped transform (Tran, Liang and Tu, 2003).

A prefilter across the patch boundaries precedes a DCT of each patch. The basis functions overlap
without oversampling, so coarse quantization causes no blocking artifacts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...numeric import Array
from ...numeric.dct import dct

# Scales the prefilter's first odd frequency. It makes the transform biorthogonal, with synthesis
# functions that decay more smoothly. The format fixes the value.
_PREFILTER_SCALE = 1.35


class _Matrices(NamedTuple):
    forward_dct: Array
    inverse_dct: Array
    prefilter: Array
    postfilter: Array


def forward_transform(plane: Array, patch_size: int) -> Array:
    """The coefficients of an H×W float32 plane, whose edges are replicated to whole patches.

    The axes are vertical frequency, horizontal frequency, patch row and patch column.
    """
    matrices = _build_matrices(patch_size)
    padded = np.pad(plane, [(0, -side % patch_size) for side in plane.shape], mode="edge")
    row_count, column_count = (side // patch_size for side in padded.shape)
    _filter_row_boundaries(padded, matrices.prefilter)
    spectra = np.empty((patch_size, row_count, padded.shape[1]), np.float32)
    blocks = padded.reshape(row_count, patch_size, -1)
    np.matmul(matrices.forward_dct, blocks, out=spectra.swapaxes(0, 1))
    _filter_column_boundaries(spectra.reshape(padded.shape), matrices.prefilter)
    coefficients = matrices.forward_dct @ spectra.reshape(patch_size, -1, patch_size).mT
    return coefficients.reshape(patch_size, patch_size, row_count, column_count)


def inverse_transform(coefficients: Array, patch_size: int) -> Array:
    """The padded plane. `coefficients` may omit high frequencies, which are then zero."""
    matrices = _build_matrices(patch_size)
    vertical_count, horizontal_count, row_count, column_count = coefficients.shape
    width = column_count * patch_size
    subbands = coefficients.reshape(vertical_count, horizontal_count, -1)
    spectra = (subbands.mT @ matrices.inverse_dct[:, :horizontal_count].T).reshape(-1, width)
    _filter_column_boundaries(spectra, matrices.postfilter)
    blocks = spectra.reshape(vertical_count, row_count, width).swapaxes(0, 1)
    plane = np.matmul(matrices.inverse_dct[:, :vertical_count], blocks, order="C").reshape(
        -1, width
    )
    _filter_row_boundaries(plane, matrices.postfilter)
    return plane


def _filter_row_boundaries(samples: Array, matrix: Array) -> None:
    """Multiply the rows that straddle each interior patch boundary by `matrix`, in place."""
    half_size = len(matrix) // 2
    blocks = samples[half_size:-half_size].reshape(-1, len(matrix), samples.shape[1])
    blocks[:] = matrix @ blocks


def _filter_column_boundaries(samples: Array, matrix: Array) -> None:
    half_size = len(matrix) // 2
    blocks = samples[:, half_size:-half_size].reshape(len(samples), -1, len(matrix))
    blocks[:] = blocks @ matrix.T


@cache
def _build_matrices(patch_size: int) -> _Matrices:
    half_size = patch_size // 2
    centers = np.arange(half_size) + 0.5
    dct_iv = np.sqrt(2 / half_size) * np.cos(np.pi / half_size * np.outer(centers, centers))
    dct_iv[0] *= _PREFILTER_SCALE
    identity = np.eye(half_size)
    reversal = identity[::-1]
    zeros = np.zeros_like(identity)
    odd_filter = (dct(identity) @ dct_iv)[::-1, ::-1]
    butterfly = np.block([[identity, reversal], [reversal, -identity]]) / np.sqrt(2)
    prefilter = butterfly @ np.block([[identity, zeros], [zeros, odd_filter]]) @ butterfly
    postfilter = np.linalg.inv(prefilter)
    dct_basis = dct(np.eye(patch_size))
    # Normalize the synthesis functions: a unit error in a coefficient is one in the plane.
    first_halves = postfilter[:, half_size:] @ dct_basis[:half_size]
    second_halves = postfilter[:, :half_size] @ dct_basis[half_size:]
    norms = np.linalg.norm(np.vstack([first_halves, second_halves]), axis=0)
    matrices = (dct_basis * norms).T, dct_basis / norms, prefilter, postfilter
    return _Matrices(*(matrix.astype(np.float32) for matrix in matrices))
