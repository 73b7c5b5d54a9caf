"""The ISO base media file format, and its image items (ISO/IEC 23008-12): HEIF and AVIF."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple

from ..errors import CorruptFileError

_FULL_BOX_HEADER_SIZE = 4
# Where an item's extents are: in the file, or in the `idat` box.
_FILE_CONSTRUCTION = 0
_IDAT_CONSTRUCTION = 1


class Box(NamedTuple):
    """`offset` locates `body` in the buffer that the box was read from."""

    type: bytes
    body: memoryview
    offset: int = 0


class Reference(NamedTuple):
    type: bytes
    from_id: int
    to_ids: tuple[int, ...]


@dataclass
class Item:
    """`entry` is the body of the item's `infe` box."""

    type: bytes
    entry: bytes
    extents: list[memoryview] = field(default_factory=list)
    properties: list[Box] = field(default_factory=list)
    construction: int = _FILE_CONSTRUCTION

    @property
    def data(self) -> bytes:
        return b"".join(self.extents)

    def find_property(self, box_type: bytes, prefix: bytes = b"") -> bytes | None:
        """The body, after `prefix`, of the first property that matches."""
        for box in self.properties:
            if box.type == box_type and box.body[: len(prefix)] == prefix:
                return bytes(box.body[len(prefix) :])
        return None


@dataclass
class ItemFile:
    """`boxes` are the top-level boxes, and `meta_boxes` the children of `meta`."""

    boxes: list[Box]
    meta_boxes: list[Box]
    items: dict[int, Item]
    references: list[Reference]
    primary_id: int

    @property
    def is_sequence(self) -> bool:
        return any(box.type == b"moov" for box in self.boxes)

    def find_sources(self, reference_type: bytes, to_id: int) -> list[int]:
        """The items that refer to the item `to_id`."""
        return [
            reference.from_id
            for reference in self.references
            if reference.type == reference_type and to_id in reference.to_ids
        ]

    def find_inputs(self, item_id: int) -> list[int]:
        """The images from which an item is derived, such as the tiles of a grid."""
        return [
            to_id
            for reference in self.references
            if reference[:2] == (b"dimg", item_id)
            for to_id in reference.to_ids
        ]


