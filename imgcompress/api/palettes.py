"""Palettes as results: the main colors of images, and one palette shared by several images."""

import math
import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import UsageError, annotate_errors
from ..formats import palette_files
from ..formats.files import PathLike, write_bytes
from ..formats.registry import resolve_format_name
from ..image.color import to_display_space
from ..image.picture import DEFAULT_MAX_PIXELS
from ..image.pixels import to_dtype
from ..numeric import Array
from ..palette.histogram import TRANSPARENT_PACKED, Histogram
from ..palette.presets import PALETTE_PRESETS
from ..palette.quantizer import MAX_COLORS, create_perceptual_model, fit_palette
from ..palette.shared import fit_shared_palette
from ..progress import ProgressCallback, report_progress, use_progress_callback
from ..validation import EFFORTS, Effort, check_choice, check_integer, check_number, check_seed
from .load import ImageLike, load_picture, to_image_list
from .options import resolve_k
from .palette_arguments import Color, to_colors

_DEFAULT_MAIN_COLOR_COUNT = 8


@dataclass(frozen=True, eq=False)
class Swatches:
    """K×4 sRGB `colors` with alpha, and the fraction of the visible pixels in each, descending."""

    colors: Array
    shares: Array

    @property
    def hex(self) -> list[str]:
        return [palette_files.to_hex(color) for color in self.colors]

    def to_bytes(self, format: str = "png") -> bytes:
        """The contents of a png, gpl, hex, css or json file."""
        format = resolve_format_name(format, palette_files.FORMATS)
        return palette_files.encode_palette(self.colors, self.shares, format)

    def save(self, path: PathLike, *, force: bool = False) -> Path:
        """Write a file in the format of its extension. `force` replaces an existing one."""
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"path={path!r} must be a string or a path")
        write_bytes(path, self.to_bytes(Path(path).suffix), force=force)
        return Path(path)

    def _repr_png_(self) -> bytes:
        return self.to_bytes()


def main_colors(
    image: ImageLike | Iterable[ImageLike],
    colors: int | None = None,
    *,
    k: int | None = None,
    effort: Effort = "default",
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Swatches:
    """Find the dominant colors of the visible pixels, in sRGB.

    Parameters
    ----------
    image : image, or iterable of images
        Several images give one set of colors, in which each pixel counts once. As in
        `shared_palette`, small details of a distinct color then get an entry too.
    colors, k : int, optional
        The maximum color count, from 1 to 256; 8 by default.
    effort, max_pixels, seed, on_progress
        As in `quantize`.

    Returns
    -------
    Swatches

    Examples
    --------
    >>> swatches = main_colors(np.uint8([[[255, 0, 0]] * 3 + [[0, 0, 255]]]))
    >>> swatches.hex, swatches.shares.tolist()
    (['#ff0000', '#0000ff'], [0.75, 0.25])
    """
    color_count = _resolve_color_count(colors, k, _DEFAULT_MAIN_COLOR_COUNT)
    preset = PALETTE_PRESETS[check_choice("effort", effort, EFFORTS)]
    check_seed(seed)
    images = to_image_list(image)
    if isinstance(images, Sized) and len(images) == 1:
        preset = replace(preset, adds_distinct_colors=False)
    model = create_perceptual_model(preset, color_count)
    with use_progress_callback(on_progress), annotate_errors(None):
        frames = _iterate_srgb_frames(images, max_pixels)
        histogram = Histogram.merge(Histogram.from_pixels(pixels, model) for pixels in frames)
        # The transparent entry is not a main color, so it is fitted in addition.
        has_transparent = bool(histogram.packed_colors[0] == TRANSPARENT_PACKED)
        entry_count = min(color_count + has_transparent, MAX_COLORS)
        palette, labels = fit_palette(histogram, entry_count, preset, to_colors(()), seed)
    counts = np.bincount(labels, histogram.counts, len(palette.colors)) * (palette.colors[:, 3] > 0)
    order = np.argsort(-counts, kind="stable")[: max(np.count_nonzero(counts), 1)]
    return Swatches(palette.colors[order], counts[order] / max(counts.sum(), 1))


def shared_palette(
    images: Iterable[ImageLike],
    colors: int | None = None,
    *,
    k: int | None = None,
    effort: Effort = "default",
    dither: float = 0.0,
    keep_color: Color | Iterable[Color] = (),
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Array:
    """Fit one palette to several images, to pass to `quantize` as `palette`.

    Parameters
    ----------
    images : iterable of images
        They are read once, one at a time.
    colors, k : int, optional
        The maximum color count, from 1 to 256 (the default), including any transparent entry.
    dither : float
        The strength, from 0 to 1, of the dithering that the palette is fitted for.
    effort, keep_color, max_pixels, seed, on_progress
        As in `quantize`.

    Returns
    -------
    array of uint8, K×4
        sRGB colors with alpha.

    Examples
    --------
    >>> shared_palette([np.uint8([[0]]), np.uint8([[255]])]).tolist()
    [[0, 0, 0, 255], [255, 255, 255, 255]]
    """
    color_count = _resolve_color_count(colors, k, MAX_COLORS)
    preset = PALETTE_PRESETS[check_choice("effort", effort, EFFORTS)]
    pinned_colors = to_colors(keep_color)
    check_seed(seed)
    dither = check_number("dither", dither, 0, 1)
    with use_progress_callback(on_progress), annotate_errors(None):
        frames = _iterate_srgb_frames(to_image_list(images), max_pixels)
        return fit_shared_palette(frames, color_count, preset, pinned_colors, dither, seed)


def _resolve_color_count(colors: int | None, k: int | None, default: int) -> int:
    count = resolve_k("colors", colors, k)
    return default if count is None else check_integer("colors", count, 1, MAX_COLORS)


def _iterate_srgb_frames(images: Iterable[ImageLike], max_pixels: int) -> Iterator[Array]:
    """The 8-bit pixels of each frame of each image, with one frame in memory at a time."""
    image_count = len(images) if isinstance(images, Sized) else math.inf
    for image_index, image in enumerate(images):
        picture = load_picture(image, max_pixels)
        with annotate_errors(picture.source.name):
            for frame_index, frame in enumerate(to_display_space(picture).iterate_frames()):
                completed_count = image_index + frame_index / picture.frame_count
                report_progress("histogram", completed_count / image_count)
                yield to_dtype(frame.pixels, np.uint8)
    report_progress("palette")
