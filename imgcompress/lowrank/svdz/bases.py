"""The transform bases of one pyramid level: the DCT, and Givens rotations for each cluster.

Coefficients form a matrix with a row for each subband and a column for each patch.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ...numeric import Array, jacobi
from .context_model import SubbandContextModel
from .entropy_coder import EntropyDecoder, EntropyEncoder, SparseIntegers, check_field_range
from .entropy_model import AdaptiveModel

# The format fixes all of these. Rotations apply to this many leading subbands only.
ROTATED_COEFFICIENT_COUNT = 128
# A rotation angle is a multiple of π divided by this.
ANGLE_STEP_COUNT = 64
MAX_CLUSTER_COUNT = 7
_CLUSTER_COUNT_BITS = 3
ROTATION_COUNT_BITS = 9
_LABEL_BASE_CONTEXT = 32
_MAX_LABEL_TOKEN = 3
# Chroma has less energy than luma, so the scan order delays it by this many diagonals.
_CHROMA_SCAN_DELAY = 4
# The (channel, vertical frequency, horizontal frequency) offsets that are subtracted from a
# subband to find its context subbands, with their weights.
_CONTEXT_WEIGHTS = {
    (0, 1, 0): 12,
    (0, 0, 1): 12,
    (1, 0, 0): 6,
    (2, 0, 0): 6,
    (0, 2, 0): 3,
    (0, 0, 2): 3,
    (0, 1, 1): 3,
    (0, 1, -1): 3,
}


@cache
def get_scan_order(patch_size: int, channel_count: int) -> Array:
    """The (channel, vertical frequency, horizontal frequency) of each AC subband, in order."""
    subbands = np.indices((channel_count, patch_size, patch_size)).reshape(3, -1)
    channels, vertical, horizontal = subbands
    diagonals = vertical + horizontal
    order = np.lexsort((channels, vertical, diagonals + _CHROMA_SCAN_DELAY * (channels > 0)))
    return subbands.T[order[diagonals[order] > 0]]


@cache
def _find_context_subbands(patch_size: int, channel_count: int) -> list[list[tuple[int, int]]]:
    scan_order = get_scan_order(patch_size, channel_count).tolist()
    indices = {tuple(subband): index for index, subband in enumerate(scan_order)}
    return [
        [
            (indices[neighbor], weight)
            for (dc, du, dv), weight in _CONTEXT_WEIGHTS.items()
            if (neighbor := (c - dc, u - du, v - dv)) in indices
        ]
        for c, u, v in scan_order
    ]


@dataclass(frozen=True, eq=False)
class Bases:
    """`labels` is the grid of each patch's cluster.

    `givens_rotations` has an N×3 array of (subband, subband, angle) for each cluster.
    """

    patch_size: int
    channel_count: int
    labels: Array
    givens_rotations: list[Array]

    @classmethod
    def create_dct(cls, patch_size: int, channel_count: int, grid_shape: tuple[int, int]) -> Bases:
        """One cluster without rotations."""
        labels = np.zeros(grid_shape, np.uint8)
        return cls(patch_size, channel_count, labels, [np.zeros((0, 3), int)])

    @property
    def scan_order(self) -> Array:
        return get_scan_order(self.patch_size, self.channel_count)

    @property
    def context_model(self) -> SubbandContextModel:
        context_subbands = _find_context_subbands(self.patch_size, self.channel_count)
        return SubbandContextModel(self.labels, len(self.givens_rotations), context_subbands)

    @cached_property
    def rotated_subbands(self) -> Array:
        """The subbands that a rotation of any cluster involves."""
        return np.flatnonzero(np.bincount(np.vstack(self.givens_rotations)[:, :2].ravel()))

    def rotate_coefficients(
        self, coefficients: Array, patch_rows: slice, *, inverse: bool = False
    ) -> None:
        """Convert the `rotated_subbands` of `patch_rows` from the DCT to each basis, in place."""
        labels = self.labels[patch_rows].ravel()
        for cluster, basis in enumerate(self._basis_matrices):
            is_only_cluster = len(self._basis_matrices) == 1
            members = slice(None) if is_only_cluster else np.flatnonzero(labels == cluster)
            coefficients[:, members] = (basis.T if inverse else basis) @ coefficients[:, members]

    @cached_property
    def _basis_matrices(self) -> list[Array]:
        """The basis of each cluster, restricted to `rotated_subbands`."""
        subbands = self.rotated_subbands
        matrices = []
        for rotations in self.givens_rotations:
            rotations = np.column_stack([subbands.searchsorted(rotations[:, :2]), rotations[:, 2]])
            basis = jacobi.to_basis(rotations, len(subbands), ANGLE_STEP_COUNT)
            matrices.append(basis.astype(np.float32))
        return matrices

    def write(self, encoder: EntropyEncoder) -> None:
        rotation_counts = [len(rotations) for rotations in self.givens_rotations]
        encoder.write_bits(len(rotation_counts), _CLUSTER_COUNT_BITS)
        encoder.write_bits(rotation_counts, ROTATION_COUNT_BITS)
        first_subbands, second_subbands, angles = np.vstack(self.givens_rotations).T
        if len(angles):
            for values in (first_subbands, second_subbands - first_subbands, angles):
                encoder.write_int_array(values)
        if len(rotation_counts) > 1:
            _write_labels(encoder, self.labels)

    @classmethod
    def read(
        cls,
        decoder: EntropyDecoder,
        patch_size: int,
        channel_count: int,
        grid_shape: tuple[int, int],
    ) -> Bases:
        cluster_count = decoder.read_field(
            "bases.cluster_count", _CLUSTER_COUNT_BITS, 1, MAX_CLUSTER_COUNT
        )
        rotation_counts = decoder.read_bits(cluster_count, ROTATION_COUNT_BITS)
        subband_count = min(ROTATED_COEFFICIENT_COUNT, channel_count * (patch_size**2 - 1))
        rotations = _read_rotations(decoder, rotation_counts.sum(), subband_count - 1)
        labels = np.zeros(grid_shape, np.uint8)
        if cluster_count > 1:
            labels = _read_labels(decoder, grid_shape)
            check_field_range("bases.label", labels, 0, cluster_count - 1)
        givens_rotations = np.split(rotations, np.cumsum(rotation_counts)[:-1])
        return cls(patch_size, channel_count, labels, givens_rotations)


def _read_rotations(decoder: EntropyDecoder, rotation_count: int, max_subband: int) -> Array:
    if rotation_count == 0:
        return np.zeros((0, 3), int)
    first_subbands, offsets, angles = (decoder.read_int_array(rotation_count) for _ in range(3))
    check_field_range("rotation.first_subband", first_subbands, 0, max_subband - 1)
    check_field_range("rotation.offset", offsets, 1, max_subband)
    check_field_range("rotation.second_subband", first_subbands + offsets, 1, max_subband)
    return np.column_stack([first_subbands, first_subbands + offsets, angles])


def _write_labels(encoder: EntropyEncoder, labels: Array) -> None:
    """Each label is coded in the context of the label above it."""
    model = AdaptiveModel()
    previous_row = np.zeros(labels.shape[1], int)
    for row in labels.astype(int):
        # A zigzag mapping to signed values makes use of the sign bit of each nonzero integer.
        signed_row = (row + 1) // 2 * (row % 2 * 2 - 1)
        contexts = _LABEL_BASE_CONTEXT + previous_row
        integers = SparseIntegers.from_dense(signed_row)
        encoder.write_integers(integers, contexts, model, _MAX_LABEL_TOKEN)
        previous_row = row


def _read_labels(decoder: EntropyDecoder, grid_shape: tuple[int, int]) -> Array:
    model = AdaptiveModel()
    labels = np.empty(grid_shape, np.uint8)
    previous_row = np.zeros(grid_shape[1], int)
    for row in labels:
        contexts = _LABEL_BASE_CONTEXT + previous_row
        signed_row = decoder.read_integers(contexts, model, _MAX_LABEL_TOKEN).to_dense(len(row))
        row[:] = previous_row = 2 * np.abs(signed_row) - (signed_row > 0)
    return labels
