"""BMP: the `Reader` and the encoder."""

import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from ..errors import ImgcompressError
from ..image.metadata import Metadata
from ..image.picture import Picture
from ..image.pixels import has_transparency, to_rgba
from ..numeric import Array
from .arrays import build_indexed_picture
from .codec import DecodeRequest, FileInfo
from .png_scanlines import pack_scanlines
from .presets import EncoderSettings
from .registry import EncodedFile
from .signature import pack_signature, parse_signature

_FILE_HEADER = struct.Struct("<2sI4xI")
_CORE_HEADER = struct.Struct("<IHH2xH")
_INFO_HEADER = struct.Struct("<IiiHHIIiiII")
# What BITMAPV4HEADER adds: the channel masks for BGRA, and the color space sRGB.
_ALPHA_HEADER_EXTENSION = struct.pack("<4I4s48x", 0xFF0000, 0xFF00, 0xFF, 0xFF000000, b"BGRs")
_UNCOMPRESSED = 0
_BITFIELDS = 3
_V5_HEADER_SIZE = 124
_INCHES_PER_METER = 1 / 0.0254


class _Header(NamedTuple):
    size: int
    width: int
    height: int
    bit_count: int
    pixels_per_meter: tuple[int, int] = (0, 0)
    color_count: int = 0


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    """1, 4 or 8 bits for an opaque palette or gray, 24 for color, and 32 with transparency."""
    rows, bit_count, palette = _pack_pixels(picture)
    pixel_data = np.pad(rows[::-1], ((0, 0), (0, -rows.shape[1] % 4))).tobytes()
    color_table = b"" if palette is None else np.pad(palette[:, 2::-1], ((0, 0), (0, 1))).tobytes()
    extension = _ALPHA_HEADER_EXTENSION if bit_count == 32 else b""
    metadata = picture.metadata
    density = [round(value * _INCHES_PER_METER) for value in metadata.dpi or (0, 0)]
    # After the pixels, because minimal readers ignore the offset field and assume no gap.
    # The zeros keep ImageMagick from taking the tag for the magic of a following OS/2 icon.
    signature = b"" if metadata.signature is None else bytes(2) + pack_signature(metadata.signature)
    offset = _FILE_HEADER.size + _INFO_HEADER.size + len(extension) + len(color_table)
    file_size = offset + len(pixel_data) + len(signature)
    if file_size >= 1 << 32:
        raise ImgcompressError("BMP holds at most 4 GB; use PNG")
    header = _FILE_HEADER.pack(b"BM", file_size, offset) + _INFO_HEADER.pack(
        *(_INFO_HEADER.size + len(extension), picture.width, picture.height, 1, bit_count),
        *(_BITFIELDS if extension else _UNCOMPRESSED, len(pixel_data)),
        *(density if max(density) < 1 << 31 else (0, 0)),
        *(len(color_table) // 4, 0),
    )
    return EncodedFile(b"".join([header, extension, color_table, pixel_data, signature]), picture)


def read_info(data: bytes) -> FileInfo:
    header = _read_header(data)
    icc = None
    if header.size == _V5_HEADER_SIZE and data[70:74] == b"DEBM":  # PROFILE_EMBEDDED
        offset, size = struct.unpack_from("<II", data, 126)
        icc = data[_FILE_HEADER.size + offset :][:size]
    x_dpi, y_dpi = (value / _INCHES_PER_METER for value in header.pixels_per_meter)
    row_size = (header.width * header.bit_count + 31) // 32 * 4
    trailer = data[_FILE_HEADER.unpack_from(data)[2] + row_size * abs(header.height) :]
    return FileInfo(
        size=(header.width, abs(header.height)),
        metadata=Metadata(icc, dpi=(x_dpi, y_dpi) if min(x_dpi, y_dpi) > 1 else None),
        omissions=("a color profile",) if icc else (),
        signature=parse_signature(trailer.lstrip(b"\0")),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    return Picture(np.atleast_3d(imagecodecs.bmp_decode(data)))


def decode_indexed(data: bytes) -> Picture | None:
    header = _read_header(data)
    if not 0 < header.bit_count <= 8:
        return None
    entry_size = 3 if header.size == _CORE_HEADER.size else 4
    color_count = header.color_count or 1 << header.bit_count
    patched = bytearray(data)
    table = np.frombuffer(
        patched, np.uint8, color_count * entry_size, _FILE_HEADER.size + header.size
    )
    entries = table.reshape(color_count, entry_size)
    palette = entries[:, 2::-1].copy()
    # With a gray ramp as its palette, the image decodes to its indices.
    entries[:, :3] = np.arange(color_count)[:, None]
    return build_indexed_picture(imagecodecs.bmp_decode(patched, asrgb=False), palette)


def _read_header(data: bytes) -> _Header:
    if data[_FILE_HEADER.size] == _CORE_HEADER.size:
        return _Header(*_CORE_HEADER.unpack_from(data, _FILE_HEADER.size))
    size, width, height, _, bit_count, _, _, x_density, y_density, color_count, _ = (
        _INFO_HEADER.unpack_from(data, _FILE_HEADER.size)
    )
    return _Header(size, width, height, bit_count, (x_density, y_density), color_count)


def _pack_pixels(picture: Picture) -> tuple[Array, int, Array | None]:
    """The rows of bytes, the bits for each pixel, and the RGBA palette if there is one."""
    # The color table has no alpha, which matters only if a pixel uses a transparent entry.
    if picture.has_transparency and has_transparency(picture.pixels):
        return to_rgba(picture.pixels)[..., [2, 1, 0, 3]].reshape(picture.height, -1), 32, None
    if picture.palette is not None:
        bit_count = next(bits for bits in (1, 4, 8) if len(picture.palette) <= 1 << bits)
        return pack_scanlines(picture.samples, bit_count), bit_count, to_rgba(picture.palette)
    if picture.samples.shape[2] < 3:
        return picture.samples[..., 0], 8, to_rgba(np.arange(256, dtype=np.uint8)[:, None])
    return picture.samples[..., 2::-1].reshape(picture.height, -1), 24, None
