"""The code length of each DEFLATE token (RFC 1951), estimated from the previous parse."""

import numpy as np

from ...numeric import Array
from .layouts import LITERAL, MIN_MATCH_LENGTH, RUN

_DISTANCE_EXTRA_BITS = np.maximum(np.arange(30) // 2 - 1, 0)
_LENGTH_EXTRA_BITS = np.maximum(np.arange(28) // 4 - 1, 0)
_DISTANCE_CODES = np.repeat([0, *range(30)], [1, *(1 << _DISTANCE_EXTRA_BITS)]).astype(np.uint8)
_LENGTH_CODES = np.repeat([0, *range(28)], [MIN_MATCH_LENGTH, *(1 << _LENGTH_EXTRA_BITS)])
_WINDOW_SIZE = len(_DISTANCE_CODES) - 1

# libdeflate starts new Huffman tables about once in this many pixels.
_BAND_PIXEL_COUNT = 50_000
# Limits the cost of a distance code that one parse left unused, so that the next may use it.
_MAX_DISTANCE_CODE_BITS = 4.5
# The typical cost of a match's length and distance codes together, before the first parse.
_INITIAL_MATCH_BITS = 7.5
_MAX_ROW_OFFSET = 64


def create_offset_codes(width: int, candidate_count: int) -> Array:
    """The distance code of about `candidate_count` match offsets, as columns × rows.

    A distant row costs more bits than a distant column, so the window is wider than it is high.
    """
    row_count = max(16 if candidate_count >= 1024 else 4, candidate_count // (2 * width))
    row_count = max(min(row_count, (_WINDOW_SIZE - 256) // (width + 1), _MAX_ROW_OFFSET), 1)
    radius = min(candidate_count // row_count // 2, width)
    # Each row of a PNG stream starts with a filter byte.
    row_distances = np.arange(1, row_count + 1) * (width + 1)
    return _DISTANCE_CODES.take(row_distances - np.arange(-radius, radius)[:, None], mode="clip")


def create_initial_bit_costs(color_count: int) -> Array:
    """The bit costs of a strip that has not been parsed yet."""
    literal_bits = np.full(256, max(np.log2(color_count), 2))
    distance_bits = _DISTANCE_EXTRA_BITS + _INITIAL_MATCH_BITS
    costs = np.concatenate([literal_bits, _LENGTH_EXTRA_BITS[_LENGTH_CODES], distance_bits])
    return costs[None].astype(np.float32)


def estimate_bit_costs(indices: Array, distances: Array, lengths: Array) -> Array:
    """A row of bit costs, as `layouts` describes it, for each band of an H×W parse."""
    band_count = max(min(indices.size // _BAND_PIXEL_COUNT, len(indices)), 1)
    parts = (np.array_split(array, band_count) for array in (indices, distances, lengths))
    return np.array([_estimate_band_costs(*band) for band in zip(*parts, strict=True)], np.float32)


def _estimate_band_costs(indices: Array, distances: Array, lengths: Array) -> Array:
    width = indices.shape[1]
    token_starts = np.flatnonzero(lengths.ravel() > 0)
    indices, distances, lengths = (a.take(token_starts) for a in (indices, distances, lengths))
    is_match = distances != LITERAL
    distances = distances[is_match].astype(np.intp)
    filter_byte_counts = (distances + width // 2) // width * (distances > RUN)
    codes = _DISTANCE_CODES.take(distances + filter_byte_counts, mode="clip")
    # Pseudocounts give unused symbols a finite cost.
    literal_counts = np.bincount(indices[~is_match], minlength=256) + 0.5
    length_counts = np.bincount(_LENGTH_CODES[lengths[is_match]], minlength=28) + 2
    distance_counts = np.bincount(codes, minlength=30) + 1

    symbol_count = literal_counts.sum() + length_counts.sum()
    literal_bits = np.maximum(np.log2(symbol_count / literal_counts), 1)
    length_bits = np.log2(symbol_count / length_counts) + _LENGTH_EXTRA_BITS
    code_bits = np.clip(
        np.log2(distance_counts.sum() / distance_counts), 1, _MAX_DISTANCE_CODE_BITS
    )
    # The Viterbi search ignores lengths, so their mean cost moves to the distance codes.
    mean_length_bits = np.average(length_bits, weights=length_counts)
    distance_bits = code_bits + _DISTANCE_EXTRA_BITS + mean_length_bits
    relative_length_bits = (length_bits - mean_length_bits)[_LENGTH_CODES]
    return np.concatenate([literal_bits, relative_length_bits, distance_bits])
