"""The metadata of the primary item of a HEIF or AVIF file."""

import struct
from dataclasses import replace

from ..errors import CorruptFileError
from ..image.color_profiles import build_cicp_chunks
from ..image.metadata import Metadata
from . import exif, ifd, xmp
from .isobmff import (
    Box,
    Item,
    ItemFile,
    Reference,
    can_pack_file,
    find_box,
    iterate_boxes,
    pack_box,
    pack_file,
)
from .signature import pack_signature, parse_signature

_METADATA_ITEM_TYPES = (b"Exif", b"mime", b"uri ")
_XMP_CONTENT_TYPE = b"application/rdf+xml"
_ALPHA_URNS = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")
_STRUCTURAL_BOXES = (b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip")


def get_primary_item(file: ItemFile) -> Item:
    if file.primary_id not in file.items:
        raise CorruptFileError("the file is truncated or corrupt: it has no primary image item")
    return file.items[file.primary_id]


def find_property(file: ItemFile, box_type: bytes, prefix: bytes = b"") -> bytes | None:
    """A property of the primary item, or else of its first tile."""
    item_ids = [file.primary_id, *file.find_inputs(file.primary_id)[:1]]
    bodies = (file.items[item_id].find_property(box_type, prefix) for item_id in item_ids)
    return next(filter(None, bodies), None)


def read_metadata(file: ItemFile, bitstream_cicp: tuple[int, int] | None = None) -> Metadata:
    """The color space is the ICC profile's, else the `nclx` property's, else the bitstream's."""
    icc = find_property(file, b"colr", b"prof") or find_property(file, b"colr", b"rICC")
    nclx = find_property(file, b"colr", b"nclx")
    cicp = struct.unpack_from(">HH", nclx) if nclx else bitstream_cicp
    chunks = build_cicp_chunks(*cicp) if cicp and max(cicp) < 256 and not icc else {}
    if chunks and (light_levels := find_property(file, b"clli")):
        nits = struct.unpack_from(">HH", light_levels)
        chunks["cLLI"] = struct.pack(">II", *(10_000 * value for value in nits))
    if chunks and (display := find_property(file, b"mdcv")) and len(display) == 24:
        # The box orders the primaries green, blue, red; the chunk red, green, blue.
        chunks["mDCV"] = display[8:12] + display[:8] + display[12:]
    exif_id, xmp_id = _find_metadata_items(file)
    exif_data = b"" if exif_id is None else file.items[exif_id].data
    return Metadata(
        icc=icc,
        png_chunks=chunks,
        # The item starts with the offset of the TIFF header.
        exif=exif.normalize_exif(exif_data[4 + int.from_bytes(exif_data[:4]) :]),
        xmp=None if xmp_id is None else xmp.remove_embedded_media(file.items[xmp_id].data),
    )


def list_omissions(file: ItemFile) -> list[str]:
    """Describe the items besides the primary image, its alpha, its thumbnails and its metadata."""
    image_ids = [file.primary_id, *file.find_sources(b"thmb", file.primary_id)]
    image_ids += [tile_id for item_id in image_ids for tile_id in file.find_inputs(item_id)]
    alpha_ids = [
        item_id
        for item_id, item in file.items.items()
        if (item.find_property(b"auxC") or b"")[4:].startswith(_ALPHA_URNS)
    ]
    alpha_ids += [tile_id for item_id in alpha_ids for tile_id in file.find_inputs(item_id)]
    other_ids = file.items.keys() - {*image_ids, *alpha_ids, *_find_metadata_items(file)}
    omissions = [_describe_item(file.items[item_id]) for item_id in sorted(other_ids)]
    if "a gain map" in omissions:  # The other images are its inputs.
        omissions = [omission for omission in omissions if omission != "further images"]
    for box in file.boxes:
        if box.type not in _STRUCTURAL_BOXES:
            head = bytes(box.body[:256])
            if b"c2pa" in head:
                omissions.append("C2PA content credentials")
            else:
                omissions.append("a motion video" if b"ftyp" in head else "data after the image")
    return omissions


def append_signature(data: bytes, signature: str | None) -> bytes:
    """The signature is the body of a `free` box, which decoders skip."""
    return data if signature is None else data + pack_box(b"free", pack_signature(signature))


def find_signature(file: ItemFile) -> str | None:
    return parse_signature(file.boxes[-1].body) if file.boxes[-1].type == b"free" else None


def rewrite_still(file: ItemFile, metadata: Metadata) -> bytes | None:
    """The items of `file` with other metadata; None if a part cannot be moved or cleaned."""
    file = replace_metadata_items(file, metadata)
    has_embedded_exif = any(
        item.type == b"jpeg" and exif.EXIF_PREFIX in item.data for item in file.items.values()
    )
    if (
        file.is_sequence
        or not can_pack_file(file)
        or (has_embedded_exif and _is_stripped(metadata))
    ):
        return None
    return append_signature(pack_file(file), metadata.signature)


def replace_metadata_items(file: ItemFile, metadata: Metadata) -> ItemFile:
    """Describe the primary item by `metadata`. If that is stripped, so are the other items."""
    is_stripped = _is_stripped(metadata)
    replaced_ids = _find_metadata_items(file)
    items = {
        item_id: item
        for item_id, item in file.items.items()
        if item_id not in replaced_ids and not (is_stripped and item.type in _METADATA_ITEM_TYPES)
    }
    references = [reference for reference in file.references if reference.from_id in items]
    structure = exif.get_structure(metadata.exif)
    for item_type, entry_suffix, payload in (
        (b"Exif", b"", bytes(4) + structure if ifd.has_tiff_header(structure) else None),
        (b"mime", _XMP_CONTENT_TYPE + b"\0", xmp.merge_packets(metadata)),
    ):
        if payload:
            item_id = _find_free_id(file, items)
            entry = struct.pack(">B3xHH4sx", 2, item_id, 0, item_type) + entry_suffix
            items[item_id] = Item(item_type, entry, [memoryview(payload)])
            references.append(Reference(b"cdsc", item_id, (file.primary_id,)))
    return replace(file, items=items, references=references)


def add_luminance_properties(file: ItemFile, metadata: Metadata) -> ItemFile:
    """Give the primary item the light levels and the mastering display of `metadata`."""
    properties = []
    if light_levels := metadata.png_chunks.get("cLLI"):
        nits = (min(value // 10_000, 0xFFFF) for value in struct.unpack(">II", light_levels))
        properties.append(pack_box(b"clli", struct.pack(">HH", *nits)))
    if display := metadata.png_chunks.get("mDCV"):
        properties.append(pack_box(b"mdcv", display[4:12], display[:4], display[12:]))
    if not properties:
        return file
    iprp = next(box for box in file.meta_boxes if box.type == b"iprp")
    container, associations = find_box(iprp.body, b"ipco"), bytearray(find_box(iprp.body, b"ipma"))
    # libavif lists the primary item first, with a 16-bit identifier and 8-bit property indices.
    count_offset = 10
    first_index = len(list(iterate_boxes(container))) + 1
    end = count_offset + 1 + associations[count_offset]
    associations[end:end] = range(first_index, first_index + len(properties))
    associations[count_offset] += len(properties)
    body = pack_box(b"ipco", container, *properties) + pack_box(b"ipma", bytes(associations))
    new_iprp = Box(b"iprp", memoryview(body))
    return replace(file, meta_boxes=[new_iprp if box is iprp else box for box in file.meta_boxes])


def _is_stripped(metadata: Metadata) -> bool:
    """Stripped EXIF data can still hold the orientation."""
    tags = ifd.read_directory(exif.get_structure(metadata.exif)).fields.keys()
    return not metadata.xmp and tags <= {exif.Tag.ORIENTATION}


def _find_free_id(file: ItemFile, items: dict[int, Item]) -> int:
    """Items share their identifiers with entity groups."""
    group_ids = [
        int.from_bytes(group.body[4:8])
        for box in file.meta_boxes
        if box.type == b"grpl"
        for group in iterate_boxes(box.body)
    ]
    return max([*items, *group_ids]) + 1


def _find_metadata_items(file: ItemFile) -> tuple[int | None, int | None]:
    """The identifiers of the primary item's EXIF and XMP items."""
    item_ids = [each for each in file.find_sources(b"cdsc", file.primary_id) if each in file.items]
    exif_ids = (item_id for item_id in item_ids if file.items[item_id].type == b"Exif")
    xmp_ids = (item_id for item_id in item_ids if _XMP_CONTENT_TYPE in file.items[item_id].entry)
    return next(exif_ids, None), next(xmp_ids, None)


def _describe_item(item: Item) -> str:
    auxiliary_type = item.find_property(b"auxC")
    if item.type == b"tmap" or b"gainmap" in (auxiliary_type or b""):
        return "a gain map"
    if item.type in _METADATA_ITEM_TYPES:
        return "further metadata items"
    return "a depth map or other auxiliary image" if auxiliary_type else "further images"
