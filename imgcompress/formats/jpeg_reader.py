"""The `Reader` for JPEG. It decodes the first image, and lists whatever else the file holds."""

import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from ..errors import CorruptFileError
from ..image import color
from ..image.metadata import Metadata
from ..image.picture import Picture
from ..image.samples import expand_samples
from ..numeric import Array
from . import exif, ifd, jpeg_segments
from .codec import DecodeRequest, FileInfo
from .jpeg_segments import Marker, Segment, find_payloads, iterate_segments

# SOF0 to SOF15, among which DHT, JPG and DAC have their codes.
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_PROCESSES = (0, 1)
_LOSSLESS_PROCESS = 3
_END_OF_IMAGE = b"\xff\xd9"
_MPF_ENTRIES_TAG = 0xB002
_MPF_PREVIEW_CLASS = 0x01


class _FrameHeader(NamedTuple):
    process: int
    bit_depth: int
    height: int
    width: int
    component_count: int
    first_component_id: int


def read_info(data: bytes) -> FileInfo:
    segments = list(iterate_segments(data))
    frame = _read_frame_header(segments)
    metadata = jpeg_segments.read_metadata(segments)
    omissions = _list_embedded_media(data, segments)
    if frame.component_count == 4:
        omissions.append("CMYK")
    if frame.bit_depth > 8:
        omissions.append(f"{frame.bit_depth}-bit samples")
    for payload in find_payloads(segments, jpeg_segments.JUMBF)[:1]:
        omissions.append("C2PA content credentials" if b"c2pa" in payload else "JUMBF data")
    return FileInfo(
        size=(frame.width, frame.height),
        metadata=metadata,
        orientation=exif.read_orientation(metadata.exif),
        omissions=tuple(omissions),
        signature=jpeg_segments.find_signature(segments),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    segments = list(iterate_segments(data))
    frame = _read_frame_header(segments)
    # The inverse DCT can produce 1/2, 1/4 or 1/8 of the size directly.
    scale = max(factor for factor in (1, 2, 4, 8) if factor <= request.max_reduction)
    if frame.process == _LOSSLESS_PROCESS:
        scale = 1
    samples = np.atleast_3d(imagecodecs.jpeg8_decode(data, scale=scale))
    if _is_truncated(data, segments, samples, scale):
        raise CorruptFileError("the JPEG file is truncated: its scan data ends before the last row")
    samples = expand_samples(samples, (1 << frame.bit_depth) - 1)
    if frame.component_count == 4:  # JPEG stores the inks inverted.
        samples = color.cmyk_to_srgb(~samples, request.info.metadata.icc)
    return Picture(samples)


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes:
    """The first image alone, with `metadata` in place of its own."""
    segments = list(iterate_segments(data))
    # JFIF implies YCbCr, so it must not be added to a file that selects RGB.
    may_be_rgb = _read_frame_header(segments).first_component_id == ord("R") or find_payloads(
        segments, jpeg_segments.ADOBE
    )
    needs_jfif = metadata.dpi and not metadata.exif and not may_be_rgb
    has_jfif = needs_jfif or find_payloads(segments, jpeg_segments.JFIF)
    view = memoryview(data)
    image_parts = [
        view[segment.start : segment.end]
        for segment in segments
        if not segment.is_metadata and segment.marker != Marker.EOI
    ]
    jfif = jpeg_segments.pack_jfif(metadata) if has_jfif else b""
    header = data[:2] + jfif + jpeg_segments.pack_metadata(metadata)
    return b"".join([header, *image_parts, _END_OF_IMAGE])


def _read_frame_header(segments: list[Segment]) -> _FrameHeader:
    for segment in segments:
        if segment.marker in _FRAME_MARKERS:
            return _FrameHeader(segment.marker & 3, *struct.unpack_from(">BHHBB", segment.body))
    raise CorruptFileError("the JPEG file is truncated or corrupt: it has no frame header")


def _is_truncated(data: bytes, segments: list[Segment], samples: Array, scale: int) -> bool:
    """libjpeg reports no error for missing scan data, and decodes those blocks as mid-gray."""
    frame = _read_frame_header(segments)
    has_end_marker = segments[-1].marker == Marker.EOI
    if frame.process not in _SEQUENTIAL_PROCESSES:
        return not has_end_marker
    has_gray_corner = np.abs(samples[-1, -1].astype(int) - (1 << frame.bit_depth - 1)).max() <= 1
    if has_end_marker != has_gray_corner:
        return has_gray_corner
    # The corner may really be mid-gray, or only the marker may be missing. In both cases the
    # decoder does not read bytes that are added to the scan.
    scan_end = segments[-1].start if has_end_marker else len(data)
    padded = data[:scan_end] + bytes(range(1, 255)) + _END_OF_IMAGE
    return not np.array_equal(np.atleast_3d(imagecodecs.jpeg8_decode(padded, scale=scale)), samples)


def _list_embedded_media(data: bytes, segments: list[Segment]) -> list[str]:
    """Describe what follows the first image. Previews and padding are not listed."""
    image_end = segments[-1].end
    trailer = bytearray(data[image_end:])
    has_other_images = False
    for start, size, image_class in _list_mpf_images(segments):
        has_other_images |= image_class != _MPF_PREVIEW_CLASS and start < len(data)
        if image_end <= start < len(data):
            extent = slice(start - image_end, min(start + size, len(data)) - image_end)
            trailer[extent] = bytes(extent.stop - extent.start)
    descriptions = []
    if has_other_images:
        packets = b"".join(find_payloads(segments, jpeg_segments.XMP)) + data[image_end:]
        is_gain_map = b"hdrgm" in packets or b"HDRGainMap" in packets
        is_gain_map |= bool(find_payloads(segments, jpeg_segments.GAIN_MAP))
        descriptions.append("a gain map" if is_gain_map else "further MPF images")
    if trailer.strip(b"\0\xff\r\n "):
        descriptions.append("a motion video" if b"ftyp" in trailer else "data after the image")
    return descriptions


def _list_mpf_images(segments: list[Segment]) -> list[tuple[int, int, int]]:
    """The file offset, size and type class of each Multi-Picture Format image after the first."""
    for segment in segments:
        if segment.matches(jpeg_segments.MPF):
            prefix_size = len(jpeg_segments.MPF.prefix)
            directory = ifd.read_directory(segment.body[prefix_size:])
            table = directory.get_bytes(_MPF_ENTRIES_TAG) or b""
            entries = struct.iter_unpack(directory.byte_order + "III4x", table[: len(table) & ~15])
            origin = segment.start + 4 + prefix_size
            return [
                (origin + offset, size, attributes >> 16 & 0xFF)
                for attributes, size, offset in entries
                if offset
            ]
    return []
