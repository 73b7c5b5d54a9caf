"""The TIFF encoder.

The file starts with the EXIF data, which is itself a TIFF structure, so that maker notes keep their
offsets. The strips and a new first directory follow. No TIFF library can write that layout.
"""

from collections.abc import Buffer, Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial

import imagecodecs
import numpy as np

from ..errors import ImgcompressError
from ..image.metadata import Metadata
from ..image.picture import Picture
from ..image.pixels import to_rgba
from ..image.samples import restore_samples
from ..numeric import Array, parallel
from . import exif, ifd, photoshop, png_text, tiff_tags, xmp
from .exif import Tag
from .ifd import Field, FieldType
from .presets import EncoderSettings
from .registry import EncodedFile
from .signature import pack_signature

_BITS_PER_SAMPLE = 258
_COMPRESSION = 259
_PHOTOMETRIC_INTERPRETATION = 262
_STRIP_OFFSETS = 273
_SAMPLES_PER_PIXEL = 277
_ROWS_PER_STRIP = 278
_STRIP_BYTE_COUNTS = 279
_PREDICTOR = 317
_COLOR_MAP = 320
_EXTRA_SAMPLES = 338
_SAMPLE_FORMAT = 339

_JPEG_ONLY_TAGS = (
    Tag.COMPONENTS_CONFIGURATION,
    Tag.COMPRESSED_BITS_PER_PIXEL,
    Tag.PIXEL_X_DIMENSION,
    Tag.PIXEL_Y_DIMENSION,
    Tag.INTEROPERABILITY_IFD,
)

