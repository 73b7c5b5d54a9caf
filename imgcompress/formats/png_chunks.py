"""The PNG container: its chunks, and those of them that hold metadata."""

import struct
import zlib
from collections.abc import Iterator, Mapping

from ..image.metadata import Metadata, MetadataBlock
from . import exif, ifd, photoshop, png_text, xmp
from .signature import SIGNATURE_TAG

SIGNATURE = b"\x89PNG\r\n\x1a\n"
IMAGE_CHUNKS = ("IHDR", "PLTE", "tRNS", "IDAT", "IEND", "acTL", "fcTL", "fdAT")

# The chunks in `Metadata.png_chunks`, with the size of their bodies.
_BODY_SIZES = {"cICP": 4, "sRGB": 1, "gAMA": 4, "cHRM": 32, "mDCV": 24, "cLLI": 8, "pHYs": 9}
_METERS_PER_INCH = 0.0254
# Hints that are valid only for the stored encoding, and whose removal loses no content.
_ENCODING_HINTS = ("bKGD", "sBIT", "hIST", "sPLT", "iDOT", "orNT")
# Chunks that are not marked as safe to copy, but stay valid when the pixels are recompressed.
_COPYABLE_CHUNKS = ("tIME", "sCAL", "pCAL", "sTER")
_OMISSION_NAMES = {
    "caBX": "C2PA content credentials",
    "gmAP": "a gain map",
    "gdAT": "a gain map",
    "mkBT": "Fireworks layers",
}
# The `Metadata` field that each text keyword fills.
_TEXT_FIELDS = {
    png_text.XMP_KEYWORD: "xmp",
    png_text.RAW_PROFILE_PREFIX + b"xmp": "xmp",
    png_text.RAW_PROFILE_PREFIX + b"exif": "exif",
    png_text.RAW_PROFILE_PREFIX + b"APP1": "exif",
    png_text.RAW_PROFILE_PREFIX + b"iptc": "photoshop_resources",
    png_text.RAW_PROFILE_PREFIX + b"8bim": "photoshop_resources",
}


def pack_chunk(name: str, body: bytes | memoryview = b"") -> bytes:
    tag = name.encode("latin-1")
    checksum = zlib.crc32(body, zlib.crc32(tag))
    return b"".join([struct.pack(">I", len(body)), tag, body, struct.pack(">I", checksum)])


def iterate_chunks(data: bytes) -> Iterator[tuple[str, memoryview]]:
    """The name and body of each chunk of a PNG file."""
    return ((name, chunk[8:-4]) for name, chunk in iterate_raw_chunks(data))


def iterate_raw_chunks(data: bytes) -> Iterator[tuple[str, memoryview]]:
    """The name of each chunk, and the chunk with its length, type and checksum fields."""
    view, offset, name = memoryview(data), len(SIGNATURE), ""
    while name != "IEND" and offset + 12 <= len(data):
        length, tag = struct.unpack_from(">I4s", data, offset)
        name = tag.decode("latin-1")
        yield name, view[offset : offset + length + 12]
        offset += length + 12


def list_ancillary_chunks(data: bytes) -> list[tuple[str, bytes]]:
    """The chunks besides `IMAGE_CHUNKS`. Viewers ignore those with a wrong checksum."""
    return [
        (name, bytes(chunk[8:-4]))
        for name, chunk in iterate_raw_chunks(data)
        if name not in IMAGE_CHUNKS and zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
    ]


def filter_valid_chunks(bodies: Mapping[str, bytes | memoryview]) -> dict[str, bytes]:
    """Those of `bodies` that describe the color space or pixel aspect, and have the right size."""
    return {
        name: bytes(body) for name, body in bodies.items() if len(body) == _BODY_SIZES.get(name)
    }


