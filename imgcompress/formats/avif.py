"""The AVIF encoder. It uses both imagecodecs, which has 10 bits and CICP, and Pillow."""

from typing import Any

import imagecodecs
import numpy as np

from ..errors import ImgcompressError
from ..image.picture import Picture
from ..image.pixels import split_alpha
from ..numeric import parallel
from . import exif, heif_items, ifd, isobmff, xmp
from .animation import build_pillow_options, set_avif_loop_count
from .lossy import decode_lossy_file
from .pillow_io import save_with_pillow
from .presets import EncoderSettings
from .registry import FORMATS, EncodedFile

_DEFAULT_QUALITY = 90
_LOSSLESS_QUALITY = 100
# CICP codes: primaries and transfer characteristics, then matrix coefficients.
_SRGB_CICP = bytes([1, 13])
_UNSPECIFIED_CICP = bytes([2, 2])
_BT2020_PRIMARIES = 9
_BT601_MATRIX = 6
_BT2020_MATRIX = 9


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    """16-bit samples are stored in 10 bits. A still is lossless at `settings.quality` 100."""
    quality = _DEFAULT_QUALITY if settings.quality is None else round(settings.quality)
    encode_pixels = _encode_animation if picture.animation else _encode_still
    return decode_lossy_file(encode_pixels(picture, quality, settings), picture)


def supports_tuning(picture: Picture) -> bool:
    """Only Pillow passes options to libaom, and only imagecodecs keeps alpha, CICP and 10 bits."""
    is_plain = picture.colors.dtype == np.uint8 and "cICP" not in picture.metadata.png_chunks
    return is_plain and not (picture.animation or picture.has_transparency)


def _get_thread_count() -> int:
    """libaom writes the same bytes for any count from 2 up, and other bytes for 1."""
    return max(parallel.get_thread_count(), 2)


def _encode_still(picture: Picture, quality: int, settings: EncoderSettings) -> bytes:
    metadata = picture.metadata
    if settings.is_perceptual and supports_tuning(picture):
        opaque = picture.map_colors(lambda colors: split_alpha(colors)[0])
        data = save_with_pillow(opaque, "AVIF", **_build_options(picture, quality, settings))
    else:
        data = _encode_with_imagecodecs(picture, quality, settings)
    file = heif_items.replace_metadata_items(isobmff.parse_file(data), metadata)
    file = heif_items.add_luminance_properties(file, metadata)
    return heif_items.append_signature(isobmff.pack_file(file), metadata.signature)


def _encode_with_imagecodecs(picture: Picture, quality: int, settings: EncoderSettings) -> bytes:
    metadata = picture.metadata
    samples = picture.samples if picture.has_transparency else split_alpha(picture.samples)[0]
    bit_depth = 8
    if samples.dtype == np.uint16:
        bit_depth = FORMATS["avif"].max_bit_depth
        table = np.rint(np.linspace(0, (1 << bit_depth) - 1, 1 << 16)).astype(np.uint16)
        samples = table[samples]
    cicp = metadata.png_chunks.get("cICP", _UNSPECIFIED_CICP if metadata.icc else _SRGB_CICP)
    is_lossless = quality >= _LOSSLESS_QUALITY
    matrix = _BT2020_MATRIX if cicp[0] == _BT2020_PRIMARIES else _BT601_MATRIX
    try:
        data = imagecodecs.avif_encode(
            np.ascontiguousarray(samples),
            quality,
            speed=settings.preset.avif_speed,
            bitspersample=bit_depth,
            pixelformat="yuv420" if settings.subsample_chroma and not is_lossless else "yuv444",
            primaries=cicp[0],
            transfer=cicp[1],
            matrix=None if is_lossless else matrix,
            iccprofile=None if "cICP" in metadata.png_chunks else metadata.icc,
            numthreads=_get_thread_count(),
        )
    except imagecodecs.AvifError as error:
        raise ImgcompressError(f"AVIF cannot hold this picture ({error}); use PNG") from error
    return bytes(data)


def _build_options(picture: Picture, quality: int, settings: EncoderSettings) -> dict[str, Any]:
    """The arguments of Pillow's encoder. libaom's SSIMULACRA2 tuning is for still images."""
    is_tuned = settings.is_perceptual and not picture.animation
    tuning = {"tune": "ssimulacra2", "deltaq-strength": str(round(100 * settings.variance_boost))}
    return {
        "quality": quality,
        "speed": settings.preset.avif_speed,
        "subsampling": "4:2:0" if settings.subsample_chroma else "4:4:4",
        "max_threads": _get_thread_count(),
        "icc_profile": picture.metadata.icc,
        "advanced": tuning if is_tuned else None,
    }


def _encode_animation(picture: Picture, quality: int, settings: EncoderSettings) -> bytes:
    assert picture.animation is not None
    metadata = picture.metadata
    has_exif = ifd.has_tiff_header(exif.get_structure(metadata.exif))
    data = save_with_pillow(
        picture,
        "AVIF",
        # Pillow would serialize EXIF data with an orientation anew, and so move its maker note.
        exif=exif.remove_tags(metadata.exif or b"", [exif.Tag.ORIENTATION]) if has_exif else None,
        xmp=xmp.merge_packets(metadata),
        **_build_options(picture, quality, settings),
        **build_pillow_options(picture),
    )
    data = set_avif_loop_count(_clear_time_stamps(data), picture.animation.loop_count)
    return heif_items.append_signature(data, metadata.signature)


def _clear_time_stamps(data: bytes) -> bytes:
    """Make the file reproducible. libavif writes two 64-bit times at the start of these boxes."""
    buffer = memoryview(bytearray(data))
    movie = isobmff.find_box(buffer, b"moov")
    headers = [isobmff.find_box(movie, b"mvhd")]
    for track in (box.body for box in isobmff.iterate_boxes(movie) if box.type == b"trak"):
        headers += [isobmff.find_box(track, b"tkhd"), isobmff.find_box(track, b"mdia", b"mdhd")]
    for header in headers:
        header[4:20] = bytes(16)
    return bytes(buffer)
