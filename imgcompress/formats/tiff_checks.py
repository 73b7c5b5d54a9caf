"""Detection of the TIFF files that would decode, without an error, to the wrong picture."""

import math

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from ..errors import CorruptFileError, UnreadableInputError
from ..numeric import parallel
from . import ifd
from .registry import RAW_FILE_MESSAGE

_SUB_IFDS = 330
_COMPRESSION = 259
_PHOTOMETRIC_INTERPRETATION = 262
# CFAPattern, DNGVersion, DNGPrivateData and Canon's slice layout.
_RAW_TAGS = {33422, 50706, 50740, 50752}
# The proprietary codecs of Sony, Epson, Samsung, Nikon, Kodak and Pentax.
_RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
# The codecs that decode to a byte stream of any length. Image codecs check their own data.
_BYTE_STREAM_COMPRESSIONS = (
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
)


def check_not_raw(data: bytes) -> None:
    """The first directory of a RAW file is often a thumbnail that looks like any other TIFF."""
    first = ifd.read_directory(data)
    offsets = [first.next_offset, *first.get_numbers(_SUB_IFDS)[:16]]
    for directory in [first, *(ifd.read_directory(data, offset) for offset in offsets)]:
        photometric = directory.get_number(_PHOTOMETRIC_INTERPRETATION)
        if (
            _RAW_TAGS & directory.fields.keys()
            or photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
            or directory.get_number(_COMPRESSION) in _RAW_COMPRESSIONS
        ):
            raise UnreadableInputError(RAW_FILE_MESSAGE)


def check_complete(page: TiffPage, data: bytes) -> None:
    """tifffile substitutes zeros for the strips and tiles that are missing or too short."""
    extents = zip(page.dataoffsets, page.databytecounts, strict=False)
    end = max(offset + size for offset, size in extents)
    if page.is_contiguous:  # Some writers overstate the size of the last uncompressed strip.
        end = min(end, page.dataoffsets[0] + page.nbytes)
    if end > len(data):
        raise CorruptFileError(f"the TIFF file is truncated: {len(data):,} of {end:,} bytes")
    if len(page.dataoffsets) < np.prod(page.chunked) and not page.is_contiguous:
        raise CorruptFileError("the TIFF file is corrupt: strips or tiles are missing")
    if (
        page.compression in _BYTE_STREAM_COMPRESSIONS
        and page.fillorder == 1
        and not page.is_contiguous
    ):
        _check_decompressed_size(page, data)


def _check_decompressed_size(page: TiffPage, data: bytes) -> None:
    decompress = tifffile.TIFF.DECOMPRESSORS[page.compression]
    max_segment_size = math.prod(page.chunks) * math.ceil(np.max(page.bitspersample) / 8)

    def measure_segment(extent: tuple[int, int]) -> int:
        offset, size = extent
        if size == 0:  # A sparse file omits segments on purpose.
            return max_segment_size
        return len(decompress(data[offset : offset + size], out=max_segment_size))

    extents = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    size = sum(parallel.map_parallel(measure_segment, extents))
    expected_size = int(page.size * np.min(page.bitspersample)) // 8
    if size < expected_size:
        raise CorruptFileError(
            f"the TIFF data is truncated: it decompresses to {size:,} of {expected_size:,} bytes"
        )
