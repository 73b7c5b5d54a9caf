"""A search in which one λ sets the color count, the lossiness and the dither."""

import math
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from ...search.parameter_search import Candidate, Search, SearchSpace
from ..distinct_colors import has_lost_color
from ..quantizer import FittedPalette, IndexedImage
from .lambda_scale import MIN_LAMBDA, LambdaScale
from .merging import PaletteMerger
from .remap import create_distortion_model, create_lossy_remap, snapshot_remap
from .settings import CandidateEncoder

if TYPE_CHECKING:
    from .deflate import LossyRemap

# The match offsets of the first passes, whose λ is still uncertain, and of later warm-up passes,
# which adapt the bit costs to distant matches.
APPROXIMATE_MATCH_CANDIDATE_COUNT = 128
_APPROXIMATE_PASS_COUNT = 2
_WARMUP_MATCH_CANDIDATE_COUNT = 1024
# In a synthetic image most pixels are locked, and the PNG encoder finds their matches itself.
_SYNTHETIC_MATCH_CANDIDATE_COUNT = 512
_SYNTHETIC_WARMUP_PASS_COUNT = 3
# Its score varies by this multiple of the search's tolerance between two nearly equal λ.
_SYNTHETIC_TOLERANCE_FACTOR = 2.5
# Above this locked fraction of the transitions, a lossy remap saves under 2%, and is skipped.
_MAX_LOCKED_FRACTION = 0.85
# A remap keeps its palette and its state until λ calls for this many times more or
# fewer colors.
_MAX_COLOR_COUNT_RATIO = 1.3
# A remap also changes pixels that are not transitions: about this many times as many in all.
_ACTIVE_PIXELS_PER_TRANSITION = 3
# The ratio between the color counts that are tried without a remap: about 1% of the size.
_COLOR_COUNT_STEP = 1.06
# The passes at the lowest λ, each with new weights, for a quality that the search has missed.
_MAXIMIZING_PASS_COUNT = 6


def get_warmup_candidate_count(pass_count: int, final_candidate_count: int) -> int:
    """The number of match offsets for a warm-up pass that follows `pass_count` others."""
    if pass_count < _APPROXIMATE_PASS_COUNT:
        return APPROXIMATE_MATCH_CANDIDATE_COUNT
    return min(_WARMUP_MATCH_CANDIDATE_COUNT, final_candidate_count)


