"""The search for a large image: calibration on sampled tiles, then a few cheap passes.

The sample gives the first λ, and each pass corrects λ for the next. The last pass is steered: it
parses every other strip, and then searches λ for the remaining strips alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...image.metadata import Metadata
from ...image.picture import Picture
from ...image.pixels import to_dtype
from ...progress import track_progress
from ...search.parameter_search import Candidate, Search, SearchSpace
from ...search.root_finder import RootFinder
from ...search.sampling import sample_tiles
from ...search.target import Evaluator, Measurement
from ..quantizer import FittedPalette, IndexedImage
from ..remap import find_nearest_labels
from .joint_search import APPROXIMATE_MATCH_CANDIDATE_COUNT, get_warmup_candidate_count
from .lambda_scale import LambdaScale
from .remap import create_distortion_model, create_lossy_remap, snapshot_remap
from .settings import CandidateEncoder

_SAMPLE_PIXEL_COUNT = 600_000
# The seams between smaller tiles mask the coarse scales of SSIMULACRA2.
_TILE_SIZE = 192
_SAMPLE_PASS_COUNT = 3
# The margin that the pass after each warm-up pass gains at the same λ, in photos. Each pass also
# refits the palette, which a sample cannot do: it lacks the rare colors.
_WARMUP_GAINS_DB = (0.5, 0.3, 0.1)
_MAX_MATCH_CANDIDATE_COUNT = 1024
# The two halves of the strips stay this close in nominal PSNR, so that no seam shows.
_MAX_DEVIATION_DB = 1.2
# A retry takes seconds, so the search accepts this multiple of its usual margin.
_TOLERANCE_FACTOR = 1.5


class _Calibration(NamedTuple):
    """`size_ratio` is the size of a final file over that of a fast one."""

    nominal_psnr: float
    size_ratio: float


def search_steered(
    search: Search[IndexedImage],
    reference: Picture,
    fitted: FittedPalette,
    encoder: CandidateEncoder,
) -> None:
    """Add the candidates of a search over λ at the color count of `fitted`."""
    settings, target = encoder.settings, search.target
    scale = LambdaScale(target, fitted.mse)
    calibration = _calibrate_on_sample(reference, fitted, encoder, scale)
    model = create_distortion_model(fitted, target.objective)
    remap = create_lossy_remap(fitted, settings.dither, model)
    nominal_psnr = calibration.nominal_psnr
    candidate_count = min(settings.preset.search_match_candidate_count, _MAX_MATCH_CANDIDATE_COUNT)
    for gain in track_progress(_WARMUP_GAINS_DB, len(_WARMUP_GAINS_DB), "remap"):
        rd_lambda = scale.to_lambda(nominal_psnr)
        if model.shapes_noise and 0 < remap.pass_count <= settings.preset.reweighted_pass_count:
            remap.reweight()
        remap.refine(rd_lambda, get_warmup_candidate_count(remap.pass_count, candidate_count))
        file = encoder.encode_fast(snapshot_remap(remap, rd_lambda)).file
        if target.has_quality_constraint:
            nominal_psnr -= search.measure_margin(file) + gain
        else:
            size = round(calibration.size_ratio * len(file.data))
            nominal_psnr += target.compute_margin(Measurement(size, {})) + gain
        nominal_psnr = min(max(nominal_psnr, scale.low), scale.high)

    remap.refine(scale.to_lambda(nominal_psnr), candidate_count, slice(0, None, 2))

    def encode(psnr: float, strips: slice = slice(None)) -> Candidate[IndexedImage]:
        trial = remap.copy()
        trial.refine(scale.to_lambda(psnr), candidate_count, strips)
        return encoder.encode_trial(snapshot_remap(trial, scale.to_lambda(psnr)))

    space = SearchSpace(
        encode, scale.low, scale.high, start=nominal_psnr, tolerance_factor=_TOLERANCE_FACTOR
    )
    search.search_parameter(
        replace(
            space,
            encode=lambda psnr: encode(psnr, slice(1, None, 2)),
            low=max(nominal_psnr - _MAX_DEVIATION_DB, scale.low),
            high=min(nominal_psnr + _MAX_DEVIATION_DB, scale.high),
            slope=0.5,
        )
    )
    if not search.has_converged:
        search.search_parameter(space)


def _calibrate_on_sample(
    reference: Picture, fitted: FittedPalette, encoder: CandidateEncoder, scale: LambdaScale
) -> _Calibration:
    """Search a mosaic of tiles, with the palette of `fitted`."""
    settings, target = encoder.settings, encoder.settings.target
    sample = sample_tiles(reference, _SAMPLE_PIXEL_COUNT, _TILE_SIZE)
    if target.max_size is not None:
        max_size = target.max_size * sample.pixel_count // reference.pixel_count
        target = replace(target, max_size=max_size + fitted.palette.colors.size)
    quantizer = replace(fitted.quantizer, pixels=to_dtype(sample.pixels, np.uint8))
    labels = find_nearest_labels(quantizer.histogram, fitted.palette.colors)
    model = create_distortion_model(fitted, target.objective)
    remap = create_lossy_remap(
        FittedPalette(quantizer, fitted.palette, labels), settings.dither, model
    )
    sample = replace(sample, metadata=Metadata())
    evaluator, encoder = Evaluator(target, sample), replace(encoder, original=sample)
    root_finder = RootFinder(scale.start, scale.low, scale.high)
    for _ in track_progress(range(_SAMPLE_PASS_COUNT), _SAMPLE_PASS_COUNT, "calibrate"):
        rd_lambda = scale.to_lambda(root_finder.position)
        remap.refine(rd_lambda, APPROXIMATE_MATCH_CANDIDATE_COUNT)
        indexed, file = encoder.encode_trial(snapshot_remap(remap, rd_lambda))
        margin = target.compute_margin(evaluator.measure_file(file))
        root_finder.step(margin if target.has_quality_constraint else -margin)
    size_ratio = len(file.data) / len(encoder.encode_fast(indexed).file.data)
    return _Calibration(root_finder.position, size_ratio)
