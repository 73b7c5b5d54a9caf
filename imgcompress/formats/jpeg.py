"""The JPEG encoder, and the quantization tables of existing files."""

from dataclasses import replace
from functools import cache

import imagecodecs
import numpy as np

from ..image.picture import Picture
from ..numeric import Array
from . import exif
from .jpeg_quantization import apply_dead_zone, compute_steps, round_steps
from .jpeg_reader import rewrite_metadata
from .jpeg_segments import Marker, iterate_segments
from .lossy import decode_lossy_file
from .pillow_io import save_image, save_with_pillow
from .presets import EncoderSettings
from .registry import EncodedFile

_DEFAULT_QUALITY = 95
# Progressive coding saves 1 to 5% of a photo, but below this size its extra tables cost more.
_MIN_PROGRESSIVE_PIXEL_COUNT = 250_000
# An upper bound: noise at quality 100 takes about 1.6 bytes a sample.
_MAX_BYTES_PER_SAMPLE = 3
# The row-major index of each coefficient in zigzag order: by antidiagonal, in alternate directions.
_ZIGZAG_ORDER = [
    8 * row + column
    for row, column in sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[1 - sum(at) % 2]))
]


class _BufferReservation(bytes):
    """Empty `extra` data that makes Pillow enlarge its output buffer by `size` bytes.

    With optimized Huffman tables the whole file must fit in that buffer, for which Pillow allows
    one or two bytes a pixel plus `len(extra)`. The only other control is the global MAXBLOCK.
    """

    size = 0

    def __len__(self) -> int:
        return self.size


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    reservation = _BufferReservation()
    reservation.size = min(_MAX_BYTES_PER_SAMPLE * picture.samples.size, 1 << 30)
    quality = _DEFAULT_QUALITY if settings.quality is None else settings.quality
    options = {
        "optimize": True,
        "subsampling": "4:2:0" if settings.subsample_chroma else "4:4:4",
        "extra": reservation,
    }
    if settings.is_perceptual:
        steps = compute_steps(quality, settings.subsample_chroma)
        image = apply_dead_zone(picture.samples, steps, settings.subsample_chroma)
        is_progressive = picture.pixel_count >= _MIN_PROGRESSIVE_PIXEL_COUNT
        qtables = [round_steps(component).tolist() for component in steps]
        data = save_image(image, "JPEG", qtables=qtables, progressive=is_progressive, **options)
    else:
        data = save_with_pillow(picture, "JPEG", quality=round(quality), **options)
    metadata = picture.metadata
    if metadata.exif and picture.source.format == "tiff":
        exif_data = exif.add_jpeg_tags(metadata.exif, picture.width, picture.height)
        metadata = replace(metadata, exif=exif_data)
    return decode_lossy_file(rewrite_metadata(data, metadata), picture)


def read_quantization_tables(data: bytes) -> list[Array]:
    """The 8×8 quantizer steps of a JPEG file, in row-major order, sorted by table number.

    Encoders put the luma table first, and then one or two chroma tables.
    """
    tables = {}
    for segment in iterate_segments(data):
        if segment.marker == Marker.SOS:
            break
        body = segment.body if segment.marker == Marker.DQT else b""
        while body:
            is_16_bit, number = divmod(body[0], 16)
            steps = np.frombuffer(body, ">u2" if is_16_bit else "u1", 64, 1)
            tables[number] = steps[np.argsort(_ZIGZAG_ORDER)].astype(np.uint16).reshape(8, 8)
            body = body[1 + steps.nbytes :]
    return [tables[number] for number in sorted(tables)]


def estimate_quality(data: bytes) -> int | None:
    """The libjpeg quality, 1..100, whose luma table is nearest to that of `data`.

    The result is exact for libjpeg's own files, and None if `data` is no lossy JPEG file.
    """
    tables = read_quantization_tables(data) if data.startswith(b"\xff\xd8") else []
    if not tables:
        return None
    log_ratios = np.log(_build_libjpeg_tables() / np.clip(tables[0], 1, 255))
    return int(np.square(log_ratios).sum(axis=(1, 2)).argmin()) + 1


@cache
def _build_libjpeg_tables() -> Array:
    """The luma table for each quality from 1 to 100. Quality 50 is the unscaled base table."""
    base_file = bytes(imagecodecs.jpeg8_encode(np.zeros((8, 8), np.uint8), 50))
    quality = np.arange(1, 101)[:, None, None]
    percent = np.where(quality < 50, 5000 // quality, 200 - 2 * quality)
    return np.clip((read_quantization_tables(base_file)[0] * percent + 50) // 100, 1, 255)
