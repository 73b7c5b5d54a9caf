"""Conversions between sample types and channel layouts.

The last axis holds 1 to 4 channels: gray, gray and alpha, RGB or RGBA. Alpha is not premultiplied.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..numeric import Array, parallel

# Pixels in a band of rows: small enough that float copies of a band stay in the L2 cache or near.
_BAND_PIXEL_COUNT = 1 << 18


def get_dtype_max(dtype: DTypeLike) -> int:
    """The sample value of white and of full opacity: 1 for floats."""
    return int(np.iinfo(np.dtype(dtype).name).max) if np.issubdtype(dtype, np.integer) else 1


def to_float255(pixels: Array) -> Array:
    """A float32 copy on the 0..255 scale."""
    samples = pixels.astype(np.float32)
    if pixels.dtype == np.uint16:
        samples /= 257
    elif pixels.dtype != np.uint8:
        samples *= 255
    return samples


def from_float255(samples: Array, dtype: DTypeLike) -> Array:
    """Clip and round floats on the 0..255 scale to `dtype`. Overwrites `samples`."""
    np.clip(samples, 0, 255, out=samples)
    if get_dtype_max(dtype) == 1:
        return (samples / 255).astype(dtype)
    if get_dtype_max(dtype) != 255:
        samples *= 257
    return np.rint(samples, out=samples).astype(dtype)


def to_dtype(pixels: Array, dtype: DTypeLike) -> Array:
    """Rescale to an integer type, rounding to the nearest value."""
    if pixels.dtype == dtype:
        return pixels
    scale = np.float32(get_dtype_max(dtype) / get_dtype_max(pixels.dtype))
    scaled = np.empty(pixels.shape, dtype)
    for rows in split_row_bands(pixels):
        scaled[rows] = np.rint(pixels[rows] * scale)
    return scaled


def split_row_bands(pixels: Array) -> list[slice]:
    """Bands of rows that bound the size of temporary arrays."""
    return parallel.split_range(len(pixels), _BAND_PIXEL_COUNT // pixels.shape[1])


def apply_palette(palette: Array, indices: Array) -> Array:
    """`palette[indices]`, without converting all indices to intp at once."""
    pixels = np.empty((*indices.shape, palette.shape[1]), palette.dtype)
    parallel.map_parallel(
        lambda rows: palette.take(indices[rows], axis=0, out=pixels[rows], mode="clip"),
        split_row_bands(indices),
    )
    return pixels


def split_alpha(colors: Array) -> tuple[Array, Array | None]:
    """The color channels, and the alpha channel if there is one. Both keep the last axis."""
    return (colors, None) if colors.shape[-1] % 2 else (colors[..., :-1], colors[..., -1:])


def join_alpha(colors: Array, alpha: Array | None) -> Array:
    return colors if alpha is None else np.concatenate([colors, alpha], axis=-1)


def has_transparency(colors: Array) -> bool:
    alpha = split_alpha(colors)[1]
    return alpha is not None and bool(alpha.min() < get_dtype_max(alpha.dtype))


def to_rgba(colors: Array) -> Array:
    color_channels, alpha = split_alpha(colors)
    rgba = np.empty((*colors.shape[:-1], 4), colors.dtype)
    rgba[..., :3] = color_channels
    rgba[..., 3:] = get_dtype_max(colors.dtype) if alpha is None else alpha
    return rgba
