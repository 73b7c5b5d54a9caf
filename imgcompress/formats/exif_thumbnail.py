"""The JPEG thumbnail in the second directory of an EXIF structure."""

import imagecodecs
import numpy as np

from ..image.orientation import apply_orientation
from . import ifd
from .ifd import Directory

_ORIENTATION_TAG = 274
_OFFSET_TAG = 513
_LENGTH_TAG = 514
# A reoriented thumbnail gets the first of these JPEG qualities at which it fits in its old extent.
_THUMBNAIL_QUALITIES = (90, 75, 50, 25)
_MAX_THUMBNAIL_PIXELS = 1 << 20


def reorient_thumbnail(structure: bytes, orientation: int) -> bytes:
    """Apply `orientation` to the thumbnail, or remove a thumbnail that cannot be recoded."""
    _, directory, extent = _locate_thumbnail(structure)
    thumbnail = _recode_thumbnail(structure[extent], orientation)
    if thumbnail is None:
        return remove_thumbnail(structure)
    numbers = {_ORIENTATION_TAG: 1, _LENGTH_TAG: len(thumbnail)}
    buffer = bytearray(ifd.patch_numbers(structure, directory, numbers))
    _overwrite_extent(buffer, extent, thumbnail)
    return bytes(buffer)


def remove_thumbnail(structure: bytes) -> bytes:
    first, _, extent = _locate_thumbnail(structure)
    if not first.next_offset:
        return structure
    buffer = bytearray(structure)
    buffer[first.link_offset : first.link_offset + 4] = bytes(4)
    _overwrite_extent(buffer, extent, b"")
    return bytes(buffer)


def _locate_thumbnail(structure: bytes) -> tuple[Directory, Directory, slice]:
    """The first directory, the thumbnail's directory, and the extent of its JPEG data."""
    first = ifd.read_directory(structure)
    second = ifd.read_directory(structure, first.next_offset)
    start = second.get_number(_OFFSET_TAG)
    end = min(start + second.get_number(_LENGTH_TAG), len(structure))
    is_jpeg = structure.startswith(b"\xff\xd8", start)
    return first, second, slice(start, end) if is_jpeg else slice(0, 0)


def _overwrite_extent(buffer: bytearray, extent: slice, contents: bytes) -> None:
    """Pad `contents` with zeros, unless the extent is last and can shrink."""
    is_last = extent.stop == len(buffer)
    buffer[extent] = contents if is_last else contents.ljust(extent.stop - extent.start, b"\0")


def _recode_thumbnail(thumbnail: bytes, orientation: int) -> bytes | None:
    try:
        if np.prod(imagecodecs.jpeg_info(thumbnail)["shape"][:2]) > _MAX_THUMBNAIL_PIXELS:
            return None
        pixels = apply_orientation(imagecodecs.jpeg8_decode(thumbnail), orientation)
        pixels = np.ascontiguousarray(pixels)
        for quality in _THUMBNAIL_QUALITIES:
            data = bytes(imagecodecs.jpeg8_encode(pixels, quality, optimize=True))
            if len(data) <= len(thumbnail):
                return data
    except imagecodecs.Jpeg8Error, ValueError:
        pass  # An undecodable thumbnail is removed.
    return None
