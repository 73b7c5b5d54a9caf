"""The options that several operations share. Construction validates them."""

import zlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from ..errors import UsageError
from ..formats.presets import ENCODER_PRESETS, EncoderSettings
from ..formats.registry import WRITABLE_FORMATS, resolve_format_name
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..image.resize import parse_size_limit
from ..metrics.registry import PSNR, SSIM, SSIMULACRA2
from ..search.target import Target
from ..units import parse_size
from ..validation import EFFORTS, Effort, check_choice, check_integer, check_number, check_seed
from .load import FramesLike, ImageLike, load_picture

SAME_FORMAT = "same"
AUTO_FORMAT = "auto"

# These options do not affect the coded image, or are evident from the file.
_UNSIGNED_FIELDS = ("format", "keep_metadata", "max_pixels", "reference")


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """Each field is the parameter of the same name of the operation's public function."""

    allowed_formats: ClassVar[tuple[str, ...]] = WRITABLE_FORMATS

    format: str = "png"
    effort: Effort = "default"
    resize: str | None = None
    fps: float | None = None
    keep_metadata: bool = False
    max_pixels: int = DEFAULT_MAX_PIXELS
    seed: int = 0

    def __post_init__(self) -> None:
        self._normalize("format", resolve_format_name(self.format, self.allowed_formats))
        check_choice("effort", self.effort, EFFORTS)
        check_integer("max_pixels", self.max_pixels, 1)
        check_seed(self.seed)
        if self.fps is not None:
            from .animation_input import MAX_FPS, MIN_FPS

            check_number("fps", self.fps, MIN_FPS, MAX_FPS)
        if self.resize is not None:
            parse_size_limit(self.resize)

    @property
    def operation(self) -> str:
        return type(self).__name__.removesuffix("Options").lower()

    @property
    def target(self) -> Target:
        return Target()

    @property
    def encoder_settings(self) -> EncoderSettings:
        return EncoderSettings(ENCODER_PRESETS[self.effort])

    @property
    def requests_appearance(self) -> bool:
        """Whether the caller asked for a change that is worth a larger file."""
        return False

    @property
    def explicit_settings(self) -> dict[str, Any]:
        """The options that affect the coded image and differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in values
            if field.name not in _UNSIGNED_FIELDS and not _is_default(value, field.default)
        }

    @property
    def signature(self) -> str:
        """The text by which an output identifies its operation, such as `quantize colors=16`."""
        settings = sorted(self.explicit_settings.items())
        return " ".join([self.operation, *(f"{name}={_format_value(v)}" for name, v in settings)])

    def is_already_applied(self, picture: Picture) -> bool:
        """Whether the source of `picture` is an output that a repeat could only degrade."""
        return parse_signature(picture.source.signature) == parse_signature(self.signature)

    def load_input(self, image: ImageLike | FramesLike) -> Picture:
        """The resized input, with the metadata and the signature that its outputs get."""
        size_limit = None if self.resize is None else parse_size_limit(self.resize)
        if self.fps is not None:
            from .animation_input import load_frames

            image = load_frames(image, self.fps, self.max_pixels)
        picture = load_picture(
            cast(ImageLike, image), self.max_pixels, self.keep_metadata, size_limit
        )
        return replace(picture, metadata=replace(picture.metadata, signature=self.signature))

    def select_same_format(self, input_format: str | None) -> str:
        """The format that `same` stands for."""
        return input_format if input_format in WRITABLE_FORMATS else "png"

    def resolve_format(self, picture: Picture) -> Self:
        """These options, with `format="same"` replaced according to the source of `picture`."""
        if self.format != SAME_FORMAT:
            return self
        return replace(self, format=self.select_same_format(picture.source.format))

    def without_target(self) -> Self:
        return self

    def _normalize(self, name: str, value: object) -> None:
        """Replace a field with its canonical form. Only `__post_init__` may call this."""
        object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True, eq=False)
class TargetOptions(Options):
    """The options of an operation that can search for a size or a quality."""

    quality: float | None = None
    max_size: int | str | None = None
    min_psnr: float | None = None
    min_ssim: float | None = None
    denoise: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._normalize("max_size", self.target.max_size)

    @cached_property
    def target(self) -> Target:
        constraints = [
            ("quality", self.quality, SSIMULACRA2, 100),
            ("min_psnr", self.min_psnr, PSNR, 200),
            ("min_ssim", self.min_ssim, SSIM, 1),
        ]
        min_scores = {
            metric: check_number(name, value, 0, maximum)
            for name, value, metric, maximum in constraints
            if value is not None
        }
        return Target(None if self.max_size is None else parse_size(self.max_size), min_scores)

    def without_target(self) -> Self:
        return replace(self, quality=None, max_size=None, min_psnr=None, min_ssim=None)


def parse_signature(signature: str | None) -> dict[str, str]:
    """The `operation` and the settings in a signature, without those that only steer a search."""
    operation, *settings = (signature or "").split(" ")
    pairs = (setting.partition("=")[::2] for setting in settings)
    return {name: value for name, value in pairs if name not in ("effort", "seed")} | {
        "operation": operation
    }


def _is_default(value: object, default: object) -> bool:
    return not value.size if isinstance(value, np.ndarray) else value == default


def _format_value(value: object) -> str:
    """Numbers in one canonical form, and arrays of colors as a checksum."""
    if isinstance(value, np.ndarray):
        return f"{zlib.crc32(value.tobytes()):08x}"
    return f"{value:.10g}" if isinstance(value, Real) else str(value)


def resolve_k(name: str, value: int | None, k: int | None) -> int | None:
    """K, which a caller may pass as `name` or as `k`."""
    if value is not None and k is not None:
        raise UsageError(f"{name}={value!r} and k={k!r} are the same parameter; pass one")
    return k if value is None else value
