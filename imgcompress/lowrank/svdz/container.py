"""The .svdz container: a header, tagged sections and a checksum."""

import math
import struct
import zlib
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from ...errors import CorruptFileError, UnreadableInputError
from ...formats import png, png_chunks, read, xmp
from ...image.metadata import Metadata, SampleRange
from ...image.picture import Picture, check_pixel_count
from ...numeric import Array
from .. import MAGIC

VERSION = 1
LAYOUT_NAMES = ("planes", "patches")

_HEADER = struct.Struct("<8sBBBBIIIf")
_SECTION_HEADER = struct.Struct("<4sI")
_DPI = struct.Struct("<2d")
_SAMPLE_RANGE = struct.Struct("<2d8s")
_SAMPLE_TYPES = frozenset(
    [f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)]
) - {"float8"}
_CHECKSUM_BYTES = 4
_MAX_PROFILE_BYTES = 1 << 26
_MAX_STEP = 1e9
HEADER_BYTES = _HEADER.size


@dataclass(frozen=True)
class Header:
    """`channels` excludes alpha. `step` is the quantizer step, on the 0..255 scale."""

    layout: str
    channels: int
    depth: int
    width: int
    height: int
    rank: int
    step: float

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        return np.dtype(f"u{self.depth // 8}")


def pack(header: Header, payload: bytes, optional_sections: dict[str, bytes]) -> bytes:
    layout, *fields = astuple(header)
    sections = (
        _SECTION_HEADER.pack(tag.encode(), len(body)) + body
        for tag, body in {**optional_sections, "DATA": payload}.items()
    )
    body = b"".join([_HEADER.pack(MAGIC, VERSION, LAYOUT_NAMES.index(layout), *fields), *sections])
    return body + zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")


def read_header(data: bytes) -> Header:
    """Parse and validate the first HEADER_BYTES of a file."""
    if not data.startswith(MAGIC):
        raise UnreadableInputError("not a .svdz file")
    if len(data) < HEADER_BYTES:
        raise CorruptFileError(
            f"truncated .svdz file: {len(data)} bytes, and the header has {HEADER_BYTES}"
        )
    _, version, layout, channels, depth, width, height, rank, step = _HEADER.unpack_from(data)
    if version > VERSION:
        raise UnreadableInputError(
            f"it is .svdz version {version}, newer than this imgcompress reads"
        )
    for name, value, is_valid, expected in (
        ("version", version, version == VERSION, VERSION),
        ("layout", layout, layout < len(LAYOUT_NAMES), "0 or 1"),
        ("channels", channels, channels in (1, 3), "1 or 3"),
        ("depth", depth, depth in (8, 16), "8 or 16"),
        ("width", width, width > 0, "1 or more"),
        ("height", height, height > 0, "1 or more"),
        ("rank", rank, rank > 0, "1 or more"),
        ("step", step, 0 < step < _MAX_STEP, f"above 0 and below {_MAX_STEP:g}"),
    ):
        if not is_valid:
            raise CorruptFileError(
                f"invalid .svdz header: header.{name}={value}, expected {expected}"
            )
    return Header(LAYOUT_NAMES[layout], channels, depth, width, height, rank, step)


def unpack(data: bytes, max_pixels: int) -> tuple[Header, bytes, dict[str, bytes]]:
    """The header, the body of the DATA section, and the other sections by tag."""
    header = read_header(data)
    check_pixel_count(header.width * header.height, max_pixels)
    end = len(data) - _CHECKSUM_BYTES
    if zlib.crc32(data[:end]) != int.from_bytes(data[end:], "little"):
        raise CorruptFileError("truncated or corrupt .svdz file: the CRC-32 does not match")
    sections = {}
    offset = HEADER_BYTES
    while offset + _SECTION_HEADER.size <= end:
        tag, length = _SECTION_HEADER.unpack_from(data, offset)
        offset += _SECTION_HEADER.size + length
        sections[tag.decode("latin-1")] = data[offset - length : offset]
    if offset != end:
        raise CorruptFileError(
            f"invalid .svdz file: the sections end at byte {offset}, expected {end}"
        )
    if "DATA" not in sections:
        raise CorruptFileError("invalid .svdz file: the DATA section is missing")
    return header, sections.pop("DATA"), sections


