"""Downscaling to fit a size limit."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ..errors import UsageError
from ..numeric import Array, parallel
from .picture import Picture
from .pixels import from_float255, has_transparency, to_float255

type _Box = tuple[float, float, float, float]

_BOX_PATTERN = re.compile(r"([1-9]\d*)?[x×]([1-9]\d*)?", re.IGNORECASE)
_PERCENTAGE_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+)%")


@dataclass(frozen=True)
class SizeLimit:
    max_width: float = math.inf
    max_height: float = math.inf
    max_scale: float = 1.0

    def fit(self, width: int, height: int) -> tuple[int, int]:
        """The largest size within the limit that has the same aspect ratio and is no larger."""
        scale = min(self.max_width / width, self.max_height / height, self.max_scale, 1)
        return max(round(width * scale), 1), max(round(height * scale), 1)


def parse_size_limit(resize: object) -> SizeLimit:
    """Parse `1600x`, `x900`, `1600x900` or `50%`."""
    text = resize.strip() if isinstance(resize, str) else ""
    if (match := _BOX_PATTERN.fullmatch(text)) and any(match.groups()):
        return SizeLimit(*(float(side or math.inf) for side in match.groups()))
    if (match := _PERCENTAGE_PATTERN.fullmatch(text)) and float(match[1]) > 0:
        return SizeLimit(max_scale=float(match[1]) / 100)
    raise UsageError(f"resize={resize!r} must be a size such as 1600x, x900, 1600x900 or 50%")


def resize_picture(picture: Picture, size_limit: SizeLimit) -> Picture:
    """Fit `picture` within `size_limit` with a Lanczos filter."""
    full_size = picture.source.size or (picture.width, picture.height)
    size = size_limit.fit(*full_size)
    if size == (picture.width, picture.height):
        return picture
    box = _get_source_box(picture, full_size)
    resized = picture.map_frames(
        lambda frame: replace(frame, samples=_resize_pixels(frame.pixels, size, box), palette=None)
    )
    return replace(resized, source=replace(picture.source, size=full_size))


def _get_source_box(picture: Picture, full_size: tuple[int, int]) -> _Box:
    """The extent of the image in `picture`, whose sides a reduced-size decode has rounded up."""
    if picture.source.was_reoriented:  # The partial row and column may be on any side.
        return 0, 0, picture.width, picture.height
    factor = 2 ** round(math.log2(max(full_size) / max(picture.width, picture.height)))
    width, height = (side / factor for side in full_size)
    return 0, 0, min(width, picture.width), min(height, picture.height)


def _resize_pixels(pixels: Array, size: tuple[int, int], box: _Box) -> Array:
    if not has_transparency(pixels) and pixels.dtype == np.uint8:
        return _resize_channels(pixels, size, box)
    samples = to_float255(pixels)
    if not has_transparency(pixels):
        return from_float255(_resize_channels(samples, size, box), pixels.dtype)
    # Premultiplied, so that the color under transparent pixels does not bleed into edges.
    samples[..., :-1] *= samples[..., -1:]
    resized = _resize_channels(samples, size, box)
    resized[..., :-1] /= np.maximum(resized[..., -1:], 1e-3)
    return from_float255(resized, pixels.dtype)


def _resize_channels(samples: Array, size: tuple[int, int], box: _Box) -> Array:
    """Resize uint8 or float32 channels separately, which also spreads them over threads."""

    def resize_channel(channel: Array) -> Array:
        return np.asarray(Image.fromarray(channel).resize(size, Image.Resampling.LANCZOS, box))

    return np.dstack(parallel.map_parallel(resize_channel, np.moveaxis(samples, 2, 0)))
