"""Kernels that choose the palette indices of a strip together with their DEFLATE tokens.

Two searches run along each row. A Viterbi search over pairs of pixels tests every run and match
offset at an approximate cost, and proposes its leaders to the exact parse in `_tokens`. Per-pixel
arrays are flat, and a parse is stored as each pixel's distance to its source.
"""

import numpy as np

from ...numeric import Array
from ...numeric.jit import nonallocating_kernel, subroutine
from ..constraints import KEEPS_HUE, LOCKED, MUST_BE_OPAQUE
from ..perception import OPAQUE
from ._candidates import advance_states, find_literal
from ._tokens import LOWPASS_DECAY, compute_error, extend_tokens, open_token
from .layouts import CONSTRAINT_WEIGHT, DISTANCE_COSTS, INFINITE_COST, LITERAL, RUN, Float32, States

_ZERO = np.float32(0)
_HALF = np.float32(0.5)
_ONE = np.float32(1)
# Added to the costs of the Viterbi search, which must not be negative.
_COST_BIAS = np.float32(32)
# A leader of the Viterbi search is proposed if it is within this many bits of the best state.
_PROPOSAL_MARGIN_BITS = np.float32(10)
# At this weight, a change of hue costs more than a literal.
_MIN_HUE_WEIGHT = np.float32(0.04)
# The diffused error is clamped, or a color outside the palette's gamut would accumulate it.
_MAX_DIFFUSED_ERROR = np.float32(16)
# The coefficients of the exponential filters that smooth the diffused error along a row.
_LUMA_SMOOTHING = np.float32(0.5)
_CHROMA_SMOOTHING = np.float32(0.3)


