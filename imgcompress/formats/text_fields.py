"""Conversion of IPTC fields, comments and PNG text to XMP, for formats that store only that."""

from collections import defaultdict
from dataclasses import replace

from ..image.metadata import Metadata
from . import photoshop, png_text, xmp

# The mapping of the IPTC Core schema, by dataset number.
_IPTC_PROPERTIES = {
    5: "dc:title",
    25: "dc:subject",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    95: "photoshop:State",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
_PNG_PROPERTIES = {
    b"Title": "dc:title",
    b"Author": "dc:creator",
    b"Description": "dc:description",
    b"Copyright": "dc:rights",
}
_COMMENT_PROPERTY = "exif:UserComment"


def move_text_to_xmp(metadata: Metadata) -> Metadata:
    """A property that the XMP data already has takes precedence."""
    properties = defaultdict(list)
    for number, value in photoshop.iterate_iptc_fields(metadata.photoshop_resources or b""):
        if number in _IPTC_PROPERTIES:
            properties[_IPTC_PROPERTIES[number]].append(_decode_text(value))
    for comment in (*png_text.format_as_comments(metadata), *metadata.comments):
        keyword, _, text = comment.partition(b": ")
        if keyword in _PNG_PROPERTIES:
            properties[_PNG_PROPERTIES[keyword]].append(_decode_text(text))
        else:
            properties[_COMMENT_PROPERTY].append(_decode_text(comment))
    if not properties:
        return metadata
    packet = xmp.add_properties(xmp.merge_packets(metadata), properties)
    return replace(metadata, xmp=packet, extended_xmp=None, photoshop_resources=None, comments=())


def _decode_text(text: bytes) -> str:
    """IPTC fields and comments rarely declare their encoding."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")
