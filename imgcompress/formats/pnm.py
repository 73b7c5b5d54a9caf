"""The `Reader` for PBM, PGM and PPM. Pillow would reduce 16-bit color to 8 bits."""

import re
from typing import NamedTuple

import numpy as np

from ..errors import CorruptFileError, UnreadableInputError
from ..image.picture import Picture
from ..image.samples import expand_samples
from ..numeric import Array
from .codec import DecodeRequest, FileInfo

_COMMENT = rb"#[^\r\n]*+"
_HEADER_NUMBER = re.compile(rb"(?:\s|%b)*+(\d+)" % _COMMENT)


class _Header(NamedTuple):
    """`variant` is the digit of the magic number: PBM, PGM and PPM in text, then in binary."""

    variant: int
    width: int
    height: int
    max_value: int
    data_offset: int


def read_info(data: bytes) -> FileInfo:
    header = _read_header(data)
    return FileInfo(size=(header.width, header.height))


def decode(data: bytes, request: DecodeRequest) -> Picture:
    header = _read_header(data)
    shape = header.height, header.width, 3 if header.variant in (3, 6) else 1
    samples = (
        _parse_text(data, header) if header.variant <= 3 else _read_binary(data, header, shape)
    )
    if samples.size < np.prod(shape):
        raise CorruptFileError(f"the PNM file is truncated: it has {samples.size:,} samples")
    samples = samples[: np.prod(shape)].reshape(shape)
    if header.variant in (1, 4):  # In a bitmap, 1 is black.
        samples = samples ^ 1
    return Picture(np.require(expand_samples(samples, header.max_value), requirements="W"))


def _read_header(data: bytes) -> _Header:
    variant = int(data[1:2])
    numbers, offset = [], 2
    for _ in range(2 if variant in (1, 4) else 3):
        if not (match := _HEADER_NUMBER.match(data, offset)):
            raise CorruptFileError(f"invalid PNM header: expected a number at offset {offset}")
        numbers.append(int(match[1]))
        offset = match.end()
    width, height, max_value = [*numbers, 1][:3]
    if not 0 < max_value <= 0xFFFF:
        raise CorruptFileError(f"invalid PNM header: maxval={max_value}, expected 1..65535")
    return _Header(variant, width, height, max_value, offset + 1)


def _parse_text(data: bytes, header: _Header) -> Array:
    text = re.sub(_COMMENT, b"", data[header.data_offset - 1 :])
    if header.variant == 1:  # The digits of a bitmap need no separators.
        return np.frombuffer(b"".join(text.split()), np.uint8) & 1
    return np.fromstring(text, np.uint16, sep=" ")


def _read_binary(data: bytes, header: _Header, shape: tuple[int, int, int]) -> Array:
    dtype = np.dtype("u1" if header.max_value <= 255 else ">u2")
    height, width, channel_count = shape
    row_size = -(-width // 8) if header.variant == 4 else width * channel_count * dtype.itemsize
    end = header.data_offset + height * row_size
    if end > len(data):
        raise CorruptFileError(f"the PNM file is truncated: {len(data):,} of {end:,} bytes")
    if re.match(rb"\s*P[1-6]\s", data[end : end + 16]):
        raise UnreadableInputError("it has several images, and all but one would be lost")
    rows = np.frombuffer(memoryview(data)[header.data_offset : end], dtype).reshape(height, -1)
    return (np.unpackbits(rows, axis=1, count=width) if header.variant == 4 else rows).ravel()
