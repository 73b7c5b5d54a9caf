"""Palette indices and colors that minimize distortion + λ × the bits of their DEFLATE stream."""

import copy
import math
from dataclasses import replace

import numpy as np

from ...image.pixels import apply_palette
from ...metrics.hue import is_hue_changed
from ...numeric import Array, parallel
from ..constraints import KEEPS_HUE, LOCKED
from ..dither import compute_dither_strengths
from ..quantizer import FittedPalette
from . import bit_costs
from .strip import PassSettings, Strip
from .weights import BlockWeights, DistortionModel, blur, downsample

# Strips are parsed in parallel. The first rows of each have few matches, and cost more bytes.
_STRIP_PIXEL_COUNT = 500_000
_MIN_STRIP_ROW_COUNT = 96
# The fractions of a row's error that a noise-shaping model diffuses to the next. They fall from the
# maximum at λ = 0 to the minimum, and are halfway at _DITHER_LAMBDA. In the long tokens of a high
# λ, more diffusion would save 2% of the size, and show as horizontal streaks at 3× zoom.
_DITHER_LAMBDA = 4.0
_MIN_DIFFUSION = 0.1
_MAX_LUMA_DIFFUSION = 1.2
_MAX_CHROMA_DIFFUSION = 0.65
# The means over a photo of the per-pixel factors of the luma diffusion and of `dither`.
_TYPICAL_LOWPASS_FRACTION = 0.5
_TYPICAL_DITHER_STRENGTH = 0.7
# A block's weight is multiplied by its relative error, within these limits, to this power.
_RELATIVE_ERROR_RANGE = (0.5, 30)
_REWEIGHTING_EXPONENT = 0.3


