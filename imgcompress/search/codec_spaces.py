"""The search spaces of the lossy library encoders: JPEG, WebP and AVIF."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..formats import avif
from ..formats.presets import EncoderPreset, EncoderSettings
from ..formats.write import encode_picture
from ..image.picture import Picture
from ..metrics.registry import SSIMULACRA2
from .parameter_search import QUALITY_TOLERANCE_DB, Candidate, Search, SearchSpace
from .target import Target

# The search parameter is a nominal PSNR, which has this value at this SSIMULACRA2.
_ANCHOR_PSNR = 35.0
_ANCHOR_SCORE = 70.0
# A search accepts a score about this far above its target, which costs about 2% of the size.
_SCORE_TOLERANCE = 0.7
# A result that is over this far above its target is refined, at the cost of another encode or two.
_MAX_SCORE_EXCESS = 1.2
# Down to this, a lower boost costs about as many points for each byte as a coarser quantizer.
_MIN_VARIANCE_BOOST = 0.4


@dataclass(frozen=True)
class _QualityScale:
    """A linear fit, on photos, of an encoder's `quality` setting to the nominal PSNR.

    `resolution` is the smallest change of the setting that changes the file.
    """

    anchor_quality: float
    quality_per_db: float
    resolution: float
    max_quality: float = 100

    def to_quality(self, nominal_psnr: float) -> float:
        quality = self.anchor_quality + self.quality_per_db * (nominal_psnr - _ANCHOR_PSNR)
        return min(max(quality, 0), self.max_quality)

    def to_nominal_psnr(self, quality: float) -> float:
        return _ANCHOR_PSNR + (quality - self.anchor_quality) / self.quality_per_db


_QUALITY_SCALES = {
    "jpeg": _QualityScale(anchor_quality=58, quality_per_db=3.0, resolution=0.05),
    "webp": _QualityScale(anchor_quality=76, quality_per_db=4.3, resolution=0.5),
    # AVIF is lossless at 100, which is a separate candidate.
    "avif": _QualityScale(anchor_quality=48, quality_per_db=5.3, resolution=1.5, max_quality=99),
}


class CodecVariant(NamedTuple):
    format: str
    subsample_chroma: bool


class CodecSetting(NamedTuple):
    variant: CodecVariant
    nominal_psnr: float


def create_refinement_space(
    picture: Picture, search: Search[CodecSetting], preset: EncoderPreset
) -> SearchSpace[CodecSetting] | None:
    """A space that trades the best candidate's excess score for bytes, if it needs and has one.

    One step of AVIF's quantizer is worth up to 3 points. Its variance boost fills those gaps.
    """
    setting, target = search.best.value, search.target
    excess = search.best_score - target.min_scores.get(SSIMULACRA2, math.inf)
    if (
        excess < _MAX_SCORE_EXCESS
        or setting.variant.format != "avif"
        or not avif.supports_tuning(picture)
    ):
        return None

    def encode(variance_boost: float) -> Candidate[CodecSetting]:
        settings = replace(_create_settings(setting, preset), variance_boost=variance_boost)
        return Candidate(setting, encode_picture(picture, "avif", settings))

    return SearchSpace(
        encode,
        _MIN_VARIANCE_BOOST,
        1.0,
        start=(1 + _MIN_VARIANCE_BOOST) / 2,
        tolerance_factor=_get_tolerance_factor(target),
        resolution=0.05,
    )


def create_codec_space(
    picture: Picture,
    variant: CodecVariant,
    preset: EncoderPreset,
    target: Target,
    start: float | None = None,
) -> SearchSpace[CodecSetting]:
    """The quality setting of one encoder. `start` is the nominal PSNR to try first."""
    scale = _QUALITY_SCALES[variant.format]

    def encode(nominal_psnr: float) -> Candidate[CodecSetting]:
        setting = CodecSetting(variant, nominal_psnr)
        return Candidate(
            setting, encode_picture(picture, variant.format, _create_settings(setting, preset))
        )

    if (score := target.min_scores.get(SSIMULACRA2)) is not None:
        to_decibels = SSIMULACRA2.to_decibels
        start = start or _ANCHOR_PSNR + to_decibels(score) - to_decibels(_ANCHOR_SCORE)
    return SearchSpace(
        encode,
        scale.to_nominal_psnr(0),
        scale.to_nominal_psnr(scale.max_quality),
        start=start,
        tolerance_factor=_get_tolerance_factor(target),
        resolution=scale.resolution / scale.quality_per_db,
        may_abandon=True,
    )


def _create_settings(setting: CodecSetting, preset: EncoderPreset) -> EncoderSettings:
    format, subsample_chroma = setting.variant
    quality = _QUALITY_SCALES[format].to_quality(setting.nominal_psnr)
    return EncoderSettings(preset, quality, subsample_chroma, is_perceptual=True)


def _get_tolerance_factor(target: Target) -> float:
    if (score := target.min_scores.get(SSIMULACRA2)) is None:
        return 1.0
    tolerance = SSIMULACRA2.to_decibels(score) - SSIMULACRA2.to_decibels(score - _SCORE_TOLERANCE)
    return tolerance / QUALITY_TOLERANCE_DB
