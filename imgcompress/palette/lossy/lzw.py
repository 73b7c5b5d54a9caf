"""Lossy LZW coding of one frame, which chooses the indices together with the codes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...formats.gif_container import get_min_code_size
from ...image.frame_difference import unpack_pixels
from ...numeric import Array, parallel
from . import _lzw_parse
from ._lzw_parse import FREE
from .lzw_model import LzwSettings, PixelTargets

NO_TRANSPARENT_INDEX = 256

# Nearly all codes of a large frame have this many bits.
CODE_BITS = 12
# A coordinate that no target is near, for colors that a free pixel may not show.
_UNREACHABLE = 1e5
# A frame is coded in parallel strips. One that fills a dictionary loses under 1% by starting a new
# one. The limit on its pixels bounds the memory.
_STRIP_CODE_COUNT = 4000
_MAX_STRIP_PIXEL_COUNT = 1 << 19
# The codes are estimated from every nth row and column, and recoding a pixel takes about this many.
_ESTIMATE_STEP = 4
_CODES_PER_RECODED_PIXEL = 0.2


class ParsedFrame(NamedTuple):
    """`symbols` is H×W. `errors` is H×W×3, and includes the error diffused to each pixel."""

    codes: Array
    min_code_size: int
    symbols: Array
    errors: Array


def parse_frame(
    targets: PixelTargets,
    canvas: Array,
    locked_symbols: Array,
    palette: Array,
    transparent_index: int,
    rd_lambda: float,
    settings: LzwSettings,
) -> ParsedFrame:
    """Minimize the weighted squared error plus `rd_lambda` times the bits.

    `canvas` and `palette` are packed colors, and `transparent_index` shows the canvas.
    `locked_symbols` is H×W×2 int16: the two symbols that a pixel may take, or FREE for any opaque
    color.
    """
    symbol_count = len(palette)
    if transparent_index != NO_TRANSPARENT_INDEX:
        symbol_count = max(symbol_count, transparent_index + 1)
    min_code_size = get_min_code_size(symbol_count)
    centers = np.ascontiguousarray(_to_points(palette, settings).T)
    reachable_count = max(int(np.count_nonzero(centers[0] < _UNREACHABLE)), 1)
    neighbors = _list_neighbors(centers, min(settings.preset.root_count, reachable_count))
    is_free = locked_symbols[..., 0] == FREE

    def parse_strip(rows: slice) -> tuple[Array, Array, Array]:
        pixels = np.empty((*canvas[rows].shape, _lzw_parse.CHANNEL_COUNT), np.float32)
        scale = is_free[rows] * np.float32(1 / (CODE_BITS * rd_lambda))
        pixels[..., : _lzw_parse.CANVAS] = np.moveaxis(targets.points[:, rows], 0, -1)
        pixels[..., _lzw_parse.CANVAS : _lzw_parse.LUMA_WEIGHT] = _to_points(canvas[rows], settings)
        pixels[..., _lzw_parse.LUMA_WEIGHT] = targets.luma_weights[rows] * scale
        pixels[..., _lzw_parse.CHROMA_WEIGHT] = targets.chroma_weights[rows] * scale
        pixels[..., _lzw_parse.LUMA_FEEDBACK] = targets.luma_feedback[rows]
        pixels[..., _lzw_parse.CHROMA_FEEDBACK] = settings.chroma_feedback
        codes, symbols, errors = _lzw_parse.parse_pixels(
            pixels,
            locked_symbols[rows],
            centers,
            neighbors,
            transparent_index,
            min_code_size,
            settings.preset.beam_size,
        )
        return codes, symbols.reshape(pixels.shape[:2]), errors[1:, 1:-1]

    code_counts = _estimate_code_counts(targets, canvas, is_free, rd_lambda, settings)
    strips = parallel.map_parallel(parse_strip, _split_strips(code_counts, canvas.shape))
    codes, symbols, errors = map(np.concatenate, zip(*strips, strict=True))
    end_code = np.uint16((1 << min_code_size) + 1)
    return ParsedFrame(np.append(codes, end_code), min_code_size, symbols, errors)


def _list_neighbors(centers: Array, count: int) -> Array:
    """K×`count`: the nearest of the 3×K `centers` to each, with ties in index order."""
    distances = np.square(centers[:, :, None] - centers[:, None]).sum(axis=0, dtype=np.float32)
    # Positive floats sort as their bits do, and a sort of integers is vectorized.
    keys = distances.view(np.int32).astype(np.int64) << 8 | np.arange(centers.shape[1])
    return np.sort(keys, axis=1)[:, :count] & 0xFF


def _to_points(packed: Array, settings: LzwSettings) -> Array:
    rgba = unpack_pixels(packed).reshape(-1, 4)
    points = settings.model.to_points(rgba, 3)
    points[rgba[:, 3] < 255, 0] = _UNREACHABLE
    return points.reshape(*packed.shape, 3)


def _estimate_code_counts(
    targets: PixelTargets, canvas: Array, is_free: Array, rd_lambda: float, settings: LzwSettings
) -> Array:
    """The codes of each row, if every pixel takes the cheaper of keeping and recoding."""
    index = np.s_[..., ::_ESTIMATE_STEP, ::_ESTIMATE_STEP]
    sample = PixelTargets(*(array[index] for array in targets))
    differences = np.moveaxis(_to_points(canvas[index], settings), -1, 0) - sample.points
    costs = sample.weight_errors(differences) / (CODE_BITS * rd_lambda)
    counts = (np.minimum(costs, _CODES_PER_RECODED_PIXEL) * is_free[index]).sum(axis=1)
    return _ESTIMATE_STEP * counts.repeat(_ESTIMATE_STEP)[: len(canvas)]


def _split_strips(code_counts: Array, shape: tuple[int, ...]) -> list[slice]:
    """Strips with equal code counts. Their number is a power of two, as core counts mostly are."""
    totals = np.cumsum(code_counts)
    strip_count = 1 << max(int(totals[-1] / _STRIP_CODE_COUNT).bit_length() - 1, 0)
    bounds = np.searchsorted(totals, np.arange(strip_count) * totals[-1] / strip_count).tolist()
    max_height = max(_MAX_STRIP_PIXEL_COUNT // shape[1], 1)
    starts = [
        start
        for first, last in pairwise([*bounds, shape[0]])
        for start in range(first, last, max_height)
    ]
    return [slice(*pair) for pair in pairwise([*starts, shape[0]])]
