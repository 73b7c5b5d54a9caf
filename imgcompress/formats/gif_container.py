"""The block structure of GIF89a: parsing without decoding, and packing."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import CorruptFileError, ImgcompressError
from ..image.frame_difference import Rectangle
from .animation_layers import MAX_FRAME_COUNT, Disposal

PLAIN_TEXT_LABEL = 0x01
COMMENT_LABEL = 0xFE
APPLICATION_LABEL = 0xFF
MAGIC = b"GIF89a"
TRAILER = b";"
# A delay is a 16-bit count of these milliseconds.
DELAY_TICK = 10

_CONTROL_LABEL = 0xF9
_EXTENSION_INTRODUCER = 0x21
_IMAGE_SEPARATOR = 0x2C
_LOOP_APPLICATIONS = (b"\x0bNETSCAPE2.0", b"\x0bANIMEXTS1.0")
_HAS_COLOR_TABLE = 0x80
_IS_INTERLACED = 0x40
_MAX_SUB_BLOCK_LENGTH = 255
# Browsers also accept 4 for "restore to previous", which some early encoders wrote.
_DISPOSALS = {2: Disposal.BACKGROUND, 3: Disposal.PREVIOUS, 4: Disposal.PREVIOUS}


class PaletteOverflowError(ImgcompressError):
    """A frame changes pixels to more colors than a color table holds."""

    def __init__(self) -> None:
        super().__init__("a frame has more colors than GIF can hold; quantize with format='gif'")


class GraphicControl(NamedTuple):
    """`delay` is in milliseconds."""

    delay: float = 0
    disposal: Disposal = Disposal.NONE
    transparent_index: int | None = None


class GifFrame(NamedTuple):
    """`color_table` is RGB, and empty if the frame uses the global one.

    `lzw_data` is the minimum code size, the sub-blocks and their terminator.
    """

    rectangle: Rectangle
    control: GraphicControl
    color_table: bytes
    lzw_data: bytes | memoryview
    is_interlaced: bool = False


class Extension(NamedTuple):
    """An extension that does not affect playback. `span` is its position in the file."""

    label: int
    sub_blocks: bytes
    span: slice


@dataclass
class GifFile:
    """`loop_count` is the number of plays, and 0 for no end. `end_offset` is the trailer's."""

    width: int
    height: int
    color_table: bytes
    loop_count: int = 1
    frames: list[GifFrame] = field(default_factory=list)
    extensions: list[Extension] = field(default_factory=list)
    end_offset: int = 0


def parse_file(data: bytes) -> GifFile:
    """Parse up to the trailer, or to one frame beyond the frame limit."""
    try:
        file = _parse_blocks(memoryview(data))
    except (IndexError, struct.error) as error:
        raise CorruptFileError("the GIF is truncated") from error
    if not file.frames:
        raise CorruptFileError("the GIF is truncated or damaged: it has no frame")
    # As in browsers, the canvas grows to hold the first frame.
    file.height = max(file.height, file.frames[0].rectangle.bottom)
    file.width = max(file.width, file.frames[0].rectangle.right)
    if not file.height * file.width:
        raise CorruptFileError(f"the GIF is damaged: its size is {file.width}x{file.height}")
    return file


def join_sub_blocks(sub_blocks: bytes) -> bytes:
    parts, offset = [], 0
    while length := sub_blocks[offset]:
        parts.append(sub_blocks[offset + 1 : offset + 1 + length])
        offset += 1 + length
    return b"".join(parts)


def split_sub_blocks(payload: bytes) -> bytes:
    """`payload` as sub-blocks, with their terminator."""
    offsets = range(0, len(payload), _MAX_SUB_BLOCK_LENGTH)
    parts = (payload[offset : offset + _MAX_SUB_BLOCK_LENGTH] for offset in offsets)
    return b"".join(bytes([len(part)]) + part for part in parts) + b"\0"


def pack_extension(label: int, sub_blocks: bytes) -> bytes:
    return bytes([_EXTENSION_INTRODUCER, label]) + sub_blocks


