"""The steps of the patch denoiser, from noisy pixels to clean pixels."""

import math

import numpy as np

from ..image.pixels import from_float255, split_row_bands
from ..numeric import Array
from ..validation import Effort
from .clipping import correct_clipping_bias
from .hot_pixels import remove_hot_pixels
from .noise_model import NoiseModel
from .nonlocal_lowrank import MIN_SIDE, denoise_planes
from .planes import find_value_range, from_planes, to_planes
from .presets import select_preset


def denoise_pixels(pixels: Array, noise: NoiseModel, strengths: Array, effort: Effort) -> Array:
    """`pixels` without the noise, in their dtype. `strengths` scales the noise of each plane."""
    height, width, _ = pixels.shape
    low, high = find_value_range(pixels)
    planes = to_planes(remove_hot_pixels(pixels, noise.sigma, high - low))
    preset = select_preset(effort, noise.sigma, height * width)
    value_span = 255 if pixels.dtype == np.uint8 else high - low
    assumed_noise = noise.inflate_correlated_noise(value_span).scale(strengths)
    if min(height, width) >= MIN_SIDE:
        planes = denoise_planes(planes, assumed_noise, preset)
    else:
        strip = planes if height <= width else planes.swapaxes(1, 2)
        folded = denoise_planes(_fold_strip(strip), assumed_noise.with_uniform_gain(), preset)
        strip[:] = _unfold_strip(folded, *strip.shape[1:])
    estimate = from_planes(planes)
    del planes
    correct_clipping_bias(estimate, pixels, noise)
    clean = np.empty_like(pixels)
    for rows in split_row_bands(clean):
        clean[rows] = from_float255(estimate[rows], pixels.dtype)
    return clean


def _compute_fold_shape(height: int, width: int) -> tuple[int, int]:
    """The count and the width of the segments of a strip, for a roughly square stack."""
    segment_width = max(math.isqrt(height * width), min(width, MIN_SIDE))
    return math.ceil(width / segment_width), segment_width


def _fold_strip(strip: Array) -> Array:
    """Stack segments of a thin strip. Padding it instead would multiply the pixel count."""
    channel_count, height, width = strip.shape
    count, segment_width = _compute_fold_shape(height, width)
    padded = np.pad(strip, ((0, 0), (0, 0), (0, count * segment_width - width)), mode="symmetric")
    segments = padded.reshape(channel_count, height, count, segment_width).swapaxes(1, 2)
    folded = segments.reshape(channel_count, count * height, segment_width)
    margins = [(0, max(MIN_SIDE - side, 0)) for side in folded.shape[1:]]
    return np.ascontiguousarray(np.pad(folded, [(0, 0), *margins], mode="symmetric"))


def _unfold_strip(folded: Array, height: int, width: int) -> Array:
    count, segment_width = _compute_fold_shape(height, width)
    segments = folded[:, : count * height, :segment_width].reshape(-1, count, height, segment_width)
    return segments.swapaxes(1, 2).reshape(len(folded), height, -1)[..., :width]
