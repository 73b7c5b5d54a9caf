"""The `Reader` for HEIF. It decodes the primary image, and registers no Pillow plugin."""

import numpy as np
import pillow_heif

from ..image.metadata import Metadata
from ..image.picture import Picture
from ..image.samples import expand_samples, unpremultiply_alpha
from . import heif_items, isobmff
from .codec import DecodeRequest, FileInfo


def read_info(data: bytes) -> FileInfo:
    """libheif applies the item's rotation and crop, so the size is already the upright one."""
    file = isobmff.parse_file(data)
    heif_items.get_primary_item(file)
    return FileInfo(
        size=pillow_heif.open_heif(data).size,
        metadata=heif_items.read_metadata(file),
        omissions=tuple(heif_items.list_omissions(file)),
        signature=heif_items.find_signature(file),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    image = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    samples = np.atleast_3d(np.array(image)[:, : image.size[0]])
    bit_depth = image.info["bit_depth"] if samples.itemsize > 1 else 8
    pixels = np.ascontiguousarray(expand_samples(samples, (1 << bit_depth) - 1))
    return Picture(unpremultiply_alpha(pixels) if image.premultiplied_alpha else pixels)


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes | None:
    return heif_items.rewrite_still(isobmff.parse_file(data), metadata)