def pack_file(file: GifFile, extensions: bytes) -> bytes:
    """`extensions` are packed, and follow the last frame."""
    table_flags, color_table = _pack_color_table(file.color_table)
    background_index = file.frames[0].control.transparent_index or 0
    if 3 * background_index >= len(color_table):
        background_index = 0
    screen = struct.pack("<HHBBB", file.width, file.height, table_flags | 0x70, background_index, 0)
    parts = [MAGIC, screen, color_table]
    if file.loop_count != 1:
        # GIF counts the repeats after the first play.
        repeat_count = min(max(file.loop_count - 1, 0), 0xFFFF)
        body = _LOOP_APPLICATIONS[0] + struct.pack("<BBHB", 3, 1, repeat_count, 0)
        parts.append(pack_extension(APPLICATION_LABEL, body))
    return b"".join([*parts, *map(pack_frame, file.frames), extensions, TRAILER])


def pack_frame(frame: GifFrame) -> bytes:
    parts = []
    if frame.control != GraphicControl():
        delay, disposal, transparent_index = frame.control
        flags = (disposal + 1) << 2 | (transparent_index is not None)
        tick_count = min(round(delay / DELAY_TICK), 0xFFFF)
        body = struct.pack("<BBHBB", 4, flags, tick_count, transparent_index or 0, 0)
        parts.append(pack_extension(_CONTROL_LABEL, body))
    top, left, bottom, right = frame.rectangle
    flags, color_table = _pack_color_table(frame.color_table)
    descriptor = (_IMAGE_SEPARATOR, left, top, right - left, bottom - top, flags)
    return b"".join([*parts, struct.pack("<B4HB", *descriptor), color_table, frame.lzw_data])


def get_min_code_size(symbol_count: int) -> int:
    """The bits of an LZW symbol. GIF requires at least 2."""
    return max((symbol_count - 1).bit_length(), 2)


def _pack_color_table(colors: bytes) -> tuple[int, bytes]:
    """The descriptor flags, and the table padded to a power of two."""
    if not colors:
        return 0, b""
    bit_count = max((len(colors) // 3 - 1).bit_length(), 1)
    return _HAS_COLOR_TABLE | bit_count - 1, colors.ljust(3 << bit_count, b"\0")


def _parse_blocks(data: memoryview) -> GifFile:
    width, height, flags = struct.unpack_from("<HHB", data, 6)
    color_table, offset = _read_color_table(data, 13, flags)
    file, control = GifFile(width, height, color_table), GraphicControl()
    while offset < len(data) and len(file.frames) <= MAX_FRAME_COUNT:
        start = offset
        if data[start] == _IMAGE_SEPARATOR:
            left, top, width, height, flags = struct.unpack_from("<4HB", data, start + 1)
            color_table, lzw_offset = _read_color_table(data, start + 10, flags)
            offset = _skip_sub_blocks(data, lzw_offset + 1)
            rectangle = Rectangle(top, left, top + height, left + width)
            lzw_data, is_interlaced = data[lzw_offset:offset], bool(flags & _IS_INTERLACED)
            file.frames.append(GifFrame(rectangle, control, color_table, lzw_data, is_interlaced))
            control = GraphicControl()
        elif data[start] == _EXTENSION_INTRODUCER:
            offset = _skip_sub_blocks(data, start + 2)
            label, body = data[start + 1], bytes(data[start + 2 : offset])
            if label == _CONTROL_LABEL:
                flags, tick_count, index = struct.unpack_from("<BHB", body, 1)
                disposal = _DISPOSALS.get(flags >> 2 & 7, Disposal.NONE)
                transparent_index = index if flags & 1 else None
                control = GraphicControl(DELAY_TICK * tick_count, disposal, transparent_index)
            elif body[:12] in _LOOP_APPLICATIONS and body[12:14] == b"\3\1":
                repeat_count = int.from_bytes(body[14:16], "little")
                file.loop_count = repeat_count + 1 if repeat_count else 0
            else:
                file.extensions.append(Extension(label, body, slice(start, offset)))
        else:
            break  # Browsers treat any other byte as the trailer.
    file.end_offset = offset
    return file


def _read_color_table(data: memoryview, offset: int, flags: int) -> tuple[bytes, int]:
    """The table, and the offset after it."""
    end = offset + (6 << (flags & 7) if flags & _HAS_COLOR_TABLE else 0)
    return bytes(data[offset:end]), end


def _skip_sub_blocks(data: memoryview, offset: int) -> int:
    while length := data[offset]:
        offset += 1 + length
    return offset + 1
