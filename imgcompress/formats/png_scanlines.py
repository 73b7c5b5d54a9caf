"""The PNG pixel stream: scanline packing, filter selection and DEFLATE."""

from enum import IntEnum
from typing import cast

import imagecodecs
import numpy as np

from ..image.pixels import split_row_bands
from ..numeric import Array, parallel
from .presets import EncoderSettings


class FilterType(IntEnum):
    NONE = 0
    SUB = 1
    UP = 2
    AVERAGE = 3
    PAETH = 4


# One filter serves the whole image. It is selected by compressing this many bands of rows with
# each filter, which bounds the cost of the selection for any image size.
_TRIAL_BAND_COUNT = 6
_TRIAL_BAND_BYTES = 1 << 14
_MIN_TRIAL_BAND_HEIGHT = 12
# Indices compress by LZ77 matches, so their trial needs a deeper match search than true color.
_INDEXED_TRIAL_LEVEL = 4
_TRUE_COLOR_TRIAL_LEVEL = 1
_MAX_LEVEL = 12
# Up to this stream size, compressing with a second filter takes under a second.
_MAX_RETRY_SIZE = 1 << 22


def compress(samples: Array, bit_depth: int, settings: EncoderSettings) -> bytes:
    """The zlib stream for H×W indices or H×W×C pixels of `bit_depth` bits."""
    rows = pack_scanlines(samples, bit_depth)
    is_indexed = samples.ndim == 2
    bytes_per_pixel = 1 if is_indexed else samples.shape[2] * samples.itemsize
    preset, stream_size = settings.preset, rows.size + len(rows)
    levels = preset.parsed_deflate_levels if settings.is_parsed else preset.deflate_levels
    level = next(level for max_size, level in levels if stream_size <= max_size)
    filter_types = {_select_filter(rows, bytes_per_pixel, is_indexed)}
    if not is_indexed:
        level = min(level, preset.max_true_color_level)
    elif level == _MAX_LEVEL or (settings.is_parsed and stream_size <= _MAX_RETRY_SIZE):
        # The trial misses distant matches, which can make unfiltered indices 15% smaller.
        filter_types.add(FilterType.NONE)
    streams = (
        apply_filter(rows, filter_type, bytes_per_pixel) for filter_type in sorted(filter_types)
    )
    return min((_deflate(stream, level) for stream in streams), key=len)


def pack_scanlines(samples: Array, bit_depth: int) -> Array:
    """One row of bytes for each scanline, most significant bit first."""
    if bit_depth == 16:
        samples = samples.astype(">u2").view(np.uint8)
    rows = samples.reshape(len(samples), -1)
    if bit_depth >= 8:
        return rows
    samples_per_byte = 8 // bit_depth
    packed = np.zeros((len(rows), -(-rows.shape[1] // samples_per_byte)), np.uint8)
    for position in range(samples_per_byte):
        values = rows[:, position::samples_per_byte]
        packed[:, : values.shape[1]] |= values << (8 - bit_depth * (position + 1))
    return packed


def apply_filter(rows: Array, filter_type: FilterType, bytes_per_pixel: int) -> Array:
    """The prediction residuals of `rows`, each row preceded by its filter type byte."""
    stream = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    stream[:, 0] = filter_type
    if filter_type == FilterType.NONE:
        stream[:, 1:] = rows
        return stream

    def filter_band(band: slice) -> None:
        # Neighbors above the first row and left of the first column are zero.
        padded = np.zeros((band.stop - band.start + 1, rows.shape[1] + bytes_per_pixel), np.uint8)
        padded[int(band.start == 0) :, bytes_per_pixel:] = rows[max(band.start - 1, 0) : band.stop]
        left = padded[1:, :-bytes_per_pixel]
        up = padded[:-1, bytes_per_pixel:]
        upper_left = padded[:-1, :-bytes_per_pixel]
        stream[band, 1:] = rows[band] - _predict_bytes(filter_type, left, up, upper_left)

    parallel.map_parallel(filter_band, split_row_bands(rows))
    return stream


def _select_filter(rows: Array, bytes_per_pixel: int, is_indexed: bool) -> FilterType:
    # The mean of two palette indices predicts nothing.
    candidates = [each for each in FilterType if not (is_indexed and each == FilterType.AVERAGE)]
    level = _INDEXED_TRIAL_LEVEL if is_indexed else _TRUE_COLOR_TRIAL_LEVEL
    trial_rows = _sample_rows(rows)
    return min(
        candidates,
        key=lambda candidate: len(
            _deflate(apply_filter(trial_rows, candidate, bytes_per_pixel), level)
        ),
    )


def _sample_rows(rows: Array) -> Array:
    band_height = max(_TRIAL_BAND_BYTES // rows.shape[1], _MIN_TRIAL_BAND_HEIGHT)
    if len(rows) <= band_height * _TRIAL_BAND_COUNT:
        return rows
    starts = np.linspace(0, len(rows) - band_height, _TRIAL_BAND_COUNT).astype(int)
    return np.concatenate([rows[start : start + band_height] for start in starts])


def _deflate(stream: Array, level: int) -> bytes:
    return bytes(imagecodecs.deflate_encode(cast(bytes, stream.data.cast("B")), level))


def _predict_bytes(filter_type: FilterType, left: Array, up: Array, upper_left: Array) -> Array:
    if filter_type == FilterType.SUB:
        return left
    if filter_type == FilterType.UP:
        return up
    if filter_type == FilterType.AVERAGE:
        return (left & up) + ((left ^ up) >> 1)  # floor((left + up) / 2) without overflow
    # Paeth: the neighbor nearest to left + up - upper_left.
    vertical_gradient = left.astype(np.int16) - upper_left
    horizontal_gradient = up.astype(np.int16) - upper_left
    left_distance = np.abs(horizontal_gradient)
    up_distance = np.abs(vertical_gradient)
    upper_left_distance = np.abs(horizontal_gradient + vertical_gradient)
    # Multiplying by a mask selects several times faster than np.where.
    upper = upper_left + (up - upper_left) * (up_distance <= upper_left_distance)
    return upper + (left - upper) * (left_distance <= np.minimum(up_distance, upper_left_distance))
