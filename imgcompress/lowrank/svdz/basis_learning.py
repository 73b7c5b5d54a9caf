"""Basis learning: patches are clustered by orientation, and each cluster's KLT is approximated.

Coefficients are in quantizer steps. The constants were tuned for file size at equal PSNR on photos.
"""

from dataclasses import replace

import numpy as np

from ...numeric import Array, jacobi
from ...numeric.dct import dct
from ...numeric.kmeans.problem import KMeansProblem
from .bases import (
    ANGLE_STEP_COUNT,
    MAX_CLUSTER_COUNT,
    ROTATED_COEFFICIENT_COUNT,
    ROTATION_COUNT_BITS,
    Bases,
)

# A coefficient above this magnitude is likely to be quantized to a nonzero value.
_SIGNIFICANCE_THRESHOLD = 0.7
# A subband takes part if it is significant in more than one of this many textured patches.
_PATCHES_PER_SIGNIFICANT_COEFFICIENT = 200
# Variance below this falls in the quantizer's dead zone, and costs no bits.
_VARIANCE_FLOOR = 0.2
# The estimated saving that justifies signaling one rotation.
_MIN_ROTATION_GAIN_BITS = 8
_MAX_ROTATION_COUNT = (1 << ROTATION_COUNT_BITS) - 1
# The rate grows with the logarithm of the energy, so patches above this energy get less weight.
_ENERGY_SATURATION = 20
# Patches whose structure tensor is less coherent than this have no orientation.
_MIN_COHERENCE = 0.35
_MIN_PATCH_COUNT = 16
_MAX_GRAM_PATCH_COUNT = 20_000
# A cluster's mean magnitudes are smoothed with this many patches of the overall mean.
_PRIOR_PATCH_COUNT = 10


def learn_bases(dct_bases: Bases, coefficients: Array, step: float, iteration_count: int) -> Bases:
    """Bases for subbands×patches DCT `coefficients`. With 0 iterations, there is one cluster."""
    threshold = _SIGNIFICANCE_THRESHOLD * step
    is_significant = np.array(
        [np.abs(row) > threshold for row in coefficients[:ROTATED_COEFFICIENT_COUNT]]
    )
    textured = np.flatnonzero(is_significant.sum(axis=0) >= 2)
    if len(textured) < _MIN_PATCH_COUNT:
        return dct_bases
    min_count = len(textured) / _PATCHES_PER_SIGNIFICANT_COEFFICIENT
    subbands = np.flatnonzero(is_significant.sum(axis=1) > min_count)
    patches = coefficients[np.ix_(subbands, textured)]
    patches /= np.float32(step)
    labels = np.zeros_like(dct_bases.labels)
    cluster_count = 1
    if iteration_count:
        cluster_count = MAX_CLUSTER_COUNT
        labels.flat[textured] = _cluster_by_orientation(
            patches, dct_bases.scan_order[subbands], dct_bases.patch_size
        )

    def fit_clusters() -> list[Array]:
        return [
            _fit_rotations(patches[:, labels.take(textured) == cluster])
            for cluster in range(cluster_count)
        ]

    for _ in range(iteration_count):
        costs = [
            _estimate_patch_bits(patches, rotations, labels.take(textured) == cluster)
            + _estimate_label_bits(labels == cluster).take(textured)
            for cluster, rotations in enumerate(fit_clusters())
        ]
        labels.flat[textured] = np.argmin(costs, axis=0)
    givens_rotations = [
        np.column_stack([subbands[rotations[:, :2]], rotations[:, 2]])
        for rotations in fit_clusters()
    ]
    return replace(dct_bases, labels=labels, givens_rotations=givens_rotations)


def _fit_rotations(patches: Array) -> Array:
    patch_count = max(patches.shape[1], 1)
    sample = patches[:, :: patch_count // _MAX_GRAM_PATCH_COUNT + 1]
    weighted = sample / np.sqrt(1 + np.square(sample).sum(axis=0) / _ENERGY_SATURATION)
    gram = weighted @ weighted.T / max(sample.shape[1], 1)
    min_gain = _MIN_ROTATION_GAIN_BITS / patch_count
    rotations = jacobi.find_rotations(gram, _VARIANCE_FLOOR, min_gain, ANGLE_STEP_COUNT)
    return rotations[:_MAX_ROTATION_COUNT]


def _cluster_by_orientation(patches: Array, subbands: Array, patch_size: int) -> Array:
    """Label 0 for incoherent patches, and k-means on the doubled gradient angle for the others."""
    dct_basis = dct(np.eye(patch_size))
    channels, vertical, horizontal = subbands.T
    luma_functions = dct_basis[:, None, vertical] * dct_basis[None, :, horizontal] * (channels == 0)
    # Each entry of the structure tensor is a quadratic form in the coefficients.
    gy, gx = (np.gradient(luma_functions, axis=axis).reshape(patch_size**2, -1) for axis in (0, 1))
    forms = gx.T @ gx - gy.T @ gy, 2 * gx.T @ gy, gx.T @ gx + gy.T @ gy
    *anisotropy, trace = (
        np.einsum("ij,ij->j", form.astype(np.float32) @ patches, patches) for form in forms
    )
    orientations = np.column_stack(anisotropy) / (trace[:, None] + np.float32(1e-6))
    coherence = np.linalg.norm(orientations, axis=1)
    is_oriented = coherence > _MIN_COHERENCE
    unit_vectors = orientations / (coherence[:, None] + np.float32(1e-6))
    problem = KMeansProblem(unit_vectors, is_oriented * coherence)
    angles = np.linspace(0, 2 * np.pi, MAX_CLUSTER_COUNT - 1, endpoint=False)
    initial_centers = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    centers = problem.run_lloyd(initial_centers, 3)
    return np.where(is_oriented, problem.assign_labels(centers) + 1, 0)


def _estimate_patch_bits(patches: Array, rotations: Array, is_member: Array) -> Array:
    """Each patch's rate in one cluster: a sparsity term, and a Laplacian cross-entropy term."""
    basis = jacobi.to_basis(rotations, len(patches), ANGLE_STEP_COUNT)
    magnitudes = np.abs(basis.astype(np.float32) @ patches)
    sparsity_bits = np.log2(1 + 3 * np.square(magnitudes)).sum(axis=0)
    np.minimum(magnitudes, 3, out=magnitudes)
    sums = magnitudes @ is_member.astype(np.float32) + _PRIOR_PATCH_COUNT * magnitudes.mean(axis=1)
    scales = sums / np.float32(is_member.sum() + _PRIOR_PATCH_COUNT) + 0.1
    patch_gains = (1 / scales) @ magnitudes / len(scales) + 0.05
    cross_entropy_bits = np.log2(scales).sum() + len(scales) * np.log2(patch_gains)
    return 0.5 * sparsity_bits + 0.3 * cross_entropy_bits


def _estimate_label_bits(is_member: Array) -> Array:
    """The rate of one label at each patch; it is low where the vertical neighbors have it."""
    padded = np.pad(is_member, ((1, 1), (0, 0))).astype(np.float32)
    return -np.log2(padded[:-2] + padded[2:] + 2 * is_member.mean() + 0.01).ravel()
