"""PNG text chunks, which also carry XMP, and EXIF and IPTC data in hexadecimal form."""

import zlib

from ..image.metadata import Metadata

TEXT_CHUNKS = ("tEXt", "zTXt", "iTXt")
XMP_KEYWORD = b"XML:com.adobe.xmp"
# ImageMagick, ExifTool and GIMP store binary metadata under keywords with this prefix.
RAW_PROFILE_PREFIX = b"Raw profile type "

# Limits the memory that a small compressed chunk can claim.
_MAX_INFLATED_SIZE = 64 << 20


def get_keyword(body: bytes) -> bytes:
    return body[:80].partition(b"\0")[0]


def read_text(name: str, body: bytes) -> bytes | None:
    """The text of a chunk in UTF-8; None if the chunk is invalid."""
    payload = body.partition(b"\0")[2]
    if name == "iTXt":
        text = payload[2:].split(b"\0", 2)[-1]  # After the language and the translated keyword.
        return inflate(text) if payload.startswith(b"\x01") else text
    latin_text = inflate(payload[1:]) if name == "zTXt" else payload
    return latin_text and latin_text.decode("latin-1").encode()


def inflate(stream: bytes) -> bytes | None:
    decompressor = zlib.decompressobj()
    try:
        data = decompressor.decompress(stream, _MAX_INFLATED_SIZE)
    except zlib.error:
        return None
    return data if decompressor.eof else None


def pack_international_text(keyword: bytes, text: bytes) -> tuple[str, bytes]:
    """The name and body of an uncompressed chunk for UTF-8 `text`."""
    return "iTXt", keyword + bytes(5) + text


def pack_comment(comment: bytes) -> tuple[str, bytes]:
    text = comment.replace(b"\0", b"")
    if text.isascii() or text.decode(errors="replace").encode() != text:
        return "tEXt", b"Comment\0" + text
    return pack_international_text(b"Comment", text)


def parse_raw_profile(text: bytes | None) -> bytes | None:
    """The data in a text of the form: type, length, hexadecimal digits."""
    try:
        return bytes.fromhex((text or b"").split(maxsplit=2)[2].decode())
    except IndexError, ValueError:
        return None


def pack_raw_profile(profile_type: bytes, data: bytes) -> tuple[str, bytes]:
    text = b"\n%b\n%8d\n%b\n" % (profile_type, len(data), data.hex("\n", -36).encode())
    return "zTXt", RAW_PROFILE_PREFIX + profile_type + b"\0\0" + zlib.compress(text, 9)


def format_as_comments(metadata: Metadata) -> list[bytes]:
    """The text chunks of `metadata` as `keyword: text`, for formats that have only comments."""
    comments = []
    for _, name, body in metadata.get_blocks("png"):
        keyword = get_keyword(body)
        is_text = name in TEXT_CHUNKS and not keyword.startswith(RAW_PROFILE_PREFIX)
        if is_text and (text := read_text(name, body)):
            comments.append(text if keyword == b"Comment" else keyword + b": " + text)
    return comments
