"""The `quantize` operation for animations, and for still GIFs that are coded lossily."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..formats import gif
from ..formats.gif_container import PaletteOverflowError
from ..formats.registry import EncodedFile
from ..formats.write import prepare_picture
from ..image import color
from ..image.frame_difference import (
    PatchSource,
    find_colors,
    iterate_patches,
    pack_pixels,
    unpack_pixels,
)
from ..image.picture import Picture
from ..image.pixels import to_dtype
from ..metrics.registry import SSIMULACRA2
from ..palette.animation.encoding import (
    QuantizedFrames,
    encode_frames,
    find_rgba_colors,
    index_frames,
    store_patches,
)
from ..palette.animation.frame_quantizer import FrameQuantizer
from ..palette.animation.rate_control import search_target
from ..palette.animation.sampling import sample_changed_tiles
from ..palette.lossy.lzw_model import LZW_PRESETS, LzwModel, LzwSettings
from ..palette.lossy.presets import LOSSY_PRESETS
from ..palette.lossy.weights import SquaredErrorModel
from ..palette.quantizer import IndexedImage, Quantizer
from ..search.parameter_search import Candidate
from .animation_result import AnimationResult
from .quantize_options import QuantizeOptions
from .quantize_result import QuantizeResult

type QuantizerFactory = Callable[[Picture, QuantizeOptions], Quantizer]


def quantize_frames(
    original: Picture,
    encoder_input: Picture,
    options: QuantizeOptions,
    create_quantizer: QuantizerFactory,
    start_time: float,
) -> QuantizeResult:
    """Quantize one frame at a time. `create_quantizer` is called on a sample of the pixels."""
    reference = _prepare_input(encoder_input, options)
    frames, file = _quantize(reference, options, create_quantizer)
    fields: dict[str, Any] = {
        "reference": reference,
        "options": options,
        "encoded_files": {options.format: file} if file else {},
        "seconds": time.perf_counter() - start_time,
    }
    if encoder_input.animation:
        return AnimationResult(original=original, frames=frames, **fields)
    colors = frames.required_colors
    colors = find_rgba_colors(frames.picture) if colors is None else colors
    indices = index_frames(frames.picture, colors).samples
    indexed_image = IndexedImage(
        colors, indices, dither=options.dither_strength, lossy=frames.lossy
    )
    return QuantizeResult(original=color.to_srgb(original), indexed_image=indexed_image, **fields)


def _prepare_input(picture: Picture, options: QuantizeOptions) -> Picture:
    """The 8-bit frames to approximate, with the colors and delays that the format can store."""
    is_unconverted = picture.colors.dtype == np.uint8 and not picture.was_resized
    picture = options.get_output_template(picture)
    if options.format == "gif":
        picture = color.to_srgb(picture)
    if picture.colors.dtype != np.uint8:
        picture = picture.map_colors(lambda colors: to_dtype(colors, np.uint8))
    if picture.animation and not isinstance(picture.animation.open_frames, PatchSource):
        # Conversions are applied on demand, so each pass would repeat them.
        picture = store_patches(picture, iterate_patches(picture))
        is_unconverted = False
    if not is_unconverted or options.denoise:
        picture = replace(picture, source=replace(picture.source, data=None))
    if options.format == "gif" and picture.animation:
        picture = gif.retime_frames(prepare_picture(picture, "gif"))
    return picture


def _quantize(
    picture: Picture, options: QuantizeOptions, create_quantizer: QuantizerFactory
) -> tuple[QuantizedFrames, EncodedFile | None]:
    lossy = options.lossy if options.allows_lossy_remap else 0
    exact_frames, exact_file = _find_exact_frames(picture, options)
    if exact_frames and not (lossy or options.target):
        return exact_frames, exact_file
    exact = None
    if exact_frames:
        file = exact_file or encode_frames(exact_frames, options.format, options.encoder_settings)
        exact = Candidate(exact_frames, file)
    frames = _create_frame_quantizer(picture, options, create_quantizer)
    if options.target:
        return search_target(frames, options.target, lossy, exact)
    if not lossy:
        return frames.remap(frames.max_colors), None
    candidate = frames.encode(frames.max_colors, lossy)
    # In synthetic frames, a lossy parse can break more exact matches than it creates.
    return min(exact or candidate, candidate, key=lambda candidate: len(candidate.file.data))


def _find_exact_frames(
    picture: Picture, options: QuantizeOptions
) -> tuple[QuantizedFrames | None, EncodedFile | None]:
    """The input's own frames if they meet the options, with their file if it was needed to tell."""
    if options.fixed_palette is not None or options.despeckle > 1:
        return None, None
    frames = QuantizedFrames(picture, is_exact=True)
    allows_local = options.colors is None and not options.requires_palette_entries
    if (
        allows_local
        and picture.animation
        and picture.source.format == "gif"
        and picture.source.data
    ):
        return frames, None
    colors = find_colors(picture, options.max_colors)
    if options.requires_palette_entries:
        pinned_colors = color.from_srgb(options.pinned_colors, picture.metadata)
        colors = np.union1d(colors, pack_pixels(pinned_colors))
        frames = frames._replace(required_colors=unpack_pixels(colors))
    if len(colors) <= options.max_colors:
        return frames, None
    if allows_local and picture.animation and options.format == "gif":
        with suppress(PaletteOverflowError):
            return frames, encode_frames(frames, "gif", options.encoder_settings)
    return None, None


def _create_frame_quantizer(
    picture: Picture, options: QuantizeOptions, create_quantizer: QuantizerFactory
) -> FrameQuantizer:
    pixels = picture.pixels
    if picture.animation:
        pixels = sample_changed_tiles(picture, options.seed)
    quantizer = create_quantizer(Picture(pixels, picture.metadata), options)
    # The format must be able to hold the picture's size, and any entry that a palette can have.
    entries = unpack_pixels(quantizer.histogram.packed_colors)
    if options.requires_palette_entries:
        entries = np.vstack([entries, quantizer.fit(options.max_colors).palette.colors])
    indices = np.broadcast_to(np.uint8(0), (picture.height, picture.width))
    prepare_picture(Picture(indices, palette=entries), options.format)
    target = options.target
    is_perceptual = not target or target.objective is SSIMULACRA2
    model = LzwModel() if is_perceptual else SquaredErrorModel(0)
    # Local palettes would change the colors of a static area whenever it is disposed and redrawn.
    allows_local = options.format == "gif" and not picture.has_transparency
    return FrameQuantizer(
        picture=picture,
        quantizer=quantizer,
        format=options.format,
        lzw_settings=LzwSettings(model, LZW_PRESETS[options.effort], options.dither_strength),
        lossy_preset=LOSSY_PRESETS[options.effort],
        encoder_settings=options.encoder_settings,
        allows_local=allows_local
        and options.colors is None
        and not options.requires_palette_entries,
        keeps_palette=options.requires_palette_entries,
    )
