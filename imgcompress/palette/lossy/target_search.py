"""The search for the color count, the lossiness and the dither that meet a target."""

import math
from dataclasses import replace
from functools import cache

from ...formats.presets import ENCODER_PRESETS
from ...image.picture import Picture
from ...metrics.psnr import mse_to_psnr
from ...metrics.registry import PSNR, SSIMULACRA2
from ...search.parameter_search import Candidate, Search, SearchSpace
from ...search.target import Target
from ..perception import PerceptualModel
from ..quantizer import FittedPalette, IndexedImage, Quantizer
from .joint_search import JointSearch
from .predictive_search import is_predictive_remap_promising, search_predictive
from .remap import remap_pixels
from .reweighted_fit import refit_by_error_map
from .settings import CandidateEncoder, RemapSettings
from .steering import search_steered
from .weights import Ssimulacra2Model

# In photos, doubling the color count gains about this many dB.
_DB_PER_COLOR_DOUBLING = 2.6
_MIN_MSE = 0.01
# A search for PSNR alone keeps this much masking against banding. Full strength costs 2% more.
_PSNR_MODEL_STRENGTH = 0.4
# Up to this pixel count, the best encoder preset takes little time.
_SMALL_PIXEL_COUNT = 500_000
# From this pixel count on, a fit on finer histogram bins takes a small part of a search's time. It
# gains about one point of SSIMULACRA2 in smooth photos.
_MIN_FINE_FIT_PIXEL_COUNT = 300_000
_PIXELS_PER_BIN = 32
_MAX_BIN_COUNT = 60_000
# In smaller photos, a second fit by the error map loses as often as it gains.
_MIN_REFIT_PIXEL_COUNT = 1_000_000


def search_target(
    original: Picture, reference: Picture, quantizer: Quantizer, settings: RemapSettings
) -> Candidate[IndexedImage]:
    """The best candidate, scored against `reference`. Raises TargetMissed if there is none."""
    target = settings.target
    max_palette = _fit_max_palette(quantizer, target)
    is_cheap = max_palette.constraints.is_synthetic or reference.pixel_count <= _SMALL_PIXEL_COUNT
    if settings.preset.maximizes_compression and is_cheap:
        settings = replace(settings, encoder_preset=ENCODER_PRESETS["best"])
    search, encoder = Search[IndexedImage](target, reference), CandidateEncoder(original, settings)
    is_exact = max_palette.mse < 1e-6
    if is_exact:
        is_met = search.add_candidate(encoder.encode_trial(max_palette.remap(0)))
        if is_met and not target.has_quality_constraint:
            return search.finish()
    _search_palettes(search, reference, max_palette, encoder, keeps_distinct_colors=True)
    if not search.has_met_target:
        if target.has_quality_constraint:
            _add_plain_candidates(search, max_palette, encoder)
        elif quantizer.fixed_palette is None:
            _search_palettes(search, reference, max_palette, encoder, keeps_distinct_colors=False)
    if target.has_quality_constraint:
        search.add_candidate(encoder.encode_final(search.best.value))
    if is_predictive_remap_promising(max_palette, settings, search.best_size):
        search_predictive(search, reference, max_palette, encoder)
    return search.finish()


def _fit_max_palette(quantizer: Quantizer, target: Target) -> FittedPalette:
    """The largest palette, fitted by the distance of the target's metric."""
    model, preset = quantizer.model, quantizer.preset
    if target.objective is SSIMULACRA2:
        model = Ssimulacra2Model()
    elif set(target.min_scores) == {PSNR}:
        model = PerceptualModel(_PSNR_MODEL_STRENGTH)
    pixel_count = quantizer.pixels[..., 0].size
    if pixel_count >= _MIN_FINE_FIT_PIXEL_COUNT:
        bin_count = min(pixel_count // _PIXELS_PER_BIN, _MAX_BIN_COUNT)
        preset = replace(
            preset,
            min_bin_count=max(preset.min_bin_count, bin_count),
            split_merge_count=2 * preset.split_merge_count,
            exact_iteration_count=max(preset.exact_iteration_count, 2),
        )
    fitted = replace(quantizer, model=model, preset=preset).fit(quantizer.max_colors)
    is_large_photo = pixel_count >= _MIN_REFIT_PIXEL_COUNT and not fitted.constraints.is_synthetic
    if is_large_photo and target.objective is SSIMULACRA2 and quantizer.fixed_palette is None:
        return refit_by_error_map(fitted)
    return fitted


def _search_palettes(
    search: Search[IndexedImage],
    reference: Picture,
    max_palette: FittedPalette,
    encoder: CandidateEncoder,
    keeps_distinct_colors: bool,
) -> None:
    quantizer, settings = max_palette.quantizer, encoder.settings
    max_count = min_count = len(max_palette.palette.colors)
    if quantizer.fixed_palette is None:
        # One color fits any size, and is no image.
        floor = 1 if search.target.has_quality_constraint else 2
        min_count = min(max(quantizer.min_colors, floor), max_count)
    if settings.lossy is not None:
        if keeps_distinct_colors and min_count < max_count:
            min_count = min(max(min_count, quantizer.min_distinct_colors), max_count)
        search.search_parameter(_create_color_count_space(max_palette, min_count, encoder))
        return
    is_large = reference.pixel_count >= settings.preset.min_large_pixel_count
    if is_large and not max_palette.constraints.is_synthetic and keeps_distinct_colors:
        search_steered(search, reference, max_palette, encoder)
        return
    JointSearch(search, max_palette, min_count, encoder, keeps_distinct_colors).add_candidates()


def _create_color_count_space(
    max_palette: FittedPalette, min_count: int, encoder: CandidateEncoder
) -> SearchSpace[IndexedImage]:
    """Palettes that are fitted for each color count, at the settings' fixed lossiness."""
    settings, max_count = encoder.settings, len(max_palette.palette.colors)

    @cache
    def encode_color_count(count: int) -> Candidate[IndexedImage]:
        fitted = max_palette if count == max_count else max_palette.quantizer.fit(count)
        lossy, objective = settings.lossy or 0, settings.target.objective
        indexed = remap_pixels(fitted, settings.dither, lossy, settings.preset, objective)
        return encoder.encode_trial(indexed)

    max_psnr = mse_to_psnr(max(max_palette.mse, _MIN_MSE))
    return SearchSpace(
        lambda psnr: encode_color_count(
            round(max_count * 2 ** ((psnr - max_psnr) / _DB_PER_COLOR_DOUBLING))
        ),
        max_psnr - _DB_PER_COLOR_DOUBLING * math.log2(max_count / min_count),
        max_psnr,
    )


def _add_plain_candidates(
    search: Search[IndexedImage], max_palette: FittedPalette, encoder: CandidateEncoder
) -> None:
    """Add the remaps with no loss for size, which may come closest to a missed quality."""
    settings = encoder.settings
    if settings.lossy is None:
        search.add_candidate(encoder.encode_trial(max_palette.remap(settings.dither)))
    if settings.target.objective is SSIMULACRA2 and settings.lossy is None:
        search.add_candidate(encoder.encode_trial(max_palette.remap(1)))