class _FieldReader(BytesIO):
    def read_integer(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise CorruptFileError("the file is truncated or corrupt: a box ends inside a field")
        return int.from_bytes(data)


def iterate_boxes(buffer: bytes | memoryview, offset: int = 0) -> Iterator[Box]:
    view = memoryview(buffer)
    while offset + 8 <= len(view):
        size, box_type = struct.unpack_from(">I4s", view, offset)
        body_offset = offset + 8
        if size == 1:
            size = int.from_bytes(view[body_offset : body_offset + 8])
            body_offset += 8
        end = offset + size if size else len(view)
        if end < body_offset:
            return
        yield Box(box_type, view[body_offset:end], body_offset)
        offset = end


def find_box(buffer: bytes | memoryview, *path: bytes) -> memoryview:
    """The body of the first box at `path`; empty if there is none."""
    body = memoryview(buffer)
    for box_type in path:
        body = next((box.body for box in iterate_boxes(body) if box.type == box_type), body[:0])
    return body


def pack_box(box_type: bytes, *parts: bytes | memoryview) -> bytes:
    return b"".join([struct.pack(">I4s", 8 + sum(map(len, parts)), box_type), *parts])


def parse_file(data: bytes) -> ItemFile:
    meta = find_box(data, b"meta")[_FULL_BOX_HEADER_SIZE:]
    items = _parse_item_entries(find_box(meta, b"iinf"))
    if items:
        _attach_extents(items, find_box(meta, b"iloc"), data, find_box(meta, b"idat"))
        _attach_properties(items, find_box(meta, b"iprp"))
    return ItemFile(
        boxes=list(iterate_boxes(data)),
        meta_boxes=list(iterate_boxes(meta)),
        items=items,
        references=_parse_references(find_box(meta, b"iref")),
        primary_id=int.from_bytes(find_box(meta, b"pitm")[_FULL_BOX_HEADER_SIZE:]),
    )


def can_pack_file(file: ItemFile) -> bool:
    return all(
        item_id <= 0xFFFF and item.construction in (_FILE_CONSTRUCTION, _IDAT_CONSTRUCTION)
        for item_id, item in file.items.items()
    )


def pack_file(file: ItemFile) -> bytes:
    """A file with the items of `file`, and no other top-level box."""
    buffers = {_FILE_CONSTRUCTION: bytearray(), _IDAT_CONSTRUCTION: bytearray()}
    extents = {}
    # Metadata precedes the coded images, so that a streaming decoder has it first.
    for item_id, item in sorted(file.items.items(), key=lambda pair: bool(pair[1].properties)):
        buffer = buffers[item.construction]
        extents[item_id] = len(buffer), sum(map(len, item.extents))
        buffer += item.data
    inline_data = bytes(buffers[_IDAT_CONSTRUCTION])

    def pack_head(data_offset: int) -> bytes:
        version = int(bool(inline_data))  # Version 1 adds the construction method.
        locations = [struct.pack(">B3xBxH", version, 0x44, len(file.items))]
        for item_id, item in file.items.items():
            offset, length = extents[item_id]
            if item.construction == _FILE_CONSTRUCTION:
                offset += data_offset
            construction = item.construction.to_bytes(2) if version else b""
            extent = struct.pack(">HHII", 0, 1, offset, length)
            locations.append(item_id.to_bytes(2) + construction + extent)
        children = _pack_meta_children(file, pack_box(b"iloc", *locations))
        children += [pack_box(b"idat", inline_data)] if inline_data else []
        return pack_box(b"ftyp", file.boxes[0].body) + pack_box(b"meta", bytes(4), *children)

    media_data = pack_box(b"mdat", memoryview(buffers[_FILE_CONSTRUCTION]))
    return pack_head(len(pack_head(0)) + 8) + media_data


def _pack_meta_children(file: ItemFile, iloc: bytes) -> list[bytes]:
    entries = [pack_box(b"infe", item.entry) for item in file.items.values()]
    references = [
        pack_box(box_type, struct.pack(f">HH{len(to_ids)}H", from_id, len(to_ids), *to_ids))
        for box_type, from_id, to_ids in file.references
    ]
    children = []
    for box in file.meta_boxes:
        if box.type == b"iloc":
            children.append(iloc)
        elif box.type == b"iinf":
            children.append(pack_box(b"iinf", struct.pack(">4xH", len(entries)), *entries))
            children += [pack_box(b"iref", bytes(4), *references)] if references else []
        elif box.type in (b"hdlr", b"dinf", b"pitm", b"iprp", b"grpl"):
            children.append(pack_box(box.type, box.body))
    return children


def _parse_item_entries(iinf: memoryview) -> dict[int, Item]:
    items = {}
    for box in iterate_boxes(iinf, 8 if iinf and iinf[0] else 6):
        id_end = _FULL_BOX_HEADER_SIZE + (4 if box.body[0] > 2 else 2)
        item_id = int.from_bytes(box.body[_FULL_BOX_HEADER_SIZE:id_end])
        items[item_id] = Item(bytes(box.body[id_end + 2 : id_end + 6]), bytes(box.body))
    return items


def _attach_extents(
    items: dict[int, Item], iloc: memoryview, data: bytes, idat: memoryview
) -> None:
    reader = _FieldReader(iloc)
    version = reader.read_integer(4) >> 24
    offset_size, length_size = divmod(reader.read_integer(1), 16)
    base_offset_size, index_size = divmod(reader.read_integer(1), 16)
    id_size = 4 if version == 2 else 2
    for _ in range(reader.read_integer(id_size)):
        item_id = reader.read_integer(id_size)
        construction = reader.read_integer(2) & 15 if version else 0
        buffer = idat if construction == _IDAT_CONSTRUCTION else memoryview(data)
        reader.read_integer(2)  # data_reference_index
        base_offset = reader.read_integer(base_offset_size)
        extents = []
        for _ in range(reader.read_integer(2)):
            reader.read_integer(index_size if version else 0)
            start = base_offset + reader.read_integer(offset_size)
            end = start + (reader.read_integer(length_size) or len(buffer) - start)
            if end > len(buffer):
                raise CorruptFileError(f"the file is truncated: {len(buffer):,} of {end:,} bytes")
            extents.append(buffer[start:end])
        if sum(map(len, extents)) > len(buffer):
            raise CorruptFileError(f"the file is corrupt: the extents of item {item_id} overlap")
        if item_id in items:
            items[item_id].extents = extents
            items[item_id].construction = construction


def _attach_properties(items: dict[int, Item], iprp: memoryview) -> None:
    properties = list(iterate_boxes(find_box(iprp, b"ipco")))
    for box in iterate_boxes(iprp):
        if box.type != b"ipma":
            continue
        reader = _FieldReader(box.body)
        version, flags = divmod(reader.read_integer(4), 1 << 24)
        index_size = 2 if flags & 1 else 1
        for _ in range(reader.read_integer(4)):
            item = items.get(reader.read_integer(4 if version else 2))
            for _ in range(reader.read_integer(1)):
                # The top bit marks an essential property, and the index 0 stands for none.
                index = reader.read_integer(index_size) % (1 << 8 * index_size - 1)
                if item and index:
                    item.properties.append(properties[index - 1])


def _parse_references(iref: memoryview) -> list[Reference]:
    references = []
    for box in iterate_boxes(iref, _FULL_BOX_HEADER_SIZE):
        reader, id_size = _FieldReader(box.body), 4 if iref[0] else 2
        from_id = reader.read_integer(id_size)
        to_ids = tuple(reader.read_integer(id_size) for _ in range(reader.read_integer(2)))
        references.append(Reference(box.type, from_id, to_ids))
    return references
