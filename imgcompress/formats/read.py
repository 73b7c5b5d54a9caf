"""Decoding of a file's contents, a Pillow image or an array to an upright Picture."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import CorruptFileError, ImgcompressError, UnreadableInputError
from ..image import color
from ..image.metadata import Source
from ..image.orientation import apply_orientation, is_transposed
from ..image.picture import Picture, check_pixel_count
from .arrays import extract_indexed, extract_pixels, from_array
from .codec import DecodeRequest, FileInfo
from .metadata import reorient_metadata
from .pillow_io import read_pillow_info
from .registry import FormatSpec, detect_format, find_format_name

__all__ = [
    "decode_indexed",
    "from_array",
    "from_bytes",
    "from_pil",
    "is_measurement_tiff",
    "read_signature",
]

type Size = tuple[int, int]

# The decoders log harmless defects. The filter drops only the records that our own calls cause.
_is_decoding = ContextVar("is_decoding", default=False)
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addFilter(lambda _: not _is_decoding.get())


def from_bytes(
    data: bytes, max_pixels: int, get_min_size: Callable[[int, int], Size] | None = None
) -> Picture:
    """Decode a file in any standard format.

    `get_min_size` maps the upright width and height to the smallest size that the caller needs.
    The picture is at least that large, and `source.size` is its full size.
    """
    spec = detect_format(data)
    with _translate_decoder_errors(spec.name):
        info = spec.reader.read_info(data)
    width, height = _get_upright_size(info)
    if not (width and height):
        raise CorruptFileError(f"invalid {spec.name.upper()} header: size={width}x{height}")
    check_pixel_count(width * height, max_pixels)
    min_width, min_height = get_min_size(width, height) if get_min_size else (width, height)
    max_reduction = max(min(width // min_width, height // min_height), 1)
    with _translate_decoder_errors(spec.name):
        picture = spec.reader.decode(data, DecodeRequest(info, max_pixels, max_reduction))
        return _attach_file(_build_picture(picture, info), data, spec, info)


def from_pil(image: Image.Image, max_pixels: int) -> Picture:
    """Convert a Pillow image, with all its frames if it is animated."""
    from .animation import decode_animation

    check_pixel_count(image.width * image.height, max_pixels)
    with _translate_decoder_errors("image"):
        if image.format == "TIFF" and (page_count := getattr(image, "n_frames", 1)) > 1:
            raise UnreadableInputError(f"it has {page_count} pages, and all but one would be lost")
        frame_index = image.tell()
        try:
            picture = decode_animation(image, None, max_pixels) or Picture(extract_pixels(image))
        finally:
            if image.tell() != frame_index:
                image.seek(frame_index)
        return _build_picture(picture, read_pillow_info(image))


def decode_indexed(image: bytes | Image.Image, max_pixels: int = 1 << 62) -> Picture | None:
    """The indices and the palette of an indexed PNG, GIF, BMP, TIFF or Pillow image.

    The palette has every stored entry at its own index, whether a pixel uses it or not. The
    result is None for any other image, and the first frame for an animation.
    """
    if isinstance(image, Image.Image):
        picture = extract_indexed(image)
        return picture and _build_picture(picture, read_pillow_info(image))
    spec = detect_format(image)
    if not spec.stores_indices:
        return None
    with _translate_decoder_errors(spec.name):
        info = spec.reader.read_info(image)
        check_pixel_count(info.size[0] * info.size[1], max_pixels)
        picture = spec.reader.decode_indexed(image)
        return picture and _attach_file(_build_picture(picture, info), image, spec, info)


def read_signature(data: bytes) -> str | None:
    """The encoder signature of a file: None if it has none or is unreadable, empty for 0.1.0."""
    try:
        spec = detect_format(data)
        with _translate_decoder_errors(spec.name):
            return spec.reader.read_info(data).signature
    except ImgcompressError:
        return None


def is_measurement_tiff(path: str) -> bool:
    """Whether `path` is a readable TIFF whose samples any other format would rescale."""
    if find_format_name(Path(path).suffix) != "tiff" or not Path(path).is_file():
        return False
    from .tiff_reader import has_measurement_samples

    try:
        with _translate_decoder_errors("tiff"):
            return has_measurement_samples(path)
    except ImgcompressError:
        return False


@contextmanager
def _translate_decoder_errors(format: str) -> Iterator[None]:
    try:
        with _is_decoding.set(True):
            yield
    except ImgcompressError, MemoryError:
        raise
    except Exception as error:  # Each decoder raises exception types of its own on invalid data.
        reason = " ".join(str(error).split())
        raise CorruptFileError(f"the {format} data is truncated or corrupt ({reason})") from error


def _get_upright_size(info: FileInfo) -> Size:
    return info.size[::-1] if is_transposed(info.orientation) else info.size


def _build_picture(stored: Picture, info: FileInfo) -> Picture:
    """Apply the orientation, and attach the metadata that is valid for the result."""

    def reorient_frame(frame: Picture) -> Picture:
        samples = np.ascontiguousarray(apply_orientation(frame.samples, info.orientation))
        return replace(frame, samples=samples)

    # A CMYK profile has been applied by now. Viewers ignore an RGB profile on gray pixels.
    allowed_spaces: tuple[str, ...] = ("RGB",) if stored.colors.shape[-1] > 2 else ("GRAY",)
    if stored.animation:
        allowed_spaces += ("GRAY",)  # Gray animations are decoded to RGB.
    metadata = color.normalize_color_space(info.metadata, allowed_spaces)
    metadata = reorient_metadata(metadata, info.orientation)
    was_reoriented = info.orientation != 1
    return replace(
        stored.map_frames(reorient_frame) if was_reoriented else stored,
        metadata=replace(metadata, sample_range=stored.metadata.sample_range),
        source=Source(was_reoriented=was_reoriented, omissions=stored.source.omissions),
    )


def _attach_file(picture: Picture, data: bytes, spec: FormatSpec, info: FileInfo) -> Picture:
    omissions = [*info.omissions, *picture.source.omissions]
    if color.is_hdr(picture.metadata) and not spec.can_store_hdr(picture):
        omissions.append("HDR")
    source = replace(
        picture.source,
        data=data,
        format=spec.name,
        size=_get_upright_size(info),
        omissions=tuple(dict.fromkeys(omissions)),
        signature=info.signature,
    )
    return replace(picture, source=source)
