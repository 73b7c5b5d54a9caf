"""Kernels that compare a target with all palette entries or match offsets, in a vectorized loop."""

import numpy as np

from ...numeric import Array
from ...numeric.jit import pack_cost_index, subroutine, unpack_index
from .layouts import Float32, Record, States

# The multiples of the low-pass weight for the mean of two pixels, and for their difference.
# Tuned on photos; the exact values depend on the errors of the neighbors.
_LOWPASS_MEAN_FACTOR = np.float32(2.5)
_LOWPASS_DIFFERENCE_FACTOR = np.float32(0.4)
# The weight of a pair is at most this multiple of its lower one, as the other may be a constraint.
_MAX_WEIGHT_RATIO = np.float32(8)
_HALF = np.float32(0.5)


@subroutine
def advance_states(
    states: States, offset: int, left: Record, right: Record, base_cost: Float32, has_alpha: bool
) -> int:
    """One Viterbi step over the TARGETs of two pixels. Returns the state with the lowest cost.

    Each state either continues or starts a new token. Its features are at column `offset + state`.
    Costs are relative to the best parse, which cost `base_cost` in the previous step.
    """
    costs, start_costs, features = states
    luma, slope = _HALF * (left.luma + right.luma), _HALF * (left.luma - right.luma)
    red, blue = _HALF * (left.red + right.red), _HALF * (left.blue + right.blue)
    alpha = _HALF * (left.alpha + right.alpha)
    weight = _combine_weights(left.luma_weight, right.luma_weight)
    lowpass_weight = left.lowpass_weight + right.lowpass_weight
    luma_weight = weight + _LOWPASS_MEAN_FACTOR * lowpass_weight
    slope_weight = weight + _LOWPASS_DIFFERENCE_FACTOR * lowpass_weight
    chroma_weight = _combine_weights(left.chroma_weight, right.chroma_weight)
    alpha_weight = _combine_weights(left.alpha_weight, right.alpha_weight)
    best = np.int32(0x7FFFFFFF)
    for state in range(len(costs)):
        # An unsigned index needs no check for negative values, which would prevent vectorization.
        column = np.uint64(offset + state)
        a = luma - features[0, column]
        b = red - features[1, column]
        c = blue - features[2, column]
        d = slope - features[4, column]
        cost = min(costs[state] - base_cost, start_costs[state])
        cost += luma_weight * a * a + chroma_weight * (b * b + c * c) + slope_weight * d * d
        if has_alpha:
            e = alpha - features[3, column]
            cost += alpha_weight * e * e
        costs[state] = cost
        best = min(best, pack_cost_index(cost, state))
    return unpack_index(best)


@subroutine
def find_literal(
    target: Record, luma: Float32, features: Array, bits: Array, has_alpha: bool
) -> int:
    """The palette index with the lowest cost for a TARGET whose luma is replaced by `luma`."""
    luma_weight = target.luma_weight + target.lowpass_weight
    best = np.int32(0x7FFFFFFF)
    for index in range(features.shape[1]):
        a = luma - features[0, index]
        b = target.red - features[1, index]
        c = target.blue - features[2, index]
        cost = bits[index] + luma_weight * a * a + target.chroma_weight * (b * b + c * c)
        if has_alpha:
            d = target.alpha - features[3, index]
            cost += target.alpha_weight * d * d
        best = min(best, pack_cost_index(cost, index))
    return unpack_index(best)


@subroutine
def _combine_weights(left: Float32, right: Float32) -> Float32:
    return min(left + right, _MAX_WEIGHT_RATIO * min(left, right))
