"""Conversions between the samples that files store and those that a Picture holds."""

from dataclasses import replace

import numpy as np

from ..errors import UnreadableInputError
from ..numeric import Array
from .metadata import SampleRange
from .picture import Picture
from .pixels import get_dtype_max, join_alpha, split_alpha

# Integers up to this magnitude survive scaling to float32 and back.
_MAX_FLOAT32_INTEGER = 1 << 20


def expand_samples(samples: Array, max_value: int) -> Array:
    """Rescale unsigned integers in 0..`max_value` to the full range of uint8 or uint16."""
    dtype = np.dtype(np.uint8 if max_value <= 255 else np.uint16)
    if max_value == get_dtype_max(dtype):
        return samples.astype(dtype, copy=False)
    table = np.rint(np.linspace(0, get_dtype_max(dtype), max_value + 1)).astype(dtype)
    return table[np.minimum(samples.astype(dtype, copy=False), max_value)]


def unpremultiply_alpha(pixels: Array) -> Array:
    colors, alpha = pixels[..., :-1], pixels[..., -1:]
    white = get_dtype_max(pixels.dtype)
    straight = np.minimum(colors / np.where(alpha, alpha, 1).astype(np.float32), 1) * white
    return join_alpha((straight if white == 1 else np.rint(straight)).astype(pixels.dtype), alpha)


def normalize_samples(samples: Array) -> tuple[Array, SampleRange]:
    """Scale float, signed or 32-bit pixels, whose type defines no black and white, to 0..1.

    Floats that are already in 0..1 are unchanged. Otherwise the range is that of the values,
    extended to include 0; for int8 it is that of the type.
    """
    colors, alpha = split_alpha(samples)
    low, high = float(min(colors.min(), 0)), float(max(colors.max(), 0))
    if not np.isfinite(samples).all():
        raise UnreadableInputError("the image contains NaN or infinite samples")
    if samples.dtype == np.int8:
        low, high = -128.0, 127.0
    elif low == 0 and high <= 1:
        high = 1.0
    needs_float64 = samples.dtype == np.float64 or (
        samples.dtype.kind != "f" and high - low > _MAX_FLOAT32_INTEGER
    )
    dtype = "float64" if needs_float64 else "float32"
    if alpha is not None:
        alpha = alpha.astype(dtype) / get_dtype_max(alpha.dtype)
    pixels = join_alpha((colors.astype(dtype) - low) / (high - low), alpha)
    return np.clip(pixels, 0, 1), SampleRange(samples.dtype.name, low, high - low)


def restore_samples(pixels: Array, sample_range: SampleRange) -> Array:
    """The inverse of `normalize_samples`."""
    colors, alpha = split_alpha(pixels / np.float64(get_dtype_max(pixels.dtype)))
    if alpha is not None:
        alpha = alpha * get_dtype_max(sample_range.dtype)
    samples = join_alpha(sample_range.offset + sample_range.scale * colors, alpha)
    if np.issubdtype(sample_range.dtype, np.integer):
        samples = np.rint(samples)
    return samples.astype(sample_range.dtype)


def match_sample_range(picture: Picture, reference: Picture) -> Picture:
    """Express `picture` in the sample range of `reference`, so that equal values compare equal."""
    source, destination = picture.metadata.sample_range, reference.metadata.sample_range
    if source is None or destination is None or source == destination:
        return picture

    def rescale_colors(pixels: Array) -> Array:
        colors, alpha = split_alpha(pixels / np.float32(get_dtype_max(pixels.dtype)))
        shifted = source.offset - destination.offset + source.scale * colors
        return join_alpha(shifted / destination.scale, alpha)

    metadata = replace(picture.metadata, sample_range=destination)
    return replace(picture.map_colors(rescale_colors), metadata=metadata)
