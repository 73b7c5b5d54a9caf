"""An animation from separate frames, for the `fps` parameter."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import ImgcompressError, annotate_errors
from ..formats.animation_layers import check_animation_size
from ..formats.animation_stream import split_image_stream
from ..formats.files import STANDARD_STREAM
from ..image import color
from ..image.frame_difference import PatchSource, compute_patches, create_animation, pack_pixels
from ..image.frame_spool import PatchSpool
from ..image.metadata import Source
from ..image.picture import Picture
from ..image.pixels import to_dtype
from ..numeric import Array
from ..progress import poll_progress
from ..validation import check_number
from .load import ImageLike, load_picture, to_image_list

MIN_FPS = 0.01
# Browsers slow a frame of 10 ms or less down to 100 ms.
MAX_FPS = 90


def load_frames(images: ImageLike | Iterable[ImageLike], fps: float, max_pixels: int) -> Picture:
    """An endless 8-bit sRGB animation without metadata. Each image is decoded once.

    Paths are taken in natural order, and other images as they come. The path `-` is a stream of
    PNG or PPM files on standard input. An animation among `images` contributes all its frames.
    """
    duration = 1000 / check_number("fps", fps, MIN_FPS, MAX_FPS)
    sources: list[Source] = []
    has_alpha = False

    def iterate_packed_frames() -> Iterator[Array]:
        nonlocal has_alpha
        first_size = None
        for frame_count, frame in enumerate(_iterate_frames(images, max_pixels), 1):
            poll_progress()
            size = f"{frame.width}x{frame.height}"
            if first_size is None:
                first_size = size
                sources.append(Source(frame.source.name, frame.source.path))
            check_animation_size(frame_count, frame.pixel_count, max_pixels)
            if size != first_size:
                name = f" ({frame.source.name})" if frame.source.name else ""
                raise ImgcompressError(
                    f"frame {frame_count}{name} is {size}, but the first frame is {first_size}"
                )
            has_alpha = has_alpha or frame.has_transparency
            yield pack_pixels(to_dtype(color.to_srgb(frame).pixels, np.uint8))

    spool = PatchSpool(compute_patches(iterate_packed_frames()))
    if not spool:
        raise ImgcompressError(f"fps={fps:g} needs at least one frame, and there is none")
    source = PatchSource(spool.__iter__, 3 + has_alpha)
    return replace(create_animation(source, [duration] * len(spool), 0), source=sources[0])


def get_natural_key(path: str | os.PathLike[str]) -> list[str | int]:
    """A sort key by which `frame2` precedes `frame10`."""
    parts = re.split(r"([0-9]+)", os.fspath(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _iterate_frames(images: ImageLike | Iterable[ImageLike], max_pixels: int) -> Iterator[Picture]:
    for image in _sort_paths(to_image_list(images)):
        if not (isinstance(image, str | os.PathLike) and os.fspath(image) == STANDARD_STREAM):
            yield from load_picture(image, max_pixels).iterate_frames()
            continue
        if sys.stdin is None:
            raise ImgcompressError("standard input is closed")
        with annotate_errors(STANDARD_STREAM):
            for data in split_image_stream(sys.stdin.buffer.read, max_pixels):
                frame = load_picture(data, max_pixels)
                yield from replace(frame, source=Source(STANDARD_STREAM)).iterate_frames()


def _sort_paths(images: Iterable[Any]) -> Iterator[Any]:
    """`images` in natural order if they are all paths. Other images are not held in memory."""
    remaining = iter(images)
    paths: list[str | os.PathLike[str]] = []
    for image in remaining:
        if not isinstance(image, str | os.PathLike):
            yield from (*paths, image)
            yield from remaining
            return
        paths.append(image)
    yield from sorted(paths, key=get_natural_key)
