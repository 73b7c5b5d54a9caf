"""Kernels of the non-local filter. An offset is a flat index into C×H×W planes."""

import numpy as np

from ..numeric import Array
from ..numeric.jit import kernel, nonallocating_kernel, pack_cost_index, subroutine

# This fraction of its trace is added to the diagonal of a matrix, so that float32 can invert it.
_RELATIVE_RIDGE = np.float32(1e-6)


@kernel
def compute_patch_distances(
    planes: Array, offsets: Array, size: int, side: int
) -> tuple[Array, Array]:
    """The packed distances to each patch of each search window, and the windows' offsets.

    The packed index is a flat index into the window, which is `side` pixels square. The patch
    `size` must be even.
    """
    channel_count, height, width = planes.shape
    length = (side - size + 1) * side
    packed_distances = np.empty((len(offsets), length), np.int32)
    window_offsets = np.empty_like(offsets)
    window = np.zeros(side * side + size, np.float32)
    sums = np.empty(length, np.float32)
    # Exclude the patches that wrap around a row of the window.
    initial_sums = np.empty(length, np.float32)
    for index in range(length):
        initial_sums[index] = 1e30 if index % side > side - size else 1
    for reference_index in range(len(offsets)):
        y, x = divmod(offsets[reference_index], width)
        top = min(max(y - (side - size) // 2, 0), height - side)
        left = min(max(x - (side - size) // 2, 0), width - side)
        window_offsets[reference_index] = top * width + left
        reference = (y - top) * side + x - left
        for index in range(length):
            sums[index] = initial_sums[index]
        for channel in range(channel_count):
            for row in range(side):
                source, target = planes[channel, top + row, left:], window[row * side :]
                for column in range(side):
                    target[column] = source[column]
            for row in range(0, size, 2):
                for column in range(0, size, 2):
                    upper = window[row * side + column :]
                    lower = upper[side:]
                    p, q = upper[reference], upper[reference + 1]
                    r, s = lower[reference], lower[reference + 1]
                    for index in range(length):
                        a, b = upper[index] - p, upper[index + 1] - q
                        c, d = lower[index] - r, lower[index + 1] - s
                        sums[index] += a * a + b * b + c * c + d * d
        # The reference patch ranks first, even among identical patches.
        sums[reference] = 0
        packed_row = packed_distances[reference_index]
        for index in range(length):
            packed_row[index] = pack_cost_index(sums[index], index)
    return packed_distances, window_offsets


@kernel
def gather_groups(
    samples: Array, groups: Array, sample_offsets: Array, scales: Array
) -> tuple[Array, Array]:
    """The centered G×D×K matrices of the patches at G×K offsets, and their G×D means.

    `sample_offsets` locate the D samples of a patch, which are multiplied by the G×D `scales`. All
    offsets are unsigned.
    """
    group_count, group_size = groups.shape
    patches = np.empty((group_count, len(sample_offsets), group_size), np.float32)
    means = np.empty((group_count, len(sample_offsets)), np.float32)
    for group in range(group_count):
        for index in range(len(sample_offsets)):
            sample_offset, total = sample_offsets[index], np.float32(0)
            for member in range(group_size):
                value = samples[groups[group, member] + sample_offset]
                patches[group, index, member] = value
                total += value
            mean, scale = total / np.float32(group_size), scales[group, index]
            means[group, index] = mean * scale
            for member in range(group_size):
                patches[group, index, member] = (patches[group, index, member] - mean) * scale
    return patches, means


@nonallocating_kernel
def aggregate_groups(
    patches: Array, means: Array, weights: Array, groups: Array, sample_offsets: Array, sums: Array
) -> None:
    """The transpose of `gather_groups`: add the patches to `sums`, with G×D `weights`."""
    for group in range(len(groups)):
        for index in range(len(sample_offsets)):
            sample_offset = sample_offsets[index]
            mean, weight = means[group, index], weights[group, index]
            for member in range(groups.shape[1]):
                value = (patches[group, index, member] + mean) * weight
                sums[groups[group, member] + sample_offset] += value


@kernel
def invert_sums(matrices: Array, addend: Array) -> None:
    """Replace each M of the G×D×D `matrices` with (M + addend)⁻¹, by the sweep operator.

    The sums must be positive definite, and D must be even.

    Each matrix occupies one SIMD lane, which is far faster than one LAPACK call per matrix.
    Sweeping two pivots at a time halves the memory traffic.
    """
    lane_count, size, _ = matrices.shape
    lower = np.empty((size * (size + 1) // 2, lane_count), np.float32)
    columns = np.empty((2, size, lane_count), np.float32)
    scaled = np.empty((2, size, lane_count), np.float32)
    reciprocals, ratios = np.empty((2, lane_count), np.float32), np.empty(lane_count, np.float32)
    ridges = np.zeros(lane_count, np.float32)
    for i in range(size):
        for lane in range(lane_count):
            ridges[lane] += matrices[lane, i, i] * _RELATIVE_RIDGE
    for i in range(size):
        for lane in range(lane_count):
            for j in range(i + 1):
                lower[_get_packed_index(i, j), lane] = matrices[lane, i, j] + addend[i, j]
            lower[_get_packed_index(i, i), lane] += ridges[lane]
    for k in range(0, size, 2):
        for pivot in range(2):
            for i in range(size):
                index = _get_packed_index(max(i, k + pivot), min(i, k + pivot))
                for lane in range(lane_count):
                    columns[pivot, i, lane] = lower[index, lane]
        # The pivot block is factored as LDLᵀ. Its explicit inverse would square the rounding error.
        for lane in range(lane_count):
            a, b, c = columns[0, k, lane], columns[1, k, lane], columns[1, k + 1, lane]
            ratios[lane] = b / a
            reciprocals[0, lane] = np.float32(1) / a
            reciprocals[1, lane] = np.float32(1) / (c - ratios[lane] * b)
        for i in range(size):
            for lane in range(lane_count):
                columns[1, i, lane] -= ratios[lane] * columns[0, i, lane]
        for pivot in range(2):
            for i in range(size):
                for lane in range(lane_count):
                    scaled[pivot, i, lane] = columns[pivot, i, lane] * reciprocals[pivot, lane]
        for i in range(size):
            for j in range(i + 1):
                index = _get_packed_index(i, j)
                for lane in range(lane_count):
                    lower[index, lane] -= (
                        scaled[0, i, lane] * columns[0, j, lane]
                        + scaled[1, i, lane] * columns[1, j, lane]
                    )
        for lane in range(lane_count):
            scaled[0, k, lane], scaled[0, k + 1, lane] = -reciprocals[0, lane], 0
            scaled[1, k, lane] = ratios[lane] * reciprocals[1, lane]
            scaled[1, k + 1, lane] = -reciprocals[1, lane]
        for i in range(size):
            for lane in range(lane_count):
                scaled[0, i, lane] -= ratios[lane] * scaled[1, i, lane]
        for pivot in range(2):
            for i in range(size):
                index = _get_packed_index(max(i, k + pivot), min(i, k + pivot))
                for lane in range(lane_count):
                    lower[index, lane] = scaled[pivot, i, lane]
    for i in range(size):
        for lane in range(lane_count):
            for j in range(i + 1):
                matrices[lane, i, j] = matrices[lane, j, i] = -lower[_get_packed_index(i, j), lane]


@subroutine
def _get_packed_index(row: int, column: int) -> np.uint64:
    """The index of an entry in a row-major packed lower triangle."""
    return np.uint64(row * (row + 1) // 2 + column)
