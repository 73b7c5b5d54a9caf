"""Lossless coding of animation frames as GIF. Importing this loads Numba.

A pixel that equals the canvas can be coded as its color or as the transparent index, and the LZW
parse takes whichever gives the longer string.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ..image.frame_difference import pack_pixels, unpack_pixels
from ..image.picture import Picture
from ..numeric import Array, parallel
from . import _gif_lzw
from .animation_layers import Disposal
from .animation_plan import FramePlan, batch_plans, plan_frames
from .gif_container import (
    GifFrame,
    GraphicControl,
    PaletteOverflowError,
    get_min_code_size,
    pack_frame,
    split_sub_blocks,
)

_MAX_TABLE_SIZE = 256
# Shorter codes can repay a local table of up to this size, for colors that the global one has.
_MAX_OPTIONAL_TABLE_SIZE = 32
_MIN_SPARSE_FRACTION = 0.99


class _FrameJob(NamedTuple):
    """`colors` are those of the changed pixels. `global_palette` holds them all, or is None."""

    plan: FramePlan
    colors: Array
    global_palette: Array | None
    needs_transparency: bool


def encode_frames(picture: Picture) -> tuple[bytes, list[GifFrame]]:
    """The global color table, which starts with any palette of `picture`, and the coded frames."""
    global_colors = [] if picture.palette is None else pack_pixels(picture.palette).tolist()
    frames: list[GifFrame] = []
    plans = plan_frames(picture, set(Disposal), can_erase=False)
    for batch in batch_plans(plans):
        jobs = _assign_palettes(batch, global_colors)
        # Some decoders ignore all transparency unless the first frame declares it.
        if not frames and picture.has_transparency:
            jobs[0] = jobs[0]._replace(needs_transparency=True)
        frames += parallel.map_parallel(_encode_frame, jobs)
    return pack_global_table(np.array(global_colors, np.uint32), frames), frames


def pack_global_table(palette: Array, frames: list[GifFrame]) -> bytes:
    """The RGB table of packed colors, long enough for the frames' transparent indices."""
    indices = [frame.control.transparent_index or 0 for frame in frames if not frame.color_table]
    if not indices:
        return b""
    return pack_color_table(palette).ljust(3 * (max(indices) + 1), b"\0")


def pack_color_table(palette: Array) -> bytes:
    return unpack_pixels(palette, 3).tobytes()


def pack_lzw_data(codes: Array, min_code_size: int) -> bytes:
    payload = _gif_lzw.pack_codes(codes, min_code_size).tobytes()
    return bytes([min_code_size]) + split_sub_blocks(payload)


def _assign_palettes(plans: list[FramePlan], global_colors: list[int]) -> list[_FrameJob]:
    """Append to `global_colors` the new colors of each frame that it has room for."""
    color_sets = [_find_changed_colors(plan) for plan in plans]
    table = set(global_colors)
    capacity = _MAX_TABLE_SIZE - (len(global_colors) - len(table))
    for colors in color_sets:
        if len(extended_table := table.union(colors)) <= capacity:
            table = extended_table
    # With the colors of the simplest frames at low indices, those frames have short codes.
    priorities: defaultdict[int, float] = defaultdict(float)
    for colors in color_sets:
        for color in colors:
            priorities[color] -= 1 / len(colors)
    new_colors = table.difference(global_colors)
    global_colors += sorted(new_colors, key=lambda color: (priorities[color], color))
    palette = np.array(global_colors, np.uint32)
    return [
        _FrameJob(
            plan,
            np.array(colors, np.uint32),
            palette if table.issuperset(colors) else None,
            # Without a transparent index, some decoders dispose to an opaque background color.
            needs_transparency=plan.disposal == Disposal.BACKGROUND,
        )
        for plan, colors in zip(plans, color_sets, strict=True)
    ]


def _find_changed_colors(plan: FramePlan) -> list[int]:
    keys = _gif_lzw.hash_changed_colors(plan.packed.ravel(), plan.base.ravel())
    if np.count_nonzero(keys) > _MAX_TABLE_SIZE:
        raise PaletteOverflowError
    return keys[keys != 0].tolist()


def _encode_frame(job: _FrameJob) -> GifFrame:
    frame = None
    if job.global_palette is not None:
        frame = _encode_with_palette(job, job.global_palette, False, frame)
    if frame is None or len(job.colors) < _MAX_OPTIONAL_TABLE_SIZE:
        frame = _encode_with_palette(job, job.colors, True, frame)
    if frame is None:
        raise PaletteOverflowError
    return frame


def _encode_with_palette(
    job: _FrameJob, palette: Array, is_local: bool, best: GifFrame | None
) -> GifFrame | None:
    """The smallest of `best` and the codings with and without a transparent index."""
    plan = job.plan
    for symbols, alternatives, transparent_index in _list_symbol_choices(job, palette):
        symbol_count = max(int(alternatives.max()), transparent_index or 0) + 1
        min_code_size = get_min_code_size(symbol_count)
        table = pack_color_table(palette).ljust(3 * symbol_count, b"\0") if is_local else b""
        control = GraphicControl(plan.duration, plan.disposal, transparent_index)
        for defers_clear in (True, False):
            # Past the first 256, no code is shorter than a byte.
            max_length = len(best.lzw_data) + 256 if best else len(symbols) * 2
            codes = _gif_lzw.parse_longest_matches(
                symbols, alternatives, min_code_size, defers_clear, max_length
            )
            if not len(codes):
                break
            frame = GifFrame(plan.rectangle, control, table, pack_lzw_data(codes, min_code_size))
            best = min(best or frame, frame, key=lambda frame: len(pack_frame(frame)))
            if len(codes) < _gif_lzw.MAX_CODE_COUNT - (1 << min_code_size):
                break
    return best


def _list_symbol_choices(job: _FrameJob, palette: Array) -> list[tuple[Array, Array, int | None]]:
    """The preferred symbols, their alternatives and the transparent index of each coding."""
    indices = _gif_lzw.look_up_colors(job.plan.packed.ravel(), palette)
    is_unchanged = (job.plan.packed == job.plan.base).ravel()
    has_all_colors = indices.min() >= 0
    choices: list[tuple[Array, Array, int | None]] = []
    if len(job.colors) < _MAX_TABLE_SIZE and (job.needs_transparency or is_unchanged.any()):
        used_indices = set(_gif_lzw.look_up_colors(job.colors, palette).tolist())
        symbol_count = max(max(used_indices, default=0), len(used_indices)) + 1
        transparent_index = max(set(range(symbol_count)) - used_indices)
        is_codable = (indices >= 0) & (indices < 1 << get_min_code_size(symbol_count))
        alternatives = np.where(is_codable, indices.astype(np.uint8), transparent_index)
        symbols = np.where(is_unchanged, transparent_index, alternatives)
        choices.append((symbols, alternatives, transparent_index))
        # Between sparse changes, pure transparent runs grow faster than mixed strings.
        if np.count_nonzero(is_unchanged) > _MIN_SPARSE_FRACTION * len(symbols):
            choices.append((symbols, symbols, transparent_index))
    if has_all_colors and not (choices and job.needs_transparency):
        symbols = indices.astype(np.uint8)
        choices.append((symbols, symbols, None))
    return choices