@nonallocating_kernel
def parse_strip(
    points: Array,
    trees: Array,
    block_weights: Array,
    flags: Array,
    palette: Array,
    bit_costs: Array,
    offset_codes: Array,
    runs: States,
    matches: States,
    targets: Array,
    diffused_errors: Array,
    beam: Array,
    nodes: Array,
    indices: Array,
    distances: Array,
    lengths: Array,
    has_alpha: bool,
) -> None:
    """Fill `indices`, `distances` and, at the start of each token, `lengths`.

    `bit_costs` has a row for each band of rows. `offset_codes` is columns × rows: the distance
    code of each match offset. LOCKED pixels keep their index. The diffused error is subtracted
    from `points`. `runs` to `nodes` are work buffers, described in `strip.py`.
    """
    width = len(targets)
    height = len(indices) // width
    column_count, row_count = offset_codes.shape
    for y in range(height):
        row_start = y * width
        weights = block_weights[y // 2]
        if _compute_targets(
            row_start, points, trees, weights, flags, palette, diffused_errors, indices, targets
        ):
            bits = bit_costs[y * len(bit_costs) // height]
            for up in range(row_count):
                slot = (y - 1 - up) % row_count
                for column in range(column_count):
                    state = column * row_count + slot
                    distance_bits = bits[DISTANCE_COSTS + offset_codes[column, up]]
                    matches.start_costs[state] = distance_bits + _COST_BIAS
                    matches.costs[state] = INFINITE_COST
            _parse_row(
                y, targets, palette, bits, runs, matches, row_count, beam, nodes, indices, has_alpha
            )
            stop = width
            while stop > 0:
                token = nodes[stop]
                start = token.start - token.literal_count
                for pixel in range(row_start + start, row_start + stop):
                    is_match = token.distance > RUN
                    indices[pixel] = indices[pixel - token.distance] if is_match else token.index
                    distances[pixel] = token.distance
                if token.literal_count:
                    distances[row_start + start], lengths[row_start + start] = LITERAL, 1
                lengths[row_start + token.start] = stop - token.start
                stop = start
        # The features of the last rows are stored column by column, so that all match offsets of
        # a pixel are contiguous.
        history = matches.features
        for x in range(width):
            left = palette[indices[row_start + x]]
            right = palette[indices[row_start + min(x + 1, width - 1)]]
            column = (x + column_count // 2) * row_count + y % row_count
            history[0, column] = _HALF * (left.luma + right.luma)
            history[1, column] = _HALF * (left.red + right.red)
            history[2, column] = _HALF * (left.blue + right.blue)
            history[3, column] = _HALF * (left.alpha + right.alpha)
            history[4, column] = _HALF * (left.luma - right.luma)
        _diffuse_errors(row_start, points, flags, palette, indices, diffused_errors)


@subroutine
def _compute_targets(
    row_start: int,
    points: Array,
    trees: Array,
    weights: Array,
    flags: Array,
    palette: Array,
    diffused_errors: Array,
    indices: Array,
    targets: Array,
) -> bool:
    """Fill `targets` for one row. Returns whether any pixel is not LOCKED."""
    has_free_pixel = False
    for x in range(len(targets)):
        pixel, target = row_start + x, targets[x]
        if flags[pixel] & LOCKED:
            entry = palette[indices[pixel]]
            target.luma, target.alpha = entry.luma, entry.alpha
            target.red, target.blue = entry.red, entry.blue
            target.luma_weight = target.chroma_weight = target.alpha_weight = CONSTRAINT_WEIGHT
            target.lowpass_weight = _ZERO
            continue
        has_free_pixel = True
        point, tree, block, error = points[pixel], trees[pixel], weights[x >> 1], diffused_errors[x]
        luma_shift = block.luma_gain * error.luma
        red_shift, blue_shift = block.chroma_gain * error.red, block.chroma_gain * error.blue
        point.luma -= luma_shift
        point.red -= red_shift
        point.blue -= blue_shift
        target.luma, target.alpha = tree.luma - luma_shift, tree.alpha
        target.red, target.blue = tree.red - red_shift, tree.blue - blue_shift
        lowpass_weight = tree.luma_weight * block.lowpass_fraction
        target.luma_weight = tree.luma_weight - lowpass_weight
        # Divided by the filter's gain for a constant error.
        target.lowpass_weight = lowpass_weight * (_ONE - LOWPASS_DECAY) / (_ONE + LOWPASS_DECAY)
        target.chroma_weight, target.alpha_weight = tree.chroma_weight, tree.luma_weight
        if flags[pixel] & KEEPS_HUE:
            target.chroma_weight = max(tree.chroma_weight, _MIN_HUE_WEIGHT)
        if flags[pixel] & MUST_BE_OPAQUE:
            target.alpha = OPAQUE
            target.alpha_weight = CONSTRAINT_WEIGHT * (_ONE + tree.luma_weight)
    return has_free_pixel


@subroutine
def _parse_row(
    y: int,
    targets: Array,
    palette: Array,
    bits: Array,
    runs: States,
    matches: States,
    row_count: int,
    beam: Array,
    nodes: Array,
    indices: Array,
    has_alpha: bool,
) -> None:
    """Fill `nodes` with the best parse of each prefix of row `y`."""
    width, radius = len(targets), len(matches.costs) // row_count // 2
    row_start, run_bits = y * width, bits[DISTANCE_COSTS]
    min_literal_bits = INFINITE_COST
    for index in range(len(palette)):
        runs.costs[index] = INFINITE_COST
        runs.start_costs[index] = bits[index] + run_bits + _COST_BIAS
        min_literal_bits = min(min_literal_bits, bits[index])
    for slot in range(len(beam)):
        beam[slot].stop, beam[slot].cost = 0, INFINITE_COST
    base_cost: Float32 = _ZERO
    for x in range(width):
        node, target = nodes[x], targets[x]
        if x % 2 == 0 and x + 1 < width:
            right = targets[x + 1]
            if x > 0:
                # Literals may have been cheaper than any state, and a run needs no new literal.
                base_cost = min(base_cost, np.float32(node.cost - nodes[x - 2].cost))
                run_cost = base_cost + run_bits + _COST_BIAS
                runs.costs[node.index] = min(runs.costs[node.index], run_cost)
            # A literal 0 as the offset would make Numba compile a second specialization.
            index = advance_states(runs, 0 * x, target, right, base_cost, has_alpha)
            state = advance_states(matches, x * row_count, target, right, base_cost, has_alpha)
            min_cost = min(runs.costs[index], matches.costs[state])
            base_cost = min_cost - _COST_BIAS
            for is_match in range(2):
                cost, distance, column_offset = runs.costs[index], RUN, 0
                distance_bits = run_bits
                if is_match:
                    cost, column_offset = matches.costs[state], state // row_count - radius
                    row_offset = (y - 1 - state) % row_count + 1
                    distance = row_offset * width - column_offset
                    distance_bits = matches.start_costs[state] - _COST_BIAS
                    if row_offset > y or distance <= RUN or not 0 <= x + column_offset < width - 1:
                        break
                if cost < min_cost + _PROPOSAL_MARGIN_BITS:
                    open_token(
                        beam,
                        nodes,
                        x,
                        column_offset,
                        distance,
                        index,
                        distance_bits,
                        row_start,
                        indices,
                        targets,
                        palette,
                        bits,
                    )
        extend_tokens(beam, nodes, x, row_start, indices, target, palette, bits)
        next_node = nodes[x + 1]
        if next_node.cost > node.cost + min_literal_bits + 1:
            # The low-pass term is linear in the error, so it shifts the target.
            lowpass_fraction = target.lowpass_weight / (target.luma_weight + target.lowpass_weight)
            luma = target.luma - lowpass_fraction * node.lowpass
            index = find_literal(target, luma, runs.features, bits, has_alpha)
            pixel_cost, lowpass = compute_error(target, palette[index], node.lowpass)
            literal_cost = node.cost + bits[index] + pixel_cost
            if literal_cost < next_node.cost:
                next_node.cost, next_node.lowpass, next_node.index = literal_cost, lowpass, index
                next_node.start, next_node.distance, next_node.literal_count = x, LITERAL, 0


@subroutine
def _diffuse_errors(
    row_start: int, points: Array, flags: Array, palette: Array, indices: Array, errors: Array
) -> None:
    """Fill `errors` with those of a finished row, smoothed forward and then backward."""
    luma = red = blue = _ZERO
    for x in range(len(errors)):
        entry, point, error = palette[indices[row_start + x]], points[row_start + x], errors[x]
        limit = _ZERO if flags[row_start + x] & LOCKED else _MAX_DIFFUSED_ERROR
        luma += _LUMA_SMOOTHING * (min(max(entry.luma - point.luma, -limit), limit) - luma)
        red += _CHROMA_SMOOTHING * (min(max(entry.red - point.red, -limit), limit) - red)
        blue += _CHROMA_SMOOTHING * (min(max(entry.blue - point.blue, -limit), limit) - blue)
        error.luma, error.red, error.blue = luma, red, blue
    for count in range(len(errors)):
        error = errors[len(errors) - 1 - count]
        luma += _LUMA_SMOOTHING * (error.luma - luma)
        red += _CHROMA_SMOOTHING * (error.red - red)
        blue += _CHROMA_SMOOTHING * (error.blue - blue)
        error.luma, error.red, error.blue = luma, red, blue
