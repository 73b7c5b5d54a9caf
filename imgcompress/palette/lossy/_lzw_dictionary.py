"""The LZW dictionary of the lossy parse as a trie, and the emission of decided codes."""

from collections.abc import Callable
from typing import cast

import numpy as np

from ...numeric import Array
from ...numeric.jit import kernel

# Kernels are compiled once for each combination of argument types, so indices have one type.
to_int64 = cast(Callable[[int], int], np.int64)

CODE_COUNT = 4096
# The node of the empty string, which also ends a list of siblings.
NO_NODE = CODE_COUNT

# The columns of a trie. Each node is a code; SIZE counts the nodes of its subtree.
PARENT, SYMBOL, FIRST_SYMBOL, LENGTH, FIRST_CHILD, NEXT_SIBLING, SIZE = range(7)
COLUMN_COUNT = 8

# The fields of an encoder state. PENDING_PREFIX is the code whose new entry awaits its symbol.
CLEAR_CODE, NEXT_CODE, PENDING_PREFIX, EMITTED_CODE_COUNT, EMITTED_PIXEL_COUNT = range(5)
FIELD_COUNT = 5

# Subtree sizes are kept up to date for this many ancestors of a new node.
_MAX_ANCESTOR_COUNT = 64


@kernel
def emit_clear_code(trie: Array, state: Array, codes: Array) -> None:
    """Reset the dictionary to its single symbols."""
    trie[:] = 0
    for symbol in range(state[CLEAR_CODE]):
        trie[symbol, SYMBOL] = trie[symbol, FIRST_SYMBOL] = symbol
        trie[symbol, LENGTH] = trie[symbol, SIZE] = 1
        trie[symbol, PARENT] = trie[symbol, FIRST_CHILD] = NO_NODE
    trie[NO_NODE, FIRST_CHILD] = NO_NODE
    state[NEXT_CODE], state[PENDING_PREFIX] = state[CLEAR_CODE] + 2, NO_NODE
    codes[state[EMITTED_CODE_COUNT]] = state[CLEAR_CODE]
    state[EMITTED_CODE_COUNT] += 1


@kernel
def add_pending_entry(trie: Array, state: Array, symbol: int) -> None:
    """Define the entry that a decoder makes from the last code and the next one's first symbol."""
    parent, node = state[PENDING_PREFIX], state[NEXT_CODE]
    state[PENDING_PREFIX] = NO_NODE
    if parent == NO_NODE or node == CODE_COUNT:
        return
    state[NEXT_CODE] += 1
    sibling = trie[parent, FIRST_CHILD]
    while sibling != NO_NODE:
        if trie[sibling, SYMBOL] == symbol:
            return  # The decoder spends a code on a string that it has already.
        sibling = trie[sibling, NEXT_SIBLING]
    trie[node, PARENT], trie[node, SYMBOL], trie[node, SIZE] = parent, symbol, 1
    trie[node, FIRST_SYMBOL] = trie[parent, FIRST_SYMBOL]
    trie[node, LENGTH] = trie[parent, LENGTH] + 1
    trie[node, FIRST_CHILD], trie[node, NEXT_SIBLING] = NO_NODE, trie[parent, FIRST_CHILD]
    trie[parent, FIRST_CHILD] = node
    for _ in range(min(trie[parent, LENGTH], _MAX_ANCESTOR_COUNT)):
        trie[parent, SIZE] += 1
        parent = trie[parent, PARENT]


@kernel
def write_symbols(
    trie: Array, last_codes: Array, node: int, start: int, end: int, symbols: Array
) -> None:
    """Fill `symbols[start:end]` from the parse whose last string, `node`, ends at `end`."""
    for position in range(end - 1, start - 1, -1):
        if node == NO_NODE:
            node = last_codes[position + 1]
        symbols[position], node = trie[node, SYMBOL], to_int64(trie[node, PARENT])


@kernel
def find_first_code(
    trie: Array, last_codes: Array, node: int, end: int, emitted_pixel_count: int
) -> tuple[int, int, int]:
    """The first code of a parse that is not emitted, its end, and the number of codes after it."""
    later_code_count = 0
    while end - trie[node, LENGTH] > emitted_pixel_count:
        end -= trie[node, LENGTH]
        node = to_int64(last_codes[end])
        later_code_count += 1
    return node, end, later_code_count


@kernel
def emit_decided_codes(
    trie: Array,
    state: Array,
    last_codes: Array,
    nodes: Array,
    position: int,
    max_delay: int,
    codes: Array,
    symbols: Array,
) -> None:
    """Emit the codes that all hypotheses share, and those of the best that are `max_delay` old.

    `nodes` are the open strings at `position`, the best first. Those that contradict an emitted
    code are set to NO_NODE. A `max_delay` of 0 also ends the best hypothesis's open string.
    """
    while state[EMITTED_PIXEL_COUNT] < position:
        start = state[EMITTED_PIXEL_COUNT]
        code, end, age = find_first_code(trie, last_codes, to_int64(nodes[0]), position, start)
        is_forced = age >= max_delay
        is_code_shared, is_symbol_shared = age > 0, True
        for index in range(1, len(nodes)):
            if nodes[index] == NO_NODE:
                continue
            other = find_first_code(trie, last_codes, to_int64(nodes[index]), position, start)
            if other[1] != end or other[2] == 0:
                is_code_shared = False
                is_symbol_shared &= trie[other[0], FIRST_SYMBOL] == trie[code, FIRST_SYMBOL]
                if is_forced:
                    nodes[index] = NO_NODE
        if is_forced or is_symbol_shared:
            add_pending_entry(trie, state, to_int64(trie[code, FIRST_SYMBOL]))
        if not (is_forced or is_code_shared):
            return
        write_symbols(trie, last_codes, code, start, end, symbols)
        codes[state[EMITTED_CODE_COUNT]] = code
        state[EMITTED_CODE_COUNT] += 1
        state[PENDING_PREFIX], state[EMITTED_PIXEL_COUNT] = code, end
