"""The encoder of the patch layout: transform, mode decisions and quantization."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from ...image.pixels import to_float255
from ...numeric import Array, parallel
from . import restoration_filter
from .bases import Bases
from .basis_learning import learn_bases
from .entropy_model import AdaptiveModel, clamp_step
from .patches import COLOR_AXIS_ONE, LEVEL_SHIFT, RECONSTRUCTION_OFFSET_ONE, PatchLayout
from .pyramid import PyramidLevel, compute_pyramid_geometry, transform_level
from .quantization import LevelQuantizer
from .tuning import Tuning

# The numbers of strips and of patches that suffice to fit the filter and the offset.
_FILTER_SAMPLE_STRIP_COUNT = 3
_OFFSET_SAMPLE_PATCH_COUNT = 8192


class PatchEncoder:
    """Holds the transform of H×W×C `colors`, and quantizes it at any step."""

    def __init__(self, colors: Array, patch_size: int, tuning: Tuning) -> None:
        height, width, channel_count = colors.shape
        self._colors = colors
        self._tuning = tuning
        self._color_axes = tuning.compute_color_axes(colors)
        finest, *coarser = compute_pyramid_geometry(height, width, patch_size)
        level, dc_planes = transform_level(self._project_colors, finest, channel_count)
        self._levels = [level]
        for geometry in coarser:
            level, dc_planes = transform_level(
                partial(_crop_rows, dc_planes), geometry, channel_count
            )
            self._levels.append(level)
        self._dc_values = dc_planes.ravel()
        self._multipliers = tuning.compute_multipliers(self._levels, colors)

    @property
    def bases(self) -> Bases:
        """The bases of the finest level. The others keep the DCT."""
        return self._levels[0].bases

    def train_bases(self, step: float, iteration_counts: Collection[int]) -> None:
        """Learn bases with each number of clustering iterations, and keep the best. Call once."""
        finest = self._levels[0]
        candidates = [
            learn_bases(finest.bases, finest.coefficients, step, count)
            for count in iteration_counts
        ]

        def compute_cost(bases: Bases) -> float:
            level = _rotate_level(replace(finest, coefficients=finest.coefficients.copy()), bases)
            return LevelQuantizer(level, self._multipliers[0], step).estimate_rd_cost()

        bases = min(candidates, key=compute_cost) if len(candidates) > 1 else candidates[0]
        self._levels[0] = _rotate_level(finest, bases)

    def encode(self, step: float, *, use_rdoq: bool = True) -> PatchLayout:
        """Quantize at `step`, without a restoration filter."""
        quantizers = self._create_quantizers(step)
        step = quantizers[0].step
        model = AdaptiveModel()
        levels = [
            quantizer.quantize_rdo(model) if use_rdoq else quantizer.quantize_dead_zone()
            for quantizer in reversed(quantizers)
        ][::-1]
        dc_values = np.rint(self._dc_values / step).astype(int)
        offset = _fit_reconstruction_offset(self._levels[0], levels[0], step)
        filter_weights = np.zeros((len(dc_values), restoration_filter.TAP_COUNT), int)
        return PatchLayout(step, self._color_axes, dc_values, levels, offset, filter_weights)

    def fit_filter(self, layout: PatchLayout) -> Array:
        """The restoration filter's weights for `layout`, from a sample of its strips."""
        finest = layout.levels[0]
        strips = finest.split_strips()
        stride = -(-len(strips) // _FILTER_SAMPLE_STRIP_COUNT)

        def pair_planes(patch_rows: slice) -> list[tuple[Array, Array]]:
            originals = self._project_colors(finest.to_pixel_rows(patch_rows)) / layout.step
            return list(zip(layout.reconstruct_unfiltered(patch_rows), originals, strict=True))

        pairs = parallel.map_parallel(pair_planes, strips[stride // 2 :: stride])
        weights = parallel.map_parallel(restoration_filter.fit_weights, zip(*pairs, strict=True))
        return np.rint(self._tuning.filter_strength * np.array(weights)).astype(int)

    def estimate_rd_cost(self, step: float) -> float:
        return sum(quantizer.estimate_rd_cost() for quantizer in self._create_quantizers(step))

    def _create_quantizers(self, step: float) -> list[LevelQuantizer]:
        max_magnitudes = [level.max_magnitudes.max() for level in self._levels]
        step = clamp_step(step, max(np.abs(self._dc_values).max(), *max_magnitudes))
        pairs = zip(self._levels, self._multipliers, strict=True)
        return [LevelQuantizer(level, multipliers, step) for level, multipliers in pairs]

    def _project_colors(self, rows: slice) -> Array:
        """The C×R×W coordinates of R rows of colors along the color axes."""
        projection = np.linalg.inv(self._color_axes / COLOR_AXIS_ONE).astype(np.float32)
        samples = to_float255(self._colors[rows])
        samples -= LEVEL_SHIFT
        planes = projection @ samples.reshape(-1, len(projection)).T
        return planes.reshape(len(projection), *samples.shape[:2])


def _rotate_level(level: PyramidLevel, bases: Bases) -> PyramidLevel:
    """Convert a level from the DCT to `bases`. Overwrites its coefficients."""

    def rotate_strip(patch_rows: slice) -> None:
        block = bases.rotated_subbands, level.to_patch_indices(patch_rows)
        coefficients = level.coefficients[block]
        bases.rotate_coefficients(coefficients, patch_rows)
        level.coefficients[block] = coefficients

    parallel.map_parallel(rotate_strip, level.split_strips())
    return replace(level, bases=bases)


def _crop_rows(planes: Array, rows: slice) -> Array:
    return planes[:, rows]


def _fit_reconstruction_offset(level: PyramidLevel, quantized: PyramidLevel, step: float) -> int:
    """The mean excess of the true over the quantized magnitude, among nonzero coefficients."""
    sample = np.s_[:, :: level.coefficients.shape[1] // _OFFSET_SAMPLE_PATCH_COUNT + 1]
    values, integers = level.coefficients[sample], quantized.coefficients[sample]
    is_nonzero = integers != 0
    excess = np.abs(values[is_nonzero]) / step - np.abs(integers[is_nonzero])
    return round(float(excess.sum()) / max(len(excess), 1) * RECONSTRUCTION_OFFSET_ONE)
