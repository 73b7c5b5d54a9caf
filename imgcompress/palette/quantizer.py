"""The pipeline for one image. Stages that several runs share are cached."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import ImgcompressError
from ..numeric import Array, parallel
from .constraints import RemapConstraints
from .distinct_colors import has_lost_color
from .dither_settings import DitherSettings
from .fit import Palette, get_min_color_count, select_colors
from .histogram import MIN_OPAQUE_PACKED, TRANSPARENT_PACKED, Histogram, pack_colors, unpack_colors
from .perception import PerceptualModel
from .postprocess import reseed_unused_entries, sort_entries
from .presets import PALETTE_PRESETS, DitherMethod, PalettePreset
from .remap import compute_mse, find_nearest_labels, keep_grays_neutral, map_pixels_to_indices

MAX_COLORS = 256
# Below this error the palette is exact, and there is nothing to dither.
_MIN_DITHERED_MSE = 1e-6
# Below this product of strength and intensity, a refit gives the k-means palette again.
_MIN_REFIT_AMOUNT = 0.15


class IndexedImage(NamedTuple):
    """K×4 RGBA `colors` and H×W `indices`. If `is_parsed`, an LZ77 parse chose the indices."""

    colors: Array
    indices: Array
    is_parsed: bool = False
    dither: float = 0.0
    lossy: float = 0.0


def create_perceptual_model(preset: PalettePreset, k: int) -> PerceptualModel:
    return PerceptualModel(preset.get_perceptual_strength(k))


def fit_palette(
    histogram: Histogram,
    k: int,
    preset: PalettePreset,
    pinned_colors: Array,
    seed: int,
    is_strict: bool = False,
) -> tuple[Palette, Array]:
    """A palette of at most `k` colors, and the palette index of each color of `histogram`."""
    with parallel.serial_blas:
        palette = select_colors(
            histogram, k, preset, pack_colors(pinned_colors[None])[0], seed, is_strict
        )
        return sort_entries(*reseed_unused_entries(histogram, palette, k))


def refit_palette(
    histogram: Histogram,
    palette: Palette,
    labels: Array,
    settings: DitherSettings,
    preset: PalettePreset,
) -> tuple[Palette, Array]:
    """The result of `fit_palette`, adapted to dithering with `settings`."""
    is_exact = settings.rms_error**2 <= _MIN_DITHERED_MSE
    if (
        is_exact
        or palette.is_pinned.all()
        or settings.strength * settings.intensity < _MIN_REFIT_AMOUNT
    ):
        return palette, labels
    from .dither_fit import fit_for_dither

    palette = fit_for_dither(histogram, palette, labels, settings, preset)
    return sort_entries(palette, find_nearest_labels(histogram, palette.colors))


@dataclass(eq=False)
class Quantizer:
    """Every palette includes `pinned_colors`. A `fixed_palette` replaces the fit. Both are N×4.

    If `keeps_distinct_colors`, a fit gives every distinct color an entry, as far as K allows.
    `model` replaces the perceptual model of the `preset`. `FittedPalette.remap` dithers by
    `dither_method`, and merges regions of fewer than `min_region_area` pixels into a neighbor.
    """

    pixels: Array
    preset: PalettePreset = PALETTE_PRESETS["default"]
    pinned_colors: Array = field(default_factory=lambda: np.zeros((0, 4), np.uint8))
    fixed_palette: Array | None = None
    seed: int = 0
    max_colors: int = MAX_COLORS
    keeps_distinct_colors: bool = False
    model: PerceptualModel | None = None
    dither_method: DitherMethod = "diffusion"
    min_region_area: int = 0

    @cached_property
    def histogram(self) -> Histogram:
        with parallel.serial_blas:
            return Histogram.from_pixels(
                self.pixels, self.model or create_perceptual_model(self.preset, self.max_colors)
            )

    @property
    def min_colors(self) -> int:
        return get_min_color_count(self.histogram, pack_colors(self.pinned_colors[None])[0])

    @cached_property
    def min_distinct_colors(self) -> int:
        """The smallest K at which `fit` keeps every distinct color, or else `max_colors`."""

        def keeps_all(k: int) -> bool:
            return not has_lost_color(self.histogram, self.fit(k).palette.colors)

        max_count = min(self.max_colors, len(self.histogram.packed_colors))
        min_count = count = self.min_colors
        while count < max_count and not keeps_all(count):
            min_count, count = count + 1, 2 * count
        return min_count + bisect_left(range(min_count, min(count, max_count)), True, key=keeps_all)

    def fit(self, k: int) -> FittedPalette:
        """A palette of at most `k` colors."""
        if self.fixed_palette is None:
            return FittedPalette(
                self,
                *fit_palette(
                    self.histogram,
                    k,
                    self.preset,
                    self.pinned_colors,
                    self.seed,
                    self.keeps_distinct_colors,
                ),
            )
        palette = self._extend_palette(self.fixed_palette)
        labels = find_nearest_labels(self.histogram, palette.colors)
        if self.histogram.is_synthetic:
            labels = keep_grays_neutral(self.histogram, palette.colors, labels)
        return FittedPalette(self, palette, labels)

    def _extend_palette(self, fixed_palette: Array) -> Palette:
        """`fixed_palette`, followed by the pinned and transparent entries that it lacks."""
        packed = self.histogram.packed_colors
        transparent = np.zeros((int(packed[0] == TRANSPARENT_PACKED), 4), np.uint8)
        required = pack_colors(np.vstack([self.pinned_colors, transparent])[None])[0].tolist()
        present = set(pack_colors(fixed_palette[None])[0].tolist())
        missing = [color for color in dict.fromkeys(required) if color not in present]
        colors = np.vstack([fixed_palette, unpack_colors(np.array(missing, np.uint32))])
        if len(colors) > self.max_colors:
            raise ImgcompressError(
                f"`palette` needs {len(colors)} entries with the pinned and transparent ones, over "
                f"the limit of {self.max_colors}; remove an entry from it, or raise `colors`"
            )
        if packed[-1] >= MIN_OPAQUE_PACKED and colors[:, 3].max() < 255:
            raise ImgcompressError("the image has opaque pixels, but `palette` has no opaque color")
        return Palette(colors, np.ones(len(colors), bool))


@dataclass(eq=False)
class FittedPalette:
    """The input of every remap: a palette, and the nearest entry for each histogram color."""

    quantizer: Quantizer
    palette: Palette
    labels: Array

    @cached_property
    def nearest_indices(self) -> Array:
        return map_pixels_to_indices(self.quantizer.pixels, self.quantizer.histogram, self.labels)

    @cached_property
    def mse(self) -> float:
        """The mean squared error per channel of `nearest_indices`, in the perceptual model."""
        return compute_mse(self.quantizer.histogram, self.palette.colors, self.labels)

    @cached_property
    def constraints(self) -> RemapConstraints:
        return self._create_constraints(renders_tones=self.quantizer.fixed_palette is not None)

    def refit_for_dither(self, dither: float) -> FittedPalette:
        """The palette that suits a `dither` strength in 0..1."""
        quantizer = self.quantizer
        settings = self._create_dither_settings(dither)
        refitted = refit_palette(
            quantizer.histogram, self.palette, self.labels, settings, quantizer.preset
        )
        return self if refitted[0] is self.palette else FittedPalette(quantizer, *refitted)

    def remap(self, dither: float) -> IndexedImage:
        """The image at a `dither` strength in 0..1, after any despeckling."""
        if dither and self.mse > _MIN_DITHERED_MSE:
            fitted = self.refit_for_dither(dither)
            colors = fitted.palette.colors
            indices = fitted._dither_pixels(self._create_dither_settings(dither))
        else:
            colors, indices = self.palette.colors, self.nearest_indices
        if self.quantizer.min_region_area > 1:
            from .despeckle import despeckle_indices

            centers = self.quantizer.histogram.model.to_points(colors, 4)
            indices = despeckle_indices(indices, centers, self.quantizer.min_region_area)
        return IndexedImage(colors, indices, dither=dither)

    def _create_constraints(self, renders_tones: bool) -> RemapConstraints:
        quantizer = self.quantizer
        return RemapConstraints(
            quantizer.pixels,
            quantizer.histogram,
            self.palette,
            quantizer.pinned_colors,
            self.labels,
            self.nearest_indices,
            renders_tones,
        )

    def _create_dither_settings(self, dither: float) -> DitherSettings:
        is_fixed = self.quantizer.fixed_palette is not None
        return DitherSettings(dither, len(self.palette.colors), math.sqrt(self.mse), is_fixed)

    def _dither_pixels(self, settings: DitherSettings) -> Array:
        from .dither import dither_by_diffusion
        from .ordered_dither import dither_ordered

        constraints = self._create_constraints(renders_tones=True)
        arguments = (constraints, self.palette.colors, self.nearest_indices, settings)
        if self.quantizer.dither_method == "diffusion":
            return dither_by_diffusion(*arguments)
        return dither_ordered(*arguments, self.quantizer.dither_method)
