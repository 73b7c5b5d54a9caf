"""Kernels of the lossless GIF writer: color lookup, the LZW parse and bit packing."""

import numpy as np

from ..numeric import Array
from ..numeric.jit import kernel

MAX_CODE_COUNT = 4096
MAX_CODE_WIDTH = 12

# The most dictionary strings that are extended at once. More gain under 0.01%.
_MAX_LIVE_STRING_COUNT = 16
# A full dictionary is judged by its rate over about this many codes.
_RATE_WINDOW = 128
_HASH_BITS = 11


@kernel
def _find_slot(keys: Array, color: np.uint32) -> int:
    """The slot of `color` in an open-addressed table whose free slots hold 0."""
    slot = (np.int64(color) * 0x1E35A7BD >> 21) & (len(keys) - 1)
    while keys[slot] != color and keys[slot] != 0:
        slot = (slot + 1) & (len(keys) - 1)
    return int(slot)


@kernel
def hash_changed_colors(packed: Array, base: Array) -> Array:
    """A hash table of the first 257 visible colors that differ from `base`."""
    keys, color_count = np.zeros(1 << _HASH_BITS, np.uint32), 0
    for index in range(len(packed)):
        color = packed[index]
        if color != base[index] and color != 0:
            slot = _find_slot(keys, color)
            color_count += keys[slot] == 0
            keys[slot] = color
            if color_count > 256:
                break
    return keys


@kernel
def look_up_colors(packed: Array, palette: Array) -> Array:
    """The first index of each visible color in `palette`, and -1 for all other pixels."""
    keys, values = np.zeros(1 << _HASH_BITS, np.uint32), np.full(1 << _HASH_BITS, -1, np.int16)
    for index in range(len(palette) - 1, -1, -1):
        if palette[index] != 0:
            slot = _find_slot(keys, palette[index])
            keys[slot], values[slot] = palette[index], index
    indices = np.empty(len(packed), np.int16)
    for index in range(len(packed)):
        indices[index] = values[_find_slot(keys, packed[index])]
    return indices


@kernel
def parse_longest_matches(
    symbols: Array, alternatives: Array, min_code_size: int, defers_clear: bool, max_length: int
) -> Array:
    """LZW codes for pixels that may each be coded as `symbols[i]` or as `alternatives[i]`.

    Every code is the longest dictionary string that the pixels allow; ties prefer `symbols`.
    A full dictionary is cleared at once or, with `defers_clear`, when its recent rate is worse
    than the mean since the last clear. The result is empty if it would exceed `max_length` codes.
    """
    pixel_count, clear_code = len(symbols), 1 << min_code_size
    children = np.zeros(MAX_CODE_COUNT << min_code_size, np.int16)
    child_slots = np.zeros(MAX_CODE_COUNT, np.int32)
    first_symbols = np.arange(MAX_CODE_COUNT).astype(np.uint8)
    live = np.empty((2, _MAX_LIVE_STRING_COUNT + 1), np.int64)
    codes = np.empty(pixel_count + pixel_count // 1024 + 4, np.uint16)
    codes[0], code_count = clear_code, 1
    position, previous, next_code = 0, -1, clear_code + 2
    cycle_position, cycle_code_count, recent_length = 0, 0, 0.0
    while position < pixel_count:
        if code_count > max_length:
            return codes[:0]
        start, is_growing = position, previous >= 0 and next_code < MAX_CODE_COUNT
        # The decoder can resolve the entry that is being defined, if a code starts with it.
        own_slot = (previous << min_code_size) + first_symbols[previous] if is_growing else 0
        is_provisional = is_growing and children[own_slot] == 0
        if is_provisional:
            children[own_slot], first_symbols[next_code] = next_code, first_symbols[previous]
        live[0, 0], live[0, 1] = symbols[position], alternatives[position]
        side, live_count = 0, 1 + (symbols[position] != alternatives[position])
        position += 1
        while position < pixel_count:
            symbol, alternative, child_count = symbols[position], alternatives[position], 0
            for index in range(live_count):
                row = live[side, index] << min_code_size
                live[1 - side, child_count] = child = children[row + symbol]
                child_count += child != 0
                if alternative != symbol:
                    live[1 - side, child_count] = child = children[row + alternative]
                    child_count += child != 0
                if child_count >= _MAX_LIVE_STRING_COUNT:
                    break
            if child_count == 0:
                break
            side, live_count = 1 - side, child_count
            position += 1
        code = live[side, 0]
        if is_provisional:
            children[own_slot] = 0
        if is_growing:
            slot = (previous << min_code_size) + first_symbols[code]
            children[slot], child_slots[next_code] = next_code, slot
            first_symbols[next_code] = first_symbols[previous]
            next_code += 1
        codes[code_count], previous = code, code
        code_count += 1
        recent_length += (position - start - recent_length) / _RATE_WINDOW
        if next_code == MAX_CODE_COUNT and position < pixel_count:
            mean_length = (position - cycle_position) / (code_count - cycle_code_count)
            if not defers_clear or recent_length < mean_length:
                for entry in range(clear_code + 2, MAX_CODE_COUNT):
                    children[child_slots[entry]] = 0
                codes[code_count] = clear_code
                code_count += 1
                previous, next_code = -1, clear_code + 2
                cycle_position, cycle_code_count = position, code_count
    codes[code_count] = clear_code + 1
    return codes[: code_count + 1]


@kernel
def pack_codes(codes: Array, min_code_size: int) -> Array:
    """The bytes of `codes`, each in the width at which a decoder reads it."""
    clear_code = 1 << min_code_size
    packed = np.empty(len(codes) * 3 // 2 + 2, np.uint8)
    byte_count, buffer, bit_count = 0, 0, 0
    width, next_code = min_code_size + 1, clear_code + 1
    for code in codes:
        buffer |= int(code) << bit_count
        bit_count += width
        while bit_count >= 8:
            packed[byte_count] = buffer & 0xFF
            byte_count, buffer, bit_count = byte_count + 1, buffer >> 8, bit_count - 8
        next_code += 1
        if code == clear_code:
            width, next_code = min_code_size + 1, clear_code + 1
        elif next_code == 1 << width and width < MAX_CODE_WIDTH:
            width += 1
    packed[byte_count] = buffer
    return packed[: byte_count + (bit_count > 0)]
