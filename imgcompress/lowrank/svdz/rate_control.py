"""The nominal PSNR as a search parameter, for a quantizer step or for a rank."""

import math
from collections.abc import Callable

from ...formats.registry import EncodedFile
from ...image.picture import Picture
from ...metrics.psnr import mse_to_psnr, psnr_to_mse
from ...metrics.registry import PSNR, Metric
from ...numeric.svd import Factors
from ...search.parameter_search import Candidate, Search, SearchSpace
from ...search.target import Target
from ..color_constraint import ColorConstraint
from . import planes
from .codec import SideInformation, SvdzFile

_MIN_PLANE_PSNR = -15.0
# By sample size in bytes: a nominal PSNR at which nearly all samples round to their input value.
_MAX_PSNR = {1: 68.0, 2: 116.0}
# In photos, the quantizer step is about this many times the RMS error that it causes.
_STEP_PER_RMS_ERROR = 5.2
# The nominal PSNR of rank 1, and the gain of doubling the rank.
_RANK_1_PSNR = 15
_DB_PER_RANK_DOUBLING = 3


class _SizeTarget(Target):
    """Among files that differ only in their step or rank, every metric prefers the same one.

    PSNR ranks them without the time and memory of SSIMULACRA2.
    """

    @property
    def objective(self) -> Metric:
        return PSNR


def create_plane_space(
    factors: list[Factors], side_information: SideInformation
) -> SearchSpace[SvdzFile]:
    """The step of the plane layout. Components below its quantization noise are dropped."""
    spectra, height = planes.compute_spectra(factors), side_information.shape[0]

    def encode(nominal_psnr: float) -> Candidate[SvdzFile]:
        layout = planes.quantize_and_prune(spectra, height, to_step(nominal_psnr))
        return to_candidate(SvdzFile(layout, side_information))

    return SearchSpace(encode, _MIN_PLANE_PSNR, get_max_psnr(side_information))


def create_rank_space[Value](
    encode_rank: Callable[[int], Candidate[Value]], max_rank: int
) -> SearchSpace[Value]:
    return SearchSpace(
        lambda psnr: encode_rank(round(2 ** ((psnr - _RANK_1_PSNR) / _DB_PER_RANK_DOUBLING))),
        _RANK_1_PSNR,
        _RANK_1_PSNR + _DB_PER_RANK_DOUBLING * math.log2(max_rank),
    )


def create_search[Value](target: Target, reference: Picture) -> Search[Value]:
    return Search(
        target if target.has_quality_constraint else _SizeTarget(target.max_size), reference
    )


def find_best_candidate[Value](
    target: Target, reference: Picture, space: SearchSpace[Value]
) -> Candidate[Value]:
    """The best file of `space` for `target`, or raise TargetMissed."""
    search: Search[Value] = create_search(target, reference)
    search.search_parameter(space)
    return search.finish()


def search_with_color_constraint[Value](
    target: Target, reference: Picture, space: SearchSpace[Value]
) -> Candidate[Value]:
    """The best file that also keeps distinct colors, if the size and the rank allow one."""
    candidate = find_best_candidate(target, reference, space)
    constraint = ColorConstraint(reference)
    if constraint.is_met(candidate):
        return candidate
    return constraint.search_space(target, space) or candidate


def to_candidate(contents: SvdzFile) -> Candidate[SvdzFile]:
    return Candidate(contents, EncodedFile(contents.to_bytes(), contents.picture()))


def to_step(nominal_psnr: float) -> float:
    return _STEP_PER_RMS_ERROR * math.sqrt(psnr_to_mse(nominal_psnr))


def to_nominal_psnr(step: float) -> float:
    return mse_to_psnr((step / _STEP_PER_RMS_ERROR) ** 2)


def get_max_psnr(side_information: SideInformation) -> float:
    return _MAX_PSNR[side_information.dtype.itemsize]
