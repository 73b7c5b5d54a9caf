"""EXIF data. Edits patch the original bytes, because maker notes contain absolute offsets."""

import struct
from collections.abc import Collection, Mapping
from enum import IntEnum

from ..image.orientation import is_transposed
from . import exif_thumbnail, ifd
from .ifd import Directory, FieldType

EXIF_PREFIX = b"Exif\0\0"


class Tag(IntEnum):
    IMAGE_WIDTH = 256
    IMAGE_LENGTH = 257
    MAKE = 271
    ORIENTATION = 274
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    RESOLUTION_UNIT = 296
    YCBCR_POSITIONING = 531
    XMP = 700
    EXIF_IFD = 34665
    GPS_IFD = 34853
    COMPONENTS_CONFIGURATION = 37121
    COMPRESSED_BITS_PER_PIXEL = 37122
    MAKER_NOTE = 37500
    COLOR_SPACE = 40961
    PIXEL_X_DIMENSION = 40962
    PIXEL_Y_DIMENSION = 40963
    INTEROPERABILITY_IFD = 40965


NO_UNIT = 1
INCH_UNIT = 2
CENTIMETER_UNIT = 3
UNITS_PER_INCH = {INCH_UNIT: 1.0, CENTIMETER_UNIT: 2.54}
_ENTRY_SIZE = 12
_CENTERED_CHROMA = 1
_INTEROPERABILITY_INDEX = 1
_UNCALIBRATED = 0xFFFF
# GPSLatitude and GPSLongitude. Cameras without a fix write a GPS directory that lacks them.
_GPS_COORDINATE_TAGS = (2, 4)


def normalize_exif(data: bytes | memoryview | None) -> bytes | None:
    """`data` with exactly one `EXIF_PREFIX`; None if it is empty."""
    structure = bytes(data or b"").removeprefix(EXIF_PREFIX)
    return EXIF_PREFIX + structure if structure else None


def get_structure(exif: bytes | None) -> bytes:
    """The TIFF structure, to whose start all offsets refer."""
    return (exif or b"").removeprefix(EXIF_PREFIX)


def read_orientation(exif: bytes | None) -> int:
    orientation = ifd.read_directory(get_structure(exif)).get_number(Tag.ORIENTATION)
    return orientation if orientation in range(1, 9) else 1


def read_dpi(directory: Directory) -> tuple[float, float] | None:
    scale = UNITS_PER_INCH.get(directory.get_number(Tag.RESOLUTION_UNIT, INCH_UNIT))
    x_ratio = directory.get_numbers(Tag.X_RESOLUTION)
    y_ratio = directory.get_numbers(Tag.Y_RESOLUTION) or x_ratio
    if not scale or len(x_ratio + y_ratio) != 4 or min(x_ratio + y_ratio) <= 0:
        return None
    dpi = scale * x_ratio[0] / x_ratio[1], scale * y_ratio[0] / y_ratio[1]
    return None if dpi == (1, 1) else dpi  # Writers use 1 for an unknown resolution.


def has_gps_position(exif: bytes | None) -> bool:
    gps = _read_nested_directory(get_structure(exif), Tag.GPS_IFD)
    return any(any(gps.get_numbers(tag)[::2]) for tag in _GPS_COORDINATE_TAGS)


def declares_adobe_rgb(exif: bytes | None) -> bool:
    """Whether this is a DCF option file, as which cameras save Adobe RGB without a profile."""
    directory = _read_nested_directory(get_structure(exif), Tag.EXIF_IFD, Tag.INTEROPERABILITY_IFD)
    return directory.get_bytes(_INTEROPERABILITY_INDEX) == b"R03\0"


def build_adobe_rgb_declaration() -> bytes:
    """EXIF data that holds nothing but what `declares_adobe_rgb` looks for."""
    buffer = bytearray(ifd.pack_header("<", 0))
    fields = {_INTEROPERABILITY_INDEX: ifd.Field(FieldType.ASCII, b"R03\0")}
    for pointer_tag in (Tag.INTEROPERABILITY_IFD, Tag.EXIF_IFD):
        offset = ifd.append_directory(buffer, "<", fields)
        fields = {pointer_tag: ifd.make_field("<", FieldType.LONG, [offset])}
        if pointer_tag == Tag.INTEROPERABILITY_IFD:
            fields[Tag.COLOR_SPACE] = ifd.make_field("<", FieldType.SHORT, [_UNCALIBRATED])
    header = ifd.pack_header("<", ifd.append_directory(buffer, "<", fields))
    return EXIF_PREFIX + header + buffer[len(header) :]


