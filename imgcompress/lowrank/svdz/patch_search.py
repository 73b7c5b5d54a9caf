"""The search for the file in the patch layout that meets a target."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...errors import TargetMissed
from ...image.metadata import Metadata
from ...image.picture import Picture
from ...metrics.registry import PSNR, SSIMULACRA2
from ...search.parameter_search import Candidate, Search, SearchSpace
from ...search.sampling import sample_tiles
from ...search.target import Target
from ..color_constraint import ColorConstraint
from ..presets import SvdPreset
from .codec import SvdzFile
from .patch_session import PatchSession, create_session
from .rate_control import create_search, find_best_candidate, to_nominal_psnr
from .tuning import PERCEPTUAL_TUNING, PSNR_TUNING, Tuning

# A larger picture is calibrated on a mosaic of this many pixels. Large tiles have few seams, which
# cost bits.
_SAMPLE_PIXEL_COUNT = 3 << 18
_SAMPLE_TILE_SIZE = 256
_SEAM_BLEND_RADIUS = 24
# The search of the mosaic stops at this multiple of the usual tolerance, which is about its error.
_SAMPLE_TOLERANCE_FACTOR = 6
# For a quality target on a large picture, this multiple allows about 2.5% of the file size.
_FULL_SIZE_TOLERANCE_FACTOR = 2.2
# The slope of the margin is measured over this interval of the nominal PSNR, and kept in a range.
_SLOPE_INTERVAL_DB = 2.0
_MIN_SLOPE = 0.2
_MAX_SLOPE = 2.0
# The chroma gains that are tried in turn while a distinct color changes. They protect the regions
# whose change is above this fraction of the limit.
_CHROMA_GAINS = (1.2, 2.0, 3.2, 5.0)
_MIN_PROTECTED_VIOLATION = 0.6


def search_patch_layout(picture: Picture, preset: SvdPreset, target: Target) -> Candidate[SvdzFile]:
    """The best file for `target`, or raise TargetMissed.

    It keeps distinct colors, unless the target's size is too small for any file that does.
    """
    is_lossless = target.min_scores.get(SSIMULACRA2) == 100
    tuning = PSNR_TUNING if target.objective is PSNR or is_lossless else PERCEPTUAL_TUNING
    constraint = ColorConstraint(picture)
    session, space = _create_space(picture, preset, target, tuning)
    unprotected = find_best_candidate(target, picture, space)
    if constraint.is_met(unprotected):
        return unprotected
    candidate = unprotected
    for chroma_gain in _CHROMA_GAINS:
        changed_pixels = constraint.find_changed_pixels(candidate, _MIN_PROTECTED_VIOLATION)
        protected_pixels = np.concatenate([tuning.protected_pixels, changed_pixels])
        tuning = replace(tuning, chroma_gain=chroma_gain, protected_pixels=protected_pixels)
        session = session.transfer_decisions(picture, tuning)
        start = to_nominal_psnr(candidate.value.layout.step)
        encode = lru_cache(maxsize=1)(session.encode)
        space = replace(space, encode=encode, encode_approximate=None, start=start)
        # One encode at the current step rules out most gains, without a search.
        candidate = encode(start)
        if constraint.is_met(candidate):
            try:
                candidate = find_best_candidate(target, picture, space)
            except TargetMissed:
                return unprotected
            if constraint.is_met(candidate):
                return candidate
    return constraint.search_space(target, space) or unprotected


def _create_space(
    picture: Picture, preset: SvdPreset, target: Target, tuning: Tuning
) -> tuple[PatchSession, SearchSpace[SvdzFile]]:
    """For a large picture, the mode decisions, the start and the slope come from a sample."""
    sample = sample_tiles(picture, _SAMPLE_PIXEL_COUNT, _SAMPLE_TILE_SIZE)
    if sample is picture:
        session = create_session(picture, preset, tuning)
        return session, session.create_space(target)
    sample = _blend_seams(sample)
    if not target.has_quality_constraint:
        # The size of metadata does not scale with the pixel count.
        sample = replace(sample, metadata=Metadata())
    sample_session = create_session(sample, preset, tuning)
    search: Search[SvdzFile] = create_search(
        target.scale_size(sample.pixel_count / picture.pixel_count), sample
    )
    sample_space = sample_session.create_space(target)
    solution = search.search_parameter(
        replace(sample_space, tolerance_factor=_SAMPLE_TOLERANCE_FACTOR)
    )
    nominal_psnr = to_nominal_psnr(solution.value.layout.step)
    sign = 1 if target.has_quality_constraint else -1
    residual = sign * search.measure_margin(solution.file)
    lower_file = sample_session.encode(nominal_psnr - _SLOPE_INTERVAL_DB).file
    slope = (residual - sign * search.measure_margin(lower_file)) / _SLOPE_INTERVAL_DB
    slope = min(max(slope, _MIN_SLOPE), _MAX_SLOPE)
    session = sample_session.transfer_decisions(picture, tuning)
    return session, replace(
        session.create_space(target),
        encode_approximate=None,
        start=nominal_psnr - residual / slope,
        slope=slope,
        tolerance_factor=_FULL_SIZE_TOLERANCE_FACTOR if target.has_quality_constraint else 1,
    )


def _blend_seams(mosaic: Picture) -> Picture:
    """Cross-fade the tiles. Their sharp edges would favor small patches and oriented bases."""
    pixels = mosaic.pixels.astype(np.float32)
    distances = np.arange(_SEAM_BLEND_RADIUS) + 0.5
    weights = (1 - np.sin(np.pi / 2 * distances / _SEAM_BLEND_RADIUS))[:, None, None] / 2
    for view in (pixels, pixels.swapaxes(0, 1)):
        for seam in range(_SAMPLE_TILE_SIZE, len(view), _SAMPLE_TILE_SIZE):
            before = view[seam - _SEAM_BLEND_RADIUS : seam][::-1]
            after = view[seam : seam + _SEAM_BLEND_RADIUS]
            exchange = weights * (after - before)
            before += exchange
            after -= exchange
    dtype = mosaic.colors.dtype
    samples = pixels if dtype.kind == "f" else np.rint(pixels)
    return replace(mosaic, samples=samples.astype(dtype), palette=None)
