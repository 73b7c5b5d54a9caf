"""The sample ranges that `denoise` accepts, and the unit of its noise levels."""

import math
from dataclasses import replace

import numpy as np

from ..formats.arrays import from_array
from ..image.metadata import Metadata, SampleRange
from ..image.pixels import split_alpha, split_row_bands, to_float255
from ..image.samples import normalize_samples
from ..numeric import Array
from .load import ImageLike

# Floats that span less than this are an image in 0..1 with unclipped noise.
_MAX_UNIT_RANGE_SPAN = 4


def normalize_array(image: ImageLike) -> ImageLike:
    """Scale an array whose type defines no white, or that exceeds 0..1, as TIFF files are."""
    if not isinstance(image, np.ndarray) or image.ndim not in (2, 3) or image.size == 0:
        return image
    is_wide_integer = image.dtype.kind == "i" or (image.dtype.kind == "u" and image.itemsize > 2)
    if is_wide_integer or (image.dtype.kind == "f" and (image.min() < 0 or image.max() > 1)):
        pixels, sample_range = normalize_samples(np.atleast_3d(image))
        return replace(from_array(pixels), metadata=Metadata(sample_range=sample_range))
    return image


def get_sigma_unit(sample_range: SampleRange | None) -> float:
    """The unit of `sigma`, on the 0..255 scale of a picture's samples."""
    if sample_range is None:
        return 1
    is_float = np.dtype(sample_range.dtype).kind == "f"
    if is_float and sample_range.scale < _MAX_UNIT_RANGE_SPAN:
        return 1 / sample_range.scale
    return 255 / sample_range.scale


def compute_rms_difference(first: Array, second: Array) -> float:
    """Of the color samples, on the 0..255 scale."""
    first, second = split_alpha(first)[0], split_alpha(second)[0]
    squared_error = sum(
        float(np.square(to_float255(first[rows]) - to_float255(second[rows])).sum())
        for rows in split_row_bands(first)
    )
    return math.sqrt(squared_error / first.size)
