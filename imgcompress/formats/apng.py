"""Lossless APNG writing, with a choice of rectangle, disposal and blending for each frame."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from ..image.frame_difference import (
    Rectangle,
    find_colors,
    find_indices,
    open_mask,
    pack_pixels,
    unpack_pixels,
)
from ..image.picture import Picture
from ..image.pixels import get_dtype_max
from ..numeric import Array, parallel
from . import png, png_chunks, png_scanlines
from .animation_layers import Disposal
from .animation_plan import FramePlan, batch_plans, plan_frames
from .apng_reader import FRAME_CONTROL
from .presets import FAST_SETTINGS, EncoderSettings
from .registry import EncodedFile

_MAX_PALETTE_SIZE = 256
_MAX_DELAY_TERM = 0xFFFF
# Scattered transparent pixels break LZ77 matches, so one trial keeps only squares of this size.
_KEPT_SQUARE_SIZE = 4


class _Layout(NamedTuple):
    """How pixels are stored: as indices into packed `colors`, or else as their samples."""

    colors: Array | None
    channel_count: int

    @property
    def has_transparency(self) -> bool:
        return self.channel_count % 2 == 0 if self.colors is None else not self.colors.all()

    def to_samples(self, packed: Array) -> Array:
        if self.colors is None:
            return unpack_pixels(packed, self.channel_count).copy()
        return find_indices(packed, self.colors)


class _CodedFrame(NamedTuple):
    rectangle: Rectangle
    duration: float
    disposal: Disposal
    is_blended: bool
    stream: bytes


def encode(picture: Picture, settings: EncoderSettings) -> EncodedFile:
    files = [_encode_file(picture, layout, settings) for layout in _iterate_layouts(picture)]
    return EncodedFile(min(files, key=len), picture)


def _iterate_layouts(picture: Picture) -> Iterator[_Layout]:
    """The layouts that may give the smallest file. Blending needs a transparent value."""
    channel_count = picture.colors.shape[-1]
    colors = find_colors(picture, _MAX_PALETTE_SIZE)
    if picture.palette is not None and np.isin(colors, pack_pixels(picture.palette)).all():
        colors = pack_pixels(picture.palette)
    with_alpha = _Layout(None, channel_count + channel_count % 2)
    if len(colors) > _MAX_PALETTE_SIZE or picture.colors.dtype != np.uint8:
        yield with_alpha
        if channel_count % 2:
            yield _Layout(None, channel_count)
        return
    if not colors.all():
        yield _Layout(colors, 4)
        return
    if len(colors) < _MAX_PALETTE_SIZE:
        # At index 0 the tRNS chunk is shortest, but a given palette keeps its indices.
        yield _Layout(np.insert(colors, 0 if picture.palette is None else len(colors), 0), 4)
    elif picture.palette is None:
        yield with_alpha
    if len(colors) == 1 << png.get_index_bit_depth(len(colors)):
        yield _Layout(colors, 4)


def _encode_file(picture: Picture, layout: _Layout, settings: EncoderSettings) -> bytes:
    assert picture.animation is not None
    header = replace(
        picture.first_frame,
        samples=layout.to_samples(pack_pixels(picture.pixels)),
        palette=None if layout.colors is None else unpack_pixels(layout.colors),
    )
    depth = png.list_bit_depths(header, settings)[-1]
    disposals = set(Disposal)
    # Pillow disposes an indexed frame to index 0, whatever its color.
    if layout.colors is not None and layout.colors[0]:
        disposals.remove(Disposal.BACKGROUND)
    frames: list[_CodedFrame] = []
    for batch in batch_plans(plan_frames(picture, disposals, can_erase=True)):
        frames += parallel.map_parallel(partial(_encode_frame, layout, depth, settings), batch)
    control = struct.pack(">II", len(frames), picture.animation.loop_count)
    chunks = [png_chunks.pack_chunk("acTL", control)]
    chunks += [_pack_frame(frame_index, frame) for frame_index, frame in enumerate(frames)]
    return png.pack_file(header, depth, b"".join(chunks))


def _encode_frame(
    layout: _Layout, depth: int, settings: EncoderSettings, plan: FramePlan
) -> _CodedFrame:
    samples = layout.to_samples(plan.packed)
    candidates = [samples]
    is_unchanged = plan.packed == plan.base
    if layout.has_transparency and plan.base.any() and is_unchanged.any():
        alpha = unpack_pixels(plan.packed)[..., 3]
        is_opaque = alpha == get_dtype_max(alpha.dtype)
        # Blending can only replace a pixel with an opaque one.
        if (is_unchanged | is_opaque).all():
            for is_kept in (is_unchanged, open_mask(is_unchanged, _KEPT_SQUARE_SIZE) | ~is_opaque):
                candidates.append(samples.copy())
                candidates[-1][is_kept] = layout.to_samples(np.zeros(1, plan.packed.dtype))
    trial_settings = replace(FAST_SETTINGS, is_parsed=settings.is_parsed)
    best = samples
    if len(candidates) > 1:
        best = min(candidates, key=lambda c: len(png_scanlines.compress(c, depth, trial_settings)))
    is_blended, stream = best is not samples, png_scanlines.compress(best, depth, settings)
    return _CodedFrame(plan.rectangle, plan.duration, plan.disposal, is_blended, stream)


def _pack_frame(frame_index: int, frame: _CodedFrame) -> bytes:
    seconds = min(Fraction(frame.duration) / 1000, Fraction(_MAX_DELAY_TERM))
    delay = seconds.limit_denominator(int(_MAX_DELAY_TERM / max(float(seconds), 1)))
    top, left, bottom, right = frame.rectangle
    sequence_number = max(2 * frame_index - 1, 0)
    control = FRAME_CONTROL.pack(
        sequence_number,
        *(right - left, bottom - top, left, top),
        *delay.as_integer_ratio(),
        frame.disposal,
        frame.is_blended,
    )
    if frame_index == 0:
        image = png_chunks.pack_chunk("IDAT", frame.stream)
    else:
        image = png_chunks.pack_chunk("fdAT", struct.pack(">I", sequence_number + 1) + frame.stream)
    return png_chunks.pack_chunk("fcTL", control) + image
