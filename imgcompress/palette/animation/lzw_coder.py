"""The lossy coding of one GIF frame over its canvas. Importing this loads Numba."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...formats._gif_lzw import look_up_colors
from ...formats.gif_container import GifFrame, GraphicControl
from ...formats.gif_writer import pack_color_table, pack_lzw_data
from ...image.frame_difference import Rectangle, pack_pixels, unpack_pixels
from ...numeric import Array
from ..fit import Palette
from ..lossy._lzw_parse import FREE
from ..lossy.lzw import CODE_BITS, NO_TRANSPARENT_INDEX, ParsedFrame, parse_frame
from ..lossy.lzw_model import LzwSettings, PixelTargets, to_point_planes
from ..quantizer import MAX_COLORS
from .cropping import select_rectangle
from .local_palettes import LocalPaletteSelector, sample_pixels
from .lookahead import AnalyzedFrame


class _Region(NamedTuple):
    """The input of a parse in `rectangle`. Pixels that are `is_locked` must show `required`."""

    rectangle: Rectangle
    targets: PixelTargets
    base: Array
    is_locked: Array
    required: Array

    def crop(self, rectangle: Rectangle) -> _Region:
        local = rectangle.translate(-self.rectangle.top, -self.rectangle.left)
        return self.select_pixels((local.rows, local.columns))._replace(rectangle=rectangle)

    def select_pixels(self, index: tuple[Any, ...]) -> _Region:
        """Index the rows and columns of every array."""
        targets = PixelTargets(*(array[..., *index] for array in self.targets))
        return _Region(self.rectangle, targets, *(array[index] for array in self[2:]))


@dataclass
class LzwCoder:
    """With a `selector`, frames may have local palettes. The palette of a still is refitted.

    `exact_colors` is N×4: the colors of the palette that no pixel may deviate from.
    """

    palette: Palette
    settings: LzwSettings
    selector: LocalPaletteSelector | None
    exact_colors: Array
    is_still: bool
    can_erase: bool = False

    def code_frame(
        self, frame: AnalyzedFrame, base: Array, previous: Array, rd_lambda: float
    ) -> tuple[GifFrame, Array]:
        plan = frame.plan
        region = _Region(plan.rectangle, frame.targets, base, *self._lock_pixels(frame, previous))
        gif_frame, pixels = self._code_region(region, rd_lambda)
        if base.any() and not plan.disposal:
            is_changed = pixels != base
            changes = region.select_pixels(np.nonzero(is_changed))
            gains = np.zeros(base.shape, np.float32)
            gains[is_changed] = self._compute_costs(changes, changes.base)
            gains[is_changed] -= self._compute_costs(changes, pixels[is_changed])
            gains[is_changed & region.is_locked] = np.inf
            rectangle = select_rectangle(gains / (CODE_BITS * rd_lambda), is_changed)
            if rectangle.area < base.size:
                pixels = base.copy()
                cropped = region.crop(rectangle.translate(*plan.rectangle[:2]))
                gif_frame, rectangle.crop(pixels)[:] = self._code_region(cropped, rd_lambda)
        control = gif_frame.control._replace(delay=plan.duration, disposal=plan.disposal)
        return gif_frame._replace(control=control), pixels

    def _lock_pixels(self, frame: AnalyzedFrame, previous: Array) -> tuple[Array, Array]:
        """Which pixels the parse may not choose, and their colors.

        Static pixels keep their color. Transparency, `exact_colors` and the flat areas of pinned
        colors stay exact.
        """
        source = frame.plan.packed

        def has_color(colors: Array) -> Array:
            return look_up_colors(source.ravel(), pack_pixels(colors)).reshape(source.shape) >= 0

        is_locked = frame.targets.is_flat & has_color(self.palette.colors[self.palette.is_pinned])
        is_locked |= frame.is_static | (source == 0) | has_color(self.exact_colors)
        return is_locked, np.where(frame.is_static, previous, source)

    def _code_region(self, region: _Region, rd_lambda: float) -> tuple[GifFrame, Array]:
        palette, is_pinned = pack_pixels(self.palette.colors), self.palette.is_pinned
        local_palette = self._select_local_palette(region, rd_lambda)
        if local_palette is not None:
            palette, is_pinned = local_palette, np.arange(len(local_palette)) < is_pinned.sum()
        transparent_index = NO_TRANSPARENT_INDEX
        if not palette.all():
            transparent_index = int(palette.argmin())
        elif region.base.any():
            transparent_index = len(palette)
        symbols = _find_locked_symbols(region, palette, transparent_index)
        parsed = parse_frame(
            region.targets,
            region.base,
            symbols,
            palette,
            transparent_index,
            rd_lambda,
            self.settings,
        )
        is_local = local_palette is not None or self.is_still
        if is_local:
            locked_counts = np.bincount(parsed.symbols[region.is_locked], minlength=MAX_COLORS)
            is_fixed = is_pinned | (locked_counts[: len(palette)] > 0)
            palette = np.where(is_fixed, palette, self._refit_palette(palette, region, parsed))
        declared_index = None if transparent_index == NO_TRANSPARENT_INDEX else transparent_index
        table = np.pad(palette, (0, int(declared_index == len(palette))))
        gif_frame = GifFrame(
            region.rectangle,
            GraphicControl(transparent_index=declared_index),
            pack_color_table(table) if is_local else b"",
            pack_lzw_data(parsed.codes, parsed.min_code_size),
        )
        pixels = table.take(parsed.symbols)
        return gif_frame, np.where(pixels == 0, region.base, pixels)

    def _compute_costs(self, region: _Region, packed: Array) -> Array:
        """The weighted squared error of each pixel, without error diffusion."""
        differences = to_point_planes(packed, self.settings.model) - region.targets.points
        costs = region.targets.weight_errors(differences)
        return np.where((packed == 0) & ~region.is_locked, np.inf, costs)

    def _select_local_palette(self, region: _Region, rd_lambda: float) -> Array | None:
        if self.selector is None or np.count_nonzero(~region.is_locked) < MAX_COLORS:
            return None
        index, step = sample_pixels(~region.is_locked)
        sample = region.select_pixels(index)
        targets = sample.targets
        # A pixel that is cheaper to keep than one code is less likely to use the palette.
        keeping_costs = self._compute_costs(sample, sample.base) / (CODE_BITS * rd_lambda)
        weights = step * targets.luma_weights / rd_lambda * np.clip(keeping_costs, 1e-3, 1)
        chroma_scale = np.sqrt(targets.chroma_weights.sum() / targets.luma_weights.sum())
        scales = np.array([1, chroma_scale, chroma_scale], np.float32)
        return self.selector.select_palette(targets.points.T, weights, scales)

    def _refit_palette(self, palette: Array, region: _Region, parsed: ParsedFrame) -> Array:
        """Move each entry by the weighted mean error of its pixels. The codes stay valid."""
        model, targets, labels = self.settings.model, region.targets, parsed.symbols.ravel()
        centers = model.to_points(unpack_pixels(palette), 3)
        all_weights = (targets.luma_weights, targets.chroma_weights, targets.chroma_weights)
        for axis, weights in enumerate(all_weights):
            errors = np.bincount(labels, (weights * parsed.errors[..., axis]).ravel(), MAX_COLORS)
            totals = np.bincount(labels, weights.ravel(), MAX_COLORS)
            centers[:, axis] -= (errors / np.maximum(totals, 1e-9))[: len(palette)]
        return pack_pixels(model.to_colors(centers))


def _find_locked_symbols(region: _Region, palette: Array, transparent_index: int) -> Array:
    """H×W×2: the preferred and the alternative symbol of each locked pixel, and FREE elsewhere."""
    indices = look_up_colors(region.required.ravel(), palette).reshape(region.base.shape)
    alternatives = np.where(indices < 0, transparent_index, indices)
    can_keep = (region.required == region.base) & (transparent_index != NO_TRANSPARENT_INDEX)
    symbols = np.where(can_keep, transparent_index, alternatives)
    return np.dstack([np.where(region.is_locked, symbols, FREE), alternatives])
