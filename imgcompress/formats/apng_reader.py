"""Streaming decoding of APNG frames. Each frame is decoded as a still PNG."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np

from ..errors import CorruptFileError
from ..image.frame_difference import Rectangle, pack_pixels
from ..image.metadata import Source
from ..image.picture import Picture
from ..numeric import Array
from . import png_chunks
from .animation_layers import Disposal, Layer, check_animation_size, composite_layers

# Sequence number, width, height, left, top, delay numerator and denominator, disposal, blending.
FRAME_CONTROL = struct.Struct(">5I2H2B")

_DEFAULT_DELAY_DENOMINATOR = 100
# ffmpeg writes this to a pipe, where it cannot go back to the header.
_UNKNOWN_FRAME_COUNT = 0xFFFFFFFF


def decode_frames(data: bytes, max_pixels: int) -> Picture | None:
    """The frames that browsers show, without metadata; None for a PNG that has none."""
    headers: dict[str, bytes] = {}
    frames: list[tuple[memoryview, list[memoryview]]] = []
    omissions: tuple[str, ...] = ()
    for name, body in png_chunks.iterate_chunks(data):
        if name == "IDAT" and "acTL" not in headers:
            return None
        if name in ("IHDR", "PLTE", "tRNS", "acTL"):
            headers.setdefault(name, bytes(body))
        elif name == "fcTL":
            frames.append((body, []))
        elif name == "IDAT" and not frames:
            omissions = ("a default image that is not part of the animation",)
        elif name in ("IDAT", "fdAT") and frames:
            frames[-1][1].append(body[4:] if name == "fdAT" else body)
    try:
        width, height = struct.unpack_from(">II", headers["IHDR"])
        frame_count, loop_count = struct.unpack(">II", headers["acTL"])
        if frame_count == _UNKNOWN_FRAME_COUNT:
            frame_count = len(frames)
        check_animation_size(frame_count, width * height, max_pixels)
        layers = [_create_layer(headers, *frame) for frame in frames[:frame_count]]
    except (KeyError, ValueError, struct.error) as error:
        raise CorruptFileError("the APNG has a truncated or damaged control chunk") from error
    if not frame_count:
        return None
    if len(layers) < frame_count:
        raise CorruptFileError(f"the APNG is truncated: {len(layers)} of {frame_count} frames")
    screen = Rectangle(0, 0, height, width)
    if any(not layer.rectangle.area or screen.union(layer.rectangle) != screen for layer in layers):
        raise CorruptFileError("the APNG is damaged: a frame is empty or outside the canvas")
    picture = composite_layers(layers, height, width, loop_count)
    return replace(picture, source=Source(omissions=omissions))


def _create_layer(headers: dict[str, bytes], control: memoryview, parts: list[memoryview]) -> Layer:
    _, width, height, left, top, numerator, denominator, disposal, blending = FRAME_CONTROL.unpack(
        control
    )
    color_type = headers["IHDR"][9:10]
    has_alpha = "tRNS" in headers or color_type in (b"\4", b"\6")
    return Layer(
        Rectangle(top, left, top + height, left + width),
        1000 * numerator / (denominator or _DEFAULT_DELAY_DENOMINATOR),
        Disposal(disposal),
        # Without alpha both operations are the same, and a blended layer cannot clear a pixel.
        is_blended=bool(blending) or not has_alpha,
        decode=partial(_decode_layer, headers, control[4:12], parts),
    )


def _decode_layer(
    headers: dict[str, bytes], size: memoryview, parts: Sequence[memoryview]
) -> Array:
    bodies = {"IHDR": bytes(size) + headers["IHDR"][8:]}
    bodies |= {name: headers[name] for name in ("PLTE", "tRNS") if name in headers}
    bodies |= {"IDAT": b"".join(parts), "IEND": b""}
    chunks = b"".join(png_chunks.pack_chunk(name, body) for name, body in bodies.items())
    return pack_pixels(np.atleast_3d(imagecodecs.png_decode(png_chunks.SIGNATURE + chunks)))