def set_orientation(exif: bytes | None, orientation: int) -> bytes | None:
    """Set the orientation. A tag, and EXIF data to hold it, are added only if they are needed."""
    structure = get_structure(exif)
    directory = ifd.read_directory(structure)
    if Tag.ORIENTATION in directory.fields:
        return EXIF_PREFIX + ifd.patch_numbers(structure, directory, {Tag.ORIENTATION: orientation})
    if orientation == 1:
        return exif
    return _extend_first_directory(bytearray(structure), {Tag.ORIENTATION: orientation})


def remove_tags(exif: bytes, tags: Collection[int], *pointer_tags: Tag) -> bytes:
    """Delete entries from the directory that `pointer_tags` lead to. No value moves."""
    structure = get_structure(exif)
    directory = _read_nested_directory(structure, *pointer_tags)
    offsets = [field.entry_offset for tag, field in directory.fields.items() if tag in tags]
    if not offsets:
        return exif
    buffer = bytearray(structure)
    end = min(directory.link_offset + 4, len(buffer))
    for offset in sorted(offsets, reverse=True):
        buffer[offset:end] = buffer[offset + _ENTRY_SIZE : end] + bytes(_ENTRY_SIZE)
    count_field = struct.Struct(directory.byte_order + "H")
    (entry_count,) = count_field.unpack_from(buffer, directory.offset)
    count_field.pack_into(buffer, directory.offset, entry_count - len(offsets))
    return EXIF_PREFIX + buffer


def add_jpeg_tags(exif: bytes, width: int, height: int) -> bytes:
    """Add the tags that EXIF requires in a JPEG file and that a TIFF file lacks."""
    structure = get_structure(exif)
    buffer = bytearray(structure)
    numbers = {Tag.YCBCR_POSITIONING: _CENTERED_CHROMA}
    if (directory := _read_nested_directory(structure, Tag.EXIF_IFD)).fields:
        size = {Tag.PIXEL_X_DIMENSION: width, Tag.PIXEL_Y_DIMENSION: height}
        numbers[Tag.EXIF_IFD] = _append_extended_directory(buffer, directory, size)
    return _extend_first_directory(buffer, numbers)


def set_dimensions(exif: bytes, width: int, height: int) -> bytes:
    structure = get_structure(exif)
    structure = ifd.patch_numbers(
        structure, ifd.read_directory(structure), {Tag.IMAGE_WIDTH: width, Tag.IMAGE_LENGTH: height}
    )
    return EXIF_PREFIX + ifd.patch_numbers(
        structure,
        _read_nested_directory(structure, Tag.EXIF_IFD),
        {Tag.PIXEL_X_DIMENSION: width, Tag.PIXEL_Y_DIMENSION: height},
    )


def reorient_exif(exif: bytes, orientation: int) -> bytes:
    """The EXIF data for the image after `orientation` has been applied to its pixels."""
    structure = get_structure(set_orientation(exif, 1))
    if orientation == 1:
        return EXIF_PREFIX + structure
    fields = ifd.read_directory(structure).fields
    buffer = bytearray(structure)
    x_field, y_field = fields.get(Tag.X_RESOLUTION), fields.get(Tag.Y_RESOLUTION)
    if (
        is_transposed(orientation)
        and x_field
        and y_field
        and len(x_field.value) == len(y_field.value)
    ):
        for field, value in ((x_field, y_field.value), (y_field, x_field.value)):
            buffer[field.value_offset : field.value_offset + len(value)] = value
    return EXIF_PREFIX + exif_thumbnail.reorient_thumbnail(bytes(buffer), orientation)


def remove_thumbnail(exif: bytes) -> bytes:
    return exif and EXIF_PREFIX + exif_thumbnail.remove_thumbnail(get_structure(exif))


def _read_nested_directory(structure: bytes, *pointer_tags: Tag) -> Directory:
    directory = ifd.read_directory(structure)
    for tag in pointer_tags:
        directory = ifd.read_directory(structure, directory.get_number(tag))
    return directory


def _append_extended_directory(
    buffer: bytearray, directory: Directory, numbers: Mapping[Tag, int]
) -> int:
    """Append a copy of `directory` that also has `numbers`, and return its offset."""
    fields = dict(directory.fields)
    for tag, number in numbers.items():
        field_type = FieldType.LONG if tag == Tag.EXIF_IFD else FieldType.SHORT
        fields[tag] = ifd.make_field(directory.byte_order, field_type, [number])
    stored_offsets = {tag: field.value_offset for tag, field in fields.items()}
    return ifd.append_directory(buffer, directory.byte_order, fields, stored_offsets)


def _extend_first_directory(buffer: bytearray, numbers: Mapping[Tag, int]) -> bytes:
    directory = ifd.read_directory(bytes(buffer))
    if not directory.fields:
        buffer = bytearray(8)
    offset = _append_extended_directory(buffer, directory, numbers)
    buffer[:8] = ifd.pack_header(directory.byte_order, offset)
    return EXIF_PREFIX + buffer
