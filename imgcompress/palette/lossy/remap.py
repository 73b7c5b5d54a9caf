"""The lossy remap of a fitted palette at a fixed lossiness, and the lossiness scale."""

import math
from typing import TYPE_CHECKING

from ...metrics.registry import SSIMULACRA2, Metric
from ...progress import track_progress
from .. import postprocess
from ..fit import Palette
from ..quantizer import FittedPalette, IndexedImage
from .lambda_scale import MIN_LAMBDA
from .presets import LossyPreset

if TYPE_CHECKING:
    from .deflate import LossyRemap
    from .weights import DistortionModel

# The Lagrange multiplier grows by a factor of e for each step of this size in `lossy`.
_LOSSY_STEP = 22


def remap_pixels(
    fitted: FittedPalette,
    dither: float,
    lossy: float,
    preset: LossyPreset,
    objective: Metric = SSIMULACRA2,
) -> IndexedImage:
    """Remap at a `dither` strength in 0..1 and a `lossy` in 0..100, for the best `objective`."""
    if not lossy:
        return fitted.remap(dither)
    remap = create_lossy_remap(fitted, dither, create_distortion_model(fitted, objective))
    is_large = fitted.nearest_indices.size >= preset.min_large_pixel_count
    counts = preset.large_match_candidate_counts if is_large else preset.match_candidate_counts
    rd_lambda = max(lossy_to_lambda(fitted, lossy), MIN_LAMBDA)
    for candidate_count in track_progress(counts, len(counts), "remap"):
        remap.refine(rd_lambda, candidate_count)
    return snapshot_remap(remap, rd_lambda)._replace(lossy=lossy)


def create_distortion_model(fitted: FittedPalette, objective: Metric) -> DistortionModel:
    from .weights import SquaredErrorModel, Ssimulacra2Model

    if objective is SSIMULACRA2:
        return Ssimulacra2Model()
    return SquaredErrorModel(min(fitted.quantizer.histogram.model.strength, 1))


def create_lossy_remap(fitted: FittedPalette, dither: float, model: DistortionModel) -> LossyRemap:
    from .deflate import LossyRemap

    return LossyRemap(fitted, model, dither)


def snapshot_remap(remap: LossyRemap, rd_lambda: float) -> IndexedImage:
    """The current image of `remap`, without its unused palette entries."""
    fitted = remap.fitted
    colors, indices = remap.colors, remap.get_indices()
    if fitted.quantizer.fixed_palette is None:
        colors, indices = postprocess.drop_unused_entries(
            Palette(colors, fitted.palette.is_pinned), indices
        )
    lossy = min(round(lambda_to_lossy(fitted, rd_lambda), 1), 100)
    return IndexedImage(colors, indices, is_parsed=True, dither=remap.dither, lossy=lossy)


def lossy_to_lambda(fitted: FittedPalette, lossy: float) -> float:
    """The squared error that one bit is worth. A coarse palette masks more of it."""
    return _get_lambda_unit(fitted) * math.expm1(lossy / _LOSSY_STEP)


def lambda_to_lossy(fitted: FittedPalette, rd_lambda: float) -> float:
    return _LOSSY_STEP * math.log1p(rd_lambda / _get_lambda_unit(fitted))


def _get_lambda_unit(fitted: FittedPalette) -> float:
    return 1.7 * math.sqrt(fitted.mse + 1)
