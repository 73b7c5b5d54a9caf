"""The multi-scale XYB planes that SSIMULACRA2 compares, built in strips on all cores."""

from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from ..numeric import Array, parallel
from . import _ssimulacra2_kernels as kernels

# The metric's sixth scale has only negligible weights.
_SCALE_COUNT = 5
X, Y, B = range(3)

# Strips start on a row of the coarsest scale, so each is downsampled on its own.
_STRIP_ROW_MULTIPLE = 32
_STRIP_PIXEL_COUNT = 1 << 17
# Below this size, starting threads costs more than it saves.
_MIN_PARALLEL_PIXEL_COUNT = 1 << 18

_SKIPPED_PLANE = np.empty(0, np.float32)

# The XYB planes of one image, in the order requested from `build_pyramid`.
type Pyramid = list[Array]


@cache
def _build_linear_table() -> Array:
    """Linear light for each 16-bit sRGB value (IEC 61966-2-1)."""
    encoded = np.arange(65536) / 65535
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return linear.astype(np.float32)


def _convert_to_uint16(pixels: Array) -> Array:
    """A C-contiguous, writable copy on 0..65535, so that one kernel serves every input."""
    if pixels.dtype.kind == "f":
        pixels = np.rint(np.multiply(pixels, 65535, dtype=np.float32).clip(0, 65535))
    samples = pixels.astype(np.uint16, order="C")
    if pixels.dtype == np.uint8:
        samples *= 257
    return samples


def split_into_strips(height: int, width: int) -> list[slice]:
    multiple_count = max(_STRIP_PIXEL_COUNT // (width * _STRIP_ROW_MULTIPLE), 1)
    return parallel.split_range(height, multiple_count * _STRIP_ROW_MULTIPLE)


def scale_length(length: int, scale: int) -> int:
    """`length` after `scale` halvings, rounded up."""
    return -(-length >> scale)


def build_pyramid(
    pixels: Array, background: float, plane_keys: Collection[tuple[int, int]]
) -> Pyramid:
    """The (scale, channel) planes in `plane_keys`, of `pixels` composited over `background`."""
    height, width, channel_count = pixels.shape
    table = _build_linear_table()
    planes = {
        (scale, channel): np.empty(
            (scale_length(height, scale), scale_length(width, scale)), np.float32
        )
        # X and B are computed together with Y.
        for scale, channel in {*plane_keys, *((scale, Y) for scale, _ in plane_keys)}
    }

    def convert_strip(rows: slice) -> None:
        samples = _convert_to_uint16(pixels[rows]).reshape(-1, channel_count)
        linear = np.empty((3, rows.stop - rows.start, width), np.float32)
        kernels.linearize_pixels(samples, table, background * 65535, linear.reshape(3, -1))
        for scale in range(_SCALE_COUNT):
            if scale:
                halved_shape = (scale_length(length, 1) for length in linear.shape[1:])
                halved = np.empty((3, *halved_shape), np.float32)
                kernels.downsample_planes(linear, halved)
                linear = halved
            scaled_rows = slice(rows.start >> scale, scale_length(rows.stop, scale))
            outputs = (
                planes[key][scaled_rows].reshape(-1) if key in planes else _SKIPPED_PLANE
                for key in ((scale, X), (scale, Y), (scale, B))
            )
            kernels.convert_to_xyb(linear.reshape(3, -1), *outputs)

    map_strips(convert_strip, split_into_strips(height, width), height * width)
    return [planes[key] for key in plane_keys]


def map_strips[Item, Value](
    function: Callable[[Item], Value], strips: list[Item], pixel_count: int
) -> list[Value]:
    if pixel_count < _MIN_PARALLEL_PIXEL_COUNT:
        return [function(strip) for strip in strips]
    return parallel.map_parallel(function, strips)
