"""Files for quantized frames."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...formats import gif, gif_container, gif_reader
from ...formats.animation_plan import MAX_MERGED_DURATION
from ...formats.gif_container import GifFrame
from ...formats.presets import EncoderSettings
from ...formats.registry import EncodedFile
from ...formats.write import encode_picture, rewrite_metadata
from ...image.frame_difference import (
    Patch,
    PatchSource,
    find_colors,
    get_durations,
    get_patch_source,
    pack_pixels,
    unpack_pixels,
    with_patches,
)
from ...image.frame_spool import PatchSpool
from ...image.frame_timing import align_frames
from ...image.picture import Picture
from ...numeric import Array
from ..encoding import match_input_channels
from .lossy import CodedFrame


class QuantizedFrames(NamedTuple):
    """A `picture` that is not indexed. A file must hold all of `required_colors`, which is K×4.

    `is_exact` says that the picture is the input's own.
    """

    picture: Picture
    required_colors: Array | None = None
    lossy: float = 0.0
    is_exact: bool = False


def index_frames(picture: Picture, colors: Array) -> Picture:
    """`picture` as indices into the K×4 `colors`, which include all that it shows."""
    palette = match_input_channels(colors, picture.colors.shape[-1])
    open_patches = get_patch_source(picture).open_patches
    return with_patches(picture, PatchSource(open_patches, palette.shape[1], palette))


def store_patches(
    template: Picture, patches: Iterable[Patch], durations: list[float] | None = None
) -> Picture:
    """The frames of `patches` on the timeline of `template`, with its metadata.

    `durations` are those of `patches`, and are read after them.
    """
    spool = PatchSpool(patches)
    channel_count = max(template.colors.shape[-1], 4 - template.colors.shape[-1] % 2)
    picture = with_patches(template, PatchSource(spool.__iter__, channel_count), durations)
    return align_frames(picture, get_durations(template))


def encode_frames(frames: QuantizedFrames, format: str, settings: EncoderSettings) -> EncodedFile:
    """A lossless file. For an exact input in the same format, it is no larger than that input."""
    picture, source = frames.picture, frames.picture.source
    settings = replace(settings, is_parsed=frames.lossy > 0)
    if frames.required_colors is not None:
        picture = index_frames(picture, frames.required_colors)
    elif picture.animation is None:
        picture = index_frames(picture, find_rgba_colors(picture))
    if not (frames.is_exact and source.data and source.format == format):
        return encode_picture(picture, format, settings)
    files = [rewrite_metadata(picture)]
    # The input can rely on a sequence of disposals that our writer does not find.
    with suppress(gif_container.PaletteOverflowError):
        files.append(encode_picture(picture, format, settings).data)
    data = min(filter(None, files), key=len)
    if len(data) > len(source.data):
        unsigned = replace(picture, metadata=replace(picture.metadata, signature=None))
        data = min(data, rewrite_metadata(unsigned) or data, key=len)
    return EncodedFile(data, picture)


def pack_coded_frames(
    template: Picture, colors: Array, frames: Iterable[CodedFrame[GifFrame]]
) -> EncodedFile:
    """The GIF of lossily coded `frames`, whose global palette is the K×4 `colors`."""
    from ...formats.gif_writer import pack_global_table

    gif_frames: list[GifFrame] = []
    for gif_frame, patch, _ in frames:
        is_idle = not (patch.rectangle.area or gif_frame.control.disposal)
        # A file with a single frame would not be an animation.
        if is_idle and len(gif_frames) > 1 and not (last := gif_frames[-1].control).disposal:
            control = last._replace(delay=last.delay + gif_frame.control.delay)
            if control.delay <= MAX_MERGED_DURATION:
                gif_frames[-1] = gif_frames[-1]._replace(control=control)
                continue
        gif_frames.append(gif_frame)
    table = pack_global_table(pack_pixels(colors), gif_frames)
    if template.animation is None:
        table, gif_frames = gif_frames[0].color_table, [gif_frames[0]._replace(color_table=b"")]
    data = gif.pack_file(template, table, gif_frames)
    decoded = gif_reader.decode_frames(gif_container.parse_file(data), template.pixel_count)
    picture = replace(decoded, metadata=template.metadata, source=template.source)
    return EncodedFile(data, align_frames(picture, get_durations(template)))


def store_coded_frames(template: Picture, frames: Iterable[CodedFrame[None]]) -> Picture:
    """The picture that `frames` display, on the timeline of `template`."""
    durations = []

    def iterate_frame_patches() -> Iterator[Patch]:
        for frame in frames:
            durations.append(frame.duration)
            yield frame.patch

    return store_patches(template, iterate_frame_patches(), durations)


def find_rgba_colors(picture: Picture, max_count: float = math.inf) -> Array:
    """`find_colors` as K×4 samples."""
    return unpack_pixels(find_colors(picture, max_count))