def read_metadata(chunks: list[tuple[str, bytes]]) -> Metadata:
    first_bodies = dict(reversed(chunks))
    fields = {"exif": first_bodies.get("eXIf")}
    blocks = []
    for name, body in chunks:
        field = (
            _TEXT_FIELDS.get(png_text.get_keyword(body)) if name in png_text.TEXT_CHUNKS else None
        )
        if field and not fields.get(field) and (value := _read_text_field(name, body, field)):
            fields[field] = value
        elif not _is_interpreted(name) and _is_safe_to_copy(name):
            blocks.append(MetadataBlock("png", name, body))
    valid_chunks = filter_valid_chunks({name: first_bodies[name] for name, _ in chunks})
    x_density, y_density, unit = struct.unpack(">IIB", valid_chunks.get("pHYs", bytes(9)))
    has_dpi = unit == 1 and x_density and y_density
    return Metadata(
        icc=read_profile(first_bodies.get("iCCP", b"")),
        png_chunks=valid_chunks,
        dpi=(x_density * _METERS_PER_INCH, y_density * _METERS_PER_INCH) if has_dpi else None,
        exif=exif.normalize_exif(fields["exif"]),
        xmp=fields.get("xmp"),
        photoshop_resources=fields.get("photoshop_resources"),
        blocks=tuple(blocks),
    )


def read_profile(body: bytes) -> bytes | None:
    """The ICC profile in an iCCP chunk, which follows its name and the compression method."""
    return png_text.inflate(body.partition(b"\0")[2][1:])


def list_omissions(chunks: list[tuple[str, bytes]]) -> list[str]:
    """Describe the chunks that an encoder must not copy to other image data."""
    return [
        _OMISSION_NAMES.get(name, f"an unknown {name!r} chunk")
        for name, _ in chunks
        if not (_is_interpreted(name) or _is_safe_to_copy(name))
    ]


def pack_metadata(metadata: Metadata) -> bytes:
    """The chunks that follow the header."""
    bodies = dict(metadata.png_chunks)
    if metadata.icc:
        bodies.pop("sRGB", None)  # A PNG may have only one of the two.
        bodies["iCCP"] = b"ICC\0\0" + zlib.compress(metadata.icc, 9)
    density = [round(value / _METERS_PER_INCH) for value in metadata.dpi or ()]
    if density and max(density) < 1 << 31:
        bodies["pHYs"] = struct.pack(">IIB", *density, 1)
    if ifd.has_tiff_header(structure := exif.get_structure(metadata.exif)):
        bodies["eXIf"] = structure
    chunks = list(bodies.items())
    if metadata.signature is not None:
        chunks.insert(0, (SIGNATURE_TAG, metadata.signature.encode("ascii")))
    if packet := xmp.merge_packets(metadata):
        chunks.append(png_text.pack_international_text(png_text.XMP_KEYWORD, packet))
    if metadata.photoshop_resources:
        chunks.append(png_text.pack_raw_profile(b"iptc", metadata.photoshop_resources))
    chunks += map(png_text.pack_comment, metadata.comments)
    chunks += [(block.name, block.body) for block in metadata.get_blocks("png")]
    return b"".join(pack_chunk(name, body) for name, body in chunks)


def _is_interpreted(name: str) -> bool:
    return name in (*_BODY_SIZES, *_ENCODING_HINTS, "iCCP", "eXIf", SIGNATURE_TAG)


def _is_safe_to_copy(name: str) -> bool:
    """Lowercase letters mark a chunk as ancillary (the first) and as safe to copy (the last)."""
    return name in _COPYABLE_CHUNKS or (name[0].islower() and name[-1].islower())


def _read_text_field(name: str, body: bytes, field: str) -> bytes | None:
    text = png_text.read_text(name, body)
    if not body.startswith(png_text.RAW_PROFILE_PREFIX):
        return text
    data = png_text.parse_raw_profile(text)
    if data and field == "photoshop_resources" and not data.startswith(b"8BIM"):
        return photoshop.join_iptc(data)
    return data
