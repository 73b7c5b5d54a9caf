"""The `Reader` for GIF, and its metadata extensions."""

from io import BytesIO

from PIL.GifImagePlugin import GifImageFile

from ..image.metadata import Metadata, MetadataBlock
from ..image.picture import Picture
from . import gif_container, gif_reader, png_text, xmp
from .arrays import extract_indexed
from .codec import DecodeRequest, FileInfo
from .gif_container import APPLICATION_LABEL, COMMENT_LABEL, PLAIN_TEXT_LABEL, pack_extension
from .signature import pack_signature, parse_signature

_XMP_APPLICATION = b"\x0bXMP DataXMP"
# XMP is stored without sub-block lengths. This ramp leads a reader that expects them to the end.
_XMP_TRAILER = bytes([1, *range(255, -1, -1), 0])
_ASPECT_RATIO_OFFSET = 12
# The two values of the aspect ratio field that mean square pixels.
_SQUARE_ASPECT_RATIOS = (0, 49)


def read_info(data: bytes) -> FileInfo:
    file = gif_container.parse_file(data)
    signature, xmp_packet = None, None
    comments, blocks, omissions = [], [], []
    for label, sub_blocks, _ in file.extensions:
        if label == COMMENT_LABEL:
            comment = gif_container.join_sub_blocks(sub_blocks)
            if (comment_signature := parse_signature(comment)) is None:
                comments.append(comment)
            else:
                signature = comment_signature
        elif label == PLAIN_TEXT_LABEL:
            omissions.append("a plain text extension")
        elif sub_blocks.startswith(_XMP_APPLICATION) and sub_blocks.endswith(_XMP_TRAILER):
            xmp_packet = sub_blocks[len(_XMP_APPLICATION) : -len(_XMP_TRAILER)]
        else:
            blocks.append(MetadataBlock("gif", str(label), sub_blocks))
    if data[_ASPECT_RATIO_OFFSET] not in _SQUARE_ASPECT_RATIOS:
        omissions.append("a pixel aspect ratio")
    if data[file.end_offset :].strip(gif_container.TRAILER + b"\0\r\n "):
        omissions.append("data after the image")
    return FileInfo(
        size=(file.width, file.height),
        metadata=Metadata(xmp=xmp_packet, comments=tuple(comments), blocks=tuple(blocks)),
        omissions=tuple(omissions),
        signature=signature,
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    return gif_reader.decode_frames(gif_container.parse_file(data), request.max_pixels)


def decode_indexed(data: bytes) -> Picture | None:
    image = GifImageFile(BytesIO(data))
    image.load()
    # Pillow opens a palette that is a gray ramp in mode L.
    return extract_indexed(image.convert("P") if image.mode == "L" else image)


def rewrite_metadata(data: bytes, metadata: Metadata) -> bytes:
    file = gif_container.parse_file(data)
    parts, offset = [gif_container.MAGIC], len(gif_container.MAGIC)
    for extension in file.extensions:
        parts.append(data[offset : extension.span.start])
        offset = extension.span.stop
    parts += [data[offset : file.end_offset], pack_metadata(metadata), gif_container.TRAILER]
    return b"".join(parts)


def pack_metadata(metadata: Metadata) -> bytes:
    """The extensions for XMP, comments, uninterpreted GIF blocks and the signature."""
    parts = [pack_extension(int(block.name), block.body) for block in metadata.get_blocks("gif")]
    packet = (xmp.merge_packets(metadata) or b"").replace(b"\0", b"")
    if packet:
        parts.append(pack_extension(APPLICATION_LABEL, _XMP_APPLICATION + packet + _XMP_TRAILER))
    comments = [*metadata.comments, *png_text.format_as_comments(metadata)]
    if metadata.signature is not None:
        comments.append(pack_signature(metadata.signature))
    parts += [pack_extension(COMMENT_LABEL, gif_container.split_sub_blocks(c)) for c in comments]
    return b"".join(parts)
