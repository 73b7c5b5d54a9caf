"""The classification of TIFF tags, and their conversion to EXIF data."""

from ..image.metadata import Metadata
from . import exif, ifd, photoshop
from .exif import Tag
from .ifd import Directory, Field, FieldType
from .signature import parse_signature

IMAGE_DESCRIPTION = 270
IPTC = 33723
PHOTOSHOP_RESOURCES = 34377
ICC_PROFILE = 34675
# Software, HostComputer, PageName and DocumentName. The first that is free holds the signature.
SIGNATURE_TAGS = (305, 316, 285, 269)
# Tags that stay valid for other pixel data: names, camera, date, resolution, position, page number,
# chromaticities, rating, copyright, EXIF, GPS, the Windows properties and PrintIM.
DESCRIPTIVE_TAGS = frozenset(
    {*SIGNATURE_TAGS, 11, 270, 271, 272, 274, 282, 283, 286, 287, 296, 297, 306, 315, 318, 319}
    | {18246, 18249, 33432, 34665, 34853, *range(40091, 40096), 50341}
)
# Tags that describe the stored encoding.
_LAYOUT_TAGS = frozenset(
    {*range(254, 260), *range(262, 267), 273, *range(277, 282), 284, 292, 293, 317, 320, 321}
    | {*range(322, 329), 330, *range(332, 342), 346, 347, *range(512, 522), *range(529, 533)}
    | {32995, 32996, 32997, 32998}
)
INTERPRETED_TAGS = frozenset({Tag.XMP, IPTC, PHOTOSHOP_RESOURCES, ICC_PROFILE})
_OMISSION_NAMES = {
    **dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113), "GeoTIFF tags"),
    **dict.fromkeys((50838, 50839), "ImageJ metadata"),
    37724: "Photoshop layers",
    52545: "C2PA content credentials",
}
_POINTER_TAGS = (Tag.EXIF_IFD, Tag.GPS_IFD, Tag.INTEROPERABILITY_IFD)
# These maker notes have no offsets into the enclosing file, so they can be moved.
_RELOCATABLE_MAKER_NOTES = (b"Nikon\0\x02", b"FUJIFILM", b"Apple iOS", b"OLYMPUS\0", b"OM SYSTEM")
# Any other maker note keeps its offset, by padding, if the result still fits in a JPEG segment.
_MAX_MAKER_NOTE_END = 60_000


def read_metadata(data: bytes, directory: Directory) -> Metadata:
    resources = photoshop.join_iptc(
        directory.get_bytes(IPTC) or b"", directory.get_bytes(PHOTOSHOP_RESOURCES) or b""
    )
    return Metadata(
        icc=directory.get_bytes(ICC_PROFILE),
        dpi=exif.read_dpi(directory),
        exif=_build_exif(data, directory),
        xmp=(directory.get_bytes(Tag.XMP) or b"").rstrip(b"\0") or None,
        photoshop_resources=resources or None,
    )


def find_signature(directory: Directory) -> str | None:
    signatures = (parse_signature(directory.get_bytes(tag) or b"") for tag in SIGNATURE_TAGS)
    return next((signature for signature in signatures if signature is not None), None)


def list_omissions(data: bytes, directory: Directory) -> list[str]:
    other_tags = directory.fields.keys() - DESCRIPTIVE_TAGS - _LAYOUT_TAGS - INTERPRETED_TAGS
    omissions = [_OMISSION_NAMES.get(tag, f"TIFF tag {tag}") for tag in sorted(other_tags)]
    maker_note = _find_offset_dependent_maker_note(data, directory)
    if maker_note and not _can_keep_offset(maker_note):
        omissions.append("a maker note that cannot be moved")
    return omissions


def _build_exif(data: bytes, directory: Directory) -> bytes | None:
    """Copy the descriptive tags, and the directories that they point to, into a new structure."""
    fields = {
        tag: field
        for tag, field in directory.fields.items()
        if tag in DESCRIPTIVE_TAGS and not _is_encoder_text(tag, field)
    }
    if fields.keys() <= {Tag.X_RESOLUTION, Tag.Y_RESOLUTION, Tag.RESOLUTION_UNIT, Tag.ORIENTATION}:
        return None
    buffer = bytearray(8)
    stored_offsets: dict[int, int] = {}
    maker_note = _find_offset_dependent_maker_note(data, directory)
    if maker_note and _can_keep_offset(maker_note):
        buffer = buffer.ljust(maker_note.value_offset, b"\0") + maker_note.value
        stored_offsets[Tag.MAKER_NOTE] = maker_note.value_offset

    def copy_directory(source: Directory, depth: int) -> int:
        fields = {tag: field for tag, field in source.fields.items() if tag not in _POINTER_TAGS}
        for tag in _POINTER_TAGS if depth < 2 else ():
            if (child := ifd.read_directory(data, source.get_number(tag))).fields:
                offset = copy_directory(child, depth + 1)
                fields[tag] = ifd.make_field(source.byte_order, FieldType.LONG, [offset])
        return ifd.append_directory(buffer, source.byte_order, fields, stored_offsets)

    first_offset = copy_directory(Directory(directory.byte_order, fields), 0)
    buffer[:8] = ifd.pack_header(directory.byte_order, first_offset)
    return exif.EXIF_PREFIX + buffer


def _is_encoder_text(tag: int, field: Field) -> bool:
    """Whether the field is our signature, or tifffile's record of the array shape."""
    if tag == IMAGE_DESCRIPTION:
        text = bytes(field.value)
        return text.startswith(b'{"shape": [') and text.count(b":") == 1
    return tag in SIGNATURE_TAGS and parse_signature(field.value) is not None


def _find_offset_dependent_maker_note(data: bytes, directory: Directory) -> Field | None:
    field = ifd.read_directory(data, directory.get_number(Tag.EXIF_IFD)).fields.get(Tag.MAKER_NOTE)
    if field is None or bytes(field.value[:16]).startswith(_RELOCATABLE_MAKER_NOTES):
        return None
    return field


def _can_keep_offset(maker_note: Field) -> bool:
    return 8 <= maker_note.value_offset <= _MAX_MAKER_NOTE_END - len(maker_note.value)
