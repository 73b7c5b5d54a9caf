"""The JPEG container: its marker segments, and those of them that hold metadata."""

import hashlib
import re
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from ..errors import CorruptFileError, ImgcompressError
from ..image.color_profiles import build_adobe_rgb_profile
from ..image.metadata import Metadata, MetadataBlock
from . import exif, ifd, png_text, xmp
from .signature import pack_signature, parse_signature


class Marker(IntEnum):
    EOI = 0xD9
    SOS = 0xDA
    DQT = 0xDB
    APP0 = 0xE0
    APP1 = 0xE1
    APP2 = 0xE2
    APP11 = 0xEB
    APP13 = 0xED
    APP14 = 0xEE
    COM = 0xFE


class SegmentKind(NamedTuple):
    marker: Marker
    prefix: bytes


JFIF = SegmentKind(Marker.APP0, b"JFIF\0")
JFIF_THUMBNAIL = SegmentKind(Marker.APP0, b"JFXX\0")
EXIF = SegmentKind(Marker.APP1, exif.EXIF_PREFIX)
XMP = SegmentKind(Marker.APP1, b"http://ns.adobe.com/xap/1.0/\0")
EXTENDED_XMP = SegmentKind(Marker.APP1, b"http://ns.adobe.com/xmp/extension/\0")
ICC = SegmentKind(Marker.APP2, b"ICC_PROFILE\0")
MPF = SegmentKind(Marker.APP2, b"MPF\0")
GAIN_MAP = SegmentKind(Marker.APP2, b"urn:iso:std:iso:ts:21496")
JUMBF = SegmentKind(Marker.APP11, b"JP")
PHOTOSHOP = SegmentKind(Marker.APP13, b"Photoshop 3.0\0")
ADOBE = SegmentKind(Marker.APP14, b"Adobe")
COMMENT = SegmentKind(Marker.COM, b"")
_KNOWN_KINDS = (
    *(JFIF, JFIF_THUMBNAIL, EXIF, XMP, EXTENDED_XMP, ICC, MPF, GAIN_MAP, JUMBF, PHOTOSHOP),
    *(ADOBE, COMMENT),
)

_MAX_BODY_SIZE = 0xFFFF - 2
# Any marker except byte stuffing, restart markers and fill bytes, which occur inside a scan.
_MARKER_PATTERN = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JFIF_DENSITY = struct.Struct(">2xBHH")
_EXTENDED_XMP_HEADER = struct.Struct(">32sII")


class Segment(NamedTuple):
    """`start` is the offset of the marker. The `end` of a scan includes its entropy-coded data."""

    marker: int
    body: bytes
    start: int
    end: int

    @property
    def is_metadata(self) -> bool:
        """The Adobe segment is part of the coded image: it selects the color transform."""
        return (self.marker >> 4 == 0xE or self.marker == Marker.COM) and not self.matches(ADOBE)

    def matches(self, kind: SegmentKind) -> bool:
        return self.marker == kind.marker and self.body.startswith(kind.prefix)


def iterate_segments(data: bytes) -> Iterator[Segment]:
    """The segments of the first image, up to its EOI marker or the end of a truncated file."""
    match = _MARKER_PATTERN.search(data, 2)
    while match:
        start, marker = match.start(), match[0][1]
        if marker == Marker.EOI:
            yield Segment(marker, b"", start, start + 2)
            return
        end = start + 2 + max(int.from_bytes(data[start + 2 : start + 4]), 2)
        if end > len(data):
            raise CorruptFileError(f"the JPEG file is truncated in the segment at offset {start}")
        body = data[start + 4 : end]
        match = _MARKER_PATTERN.search(data, end)
        if marker == Marker.SOS:
            end = match.start() if match else len(data)
        yield Segment(marker, body, start, end)


def find_payloads(segments: list[Segment], kind: SegmentKind) -> list[bytes]:
    return [segment.body[len(kind.prefix) :] for segment in segments if segment.matches(kind)]


def find_signature(segments: list[Segment]) -> str | None:
    signatures = map(parse_signature, find_payloads(segments, COMMENT))
    return next((signature for signature in signatures if signature is not None), None)


def read_metadata(segments: list[Segment]) -> Metadata:
    # Further EXIF segments continue the first, unless they are complete structures themselves.
    first_exif, *other_exif = find_payloads(segments, EXIF) or [b""]
    exif_data = exif.normalize_exif(
        first_exif + b"".join(part for part in other_exif if not ifd.has_tiff_header(part))
    )
    icc = b"".join(part[2:] for part in sorted(find_payloads(segments, ICC)))
    if not icc and exif.declares_adobe_rgb(exif_data):
        icc = build_adobe_rgb_profile()
    packet, *other_packets = find_payloads(segments, XMP) or [b""]
    blocks = [
        *(
            _make_block(EXIF.marker, EXIF.prefix + part)
            for part in filter(ifd.has_tiff_header, other_exif)
        ),
        *(_make_block(XMP.marker, XMP.prefix + other_packet) for other_packet in other_packets),
        *(
            _make_block(segment.marker, segment.body)
            for segment in segments
            if segment.is_metadata and not any(map(segment.matches, _KNOWN_KINDS))
        ),
    ]
    dpi, aspect_chunks = _read_density(segments)
    comments = find_payloads(segments, COMMENT)
    return Metadata(
        icc=icc or None,
        png_chunks=aspect_chunks,
        dpi=dpi or exif.read_dpi(ifd.read_directory(exif.get_structure(exif_data))),
        exif=exif_data,
        xmp=xmp.remove_embedded_media(packet) or None,
        extended_xmp=_read_extended_xmp(segments, packet),
        photoshop_resources=b"".join(find_payloads(segments, PHOTOSHOP)) or None,
        comments=tuple(comment for comment in comments if parse_signature(comment) is None),
        blocks=tuple(blocks),
    )


