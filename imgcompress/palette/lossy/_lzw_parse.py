"""The rate-distortion LZW parse: a beam search over dictionary strings, one pixel at a time.

A hypothesis is an open string, with the cost of the best parse that ends in it. At each pixel every
hypothesis is extended by its children in the trie, and the best one may also end its string and
start another. Costs are in units of one code. Distortion is measured after error diffusion, so
errors at low spatial frequencies cost most.

The constants minimize the size at equal SSIMULACRA2 on parts of two videos.
"""

import numpy as np

from ...numeric import Array
from ...numeric.jit import kernel, pack_cost_index, unpack_index
from . import _lzw_dictionary as lzw
from ._lzw_dictionary import FIRST_CHILD, NEXT_SIBLING, NO_NODE, SIZE, SYMBOL, to_int64

# In `locked_symbols`, a pixel that may take any symbol.
FREE = -1

# The channels of `pixels`. TARGET and CANVAS start three each: luma and two of chroma.
TARGET = 0
CANVAS = 3
LUMA_WEIGHT, CHROMA_WEIGHT, LUMA_FEEDBACK, CHROMA_FEEDBACK = range(6, 10)
CHANNEL_COUNT = 10

# The columns of a hypothesis, after its three diffused errors. KEY is the cost less its prospects.
_COST, _KEY, _NODE = range(3, 6)
_COLUMN_COUNT = 8
_MAX_CANDIDATE_COUNT = 512

# A string with a larger subtree is likely to last longer. This is indexed by the subtree's size.
_PROSPECTS = (0.06 * np.log2(np.arange(lzw.CODE_COUNT + 1).clip(1))).astype(np.float32)
_MAX_ROOT_PROSPECT = _PROSPECTS[256]
_BEAM_WIDTH = np.float32(0.6)
_CODE_COST = np.float32(1)
# Ending a string before a symbol that would extend it makes the decoder store a duplicate entry.
_DUPLICATE_COST = np.float32(0.3)
# A decision is forced once the best parse has this many codes after it.
_MAX_DELAY = 6
_EMIT_INTERVAL = 4
# A full dictionary is kept if the frame is expected to end within this many codes.
_MIN_CODES_AFTER_CLEAR = 1500
# Floyd and Steinberg's shares of the error, by the position of the pixel that it comes from.
_LEFT, _UP_LEFT, _UP, _UP_RIGHT = np.array([7, 1, 5, 3], np.float32) / 16
_INFINITY = np.float32(1e30)


