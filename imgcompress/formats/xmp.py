"""XMP packets. They are edited as text, so that everything else in them stays byte for byte."""

import html
import re
from collections.abc import Mapping, Sequence

from ..image.metadata import Metadata

# The properties that describe a gain map, a video or other media stored after the main image.
_EMBEDDED_MEDIA_PROPERTIES = (
    rb"hdrgm:\w+|G?Container:Directory|G?Camera:(?:MotionPhoto|MicroVideo)\w*"
)
_EXTENSION_PROPERTY = rb"xmpNote:HasExtendedXMP"
_GPS_PROPERTY = re.compile(rb":(?:GPS)?L(?:at|ong|ongt)itude\s*[=>]|:GPSCoordinates", re.IGNORECASE)
_RDF_START = re.compile(rb"<rdf:RDF[^<>]*>")
_RDF_END = b"</rdf:RDF>"
_EMPTY_PACKET = (
    b'<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF>'
    b'</x:xmpmeta><?xpacket end="w"?>'
)
_NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}
_LIST_TYPES = {"dc:creator": "Seq", "dc:subject": "Bag"}
_LOCALIZED_PROPERTIES = ("dc:title", "dc:description", "dc:rights", "exif:UserComment")
_NON_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def has_gps_position(packet: bytes | None) -> bool:
    return bool(packet and _GPS_PROPERTY.search(packet))


def set_numbers(packet: bytes, numbers: Mapping[str, int]) -> bytes:
    """Set those integer properties in `numbers` that `packet` has, as attributes or as elements."""
    for name, number in numbers.items():
        pattern = rb"""(%b(?:\s*=\s*["']|>))\d+""" % name.encode()
        packet = re.sub(pattern, rb"\g<1>%d" % number, packet)
    return packet


def remove_embedded_media(packet: bytes) -> bytes:
    return _remove_properties(packet, _EMBEDDED_MEDIA_PROPERTIES)


def merge_packets(metadata: Metadata) -> bytes | None:
    """The standard and the extended XMP as one packet, for formats without a segment size limit."""
    extension = metadata.extended_xmp or b""
    start = _RDF_START.search(extension)
    if not metadata.xmp or not start:
        return metadata.xmp or metadata.extended_xmp
    descriptions = extension[start.end() :].partition(_RDF_END)[0]
    packet = _remove_properties(metadata.xmp, _EXTENSION_PROPERTY)
    return packet.replace(_RDF_END, descriptions + _RDF_END, 1)


def add_properties(packet: bytes | None, properties: Mapping[str, Sequence[str]]) -> bytes:
    """Add those of the text `properties` that `packet` lacks. Without a packet, create one."""
    packet = packet or _EMPTY_PACKET
    elements = "".join(
        f"<{name}>{_format_value(name, values)}</{name}>"
        for name, values in properties.items()
        if name.encode() not in packet
    )
    prefixes = sorted({name.partition(":")[0] for name in properties})
    namespaces = "".join(f' xmlns:{prefix}="{_NAMESPACES[prefix]}"' for prefix in prefixes)
    description = f'<rdf:Description rdf:about=""{namespaces}>{elements}</rdf:Description>'
    return packet.replace(_RDF_END, description.encode() + _RDF_END, 1) if elements else packet


def build_extension_reference(guid: bytes) -> bytes:
    """A standard packet that holds only the reference to the extended packet `guid`."""
    return add_properties(None, {_EXTENSION_PROPERTY.decode(): [guid.decode()]})


def find_extension_guid(packet: bytes | None) -> bytes | None:
    match = re.search(_EXTENSION_PROPERTY + rb"""(?:\s*=\s*["']|>)(\w{32})""", packet or b"")
    return match[1] if match else None


def _format_value(name: str, values: Sequence[str]) -> str:
    texts = [html.escape(_NON_XML_CHARACTERS.sub("", value)) for value in values]
    if list_type := _LIST_TYPES.get(name):
        items = "".join(f"<rdf:li>{text}</rdf:li>" for text in texts)
        return f"<rdf:{list_type}>{items}</rdf:{list_type}>"
    text = "\n".join(texts)
    if name in _LOCALIZED_PROPERTIES:
        return f'<rdf:Alt><rdf:li xml:lang="x-default">{text}</rdf:li></rdf:Alt>'
    return text


def _remove_properties(packet: bytes, name_pattern: bytes) -> bytes:
    packet = re.sub(rb"""\s(?:%b)\s*=\s*(?:"[^"<]*"|'[^'<]*')""" % name_pattern, b"", packet)
    for name in set(re.findall(rb"</(%b)>" % name_pattern, packet)):
        start_tag = re.search(rb"<%b[\s>]" % name, packet)
        if start_tag:
            _, end_tag, remainder = packet[start_tag.end() :].partition(b"</%b>" % name)
            packet = packet[: start_tag.start()] + remainder if end_tag else packet
    return packet
