"""WebP: the RIFF container, the `Reader` and the encoder."""

import struct
from collections.abc import Iterator
from typing import Any

import imagecodecs

from ..errors import CorruptFileError
from ..image.metadata import Metadata, MetadataBlock
from ..image.picture import Picture
from . import exif, ifd, xmp
from .animation import build_pillow_options, decode_frames
from .codec import DecodeRequest, FileInfo
from .lossy import decode_lossy_file
from .pillow_io import save_with_pillow
from .presets import EncoderSettings
from .registry import EncodedFile
from .signature import SIGNATURE_TAG

type _Chunk = tuple[str, memoryview | bytes]

_IMAGE_CHUNKS = ("ANIM", "ANMF", "ALPH", "VP8 ", "VP8L")
_INTERPRETED_CHUNKS = (*_IMAGE_CHUNKS, "VP8X", "ICCP", "EXIF", "XMP ", "C2PA", SIGNATURE_TAG)
# The VP8X flag that announces each chunk.
_CHUNK_FLAGS = {"ICCP": 0x20, "EXIF": 0x08, "XMP ": 0x04, "ANIM": 0x02}
_ALPHA_FLAG = 0x10
_RIFF_HEADER_SIZE = 12
_VP8X_FLAGS_OFFSET = 20
_FRAME_HEADER_SIZE = 16


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    """Lossy if `settings.quality` is set, with lossless alpha. Otherwise exact in every channel."""
    options: dict[str, Any] = {"method": settings.preset.webp_method}
    options |= build_pillow_options(picture)
    if settings.quality is None:
        data = _save_file(picture, lossless=True, exact=True, **options)
        return EncodedFile(rewrite_metadata(data, picture.metadata), picture)
    data = _save_file(picture, quality=settings.quality, **options)
    return decode_lossy_file(rewrite_metadata(data, picture.metadata), picture)


def _save_file(picture: Picture, **options: Any) -> bytes:
    data = bytearray(save_with_pillow(picture, "WEBP", **options))
    # libwebp omits the flag if it has cropped every frame to an opaque rectangle. Decoders then
    # show the canvas around those as black.
    if data.startswith(b"VP8X", _RIFF_HEADER_SIZE) and picture.has_transparency:
        data[_VP8X_FLAGS_OFFSET] |= _ALPHA_FLAG
    return bytes(data)


def is_lossless(data: bytes) -> bool:
    """Whether every frame of a WebP file is coded losslessly."""
    for name, body in _list_chunks(data):
        frame_chunks = (
            _iterate_chunks(body, _FRAME_HEADER_SIZE) if name == "ANMF" else [(name, body)]
        )
        if any(frame_chunk[0] == "VP8 " for frame_chunk in frame_chunks):
            return False
    return True


def read_info(data: bytes) -> FileInfo:
    chunks = _list_chunks(data)
    bodies = {name: bytes(body) for name, body in reversed(chunks) if name not in _IMAGE_CHUNKS}
    metadata = Metadata(
        icc=bodies.get("ICCP"),
        exif=exif.normalize_exif(bodies.get("EXIF")),
        xmp=bodies.get("XMP "),
        blocks=tuple(
            MetadataBlock("webp", name, bytes(body))
            for name, body in chunks
            if name not in _INTERPRETED_CHUNKS
        ),
    )
    omissions = ["C2PA content credentials"] if "C2PA" in bodies else []
    if data[_get_riff_size(data) :].strip(b"\0\r\n "):
        omissions.append("data after the image")
    signature = bodies.get(SIGNATURE_TAG)
    return FileInfo(
        size=_read_canvas(chunks[0])[:2],
        metadata=metadata,
        orientation=exif.read_orientation(metadata.exif),
        omissions=tuple(omissions),
        signature=None if signature is None else signature.decode("latin-1"),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    is_animated = any(name == "ANIM" for name, _ in _list_chunks(data))
    if is_animated and (picture := decode_frames(data, "webp", request.max_pixels)):
        return picture
    return Picture(imagecodecs.webp_decode(data, 0))


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes:
    source_chunks = _list_chunks(data)
    structure = exif.get_structure(metadata.exif)
    candidates = [
        ("ICCP", metadata.icc),
        *(chunk for chunk in source_chunks if chunk[0] in _IMAGE_CHUNKS),
        ("EXIF", structure if ifd.has_tiff_header(structure) else None),
        ("XMP ", xmp.merge_packets(metadata)),
        *((block.name, block.body) for block in metadata.get_blocks("webp")),
    ]
    chunks: list[_Chunk] = [(name, body) for name, body in candidates if body]
    if len(chunks) > 1:  # Only a lone bitstream can do without the extended header.
        width, height, has_alpha = _read_canvas(source_chunks[0])
        flags = sum({_CHUNK_FLAGS.get(name, 0) for name, _ in chunks}) | _ALPHA_FLAG * has_alpha
        size = (width - 1 | height - 1 << 24).to_bytes(6, "little")
        chunks.insert(0, ("VP8X", struct.pack("<I", flags) + size))
    if metadata.signature is not None:
        chunks.append((SIGNATURE_TAG, metadata.signature.encode("ascii")))
    return _pack_chunk("RIFF", b"".join([b"WEBP", *(_pack_chunk(*chunk) for chunk in chunks)]))


def _get_riff_size(data: bytes) -> int:
    return 8 + int.from_bytes(data[4:8], "little")


def _list_chunks(data: bytes) -> list[_Chunk]:
    end = _get_riff_size(data)
    if end > len(data):
        raise CorruptFileError(f"the WebP file is truncated: {len(data)} of {end} bytes")
    return list(_iterate_chunks(memoryview(data)[:end], _RIFF_HEADER_SIZE))


def _iterate_chunks(data: bytes | memoryview, offset: int) -> Iterator[_Chunk]:
    while offset + 8 <= len(data):
        tag, size = struct.unpack_from("<4sI", data, offset)
        yield tag.decode("latin-1"), data[offset + 8 : offset + 8 + size]
        offset += 8 + size + size % 2


def _pack_chunk(name: str, body: bytes | memoryview) -> bytes:
    header = struct.pack("<4sI", name.encode("latin-1"), len(body))
    return b"".join([header, body, bytes(len(body) % 2)])


def _read_canvas(first_chunk: _Chunk) -> tuple[int, int, bool]:
    """The width, the height and whether there is alpha."""
    name, body = first_chunk
    if name == "VP8X":
        size = int.from_bytes(body[4:10], "little")
        return (size & 0xFFFFFF) + 1, (size >> 24) + 1, bool(body[0] & _ALPHA_FLAG)
    if name == "VP8L":
        bits = int.from_bytes(body[1:5], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, bool(bits >> 28 & 1)
    width, height = struct.unpack_from("<HH", body, 6)
    return width & 0x3FFF, height & 0x3FFF, False
