"""The lossless GIF encoder, for stills and animations."""

import numpy as np
from PIL import Image

from ..image.frame_difference import Rectangle
from ..image.frame_timing import round_durations
from ..image.picture import Picture
from ..image.pixels import to_rgba
from . import gif_container, gif_info
from .gif_container import GifFile, GifFrame, GraphicControl
from .presets import EncoderSettings
from .registry import EncodedFile

# Browsers show a frame with a shorter delay for 100 ms.
_MIN_DURATION = 20


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    """A lossless GIF of an indexed still, or of an animation whose frames fit color tables."""
    if picture.animation is None and picture.palette is not None:
        return EncodedFile(pack_file(picture, *_encode_still(picture)), picture)
    from .gif_writer import encode_frames

    picture = retime_frames(picture)
    return EncodedFile(pack_file(picture, *encode_frames(picture)), picture)


def retime_frames(picture: Picture) -> Picture:
    """`picture` with the delays that GIF can store and that browsers obey."""
    return round_durations(picture, gif_container.DELAY_TICK, _MIN_DURATION)


def pack_file(picture: Picture, color_table: bytes, frames: list[GifFrame]) -> bytes:
    """A GIF with the size, loop count and metadata of `picture`, around coded `frames`."""
    loop_count = picture.animation.loop_count if picture.animation else 1
    file = GifFile(picture.width, picture.height, color_table, loop_count, frames)
    return gif_container.pack_file(file, gif_info.pack_metadata(picture.metadata))


def _encode_still(picture: Picture) -> tuple[bytes, list[GifFrame]]:
    """Pillow's LZW encoder codes one frame in less time than Numba takes to load."""
    assert picture.palette is not None
    rgba = to_rgba(picture.palette)
    transparent_indices = np.flatnonzero(rgba[:, 3] == 0).tolist()
    indices, control = picture.samples, GraphicControl()
    if transparent_indices:
        # GIF has one transparent index, and a palette may have several transparent entries.
        control = GraphicControl(transparent_index=transparent_indices[0])
        indices = np.where(rgba[:, 3] == 0, transparent_indices[0], np.arange(len(rgba)))
        indices = indices.astype(np.uint8).take(picture.samples)
    min_code_size = gif_container.get_min_code_size(len(rgba))
    sub_blocks = Image.fromarray(indices).tobytes("gif", "L", min_code_size)
    lzw_data = bytes([min_code_size]) + sub_blocks + b"\0"
    frame = GifFrame(Rectangle(0, 0, *indices.shape), control, b"", lzw_data)
    return rgba[:, :3].tobytes(), [frame]
