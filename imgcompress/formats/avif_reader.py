"""The `Reader` for AVIF."""

import math
import struct
from io import BytesIO

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from ..image.metadata import Metadata
from ..image.picture import Picture, check_pixel_count
from ..image.samples import expand_samples
from ..numeric import parallel
from . import av1, heif_items, isobmff, xmp
from .animation import decode_frames
from .codec import DecodeRequest, FileInfo
from .isobmff import Item, ItemFile
from .registry import FORMATS

# The EXIF orientation for each count of counterclockwise quarter turns (irot), by the mirroring
# that follows them (imir): none, top to bottom, or left to right.
_ORIENTATIONS = {None: (1, 8, 3, 6), 0: (4, 5, 2, 7), 1: (2, 7, 4, 5)}


def read_info(data: bytes) -> FileInfo:
    file = isobmff.parse_file(data)
    if file.is_sequence and not file.items:
        return FileInfo(
            size=AvifImageFile(BytesIO(data)).size, signature=heif_items.find_signature(file)
        )
    primary_item = heif_items.get_primary_item(file)
    coded_item = file.items[[*file.find_inputs(file.primary_id), file.primary_id][0]]
    has_nclx = heif_items.find_property(file, b"colr", b"nclx")
    omissions = heif_items.list_omissions(file)
    bit_depth = _get_bit_depth(file)
    if bit_depth > (8 if file.is_sequence else FORMATS["avif"].max_bit_depth):
        omissions.append(f"{bit_depth}-bit samples")
    rows, columns = _get_clean_aperture(file)
    return FileInfo(
        size=(columns.stop - columns.start, rows.stop - rows.start),
        metadata=heif_items.read_metadata(
            file, None if has_nclx else av1.read_cicp(coded_item.data)
        ),
        orientation=_get_orientation(primary_item),
        omissions=tuple(omissions),
        signature=heif_items.find_signature(file),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    file = isobmff.parse_file(data)
    if file.is_sequence and (picture := decode_frames(data, "avif", request.max_pixels)):
        return picture
    check_pixel_count(math.prod(_get_coded_size(file)), request.max_pixels)
    samples = imagecodecs.avif_decode(data, 0, numthreads=parallel.get_thread_count())
    samples = np.ascontiguousarray(np.atleast_3d(samples)[_get_clean_aperture(file)])
    return Picture(expand_samples(samples, (1 << _get_bit_depth(file)) - 1))


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes | None:
    """Replace the EXIF and XMP items and the signature. The color properties stay as they are.

    Tracks contain file offsets, so a sequence can be rewritten only if those items do not change.
    """
    file = isobmff.parse_file(data)
    if not file.is_sequence:
        return heif_items.rewrite_still(file, metadata)
    stored = read_info(data).metadata
    is_unchanged = (stored.exif, stored.xmp) == (metadata.exif, xmp.merge_packets(metadata))
    has_track_metadata = any(
        isobmff.find_box(data, b"moov", *path)
        for path in ([b"udta"], [b"meta"], [b"trak", b"udta"], [b"trak", b"meta"])
    )
    if not is_unchanged or (has_track_metadata and not (stored.exif or stored.xmp)):
        return None
    if heif_items.list_omissions(file):
        return None
    boxes = [box for box in file.boxes if box.type != b"free"]
    return heif_items.append_signature(
        data[: boxes[-1].offset + len(boxes[-1].body)], metadata.signature
    )


def _get_orientation(item: Item) -> int:
    rotation, mirroring = item.find_property(b"irot") or bytes(1), item.find_property(b"imir")
    return _ORIENTATIONS[mirroring[0] & 1 if mirroring else None][rotation[0] & 3]


def _get_bit_depth(file: ItemFile) -> int:
    configuration = heif_items.find_property(file, b"av1C") or bytes(3)
    return {0x40: 10, 0x60: 12}.get(configuration[2] & 0x60, 8)


def _get_coded_size(file: ItemFile) -> tuple[int, int]:
    return struct.unpack(">4xII", heif_items.get_primary_item(file).find_property(b"ispe") or b"")


def _get_clean_aperture(file: ItemFile) -> tuple[slice, slice]:
    """The rows and columns that are displayed. Viewers ignore an aperture outside the image."""
    width, height = _get_coded_size(file)
    if clap := heif_items.get_primary_item(file).find_property(b"clap"):
        # The size of the aperture, and the offset of its center from the center of the image.
        crop_width, crop_height, x, y = (
            numerator / (denominator or 1)
            for numerator, denominator in struct.iter_unpack(">iI", clap)
        )
        left, top = round(x + (width - crop_width) / 2), round(y + (height - crop_height) / 2)
        right, bottom = left + round(crop_width), top + round(crop_height)
        if 0 <= left < right <= width and 0 <= top < bottom <= height:
            return slice(top, bottom), slice(left, right)
    return slice(0, height), slice(0, width)
