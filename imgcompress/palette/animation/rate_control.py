"""The search of the lossiness and the color count of an animation for a target."""

import math
from dataclasses import replace
from functools import cache, partial

from ...image.frame_timing import sample_frames
from ...metrics.registry import SSIMULACRA2
from ...search.parameter_search import Search, SearchSpace
from ...search.sampling import sample_tiles
from ...search.target import Measurement, Target
from ..lossy.lzw_model import MAX_PROTECTED_LAMBDA
from ..lossy.remap import lossy_to_lambda
from .encoding import QuantizedFrames
from .frame_quantizer import FrameQuantizer, FramesCandidate

# The search parameter falls by this for each factor of 10 in λ, which makes its slope about 1.
_DB_PER_LAMBDA_DECADE = 5.0
_MIN_LAMBDA = 0.1
_MAX_LAMBDA = 100_000
# A first guess: this λ gives a typical video this score.
_TYPICAL_LAMBDA = 8
_TYPICAL_SCORE = 79
# A full pass is slow, so the search accepts a margin of about 4% of the size.
_TOLERANCE_FACTOR = 3
# It accepts three times that on a sample, and where one pass takes about a minute.
_COARSE_TOLERANCE_FACTOR = 9
_LONG_PIXEL_COUNT = 100_000_000
_SAMPLE_PIXEL_COUNT = 400_000
# Smaller palettes are tried below this size, where the color table matters, and for a size limit
# above this lossiness, where a large palette's strings are too varied to match.
_SMALL_FILE_SIZE = 16_000
_HIGH_LOSSY = 70
# Each leaves one index for transparency. A coarse file gains nothing from the first.
_SMALLER_COLOR_COUNTS = (63, 31, 15, 7, 3)
_DB_PER_COLOR_DOUBLING = 2.6
# After a frame has missed its minimum, the search lowers λ by at least this many dB.
_MIN_FRAME_MISS_DB = 0.5


class _MeanTarget(Target):
    """The coder holds the worst frame near its minimum, so only the mean shows the margin left."""

    def compute_margin(self, measurement: Measurement) -> float:
        scores = {m: score._replace(minimum=score.mean) for m, score in measurement.scores.items()}
        mean_margin = super().compute_margin(measurement._replace(scores=scores))
        margin = super().compute_margin(measurement)
        return min(margin, -_MIN_FRAME_MISS_DB) if margin < min(mean_margin, 0) else mean_margin


def search_target(
    frames: FrameQuantizer, target: Target, lossy: float | None, exact: FramesCandidate | None
) -> FramesCandidate:
    """The best file for `target`, which may be the `exact` one. An explicit `lossy` stays fixed."""
    if lossy is None:
        target = _MeanTarget(target.max_size, target.min_scores)
    search = Search[QuantizedFrames](target, frames.picture)
    if exact and search.add_candidate(exact) and not target.has_quality_constraint:
        return search.finish()
    if SSIMULACRA2 in target.min_scores and frames.picture.animation:
        min_score = target.min_scores[SSIMULACRA2] - SSIMULACRA2.max_frame_deficit
        frames = replace(frames, min_frame_score=min_score)
    quantizer = frames.quantizer
    distinct_count = len(quantizer.histogram.packed_colors) + len(quantizer.pinned_colors)
    max_count = min(frames.max_colors, distinct_count)
    if lossy is not None:
        search.search_parameter(_create_color_space(frames, target, lossy, max_count))
    elif not (exact and target.min_scores.get(SSIMULACRA2) == SSIMULACRA2.identical_value):
        _search_lambdas(search, frames, max_count)
    return search.finish()