def pack_jfif(metadata: Metadata) -> bytes:
    unit, density = 0, [1, 1]
    aspect = metadata.png_chunks.get("pHYs", b"\x01")
    if metadata.dpi:
        unit, density = 1, [round(value) for value in metadata.dpi]
    elif aspect[-1] == 0:
        density = list(struct.unpack_from(">II", aspect))
    if not all(0 < value <= 0xFFFF for value in density):
        unit, density = 0, [1, 1]
    return _pack_segment(JFIF.marker, JFIF.prefix + struct.pack(">2BB2H2x", 1, 1, unit, *density))


def pack_metadata(metadata: Metadata) -> bytes:
    """The metadata segments that follow the JFIF segment."""
    exif_data = metadata.exif or b""
    if len(exif_data) > _MAX_BODY_SIZE:
        exif_data = exif.remove_thumbnail(exif_data)
    parts = _pack_split(EXIF, exif.get_structure(exif_data)) + _pack_xmp(metadata)
    icc_parts = _split_payload(metadata.icc or b"", len(ICC.prefix) + 2)
    if len(icc_parts) > 255:
        raise ImgcompressError("JPEG cannot hold an ICC profile over 16 MB; use PNG")
    for number, icc_part in enumerate(icc_parts, 1):
        parts += _pack_split(ICC, bytes([number, len(icc_parts)]) + icc_part)
    parts += _pack_split(PHOTOSHOP, metadata.photoshop_resources or b"")
    for block in metadata.get_blocks("jpeg"):
        parts.append(_pack_segment(Marker.APP0 + int(block.name.removeprefix("APP")), block.body))
    # Readers that show one comment take the last.
    signature = [] if metadata.signature is None else [pack_signature(metadata.signature)]
    for comment in (*signature, *png_text.format_as_comments(metadata), *metadata.comments):
        parts += _pack_split(COMMENT, comment)
    return b"".join(parts)


def _make_block(marker: int, body: bytes) -> MetadataBlock:
    return MetadataBlock("jpeg", f"APP{marker - Marker.APP0}", body)


def _read_density(segments: list[Segment]) -> tuple[tuple[float, float] | None, dict[str, bytes]]:
    """The JFIF density as DPI, or else as a pHYs chunk if the pixels are not square."""
    for payload in find_payloads(segments, JFIF):
        unit, x, y = _JFIF_DENSITY.unpack_from(payload.ljust(_JFIF_DENSITY.size, b"\0"))
        if x and y and (scale := exif.UNITS_PER_INCH.get(unit + 1)):
            return (x * scale, y * scale), {}
        if x and y and x != y:
            return None, {"pHYs": struct.pack(">IIB", x, y, 0)}
    return None, {}


def _read_extended_xmp(segments: list[Segment], packet: bytes) -> bytes | None:
    guid = xmp.find_extension_guid(packet) or b""
    # The parts of one packet differ first in their big-endian offset, so they sort in order.
    parts = sorted(part for part in find_payloads(segments, EXTENDED_XMP) if part.startswith(guid))
    return b"".join(part[_EXTENDED_XMP_HEADER.size :] for part in parts) or None


def _pack_xmp(metadata: Metadata) -> list[bytes]:
    packet, extension = metadata.xmp or b"", metadata.extended_xmp or b""
    guid = xmp.find_extension_guid(packet)
    if len(XMP.prefix + packet) > _MAX_BODY_SIZE or (extension and not guid):
        extension = xmp.merge_packets(metadata) or b""
        guid = hashlib.md5(extension, usedforsecurity=False).hexdigest().upper().encode()
        packet = xmp.build_extension_reference(guid)
    segments, offset = _pack_split(XMP, packet), 0
    for part in _split_payload(extension, len(EXTENDED_XMP.prefix) + _EXTENDED_XMP_HEADER.size):
        header = _EXTENDED_XMP_HEADER.pack(guid, len(extension), offset)
        segments += _pack_split(EXTENDED_XMP, header + part)
        offset += len(part)
    return segments


def _split_payload(payload: bytes, header_size: int) -> list[bytes]:
    part_size = _MAX_BODY_SIZE - header_size
    return [payload[start : start + part_size] for start in range(0, len(payload), part_size)]


def _pack_split(kind: SegmentKind, payload: bytes) -> list[bytes]:
    """As many segments of `kind` as `payload` needs."""
    parts = _split_payload(payload, len(kind.prefix))
    return [_pack_segment(kind.marker, kind.prefix + part) for part in parts]


def _pack_segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
