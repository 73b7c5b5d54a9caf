"""Splitting of concatenated PNG or binary PNM files, as ffmpeg's `image2pipe` writes them."""

import re
from collections.abc import Callable, Iterator

from ..errors import CorruptFileError, UnreadableInputError
from ..image.picture import check_pixel_count
from . import png_chunks

type _ReadFunction = Callable[[int], bytes]

_PNM_CHANNEL_COUNTS = {b"P5": 1, b"P6": 3}
_PNM_HEADER = re.compile(rb"P[56]" + 3 * rb"(?:\s|#[^\n]*\n)+(\d+)" + rb"\s")
_MAX_PNM_HEADER_LENGTH = 1024
_READ_SIZE = 1 << 20


def split_image_stream(read: _ReadFunction, max_pixels: int) -> Iterator[bytes]:
    """Each file of the stream from which `read(n)` returns up to n bytes."""
    while magic := read(1):
        magic += _read_exactly(read, 1)
        if magic in _PNM_CHANNEL_COUNTS:
            yield _read_pnm(read, magic, max_pixels)
        elif png_chunks.SIGNATURE.startswith(magic):
            yield _read_png(read, magic)
        else:
            raise UnreadableInputError(
                "a stream of frames must consist of PNG or binary PPM files; "
                "convert video with ffmpeg's image2pipe format"
            )


def _read_pnm(read: _ReadFunction, magic: bytes, max_pixels: int) -> bytes:
    header = magic
    while not (match := _PNM_HEADER.fullmatch(header)):
        if len(header) > _MAX_PNM_HEADER_LENGTH:
            raise CorruptFileError("a frame has an invalid PNM header")
        header += _read_exactly(read, 1)
    width, height, max_value = map(int, match.groups())
    check_pixel_count(width * height, max_pixels)
    sample_size = 1 if max_value < 256 else 2
    return header + _read_exactly(read, width * height * _PNM_CHANNEL_COUNTS[magic] * sample_size)


def _read_png(read: _ReadFunction, magic: bytes) -> bytes:
    parts = [magic, _read_exactly(read, len(png_chunks.SIGNATURE) - len(magic))]
    while True:
        header = _read_exactly(read, 8)
        parts += [header, _read_exactly(read, int.from_bytes(header[:4]) + 4)]
        if header[4:] == b"IEND":
            return b"".join(parts)


def _read_exactly(read: _ReadFunction, length: int) -> bytes:
    parts = []
    while length:
        if not (part := read(min(length, _READ_SIZE))):
            raise CorruptFileError("the stream of frames is truncated")
        parts.append(part)
        length -= len(part)
    return b"".join(parts)