_LZW_COMPRESSION = 5
_DEFLATE_COMPRESSION = 8
_HORIZONTAL_PREDICTOR = 2
_UNASSOCIATED_ALPHA = 2
_PHOTOMETRIC_CODES = {"gray": 1, "rgb": 2, "palette": 3}
_SAMPLE_FORMATS = {"u": 1, "i": 2, "f": 3}
# Eight times the DEFLATE window, so that restarting it for each strip costs little.
_STRIP_BYTES = 1 << 18
_MAX_LONG = (1 << 32) - 1


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    if picture.palette is not None and picture.has_transparency:  # The color map has no alpha.
        picture = replace(picture, samples=to_rgba(picture.pixels), palette=None)
    samples = np.atleast_3d(picture.samples)
    if picture.metadata.sample_range:
        samples = restore_samples(samples, picture.metadata.sample_range)

    exif_data = exif.remove_thumbnail(picture.metadata.exif or b"")
    if picture.source.format != "tiff":
        exif_data = exif.remove_tags(exif_data, _JPEG_ONLY_TAGS, Tag.EXIF_IFD)
    structure = exif.get_structure(exif_data)
    exif_directory = ifd.read_directory(structure)
    order = exif_directory.byte_order
    buffer = bytearray(structure if exif_directory.fields else bytes(8))

    uses_predictor = picture.palette is None and samples.dtype.kind != "f"
    rows_per_strip = max(_STRIP_BYTES // samples[0].nbytes, 1)
    # Readers of camera TIFFs can be limited to the codecs of TIFF 6.0, which lacks DEFLATE.
    has_camera_data = exif_directory.fields.keys() & {Tag.MAKE, Tag.EXIF_IFD, Tag.GPS_IFD}
    deflate = partial(imagecodecs.deflate_encode, level=settings.preset.max_true_color_level)
    compress: Callable[[bytes], Buffer] = imagecodecs.lzw_encode if has_camera_data else deflate
    strips = parallel.map_parallel(
        lambda rows: bytes(compress(_pack_strip(samples[rows], order, uses_predictor))),
        parallel.split_range(len(samples), rows_per_strip),
    )
    if len(buffer) + sum(map(len, strips)) > _MAX_LONG - (1 << 27):
        raise ImgcompressError("TIFF holds at most 4 GB; use PNG")
    long_values = {
        Tag.IMAGE_WIDTH: [picture.width],
        Tag.IMAGE_LENGTH: [picture.height],
        _ROWS_PER_STRIP: [rows_per_strip],
        _STRIP_OFFSETS: [ifd.append_aligned(buffer, strip) for strip in strips],
        _STRIP_BYTE_COUNTS: [len(strip) for strip in strips],
    }
    fields = _build_metadata_fields(picture.metadata, exif_directory)
    for tag, values in long_values.items():
        fields[tag] = ifd.make_field(order, FieldType.LONG, values)
    short_values = _describe_samples(samples, picture.palette, uses_predictor)
    short_values[_COMPRESSION] = [_LZW_COMPRESSION if has_camera_data else _DEFLATE_COMPRESSION]
    for tag, values in short_values.items():
        fields[tag] = ifd.make_field(order, FieldType.SHORT, values)
    buffer[:8] = ifd.pack_header(order, ifd.append_directory(buffer, order, fields))
    return EncodedFile(bytes(buffer), picture)


def _pack_strip(samples: Array, byte_order: str, uses_predictor: bool) -> bytes:
    residuals = samples.astype(byte_order + samples.dtype.str[1:])
    if uses_predictor:
        residuals[:, 1:] -= samples[:, :-1]
    return residuals.tobytes()


def _describe_samples(
    samples: Array, palette: Array | None, uses_predictor: bool
) -> dict[int, list[int]]:
    channel_count = samples.shape[2]
    values = {
        _BITS_PER_SAMPLE: [8 * samples.itemsize] * channel_count,
        _PHOTOMETRIC_INTERPRETATION: [_PHOTOMETRIC_CODES["rgb" if channel_count > 2 else "gray"]],
        _SAMPLES_PER_PIXEL: [channel_count],
    }
    if samples.dtype.kind != "u":
        values[_SAMPLE_FORMAT] = [_SAMPLE_FORMATS[samples.dtype.kind]] * channel_count
    if uses_predictor:
        values[_PREDICTOR] = [_HORIZONTAL_PREDICTOR]
    if channel_count % 2 == 0:
        values[_EXTRA_SAMPLES] = [_UNASSOCIATED_ALPHA]
    if palette is not None:
        color_map = np.zeros((3, 256), int)
        color_map[:, : len(palette)] = to_rgba(palette)[:, :3].T
        values[_COLOR_MAP] = (257 * color_map).ravel().tolist()
        values[_PHOTOMETRIC_INTERPRETATION] = [_PHOTOMETRIC_CODES["palette"]]
    return values


def _build_metadata_fields(metadata: Metadata, exif_directory: ifd.Directory) -> dict[int, Field]:
    order = exif_directory.byte_order
    fields = {
        tag: field
        for tag, field in exif_directory.fields.items()
        if tag in tiff_tags.DESCRIPTIVE_TAGS
    }
    # The tags of the EXIF data have the original unit, and none of PNG's or JFIF's rounding.
    exif_dpi = exif.read_dpi(exif_directory) or (0, 0)
    if Tag.X_RESOLUTION not in fields or not np.allclose(metadata.dpi or exif_dpi, exif_dpi, 1e-3):
        fields |= _build_resolution_fields(metadata.dpi, order)
    iptc, other_resources = photoshop.split_iptc(metadata.photoshop_resources or b"")
    comments = b"\n".join([*png_text.format_as_comments(metadata), *metadata.comments])
    for tag, field_type, value in (
        (tiff_tags.ICC_PROFILE, FieldType.UNDEFINED, metadata.icc),
        (Tag.XMP, FieldType.BYTE, xmp.merge_packets(metadata)),
        (tiff_tags.IPTC, FieldType.LONG, iptc + bytes(-len(iptc) % 4)),
        (tiff_tags.PHOTOSHOP_RESOURCES, FieldType.BYTE, other_resources),
        (tiff_tags.IMAGE_DESCRIPTION, FieldType.ASCII, comments and comments + b"\0"),
    ):
        if value:
            fields.setdefault(tag, Field(field_type, value))
    free_tags = [tag for tag in tiff_tags.SIGNATURE_TAGS if tag not in fields]
    if metadata.signature is not None and free_tags:
        fields[free_tags[0]] = Field(FieldType.ASCII, pack_signature(metadata.signature) + b"\0")
    return fields


def _build_resolution_fields(dpi: tuple[float, float] | None, byte_order: str) -> dict[int, Field]:
    """The required resolution tags. Microscopy resolutions are stored per centimeter."""
    unit, resolution = exif.NO_UNIT, (1.0, 1.0)
    if dpi and max(dpi) <= 0xFFFF:
        unit, resolution = exif.INCH_UNIT, dpi
    elif dpi and max(dpi) / 2.54 <= _MAX_LONG:
        unit, resolution = exif.CENTIMETER_UNIT, (dpi[0] / 2.54, dpi[1] / 2.54)
    fields: dict[int, Field] = {
        Tag.RESOLUTION_UNIT: ifd.make_field(byte_order, FieldType.SHORT, [unit])
    }
    for tag, value in zip((Tag.X_RESOLUTION, Tag.Y_RESOLUTION), resolution, strict=True):
        ratio = Fraction(value).limit_denominator(max(int(_MAX_LONG / (value + 1)), 1))
        fields[tag] = ifd.make_field(byte_order, FieldType.RATIONAL, ratio.as_integer_ratio())
    return fields