@kernel
def parse_pixels(
    pixels: Array,
    locked_symbols: Array,
    centers: Array,
    neighbors: Array,
    transparent_index: int,
    min_code_size: int,
    beam_size: int,
) -> tuple[Array, Array, Array]:
    """The LZW codes without an end code, their symbols, and the (H+1)×(W+2)×3 diffused errors.

    `locked_symbols` is H×W×2: the two symbols that a pixel may take, or FREE. `centers` is 3×K,
    and each row of `neighbors` lists the entries closest to one entry. `transparent_index` shows
    the CANVAS color; it is 256 if there is no such symbol.
    """
    height, width = pixels.shape[:2]
    pixel_count = height * width
    trie = np.empty((lzw.CODE_COUNT + 1, lzw.COLUMN_COUNT), np.int16)
    state = np.zeros(lzw.FIELD_COUNT, np.int64)
    codes = np.empty(pixel_count + pixel_count // 1024 + 4, np.uint16)
    symbols, last_codes = np.empty(pixel_count, np.uint8), np.empty(pixel_count + 1, np.int16)
    errors = np.zeros((height + 1, width + 2, 3), np.float32)
    targets = np.zeros((width, 3), np.float32)
    colors = np.zeros((257, 4), np.float32)
    for symbol in range(centers.shape[1]):
        for axis in range(3):
            colors[symbol, axis] = centers[axis, symbol]
    beam = np.zeros((2, _MAX_CANDIDATE_COUNT, _COLUMN_COUNT), np.float32)
    nodes = np.empty(_MAX_CANDIDATE_COUNT, np.int16)
    extended_at, roots = np.zeros(257, np.int64), np.zeros(neighbors.shape[1] + 2, np.int64)
    state[lzw.CLEAR_CODE] = 1 << min_code_size
    lzw.emit_clear_code(trie, state, codes)
    nodes[0], count, position = NO_NODE, 1, 0
    for y in range(height):
        _compute_row_targets(pixels, errors, y, targets)
        for x in range(width):
            position += 1
            locked, alternative = locked_symbols[y, x, 0], locked_symbols[y, x, 1]
            for axis in range(3):
                colors[transparent_index, axis] = pixels[y, x, CANVAS + axis]
            luma_weight, chroma_weight = pixels[y, x, LUMA_WEIGHT], pixels[y, x, CHROMA_WEIGHT]
            left_share = _LEFT if x and locked_symbols[y, x - 1, 0] == FREE else np.float32(0)
            luma_feedback = left_share * pixels[y, x, LUMA_FEEDBACK]
            chroma_feedback = left_share * pixels[y, x, CHROMA_FEEDBACK]
            new_count, best_index, best_cost, limit = 0, 0, _INFINITY, _INFINITY
            # The extra last iteration starts a new string after the best hypothesis.
            for index in range(count + 1):
                is_restart = index == count
                source = 0 if is_restart else index
                t0 = targets[x, 0] - luma_feedback * beam[0, source, 0]
                t1 = targets[x, 1] - chroma_feedback * beam[0, source, 1]
                t2 = targets[x, 2] - chroma_feedback * beam[0, source, 2]
                base_cost, root_count = beam[0, source, _COST], 0
                child = to_int64(trie[nodes[source], FIRST_CHILD])
                if is_restart:
                    base_cost += _CODE_COST
                    if base_cost >= best_cost and base_cost - _MAX_ROOT_PROSPECT >= limit:
                        break
                    roots[0], roots[1], root_count = (
                        alternative,
                        locked,
                        1 + (locked != alternative),
                    )
                    if locked == FREE:
                        nearest = _find_nearest(centers, t0, t1, t2, luma_weight, chroma_weight)
                        root_count = neighbors.shape[1]
                        for rank in range(root_count):
                            roots[root_count - 1 - rank] = neighbors[nearest, rank]
                        roots[root_count] = transparent_index
                        root_count += transparent_index < state[lzw.CLEAR_CODE]
                    child = roots[root_count - 1]
                while child != NO_NODE:
                    node, symbol, cost = child, trie[child, SYMBOL], base_cost
                    if is_restart:
                        root_count -= 1
                        child = roots[root_count - 1] if root_count else NO_NODE
                        cost += _DUPLICATE_COST * np.float32(extended_at[symbol] == position)
                    else:
                        child = trie[node, NEXT_SIBLING]
                        if index == 0:
                            extended_at[symbol] = position
                    if locked != FREE and symbol != locked and symbol != alternative:
                        continue
                    e0 = colors[symbol, 0] - t0
                    e1 = colors[symbol, 1] - t1
                    e2 = colors[symbol, 2] - t2
                    cost += luma_weight * e0 * e0 + chroma_weight * (e1 * e1 + e2 * e2)
                    size = trie[node, SIZE]
                    key = cost - _PROSPECTS[size] if size > 1 else _INFINITY
                    if (key >= limit and cost >= best_cost) or new_count == _MAX_CANDIDATE_COUNT:
                        continue
                    if cost < best_cost:
                        best_index, best_cost = new_count, cost
                    limit = min(limit, key + _BEAM_WIDTH)
                    for column, value in enumerate((e0, e1, e2, cost, key, np.float32(node))):
                        beam[1, new_count, column] = value
                    new_count += 1
            count = _prune_candidates(beam, nodes, new_count, best_index, limit, beam_size)
            last_codes[position] = nodes[0]
            if position % _EMIT_INTERVAL == 0:
                count = _advance_output(
                    trie, state, last_codes, nodes[:count], position, codes, symbols
                )
        # The next row diffuses the errors of the best parse so far, though its end may change.
        start = max(position - width, state[lzw.EMITTED_PIXEL_COUNT])
        lzw.write_symbols(trie, last_codes, to_int64(nodes[0]), start, position, symbols)
        for x in range(width):
            symbol = symbols[position - width + x]
            for axis in range(3 if locked_symbols[y, x, 0] == FREE else 0):
                colors[transparent_index, axis] = pixels[y, x, CANVAS + axis]
                diffused = (
                    _LEFT * pixels[y, x, LUMA_FEEDBACK + min(axis, 1)] * errors[y + 1, x, axis]
                )
                errors[y + 1, x + 1, axis] = colors[symbol, axis] - targets[x, axis] + diffused
    lzw.emit_decided_codes(
        trie, state, last_codes, nodes[:1], position, to_int64(0), codes, symbols
    )
    return codes[: state[lzw.EMITTED_CODE_COUNT]], symbols, errors


@kernel
def _compute_row_targets(pixels: Array, errors: Array, y: int, targets: Array) -> None:
    """The colors that would cancel the error diffused from the row above."""
    for x in range(len(targets)):
        for axis in range(3):
            diffused = _UP_LEFT * errors[y, x, axis] + _UP * errors[y, x + 1, axis]
            diffused += _UP_RIGHT * errors[y, x + 2, axis]
            feedback = pixels[y, x, LUMA_FEEDBACK + min(axis, 1)]
            targets[x, axis] = pixels[y, x, TARGET + axis] - feedback * diffused


@kernel
def _find_nearest(
    centers: Array, t0: float, t1: float, t2: float, luma_weight: float, chroma_weight: float
) -> int:
    best = np.int32(0x7FFFFFFF)
    for index in range(centers.shape[1]):
        e0, e1, e2 = t0 - centers[0, index], t1 - centers[1, index], t2 - centers[2, index]
        cost = luma_weight * e0 * e0 + chroma_weight * (e1 * e1 + e2 * e2)
        best = min(best, pack_cost_index(cost, index))
    return unpack_index(best)


@kernel
def _prune_candidates(
    beam: Array,
    nodes: Array,
    candidate_count: int,
    best_index: int,
    limit: np.float32,
    beam_size: int,
) -> int:
    """Move about `beam_size` candidates from `beam[1]` to `beam[0]`, the best first."""
    step = _BEAM_WIDTH
    for iteration in range(4 if candidate_count > beam_size else 0):
        count = 0
        for index in range(candidate_count):
            count += beam[1, index, _KEY] < limit
        if iteration == 0 and count <= beam_size:
            break
        step *= np.float32(0.5)
        limit += step if count <= beam_size else -step
    count = 1
    for index in range(candidate_count):
        slot = 0 if index == best_index else count
        for axis in range(3):
            beam[0, slot, axis] = beam[1, index, axis]
        beam[0, slot, _COST] = beam[1, index, _COST] - beam[1, best_index, _COST]
        nodes[slot] = beam[1, index, _NODE]
        count += index != best_index and beam[1, index, _KEY] < limit and count < 4 * beam_size
    return count


@kernel
def _advance_output(
    trie: Array,
    state: Array,
    last_codes: Array,
    nodes: Array,
    position: int,
    codes: Array,
    symbols: Array,
) -> int:
    """Emit what is decided, and clear a full dictionary. Returns the count of hypotheses."""
    remaining_code_count = (len(symbols) - position) * state[lzw.EMITTED_CODE_COUNT] / position
    is_full = state[lzw.NEXT_CODE] == lzw.CODE_COUNT
    clears = is_full and remaining_code_count > _MIN_CODES_AFTER_CLEAR
    max_delay = 0 if clears else _MAX_DELAY
    lzw.emit_decided_codes(trie, state, last_codes, nodes, position, max_delay, codes, symbols)
    if not clears:
        return len(nodes)
    lzw.emit_clear_code(trie, state, codes)
    nodes[0] = NO_NODE
    return 1
