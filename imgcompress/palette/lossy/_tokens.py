"""Kernels of the shortest-path parse of a row, over a small beam of open tokens.

`nodes[x]` is the last TOKEN of the best parse of the first x pixels. Costs are in bits.
"""

import numpy as np

from ...numeric import Array
from ...numeric.jit import subroutine
from .layouts import (
    INFINITE_COST,
    LENGTH_COSTS,
    MAX_MATCH_LENGTH,
    MIN_MATCH_LENGTH,
    RUN,
    Float32,
    Record,
)

# A row's low-pass distortion is the sum of e(i) e(j) LOWPASS_DECAY^|i - j| over its luma errors.
LOWPASS_DECAY = np.float32(0.6)
# The search for a token's start stops this many bits above its best start, or this many pixels
# back. A token leaves the beam this many bits above the best parse. Larger values gain under 0.3%.
_PRUNE_THRESHOLD_BITS = 16.0
_MAX_LOOKBACK = 128
_BEAM_WIDTH_BITS = 32.0
# A token that starts at the current pair of pixels is still too short to be valid.
_SHORT_TOKEN_BITS = 1.0


@subroutine
def compute_error(target: Record, point: Record, lowpass: Float32) -> tuple[Float32, Float32]:
    """The cost of showing `point` for `target`, and the next state of the `lowpass` filter."""
    luma, alpha = point.luma - target.luma, point.alpha - target.alpha
    red, blue = point.red - target.red, point.blue - target.blue
    cost = luma * (target.luma_weight * luma + target.lowpass_weight * (luma + lowpass + lowpass))
    cost += target.chroma_weight * (red * red + blue * blue) + target.alpha_weight * alpha * alpha
    return cost, LOWPASS_DECAY * (lowpass + luma)


@subroutine
def open_token(
    beam: Array,
    nodes: Array,
    x: int,
    column_offset: int,
    distance: int,
    run_index: int,
    distance_bits: Float32,
    row_start: int,
    indices: Array,
    targets: Array,
    palette: Array,
    bits: Array,
) -> None:
    """Replace the worst token of `beam` with one that continues at `x`, from its best start.

    It is a run of `run_index`, or a match whose source is `column_offset` pixels to the right.
    """
    token = beam[0]
    for slot in range(len(beam)):
        other = beam[slot]
        is_same = other.distance == distance and (distance != RUN or other.index == run_index)
        if is_same and other.stop > x + 1:
            return
        if other.cost > token.cost:
            token = other
    # Walking backward, filter the errors both toward the start and toward `x`.
    backward_lowpass: Float32 = np.float32(0)
    forward_lowpass, decay = np.float32(0), np.float32(1)
    error, best_cost = np.float64(0), np.float64(INFINITE_COST)
    start = x
    while True:
        node = nodes[start]
        cross_term = backward_lowpass * node.lowpass * targets[start].lowpass_weight
        cost = node.cost + error + distance_bits + np.float32(2) / LOWPASS_DECAY * cross_term
        if cost > best_cost + _PRUNE_THRESHOLD_BITS and x - start > 1:
            break
        literal_count = int(distance == RUN and node.index != run_index)
        cost += literal_count * bits[run_index]
        length = max(x + 2 - start - literal_count, MIN_MATCH_LENGTH)
        total_cost = cost + bits[LENGTH_COSTS + length] + _SHORT_TOKEN_BITS * (start == x)
        if total_cost < best_cost:
            best_cost = total_cost
            token.cost, token.lowpass = cost, forward_lowpass + decay * node.lowpass
            token.start, token.literal_count = start + literal_count, literal_count
        start -= 1
        if start < 0 or start < -column_offset or start < x - _MAX_LOOKBACK:
            break
        point = palette[run_index if distance == RUN else indices[row_start + start - distance]]
        pixel_cost, backward_lowpass = compute_error(targets[start], point, backward_lowpass)
        error += pixel_cost
        decay *= LOWPASS_DECAY
        forward_lowpass += decay * (point.luma - targets[start].luma)
    token.distance, token.index = distance, run_index
    token.stop = min(len(targets) - max(column_offset, 0), token.start + MAX_MATCH_LENGTH)


@subroutine
def extend_tokens(
    beam: Array,
    nodes: Array,
    x: int,
    row_start: int,
    indices: Array,
    target: Record,
    palette: Array,
    bits: Array,
) -> None:
    """Add pixel `x` to each token of `beam`, and store the best valid one as `nodes[x + 1]`."""
    best_cost, best_slot = np.float64(INFINITE_COST), 0
    for slot in range(len(beam)):
        token = beam[slot]
        if token.stop <= x or token.cost > nodes[x].cost + _BEAM_WIDTH_BITS:
            token.stop, token.cost = 0, INFINITE_COST
            continue
        if token.distance != RUN:
            token.index = indices[row_start + x - token.distance]
        pixel_cost, token.lowpass = compute_error(target, palette[token.index], token.lowpass)
        token.cost += pixel_cost
        length = x + 1 - token.start
        cost = token.cost + bits[LENGTH_COSTS + length]
        if length >= MIN_MATCH_LENGTH and cost < best_cost:
            best_cost, best_slot = cost, slot
    nodes[x + 1] = beam[best_slot]
    nodes[x + 1].cost = best_cost