class JointSearch:
    """Searches the encodings of `max_palette` and of the palettes that merging its entries gives.

    If `keeps_distinct_colors`, no palette loses a distinct color.
    """

    def __init__(
        self,
        search: Search[IndexedImage],
        max_palette: FittedPalette,
        min_count: int,
        encoder: CandidateEncoder,
        keeps_distinct_colors: bool,
    ) -> None:
        self._search, self._max_palette, self._encoder = search, max_palette, encoder
        self._keeps_distinct_colors, self._settings = keeps_distinct_colors, encoder.settings
        self._model = create_distortion_model(max_palette, search.target.objective)
        self._merger = PaletteMerger(max_palette, self._model, min_count)
        active_fraction = _ACTIVE_PIXELS_PER_TRANSITION * self._merger.transition_fraction
        self._scale = LambdaScale(search.target, max_palette.mse, min(active_fraction, 1))
        self._get_palette = cache(self._create_palette)
        self._remap: LossyRemap | None = None
        self._color_count = 0
        self._forced_color_count: int | None = None
        self._pass_count = self._settings.preset.warmup_pass_count
        self._candidate_count = self._settings.preset.search_match_candidate_count
        self._tolerance_factor = 1.0
        if max_palette.constraints.is_synthetic:
            self._tolerance_factor = (
                _SYNTHETIC_TOLERANCE_FACTOR if search.target.has_quality_constraint else 1
            )
            self._pass_count = min(self._pass_count, _SYNTHETIC_WARMUP_PASS_COUNT)
            self._candidate_count = min(self._candidate_count, _SYNTHETIC_MATCH_CANDIDATE_COUNT)

    def add_candidates(self) -> None:
        search = self._search
        is_locked = self._merger.locked_fraction > _MAX_LOCKED_FRACTION
        if is_locked:
            self._bisect_color_counts(self._get_palette)
        if not (is_locked and search.has_met_target):
            self._search_lambda()
        if self._max_palette.constraints.is_synthetic and search.target.has_quality_constraint:
            # A remap breaks exact repeats, and a merged palette can be a poor local optimum.
            if not is_locked:
                self._bisect_color_counts(self._get_palette)
            if search.has_met_target and not search.best.value.is_parsed:
                self._bisect_color_counts(self._fit_palette)

    def _search_lambda(self) -> None:
        search, scale = self._search, self._scale
        space = SearchSpace(
            self._encode_full,
            scale.low,
            scale.high,
            lambda psnr: self._encode_approximate(psnr).file,
            self._pass_count,
            scale.start,
            self._tolerance_factor,
        )
        search.search_parameter(space)
        if not search.has_met_target:
            # The warm-up may have ended on a palette that cannot meet the target at any λ.
            is_quality_search = search.target.has_quality_constraint
            color_count = self._merger.color_counts[-1 if is_quality_search else 0]
            if color_count != self._color_count:
                self._forced_color_count = color_count
                search.search_parameter(space)
        if (
            not search.has_met_target
            and search.target.has_quality_constraint
            and self._model.shapes_noise
        ):
            self._maximize_quality()

    def _bisect_color_counts(self, get_palette: Callable[[int], FittedPalette]) -> None:
        """Find the fewest colors that reach the quality, or the most that fit the size."""
        search, is_quality_search = self._search, self._search.target.has_quality_constraint
        min_count, max_count = self._merger.color_counts[0], self._merger.color_counts[-1]
        step_count = math.ceil(math.log(max_count / min_count, _COLOR_COUNT_STEP))
        counts = sorted(
            {min_count, *(round(max_count / _COLOR_COUNT_STEP**step) for step in range(step_count))}
        )
        rival_size = search.best_size if is_quality_search and search.has_met_target else math.inf
        while counts:
            middle = len(counts) // 2
            indexed = get_palette(counts[middle]).remap(self._settings.dither)
            candidate = self._encoder.encode_trial(indexed)
            if search.add_candidate(candidate) == is_quality_search:
                counts = counts[:middle]
            elif len(candidate.file.data) > rival_size:
                return  # More colors would only be larger still.
            else:
                counts = counts[middle + 1 :]

    def _fit_palette(self, color_count: int) -> FittedPalette:
        quantizer = self._max_palette.quantizer
        return quantizer.fit(max(color_count, quantizer.min_distinct_colors))

    def _maximize_quality(self) -> None:
        """Dither fully and reweight, until a pass reaches the quality; then search from there."""
        scale, remap = self._scale, self._get_remap(MIN_LAMBDA)
        for _ in range(_MAXIMIZING_PASS_COUNT):
            remap.reweight()
            remap.refine(MIN_LAMBDA, APPROXIMATE_MATCH_CANDIDATE_COUNT)
            indexed = snapshot_remap(remap, MIN_LAMBDA)
            if self._search.add_candidate(self._encoder.encode_trial(indexed)):
                space = SearchSpace(
                    self._encode_full, scale.low, scale.high, start=scale.high - 0.1
                )
                self._search.search_parameter(space)
                return

    def _encode_approximate(self, nominal_psnr: float) -> Candidate[IndexedImage]:
        rd_lambda = self._scale.to_lambda(nominal_psnr)
        remap = self._get_remap(rd_lambda)
        reweighted_pass_count = self._settings.preset.reweighted_pass_count
        if self._model.shapes_noise and 0 < remap.pass_count <= reweighted_pass_count:
            remap.reweight()
        remap.refine(rd_lambda, get_warmup_candidate_count(remap.pass_count, self._candidate_count))
        return self._encoder.encode_trial(snapshot_remap(remap, rd_lambda))

    def _encode_full(self, nominal_psnr: float) -> Candidate[IndexedImage]:
        rd_lambda = self._scale.to_lambda(nominal_psnr)
        assert self._remap is not None
        # Every full encode starts from the last approximate one, so that they are comparable.
        remap = self._remap.copy()
        remap.refine(rd_lambda, self._candidate_count)
        return self._encoder.encode_trial(snapshot_remap(remap, rd_lambda))

    def _get_remap(self, rd_lambda: float) -> LossyRemap:
        """The current remap, unless `rd_lambda` calls for a very different color count."""
        count, max_count = self._merger.get_color_count(rd_lambda), self._merger.color_counts[-1]
        if _MAX_COLOR_COUNT_RATIO * count > max_count:
            count = max_count
        count = self._forced_color_count or count
        ratio = max(count, self._color_count) / max(min(count, self._color_count), 1)
        if self._remap is None or ratio > (
            1 if self._forced_color_count else _MAX_COLOR_COUNT_RATIO
        ):
            self._color_count = count
            fitted = self._get_palette(self._color_count)
            self._remap = create_lossy_remap(fitted, self._settings.dither, self._model)
        return self._remap

    def _create_palette(self, color_count: int) -> FittedPalette:
        fitted = self._merger.create_palette(color_count)
        quantizer = fitted.quantizer
        if (
            self._keeps_distinct_colors
            and fitted is not self._max_palette
            and has_lost_color(quantizer.histogram, fitted.palette.colors)
        ):
            return self._fit_palette(color_count)
        return fitted
