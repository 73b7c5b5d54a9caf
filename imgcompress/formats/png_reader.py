"""The `Reader` for PNG and APNG."""

import struct
from dataclasses import replace
from io import BytesIO

import imagecodecs
import numpy as np

from ..errors import CorruptFileError, UnreadableInputError
from ..image.metadata import Metadata
from ..image.picture import Picture
from . import exif, png_chunks
from .arrays import extract_indexed
from .codec import DecodeRequest, FileInfo
from .signature import SIGNATURE_TAG

_COLOR_TYPE_OFFSET = 25
_INDEXED_COLOR_TYPE = 3
# libpng rejects very large ancillary chunks. Removing them costs a copy of the file.
_MAX_ANCILLARY_SIZE = 1 << 20


def read_info(data: bytes) -> FileInfo:
    if data[12:16] == b"CgBI":
        raise UnreadableInputError("Apple's CgBI variant of PNG is not supported")
    if data[12:16] != b"IHDR":
        raise CorruptFileError("the PNG file is truncated or corrupt: it has no IHDR chunk")
    chunks = png_chunks.list_ancillary_chunks(data)
    metadata = png_chunks.read_metadata(chunks)
    omissions = png_chunks.list_omissions(chunks)
    chunk_sizes = (len(chunk) for _, chunk in png_chunks.iterate_raw_chunks(data))
    if data[len(png_chunks.SIGNATURE) + sum(chunk_sizes) :].strip(b"\0\r\n "):
        omissions.append("data after the image")
    signature = dict(chunks).get(SIGNATURE_TAG)
    return FileInfo(
        size=struct.unpack_from(">II", data, 16),
        metadata=metadata,
        orientation=exif.read_orientation(metadata.exif),
        omissions=tuple(omissions),
        signature=None if signature is None else signature.decode("latin-1"),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    chunks = list(png_chunks.iterate_chunks(data))
    if any(name == "acTL" for name, _ in chunks):
        from .animation import decode_frames

        if picture := decode_frames(data, "png", request.max_pixels):
            return picture
    ancillary_sizes = (len(body) for name, body in chunks if name not in png_chunks.IMAGE_CHUNKS)
    if sum(ancillary_sizes) > _MAX_ANCILLARY_SIZE:
        data = _remove_metadata(data)
    return Picture(np.atleast_3d(imagecodecs.png_decode(data)))


def decode_indexed(data: bytes) -> Picture | None:
    if data[_COLOR_TYPE_OFFSET] != _INDEXED_COLOR_TYPE:
        return None
    from PIL.PngImagePlugin import PngImageFile

    return extract_indexed(PngImageFile(BytesIO(_remove_metadata(data))))


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes:
    header, *image_chunks = [
        chunk
        for name, chunk in png_chunks.iterate_raw_chunks(data)
        if name in png_chunks.IMAGE_CHUNKS and name != "IEND"
    ]
    parts: list[bytes | memoryview] = [png_chunks.SIGNATURE, header]
    # The stored profile may be compressed better than we would compress it.
    profile_body = dict(png_chunks.list_ancillary_chunks(data)).get("iCCP", b"")
    if metadata.icc and metadata.icc == png_chunks.read_profile(profile_body):
        parts.append(png_chunks.pack_chunk("iCCP", profile_body))
        metadata = replace(metadata, icc=None)
    parts += [png_chunks.pack_metadata(metadata), *image_chunks, png_chunks.pack_chunk("IEND")]
    return b"".join(parts)


def _remove_metadata(data: bytes) -> bytes:
    return rewrite_metadata(data, Metadata(signature=None))
