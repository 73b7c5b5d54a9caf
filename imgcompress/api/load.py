"""Conversion of every supported kind of image argument to a Picture."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from ..errors import UnreadableInputError, annotate_errors
from ..formats import read
from ..formats.files import STANDARD_STREAM, PathLike, read_bytes
from ..formats.metadata import strip_private_metadata
from ..image.metadata import Source
from ..image.picture import DEFAULT_MAX_PIXELS, Picture, check_pixel_count
from ..image.resize import SizeLimit, resize_picture
from ..lowrank import MAGIC
from ..numeric import Array
from ..validation import check_integer


@runtime_checkable
class BinaryReader(Protocol):
    def read(self) -> bytes: ...


@runtime_checkable
class SupportsPicture(Protocol):
    """The result of an earlier operation."""

    @property
    def picture(self) -> Picture: ...


type FileLike = PathLike | bytes | BinaryReader
type ImageLike = FileLike | Image.Image | Array | SupportsPicture | Picture

type FramesLike = Iterable[ImageLike]


def load_picture(
    image: ImageLike,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    keep_metadata: bool = False,
    size_limit: SizeLimit | None = None,
) -> Picture:
    """The upright picture, without camera data unless `keep_metadata`."""
    check_integer("max_pixels", max_pixels, 1)
    if isinstance(image, Picture):
        picture = image
    elif isinstance(image, SupportsPicture):
        picture = replace(image.picture.map_frames(_expand_palette), source=Source())
    elif isinstance(image, np.ndarray):
        picture = read.from_array(np.array(image))  # A copy, so that results own their data.
        check_pixel_count(picture.pixel_count, max_pixels)
    elif isinstance(image, Image.Image):
        picture = read.from_pil(image, max_pixels)
    else:
        picture = _decode_source(read_source(image), max_pixels, size_limit)
    if size_limit:
        picture = resize_picture(picture, size_limit)
    return picture if keep_metadata else strip_private_metadata(picture)


def to_image_list(images: ImageLike | Iterable[ImageLike]) -> Iterable[Any]:
    """`images` if it is a collection of images, or a list of the single image."""
    is_single = isinstance(images, str | bytes | bytearray | memoryview | BinaryReader) or (
        isinstance(images, np.ndarray) and images.ndim < 4
    )
    return images if isinstance(images, Iterable) and not is_single else [images]


def read_source(file: object) -> Source:
    """The contents of a path, a bytes-like object or an open binary file."""
    if isinstance(file, bytes | bytearray | memoryview):
        return Source(data=bytes(file))
    if isinstance(file, str | os.PathLike):
        name = os.fspath(file)
        path = None if name == STANDARD_STREAM else Path(name).absolute()
        return Source(name, path, read_bytes(name))
    if isinstance(file, BinaryReader):
        return _read_open_file(file)
    raise UnreadableInputError(
        "an image must be a path, bytes, a binary file, a Pillow image or an array, "
        f"got {type(file).__name__}"
    )


def _read_open_file(file: BinaryReader) -> Source:
    name = getattr(file, "name", None)
    name = name if isinstance(name, str) else None
    with annotate_errors(name):
        try:
            data = bytes(memoryview(file.read()))
        except (TypeError, ValueError) as error:
            raise UnreadableInputError("the file must be open in binary mode ('rb')") from error
    # The path lets `save` refuse to overwrite the input.
    return Source(name, Path(name).absolute() if name and os.path.isfile(name) else None, data)


def _expand_palette(frame: Picture) -> Picture:
    return replace(frame, samples=frame.pixels, palette=None)


def _decode_source(source: Source, max_pixels: int, size_limit: SizeLimit | None) -> Picture:
    assert source.data is not None
    with annotate_errors(source.name):
        if source.data.startswith(MAGIC):
            from ..lowrank.svdz.codec import SvdzFile

            picture = SvdzFile.from_bytes(source.data, max_pixels).picture()
            return replace(picture, source=replace(source, format="svdz"))
        picture = read.from_bytes(source.data, max_pixels, size_limit.fit if size_limit else None)
        return replace(picture, source=replace(picture.source, name=source.name, path=source.path))