def pack_optional_sections(alpha: Array | None, metadata: Metadata) -> dict[str, bytes]:
    """The sections for H×W×1 `alpha` and for `metadata`."""
    sections = {
        "ALPH": None if alpha is None else png.encode(Picture(alpha)).data,
        "ICCP": metadata.icc and zlib.compress(metadata.icc, 9),
        "DPI ": metadata.dpi and _DPI.pack(*metadata.dpi),
        "EXIF": metadata.exif,
        "XMP ": xmp.merge_packets(metadata),
        "RNGE": metadata.sample_range and _pack_sample_range(metadata.sample_range),
        **metadata.png_chunks,
    }
    return {tag: body for tag, body in sections.items() if body}


def unpack_alpha(sections: dict[str, bytes], header: Header) -> Array | None:
    if "ALPH" not in sections:
        return None
    if not sections["ALPH"].startswith(png_chunks.SIGNATURE):
        raise CorruptFileError("invalid .svdz section: ALPH is not a PNG")
    alpha = read.from_bytes(sections["ALPH"], header.width * header.height).pixels
    expected_shape = (header.height, header.width, 1)
    if alpha.shape != expected_shape or alpha.dtype != header.dtype:
        raise CorruptFileError(
            f"invalid .svdz section: ALPH is {alpha.shape} {alpha.dtype}, "
            f"expected {expected_shape} {header.dtype}"
        )
    return alpha


def unpack_metadata(sections: dict[str, bytes]) -> Metadata:
    return Metadata(
        icc=_unpack_profile(sections["ICCP"]) if "ICCP" in sections else None,
        png_chunks=png_chunks.filter_valid_chunks(sections),
        dpi=_unpack_dpi(sections["DPI "]) if "DPI " in sections else None,
        exif=sections.get("EXIF"),
        xmp=sections.get("XMP "),
        sample_range=_unpack_sample_range(sections["RNGE"]) if "RNGE" in sections else None,
    )


def _unpack_profile(body: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(body, _MAX_PROFILE_BYTES)
    except zlib.error as error:
        raise CorruptFileError("invalid .svdz section: ICCP is not a zlib stream") from error


def _unpack_dpi(body: bytes) -> tuple[float, float]:
    dpi = _unpack_fields("DPI", _DPI, body)
    if not all(0 < value < math.inf for value in dpi):
        raise CorruptFileError(f"invalid .svdz section: DPI is {dpi}, expected positive numbers")
    return dpi


def _pack_sample_range(sample_range: SampleRange) -> bytes | None:
    """Floats in 0..1 need no section: 16-bit samples express the same values."""
    dtype, offset, scale = sample_range
    return None if (offset, scale) == (0, 1) else _SAMPLE_RANGE.pack(offset, scale, dtype.encode())


def _unpack_sample_range(body: bytes) -> SampleRange:
    offset, scale, dtype = _unpack_fields("RNGE", _SAMPLE_RANGE, body)
    sample_range = SampleRange(dtype.rstrip(b"\0").decode("latin-1"), offset, scale)
    if not (sample_range.dtype in _SAMPLE_TYPES and scale > 0 and math.isfinite(offset + scale)):
        raise CorruptFileError(
            f"invalid .svdz section: RNGE is {tuple(sample_range)}, "
            "expected a sample type, a finite offset and a positive scale"
        )
    return sample_range


def _unpack_fields(tag: str, fields: struct.Struct, body: bytes) -> tuple[Any, ...]:
    if len(body) != fields.size:
        raise CorruptFileError(
            f"invalid .svdz section: {tag}.length={len(body)}, expected {fields.size}"
        )
    return fields.unpack(body)
