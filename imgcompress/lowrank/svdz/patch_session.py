"""The patch encoder with its mode decisions, as a function of the nominal PSNR."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ...formats.registry import EncodedFile
from ...image.picture import Picture
from ...image.pixels import split_alpha
from ...metrics.registry import SSIMULACRA2
from ...numeric import Array
from ...search.parameter_search import Candidate, SearchSpace
from ...search.target import Target
from ..presets import SvdPreset
from .codec import SideInformation, SvdzFile
from .inpainting import inpaint_transparent
from .patch_encoder import PatchEncoder
from .patches import PATCH_SIZES
from .rate_control import get_max_psnr, to_candidate, to_step
from .tuning import Tuning

_MIN_PSNR = 5.0
# A quality target may need every sample exact, which puts the rounding threshold at over 6σ.
_LOSSLESS_HEADROOM_DB = 8.0
# In photos: the dB of margin for one dB of nominal PSNR, and the nominal PSNR of SSIMULACRA2 70.
_TYPICAL_SLOPE = 0.7
_QUALITY_70_PSNR = 35.5


class PatchSession:
    """Encodes one picture at any nominal PSNR.

    Each mode decision is made at the first step that needs it, and then kept: the patch size among
    `patch_sizes`, the bases among `cluster_iteration_counts`, and the restoration filter.
    """

    def __init__(
        self,
        picture: Picture,
        tuning: Tuning,
        patch_sizes: Collection[int],
        cluster_iteration_counts: Collection[int],
    ) -> None:
        self._picture = picture
        self._side_information = SideInformation.from_picture(picture)
        self._tuning = tuning
        self._patch_sizes = patch_sizes
        self._cluster_iteration_counts = cluster_iteration_counts
        self._encoder: PatchEncoder | None = None
        self._filter_weights: Array | None = None

    def encode(self, nominal_psnr: float) -> Candidate[SvdzFile]:
        step = to_step(nominal_psnr)
        encoder = self._get_encoder(step)
        if self._filter_weights is None:
            encoder.train_bases(step, self._cluster_iteration_counts)
        layout = encoder.encode(step)
        if self._filter_weights is None:
            self._filter_weights = encoder.fit_filter(layout)
        layout = replace(layout, filter_weights=self._filter_weights)
        return to_candidate(SvdzFile(layout, self._side_information))

    def encode_approximate(self, target: Target, nominal_psnr: float) -> EncodedFile:
        """Without RDOQ, and with only the part of the file that `target` measures."""
        step = to_step(nominal_psnr)
        layout = self._get_encoder(step).encode(step, use_rdoq=False)
        contents = SvdzFile(layout, self._side_information)
        if target.has_quality_constraint:
            return EncodedFile(b"", contents.picture())
        return EncodedFile(contents.to_bytes(), self._picture)

    def create_space(self, target: Target) -> SearchSpace[SvdzFile]:
        max_psnr = get_max_psnr(self._side_information)
        if target.has_quality_constraint:
            max_psnr += _LOSSLESS_HEADROOM_DB
        encode_approximate = partial(self.encode_approximate, target)
        space = SearchSpace(
            self.encode, _MIN_PSNR, max_psnr, encode_approximate, slope=_TYPICAL_SLOPE
        )
        if (quality := target.min_scores.get(SSIMULACRA2)) is None:
            return space
        distance = SSIMULACRA2.to_decibels(quality) - SSIMULACRA2.to_decibels(70)
        return replace(space, start=_QUALITY_70_PSNR + distance / _TYPICAL_SLOPE)

    def transfer_decisions(self, picture: Picture, tuning: Tuning) -> PatchSession:
        """A new session with the patch size and kind of bases that won here."""
        assert self._encoder is not None
        bases = self._encoder.bases
        has_clusters = len(bases.givens_rotations) > 1
        iteration_count = max(self._cluster_iteration_counts) if has_clusters else 0
        return PatchSession(picture, tuning, [bases.patch_size], [iteration_count])

    def _get_encoder(self, step: float) -> PatchEncoder:
        if self._encoder is None:
            colors = inpaint_transparent(*split_alpha(self._picture.pixels))
            encoders = [PatchEncoder(colors, size, self._tuning) for size in self._patch_sizes]
            if len(encoders) > 1:
                encoders.sort(key=lambda encoder: encoder.estimate_rd_cost(step))
            self._encoder = encoders[0]
        return self._encoder


def create_session(picture: Picture, preset: SvdPreset, tuning: Tuning) -> PatchSession:
    patch_sizes = PATCH_SIZES if preset.selects_patch_size else PATCH_SIZES[:1]
    return PatchSession(picture, tuning, patch_sizes, sorted({0, preset.cluster_iteration_count}))
