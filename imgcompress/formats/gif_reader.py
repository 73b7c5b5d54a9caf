"""Streaming decoding of GIF frames. Pillow decodes the LZW data, but composites it wrongly."""

from functools import partial

import numpy as np
from PIL import Image

from ..image.frame_difference import pack_pixels
from ..image.picture import Picture, check_pixel_count
from ..numeric import Array
from .animation_layers import Layer, check_animation_size, composite_layers
from .gif_container import GifFile, GifFrame


def decode_frames(file: GifFile, max_pixels: int) -> Picture:
    """The still or animation that browsers show, without metadata."""
    check_animation_size(len(file.frames), file.width * file.height, max_pixels)
    check_pixel_count(max(frame.rectangle.area for frame in file.frames), max_pixels)
    layers = [
        Layer(
            frame.rectangle,
            frame.control.delay,
            frame.control.disposal,
            is_blended=True,
            decode=partial(_decode_layer, frame, file.color_table),
        )
        for frame in file.frames
    ]
    return composite_layers(layers, file.height, file.width, file.loop_count)


def _decode_layer(frame: GifFrame, global_table: bytes) -> Array:
    # An index beyond the color table is opaque black.
    colors = np.frombuffer((frame.color_table or global_table).ljust(3 * 256, b"\0"), np.uint8)
    palette = pack_pixels(colors.reshape(256, 3))
    if frame.control.transparent_index is not None:
        palette[frame.control.transparent_index] = 0
    top, left, bottom, right = frame.rectangle
    decoder_arguments = (frame.lzw_data[0], frame.is_interlaced, -1)
    size, sub_blocks = (right - left, bottom - top), bytes(frame.lzw_data[1:])
    indices = np.asarray(Image.frombytes("L", size, sub_blocks, "gif", decoder_arguments))
    return palette.take(indices.reshape(size[::-1]), mode="clip")