class LossyRemap:
    """Each `refine` parses again, with the bit costs, matches and palette of the previous one."""

    def __init__(self, fitted: FittedPalette, model: DistortionModel, dither: float) -> None:
        self.fitted, self.dither, self._model = fitted, dither, model
        self.colors = fitted.palette.colors
        constraints, nearest_indices = fitted.constraints, fitted.nearest_indices
        self._is_frozen = fitted.palette.is_pinned.copy()
        rms_error = math.sqrt(fitted.mse)

        def create_strip(rows: slice) -> Strip:
            activity, flags = constraints.compute_activity_and_flags(rows)
            pixels = fitted.quantizer.pixels[rows]
            # The entry of a locked pixel may not move either.
            self._is_frozen[nearest_indices[rows][flags & LOCKED > 0]] = True
            return Strip(
                pixels,
                flags,
                model.compute_weights(pixels),
                downsample(compute_dither_strengths(dither, activity, rms_error)) if dither else 0,
                nearest_indices[rows],
                np.zeros(flags.size, np.uint16),
                bit_costs.create_initial_bit_costs(len(self.colors)),
            )

        # Two strips, or a multiple of four, divide evenly among cores and among steering groups.
        strip_count = max(4 * round(nearest_indices.size / _STRIP_PIXEL_COUNT / 4), 2)
        row_count = max(math.ceil(len(nearest_indices) / strip_count), _MIN_STRIP_ROW_COUNT)
        self.pass_count = 0
        self._rows = parallel.split_range(len(nearest_indices), row_count)
        self._strips = parallel.map_parallel(create_strip, self._rows)
        self._mean_weight = float(np.mean([strip.weights.luma.mean() for strip in self._strips]))

    @property
    def strip_count(self) -> int:
        return len(self._strips)

    def copy(self) -> LossyRemap:
        """A remap that continues from this state without changing it."""
        clone = copy.copy(self)
        clone._strips = self._strips.copy()
        return clone

    def refine(self, rd_lambda: float, candidate_count: int, strips: slice = slice(None)) -> None:
        """Parse `strips` with about `candidate_count` match offsets, and refit the palette.

        `rd_lambda` is the squared error that one bit is worth, in a pixel of average weight.
        """
        luma_diffusion = chroma_diffusion = 0.0
        if self._model.shapes_noise:
            dither = _DITHER_LAMBDA / (_DITHER_LAMBDA + rd_lambda)
            luma_diffusion = _MIN_DIFFUSION + dither * (_MAX_LUMA_DIFFUSION - _MIN_DIFFUSION)
            chroma_diffusion = _MIN_DIFFUSION + dither * (_MAX_CHROMA_DIFFUSION - _MIN_DIFFUSION)
        settings = PassSettings(
            self._model,
            np.ascontiguousarray(self._model.to_points(self.colors, 4)),
            bit_costs.create_offset_codes(self._strips[0].indices.shape[1], candidate_count),
            1 / (rd_lambda * self._mean_weight),
            luma_diffusion,
            chroma_diffusion,
        )
        self._strips[strips] = parallel.map_parallel(
            lambda strip: strip.parse(settings), self._strips[strips]
        )
        self._refit_palette(settings)
        self.pass_count += 1

    def reweight(self) -> None:
        """Raise the weights where the current image's SSIMULACRA2 error is above average.

        This is one step of iteratively reweighted least squares, toward the score's 4-norms.
        """
        from ...metrics.ssimulacra2 import ERROR_MAP_BLOCK_SIZE, Ssimulacra2Scorer

        scorer = Ssimulacra2Scorer(self.fitted.quantizer.pixels)
        error_map = scorer.compute_error_map(apply_palette(self.colors, self.get_indices()))
        errors = blur(error_map) + np.float32(1e-20)
        relative_errors = errors / errors[errors > errors.mean() / 100].mean()
        factors = np.clip(relative_errors, *_RELATIVE_ERROR_RANGE) ** _REWEIGHTING_EXPONENT
        for number, (rows, strip) in enumerate(zip(self._rows, self._strips, strict=True)):
            luma, chroma, lowpass_fraction = strip.weights
            block_rows = np.arange(rows.start, rows.stop, 2) // ERROR_MAP_BLOCK_SIZE
            block_columns = 2 * np.arange(luma.shape[1]) // ERROR_MAP_BLOCK_SIZE
            strip_factors = factors[block_rows][:, block_columns]
            weights = BlockWeights(luma * strip_factors, chroma * strip_factors, lowpass_fraction)
            self._strips[number] = replace(strip, weights=weights)

    def get_indices(self) -> Array:
        """The H×W indices. A KEEPS_HUE pixel that the parse moved off its hue is reset."""
        compatible_entries = self.fitted.constraints.compatible_entries
        indices = np.concatenate([strip.indices for strip in self._strips])
        for rows, strip in zip(self._rows, self._strips, strict=True):
            pixels = np.flatnonzero(strip.flags & KEEPS_HUE > 0)
            nearest = self.fitted.nearest_indices[rows].take(pixels)
            is_changed = ~compatible_entries[nearest, strip.indices.take(pixels)]
            indices[rows].put(pixels[is_changed], nearest[is_changed])
        return indices

    def _refit_palette(self, settings: PassSettings) -> None:
        """Move each entry to the weighted mean of its pixels, as far as the constraints allow."""
        parsed_sums = [strip.entry_sums for strip in self._strips if strip.entry_sums is not None]
        sums, weights = np.sum(parsed_sums, axis=0)
        points = settings.palette
        means = np.divide(sums, weights, out=points.astype(float), where=weights > 0)
        # Diffusing a fraction g multiplies a constant error by 1 / (1 - g), which this undoes.
        luma, chroma = (
            settings.luma_diffusion * _TYPICAL_LOWPASS_FRACTION,
            settings.chroma_diffusion,
        )
        diffusions = np.maximum([luma, chroma, chroma, 0], self.dither * _TYPICAL_DITHER_STRENGTH)
        means = points + (means - points) * (1 - diffusions)
        is_opaque = self.colors[:, 3] == 255
        means[is_opaque, 3] = points[is_opaque, 3]
        colors = self._model.to_colors(means)
        is_fixed = self._is_frozen | is_hue_changed(self.fitted.palette.colors, colors)
        self.colors = np.where(is_fixed[:, None], self.colors, colors)
