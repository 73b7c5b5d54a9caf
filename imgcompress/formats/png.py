"""The PNG encoder. Pillow has no 16-bit color and no choice of DEFLATE encoder."""

import struct

from ..image.picture import Picture
from ..image.pixels import to_rgba
from ..numeric import Array
from . import png_chunks, png_scanlines
from .presets import DEFAULT_SETTINGS, EncoderSettings
from .registry import EncodedFile

_INDEXED_COLOR_TYPE = 3
# By channel count: gray, gray and alpha, RGB, RGBA.
_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def encode(picture: Picture, settings: EncoderSettings = DEFAULT_SETTINGS) -> EncodedFile:
    if picture.animation:
        from . import apng

        return apng.encode(picture, settings)
    files = []
    for bit_depth in list_bit_depths(picture, settings):
        stream = png_scanlines.compress(picture.samples, bit_depth, settings)
        files.append(pack_file(picture, bit_depth, png_chunks.pack_chunk("IDAT", stream)))
    return EncodedFile(min(files, key=len), picture)


def list_bit_depths(picture: Picture, settings: EncoderSettings) -> list[int]:
    """The candidate bit depths, of which the caller keeps the one with the smallest file."""
    if picture.palette is None:
        return [8 * picture.samples.itemsize]
    bit_depth = get_index_bit_depth(len(picture.palette))
    # Packing several pixels into a byte breaks most of the matches of a lossy parse.
    return [bit_depth, 8] if settings.is_parsed and bit_depth < 8 else [bit_depth]


def pack_file(picture: Picture, bit_depth: int, image_chunks: bytes) -> bytes:
    """A PNG file with the header, metadata and palette of `picture`, around `image_chunks`."""
    color_type = (
        _COLOR_TYPES[picture.samples.shape[2]] if picture.palette is None else _INDEXED_COLOR_TYPE
    )
    header = struct.pack(">IIBBBBB", picture.width, picture.height, bit_depth, color_type, 0, 0, 0)
    parts = [
        png_chunks.SIGNATURE,
        png_chunks.pack_chunk("IHDR", header),
        png_chunks.pack_metadata(picture.metadata),
    ]
    if picture.palette is not None:
        parts += _pack_palette_chunks(to_rgba(picture.palette))
    return b"".join([*parts, image_chunks, png_chunks.pack_chunk("IEND")])


def get_index_bit_depth(color_count: int) -> int:
    """The smallest bit bit_depth that PNG allows for a palette of `color_count` entries."""
    return next(bit_depth for bit_depth in (1, 2, 4, 8) if color_count <= 1 << bit_depth)


def _pack_palette_chunks(rgba: Array) -> list[bytes]:
    alphas = rgba[:, 3].tobytes().rstrip(b"\xff")
    chunks = [png_chunks.pack_chunk("PLTE", rgba[:, :3].tobytes())]
    if alphas:
        chunks.append(png_chunks.pack_chunk("tRNS", alphas))
    return chunks
