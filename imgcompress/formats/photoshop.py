"""Photoshop image resources, one of which holds the IPTC record."""

import struct
from collections.abc import Iterator

_IPTC_RESOURCE_ID = 0x0404
_DATASET_HEADER = struct.Struct(">BBBH")
_DATASET_MARKER = 0x1C
_APPLICATION_RECORD = 2


def split_iptc(resources: bytes) -> tuple[bytes, bytes]:
    """The IPTC record, and the other resources. Either can be empty."""
    offset = 0
    while resources.startswith(b"8BIM", offset) and offset + 12 <= len(resources):
        resource_id, name_length = struct.unpack_from(">HB", resources, offset + 4)
        # The name with its length byte, and the data, are each padded to an even size.
        start = offset + 6 + (name_length + 2) // 2 * 2 + 4
        length = int.from_bytes(resources[start - 4 : start])
        end = start + length + length % 2
        if resource_id == _IPTC_RESOURCE_ID:
            return resources[start : start + length], resources[:offset] + resources[end:]
        offset = end
    return b"", resources


def iterate_iptc_fields(resources: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and the value of each dataset of the IPTC application record."""
    iptc, offset = split_iptc(resources)[0], 0
    while offset + _DATASET_HEADER.size <= len(iptc) and iptc[offset] == _DATASET_MARKER:
        _, record, number, length = _DATASET_HEADER.unpack_from(iptc, offset)
        offset += _DATASET_HEADER.size + length
        if record == _APPLICATION_RECORD:
            yield number, iptc[offset - length : offset]


def join_iptc(iptc: bytes, resources: bytes = b"") -> bytes:
    """`resources`, with `iptc` in place of their own IPTC record."""
    if not iptc:
        return resources
    header = b"8BIM" + struct.pack(">H2xI", _IPTC_RESOURCE_ID, len(iptc))
    return header + iptc + bytes(len(iptc) % 2) + split_iptc(resources)[1]