def _search_lambdas(
    search: Search[QuantizedFrames], frames: FrameQuantizer, max_count: int
) -> None:
    """Search λ with the largest palette, and then with smaller ones while they may gain."""
    target = search.target
    candidate = search.search_parameter(_create_lambda_space(frames, target, max_count))
    is_coarse = not target.has_quality_constraint and candidate.value.lossy > _HIGH_LOSSY
    if not (is_coarse or (search.best is candidate and search.best_size < _SMALL_FILE_SIZE)):
        return
    frames, min_count = replace(frames, allows_local=False), _find_min_color_count(frames, target)
    for color_count in _SMALLER_COLOR_COUNTS[1 if is_coarse else 0 :]:
        if min_count <= color_count < max_count:
            candidate = search.search_parameter(_create_lambda_space(frames, target, color_count))
            if search.best is not candidate:
                return


def _find_min_color_count(frames: FrameQuantizer, target: Target) -> int:
    if frames.quantizer.fixed_palette is not None:
        return frames.max_colors
    if target.has_quality_constraint:
        return frames.quantizer.min_distinct_colors
    return max(frames.quantizer.min_colors, 2)  # One color fits any size, and is no image.


def _create_color_space(
    frames: FrameQuantizer, target: Target, lossy: float, max_count: int
) -> SearchSpace[QuantizedFrames]:
    encode_count = cache(partial(frames.encode, lossy=lossy))
    min_count = min(_find_min_color_count(frames, target), max_count)
    low, high = (_DB_PER_COLOR_DOUBLING * math.log2(count) for count in (min_count, max_count))
    return SearchSpace(
        lambda parameter: encode_count(round(2 ** (parameter / _DB_PER_COLOR_DOUBLING))),
        low,
        high,
        tolerance_factor=_TOLERANCE_FACTOR,
    )


def _create_lambda_space(
    frames: FrameQuantizer, target: Target, color_count: int
) -> SearchSpace[QuantizedFrames]:
    """The space starts where a search on a sample of a large picture has ended."""
    picture, fitted = frames.picture, frames.fit_lossy_palette(color_count)
    parameters: list[float] = []

    def encode(frames: FrameQuantizer, parameter: float) -> FramesCandidate:
        parameters.append(parameter)
        return frames.encode_lossy(fitted, _MAX_LAMBDA / 10 ** (parameter / _DB_PER_LAMBDA_DECADE))

    score = min(target.min_scores.get(SSIMULACRA2, _TYPICAL_SCORE), 99)
    offset = SSIMULACRA2.to_decibels(score) - SSIMULACRA2.to_decibels(_TYPICAL_SCORE)
    space = SearchSpace(
        partial(encode, frames),
        _to_parameter(MAX_PROTECTED_LAMBDA if target.has_quality_constraint else _MAX_LAMBDA),
        _to_parameter(_MIN_LAMBDA),
        start=_to_parameter(_TYPICAL_LAMBDA) + offset,
        tolerance_factor=_TOLERANCE_FACTOR if picture.animation else 1,
    )
    sample = (
        sample_frames(picture) if picture.animation else sample_tiles(picture, _SAMPLE_PIXEL_COUNT)
    )
    if sample is picture:
        return space
    sample_space = replace(
        space,
        encode=partial(encode, replace(frames, picture=sample)),
        tolerance_factor=_COARSE_TOLERANCE_FACTOR,
    )
    sample_target = target.scale_size(sample.pixel_count / picture.pixel_count)
    Search[QuantizedFrames](sample_target, sample).search_parameter(sample_space)
    is_long = picture.pixel_count > _LONG_PIXEL_COUNT
    tolerance_factor = _COARSE_TOLERANCE_FACTOR if is_long else _TOLERANCE_FACTOR
    start, low = parameters[-1], space.low
    if target.has_quality_constraint:
        # Beyond the highest lossiness the size barely falls, so another pass would not pay.
        low = max(low, min(start, _to_parameter(lossy_to_lambda(fitted, 100))))
    return replace(space, start=start, low=low, tolerance_factor=tolerance_factor)


def _to_parameter(rd_lambda: float) -> float:
    return _DB_PER_LAMBDA_DECADE * math.log10(_MAX_LAMBDA / rd_lambda)
