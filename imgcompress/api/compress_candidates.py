"""The files that `compress` can make of a picture: lossy, indexed and lossless."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import TargetMissed
from ..formats.metadata import strip_private_metadata
from ..formats.presets import ENCODER_PRESETS, EncoderSettings
from ..formats.registry import FORMATS
from ..formats.write import encode_picture
from ..image import color
from ..image.content import is_synthetic
from ..image.frame_timing import sample_frames
from ..image.picture import Picture
from ..image.pixels import join_alpha, split_alpha
from ..metrics.registry import PSNR, SSIMULACRA2
from ..search.codec_spaces import (
    CodecSetting,
    CodecVariant,
    create_codec_space,
    create_refinement_space,
)
from ..search.parameter_search import Candidate, Search
from ..search.sampling import sample_tiles
from ..search.subject_target import compensate_dilution, measure_dilution
from ..search.target import Target
from .compress_options import CompressOptions
from .quantize_options import QuantizeOptions

LOSSLESS_QUALITY = 100

# Encoders are compared on a sample of this many pixels, which ranks them as the whole picture
# does to within about 2%.
_SAMPLE_PIXEL_COUNT = 400_000
# With a side of at most this, a file is mostly header, and a lossless one can be the smallest.
_MAX_TINY_SIDE = 32
# Up to this size, the slowest lossless settings take about a second.
_MAX_BEST_EFFORT_RAW_BYTES = 2_000_000


class Encoding(NamedTuple):
    """How a candidate was made. `method` and `k` are the record fields."""

    format: str
    method: str
    k: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class _NestedQuantizeOptions(QuantizeOptions):
    """Makes `quantize` sign its file as an output of the operation that calls it."""

    outer_signature: str = ""

    @property
    def signature(self) -> str:
        return self.outer_signature


@dataclass(frozen=True, eq=False)
class CandidateGenerator:
    """Encodes `picture` in each way that can win, among the `formats` that can represent it."""

    picture: Picture
    formats: Sequence[str]
    options: CompressOptions
    allows_lossy_codecs: bool

    def select_best(self) -> Candidate[Encoding]:
        """The best candidate for the target, or TargetMissed."""
        if self.options.quality == LOSSLESS_QUALITY:
            return self._select_lossless()
        target = self.options.target
        if target.has_quality_constraint and self._dilution < 1:
            with suppress(TargetMissed):
                return self._select_for_target(compensate_dilution(target, self._dilution))
        return self._select_for_target(target)

    def _select_for_target(self, target: Target) -> Candidate[Encoding]:
        candidates = []
        if self.allows_lossy_codecs and (variants := self._list_codec_variants()):
            codec_search = self._search_codecs(variants, target)
            # A photo is several times smaller in a lossy codec than with a palette, and with a
            # palette than lossless.
            has_rivals = self.formats != ["jpeg"] and self._is_synthetic
            if codec_search.has_met_target and not has_rivals:
                return _describe_codec_file(codec_search.finish())
            candidates.append(_describe_codec_file(codec_search.best))
        indexed = list(self._generate_indexed(target))
        if self._is_synthetic or not indexed:
            candidates += self._generate_true_color()
        if len(indexed) == 1 and not candidates:
            return indexed[0]  # `quantize` has already checked it against the target.
        search = Search[Encoding](target, self.picture)
        for candidate in (*candidates, *indexed):
            search.add_candidate(candidate)
        return search.finish()

    def _select_lossless(self) -> Candidate[Encoding]:
        candidates = sorted(self._generate_lossless(), key=lambda item: len(item.file.data))
        score = PSNR.bind(self.picture)
        best = next((item for item in candidates if score(item.file.picture) == math.inf), None)
        if best is None:
            names = " or ".join(name.upper() for name in self.formats)
            raise TargetMissed(
                f"{names} cannot hold this picture losslessly; lower `quality`, or set `format`"
            )
        if len(best.file.data) > (max_size := self.options.target.max_size or math.inf):
            raise TargetMissed(
                f"the lossless file has {len(best.file.data)} bytes, over max_size={max_size}"
            )
        return best

    @cached_property
    def _dilution(self) -> float:
        return measure_dilution(self.picture)

    @cached_property
    def _is_synthetic(self) -> bool:
        if self._dilution < 1:
            return False
        pixels = sample_tiles(self.picture.first_frame, _SAMPLE_PIXEL_COUNT).pixels
        return min(pixels.shape[:2]) <= _MAX_TINY_SIDE or is_synthetic(pixels)

    def _search_codecs(self, variants: list[CodecVariant], target: Target) -> Search[CodecSetting]:
        """A finished search of the lossy encoders on the whole picture."""
        picture, preset, start = self.picture, self.options.encoder_settings.preset, None
        sample = (
            sample_frames(picture)
            if picture.animation
            else sample_tiles(picture, _SAMPLE_PIXEL_COUNT)
        )
        if sample is not picture:
            sample_target = target.scale_size(sample.pixel_count / picture.pixel_count)
            # Metadata would count many times over in the sample's size.
            sample = strip_private_metadata(sample)
            search = Search[CodecSetting](sample_target, sample)
            for variant in variants:
                search.search_parameter(create_codec_space(sample, variant, preset, sample_target))
            variants, start = [search.best.value.variant], search.best.value.nominal_psnr
        search = Search[CodecSetting](target, picture)
        for variant in variants:
            search.search_parameter(create_codec_space(picture, variant, preset, target, start))
        if space := create_refinement_space(picture, search, preset):
            search.search_parameter(space)
        return search

    def _list_codec_variants(self) -> list[CodecVariant]:
        """In the order of their likelihood to win, so that the others are abandoned early."""
        has_chroma = self.picture.colors.shape[-1] > 2
        variants = {
            # Subsampling gains AVIF nothing at these scores, and blurs colored text.
            "avif": [False],
            # Lossy WebP is always subsampled.
            "webp": [True],
            "jpeg": [not self._is_synthetic, self._is_synthetic] if has_chroma else [False],
        }
        return [
            CodecVariant(format, subsample_chroma)
            for format, subsampling_choices in variants.items()
            if format in self.formats
            for subsample_chroma in subsampling_choices
        ]

    def _generate_indexed(self, target: Target) -> Iterator[Candidate[Encoding]]:
        """The result of `quantize` in each format that keeps a palette, if it meets `target`."""
        from .quantize import run_quantize

        formats = [name for name in self.formats if FORMATS[name].palette != "none"]
        # A palette is tone-mapped, which only GIF makes necessary.
        if not formats or (color.is_hdr(self.picture.metadata) and formats != ["gif"]):
            return
        options = self._create_quantize_options(formats[0], target)
        try:
            result = run_quantize(self.picture, options)
        except TargetMissed:
            if self.formats == ["gif"]:
                raise
            return
        for format in formats:
            with suppress(TargetMissed):
                yield Candidate(Encoding(format, result.method, result.k), result.encode(format))

    def _generate_lossless(self) -> Iterator[Candidate[Encoding]]:
        if self._is_synthetic or self.picture.colors.shape[-1] < 3 or self.formats == ["gif"]:
            for encoding, file in self._generate_indexed(Target()):
                yield Candidate(encoding._replace(method="lossless"), file)
        yield from self._generate_true_color()

    def _generate_true_color(self) -> Iterator[Candidate[Encoding]]:
        picture = _drop_redundant_channels(self.picture)
        effort = self.options.effort
        if effort == "default" and picture.raw_bytes <= _MAX_BEST_EFFORT_RAW_BYTES:
            effort = "best"
        settings = EncoderSettings(ENCODER_PRESETS[effort])
        for format in self.formats:
            if format in ("png", "webp"):
                yield Candidate(
                    Encoding(format, "lossless"), encode_picture(picture, format, settings)
                )
        if self.formats == ["avif"]:  # It is the largest of the lossless formats.
            file = encode_picture(picture, "avif", replace(settings, quality=LOSSLESS_QUALITY))
            yield Candidate(Encoding("avif", "lossless"), file)

    def _create_quantize_options(self, format: str, target: Target) -> QuantizeOptions:
        return _NestedQuantizeOptions(
            format=format,
            effort=self.options.effort,
            seed=self.options.seed,
            keep_metadata=True,
            quality=target.min_scores.get(SSIMULACRA2),
            max_size=target.max_size,
            outer_signature=self.options.signature,
        )


def _describe_codec_file(candidate: Candidate[CodecSetting]) -> Candidate[Encoding]:
    format = candidate.value.variant.format
    return Candidate(Encoding(format, format), candidate.file)


def _drop_redundant_channels(picture: Picture) -> Picture:
    """Remove an opaque alpha channel, and store gray RGB as gray if it has no RGB profile."""
    if picture.animation:
        return picture
    colors, alpha = split_alpha(picture.pixels)
    if not color.has_color_space(picture.metadata) and (colors == colors[..., :1]).all():
        colors = colors[..., :1]
    pixels = join_alpha(colors, alpha if picture.has_transparency else None)
    return replace(picture, samples=np.ascontiguousarray(pixels), palette=None)
