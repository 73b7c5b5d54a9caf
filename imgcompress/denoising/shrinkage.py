"""Shrinkage of the singular values of many groups of patches at once.

A group is a D×K matrix of K centered patches. With white noise, the Wiener filter scales each
singular direction by s² / (s² + Kσ²). That is a function of the Gram matrix, so one inverse
replaces the SVD, and the same formula holds for correlated noise.
"""

from functools import cache

import numpy as np

from ..numeric import Array
from ..numeric.dct import dct
from ._kernels import invert_sums

# In units of the largest squared singular value of pure noise (the Marchenko–Pastur edge).
_THRESHOLD = 1.25


def compute_wiener_gains(pilots: Array, noise_covariance: Array) -> Array:
    """The G×D×D matrices that Wiener-filter groups whose signal is that of the G×D×K `pilots`."""
    return _compute_gains(pilots, noise_covariance * pilots.shape[2])


def compute_threshold_gains(groups: Array, noise_covariance: Array) -> Array:
    """The G×D×D matrices that project noisy `groups` on their singular vectors above the noise."""
    _, dimension_count, group_size = groups.shape
    noise_edge = (group_size**0.5 + dimension_count**0.5) ** 2
    gains = _compute_gains(groups, noise_covariance * (_THRESHOLD * noise_edge))
    # Each smoothstep moves the eigenvalues away from 1/2, toward 0 or 1.
    for _ in range(2):
        squares = gains @ gains
        gains = 3 * squares - 2 * (squares @ gains)
    return gains


def _compute_gains(groups: Array, noise_term: Array) -> Array:
    """I − N (X Xᵀ + N)⁻¹ for each group X."""
    inverses = groups @ groups.swapaxes(1, 2)
    invert_sums(inverses, noise_term)
    # Both factors are symmetric, so one large product yields all the transposes.
    transposes = (inverses.reshape(-1, len(noise_term)) @ -noise_term).reshape(inverses.shape)
    np.einsum("gii->gi", transposes)[...] += 1
    return transposes.swapaxes(1, 2)


def shrink_means(means: Array, pilot_means: Array, basis: Array, noise_variances: Array) -> Array:
    """Wiener-filter the G×D mean patches in the DCT `basis` of one channel.

    In a flat area the mean patch is the whole estimate, and its noise would show as ripples.
    """
    coefficients = means.reshape(-1, len(basis)) @ basis.T
    signal_powers = np.square(pilot_means.reshape(-1, len(basis)) @ basis.T)
    total_powers = signal_powers + np.tile(noise_variances, (len(means), 1))
    coefficients[:, 1:] *= (signal_powers / total_powers)[:, 1:]
    return (coefficients @ basis).reshape(means.shape)


@cache
def build_dct_basis(size: int) -> Array:
    """The size²×size² matrix whose rows are the flattened 2-D DCT basis functions."""
    cosines = dct(np.eye(size)).T
    return np.kron(cosines, cosines).astype(np.float32)


def compute_dct_variances(covariances: Array, basis: Array) -> Array:
    """Channels×D: the variance of each coefficient, from channels×D×D sample `covariances`."""
    return (basis @ covariances * basis).sum(axis=2)
