"""The search over the predictive remap, for photos on which LZ77 matches save little."""

import numpy as np

from ...image.picture import Picture
from ...metrics.hue import compute_hue_distance, is_hue_changed, to_lab_chroma
from ...numeric import Array
from ...search.parameter_search import Candidate, Search, SearchSpace
from ..constraints import KEEPS_HUE
from ..distinct_colors import has_lost_color
from ..histogram import MIN_OPAQUE_PACKED
from ..quantizer import MAX_COLORS, FittedPalette, IndexedImage
from .lambda_scale import LambdaScale
from .remap import create_distortion_model, lambda_to_lossy
from .settings import CandidateEncoder, RemapSettings

# Below this rate of the LZ77 remap, in bits per pixel, the predictive one rarely saves enough.
_MIN_BITS_PER_PIXEL = 2.8
# In a smaller image, the rate is mostly that of the palette.
_MIN_PIXEL_COUNT = 40_000
# The predictive remap has no propagated weights, so it needs this multiple of λ for equal error.
_LAMBDA_FACTOR = 4
# Its smooth areas look slightly worse at an equal score, so it must save this fraction of the size.
_MIN_SAVING = 0.07


def is_predictive_remap_promising(
    fitted: FittedPalette, settings: RemapSettings, size: int
) -> bool:
    """Whether the settings leave the palette free, and the best file's `size` is high."""
    quantizer, pixel_count = fitted.quantizer, fitted.nearest_indices.size
    return bool(
        settings.format == "png"
        and settings.lossy is None
        and not settings.dither
        and settings.preset.maximizes_compression
        and _MIN_PIXEL_COUNT <= pixel_count < settings.preset.min_large_pixel_count
        and 8 * size >= _MIN_BITS_PER_PIXEL * pixel_count
        and quantizer.max_colors == MAX_COLORS
        and quantizer.histogram.packed_colors[0] >= MIN_OPAQUE_PACKED
        and not fitted.palette.is_pinned.any()
        and not fitted.constraints.is_synthetic
    )


def search_predictive(
    search: Search[IndexedImage],
    reference: Picture,
    fitted: FittedPalette,
    encoder: CandidateEncoder,
) -> None:
    """Add the best predictive encoding, if it keeps all distinct colors and is clearly better."""
    from .predictive import PredictiveRemap

    target, pixels = search.target, fitted.quantizer.pixels
    remap = PredictiveRemap(pixels, create_distortion_model(fitted, target.objective))
    scale = LambdaScale(target, fitted.mse)
    flags = fitted.constraints.compute_activity_and_flags(slice(0, len(pixels)))[1]
    protected_pixels = np.flatnonzero(flags & KEEPS_HUE)
    protected_colors = fitted.palette.colors[fitted.nearest_indices.take(protected_pixels)]

    def encode(state: PredictiveRemap, nominal_psnr: float) -> Candidate[IndexedImage]:
        rd_lambda = scale.to_lambda(nominal_psnr)
        state.refine(_LAMBDA_FACTOR * rd_lambda)
        colors, indices = state.colors, state.indices.copy()
        is_changed = is_hue_changed(protected_colors, colors[indices.take(protected_pixels)])
        indices.put(
            protected_pixels[is_changed], _find_closest_hues(protected_colors[is_changed], colors)
        )
        lossy = min(round(lambda_to_lossy(fitted, rd_lambda), 1), 100)
        return encoder.encode_trial(IndexedImage(colors, indices, is_parsed=True, lossy=lossy))

    space = SearchSpace(
        lambda psnr: encode(remap.copy(), psnr),
        scale.low,
        scale.high,
        lambda psnr: encode(remap, psnr).file,
        encoder.settings.preset.warmup_pass_count,
        scale.start,
    )
    # A search of its own, so that a candidate which fails the checks below cannot win.
    indexed = Search[IndexedImage](target, reference).search_parameter(space).value
    final_colors = indexed.colors[indexed.indices.take(protected_pixels)]
    if is_hue_changed(protected_colors, final_colors).any() or has_lost_color(
        fitted.quantizer.histogram, indexed.colors
    ):
        return
    candidate = encoder.encode_final(indexed)
    must_be_smaller = target.has_quality_constraint and search.has_met_target
    if not must_be_smaller or len(candidate.file.data) < (1 - _MIN_SAVING) * search.best_size:
        search.add_candidate(candidate)


def _find_closest_hues(colors: Array, palette: Array) -> Array:
    """For each of N×4 `colors`, the index of the `palette` entry at the lowest hue distance."""
    unique_colors, inverse = np.unique(colors, axis=0, return_inverse=True)
    lab, palette_lab = to_lab_chroma(unique_colors), to_lab_chroma(palette)
    return compute_hue_distance(lab[:, :, None], palette_lab[:, None]).argmin(axis=1)[inverse]
