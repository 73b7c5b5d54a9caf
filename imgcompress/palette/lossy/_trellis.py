"""The kernel of the predictive remap: a Viterbi search over the palette indices of each row."""

import numpy as np

from ...numeric import Array
from ...numeric.jit import nonallocating_kernel, pack_cost_index, unpack_index
from .layouts import INFINITE_COST

ENTRY_COUNT = 256
# Indices that are equal modulo this compete for one survivor.
SURVIVOR_COUNT = 16
# A survivor that is this many bits above the best one is not extended.
_BEAM_WIDTH_BITS = np.float32(7)
_MAX_PACKED = np.int32(0x7FFFFFFF)
_MAX_DIFFUSED_ERROR = np.float32(24)


@nonallocating_kernel
def search_rows(
    targets: Array,
    block_weights: Array,
    centers: Array,
    residual_bits: Array,
    costs: Array,
    survivors: Array,
    indices: Array,
) -> None:
    """Fill H×W `indices` for the lowest error plus the bits of their horizontal differences.

    `targets` is H×W×3, and receives each row's diffused error. `centers` is 3×256, and
    `residual_bits[256 + d]` the code length of a difference d. The work buffers hold packed costs
    and indices: 256 in `costs`, and (W + 1) × SURVIVOR_COUNT in `survivors`.
    """
    height, width = indices.shape
    # With constant counts, LLVM would unroll the loops instead of vectorizing them.
    entry_count, survivor_count = len(costs), survivors.shape[1]
    for y in range(height):
        for x in range(width):
            previous, current = survivors[x], survivors[x + 1]
            best = previous[0]
            for slot in range(survivor_count):
                best = min(best, previous[slot])
                current[slot] = _MAX_PACKED
            base_cost = np.int32(best).view(np.float32)
            for index in range(entry_count):
                costs[index] = _MAX_PACKED
            for slot in range(survivor_count):
                cost = np.int32(previous[slot]).view(np.float32) - base_cost
                if cost < _BEAM_WIDTH_BITS:
                    bits = residual_bits[ENTRY_COUNT - unpack_index(previous[slot]) :]
                    for index in range(entry_count):
                        # A float minimum would compile to a slow masked store.
                        costs[index] = min(costs[index], pack_cost_index(cost + bits[index], 0))
            luma, red, blue = targets[y, x, 0], targets[y, x, 1], targets[y, x, 2]
            block = block_weights[y >> 1, x >> 1]
            luma_weight, chroma_weight = block.luma, block.chroma
            for index in range(entry_count):
                a, b, c = (
                    luma - centers[0, index],
                    red - centers[1, index],
                    blue - centers[2, index],
                )
                error = luma_weight * a * a + chroma_weight * (b * b + c * c)
                costs[index] = pack_cost_index(
                    np.int32(costs[index]).view(np.float32) + error, index
                )
            for group in range(entry_count // survivor_count):
                group_costs = costs[group * survivor_count :]
                for slot in range(survivor_count):
                    current[slot] = min(current[slot], group_costs[slot])
        next_index = 0
        for count in range(width):
            x = width - 1 - count
            best_cost, index = INFINITE_COST, 0
            for slot in range(survivor_count):
                packed = survivors[x + 1, slot]
                cost = np.int32(packed).view(np.float32)
                if count:
                    cost += residual_bits[ENTRY_COUNT + next_index - unpack_index(packed)]
                if cost < best_cost:
                    best_cost, index = cost, unpack_index(packed)
            indices[y, x] = next_index = index
            if y + 1 == height:
                continue
            block = block_weights[y >> 1, x >> 1]
            for axis in range(3):
                error = targets[y, x, axis] - centers[axis, index]
                error = min(max(error, -_MAX_DIFFUSED_ERROR), _MAX_DIFFUSED_ERROR)
                error *= (block.chroma_gain if axis else block.luma_gain) / np.float32(4)
                targets[y + 1, max(x - 1, 0), axis] += error
                targets[y + 1, x, axis] += error + error
                targets[y + 1, min(x + 1, width - 1), axis] += error
