"""TIFF image file directories (IFDs), the structure of TIFF files, EXIF and MPF data."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple


class FieldType(IntEnum):
    BYTE = 1
    ASCII = 2
    SHORT = 3
    LONG = 4
    RATIONAL = 5
    UNDEFINED = 7


# The struct format of one value of each field type. A rational is a pair of integers.
_VALUE_FORMATS = {
    **dict(enumerate(["B", "B", "H", "I", "II", "b", "B", "h", "i", "ii", "f", "d", "I"], 1)),
    16: "Q",
    17: "q",
    18: "Q",  # BigTIFF
    129: "B",  # UTF-8, from EXIF 3.0
}
_BIG_TIFF_VERSION = 43


class Field(NamedTuple):
    """`entry_offset` and `value_offset` locate a field in the structure that it was read from."""

    type: int
    value: bytes | memoryview
    entry_offset: int = 0
    value_offset: int = 0


@dataclass(frozen=True)
class Directory:
    """`link_offset` locates the pointer to the next directory, whose value is `next_offset`."""

    byte_order: str
    fields: dict[int, Field] = field(default_factory=dict)
    offset: int = 0
    link_offset: int = 0
    next_offset: int = 0

    def get_bytes(self, tag: int) -> bytes | None:
        return bytes(self.fields[tag].value) if tag in self.fields else None

    def get_numbers(self, tag: int) -> list[int]:
        if tag not in self.fields:
            return []
        value_format = self.byte_order + _VALUE_FORMATS[self.fields[tag].type]
        values = struct.iter_unpack(value_format, self.fields[tag].value)
        return [number for value in values for number in value if isinstance(number, int)]

    def get_number(self, tag: int, default: int = 0) -> int:
        return next(iter(self.get_numbers(tag)), default)


def get_byte_order(data: bytes) -> str:
    return ">" if data.startswith(b"MM") else "<"


def has_tiff_header(data: bytes) -> bool:
    return data.startswith((b"II*\0", b"MM\0*"))


def read_directory(data: bytes, offset: int | None = None) -> Directory:
    """The directory at `offset`, by default the first. Malformed fields are skipped."""
    order = get_byte_order(data)
    if len(data) < 16 or data[:2] not in (b"II", b"MM"):
        return Directory(order)
    is_big_tiff = struct.unpack_from(order + "H", data, 2)[0] == _BIG_TIFF_VERSION
    word = struct.Struct(order + ("Q" if is_big_tiff else "I"))
    entry_count = struct.Struct(order + ("Q" if is_big_tiff else "H"))
    entry = struct.Struct(order + ("HHQQ" if is_big_tiff else "HHII"))
    if offset is None:
        offset = word.unpack_from(data, word.size)[0]
    if not 8 <= offset <= len(data) - entry_count.size:
        return Directory(order)

    start = offset + entry_count.size
    end = start + entry.size * entry_count.unpack_from(data, offset)[0]
    fields: dict[int, Field] = {}
    for entry_offset in range(start, min(end, len(data) - entry.size + 1), entry.size):
        tag, field_type, count, value_offset = entry.unpack_from(data, entry_offset)
        if field_type not in _VALUE_FORMATS:
            continue
        size = count * _get_value_size(field_type)
        if size <= word.size:
            value_offset = entry_offset + entry.size - word.size
        if value_offset + size <= len(data):
            value = memoryview(data)[value_offset : value_offset + size]
            fields.setdefault(tag, Field(field_type, value, entry_offset, value_offset))
    next_offset = word.unpack_from(data, end)[0] if end + word.size <= len(data) else 0
    return Directory(order, fields, offset, end, next_offset)


def make_field(byte_order: str, field_type: FieldType, numbers: Sequence[int]) -> Field:
    code = _VALUE_FORMATS[field_type][0]
    return Field(field_type, struct.pack(f"{byte_order}{len(numbers)}{code}", *numbers))


def patch_numbers(structure: bytes, directory: Directory, numbers: Mapping[int, int]) -> bytes:
    """Overwrite those of the single-integer fields in `numbers` that `directory` has."""
    buffer = bytearray(structure)
    for tag, number in numbers.items():
        if (field := directory.fields.get(tag)) and directory.get_number(tag) != number:
            is_short = field.type == FieldType.SHORT and number <= 0xFFFF
            field_type = FieldType.SHORT if is_short else FieldType.LONG
            value = make_field(directory.byte_order, field_type, [number]).value
            entry_format = directory.byte_order + "HHI4s"
            struct.pack_into(entry_format, buffer, field.entry_offset, tag, field_type, 1, value)
    return bytes(buffer)


def pack_header(byte_order: str, first_offset: int) -> bytes:
    magic = b"MM\0*" if byte_order == ">" else b"II*\0"
    return magic + struct.pack(byte_order + "I", first_offset)


def append_aligned(buffer: bytearray, value: bytes | memoryview) -> int:
    """Append `value` at an even offset, as TIFF requires, and return that offset."""
    buffer += bytes(len(buffer) % 2)
    offset = len(buffer)
    buffer += value
    return offset


def append_directory(
    buffer: bytearray,
    byte_order: str,
    fields: Mapping[int, Field],
    stored_offsets: Mapping[int, int] | None = None,
) -> int:
    """Append a directory and its values, and return its offset.

    `stored_offsets` gives the offsets, by tag, of values that are already in `buffer`.
    """
    stored_offsets = stored_offsets or {}
    entries = []
    for tag, (field_type, value, _, _) in sorted(fields.items()):
        inline_value = bytes(value[:4])
        if len(value) > 4:
            offset = stored_offsets.get(tag) or append_aligned(buffer, value)
            inline_value = struct.pack(byte_order + "I", offset)
        count = len(value) // _get_value_size(field_type)
        entries.append(struct.pack(byte_order + "HHI4s", tag, field_type, count, inline_value))
    table = struct.pack(byte_order + "H", len(entries)) + b"".join(entries) + bytes(4)
    return append_aligned(buffer, table)


def _get_value_size(field_type: int) -> int:
    return struct.calcsize("=" + _VALUE_FORMATS[field_type])
