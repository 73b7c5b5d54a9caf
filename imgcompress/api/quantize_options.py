"""The options of `quantize`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from ..errors import UsageError
from ..formats.registry import WRITABLE_FORMATS
from ..image.picture import Picture
from ..numeric import Array
from ..palette.presets import DITHER_METHODS, DitherMethod
from ..palette.quantizer import MAX_COLORS
from ..validation import check_choice, check_integer, check_number
from .options import SAME_FORMAT, TargetOptions
from .palette_arguments import Color, PaletteLike, to_colors, to_palette


@dataclass(frozen=True, kw_only=True, eq=False)
class QuantizeOptions(TargetOptions):
    allowed_formats: ClassVar[tuple[str, ...]] = (*WRITABLE_FORMATS, SAME_FORMAT)

    colors: int | None = None
    dither: float | None = None
    dither_method: DitherMethod | None = None
    despeckle: int = 0
    alpha_threshold: int | None = None
    lossy: float | None = None
    palette: PaletteLike | None = None
    keep_color: Color | Iterable[Color] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.colors is not None:
            check_integer("colors", self.colors, 1, MAX_COLORS)
        if self.dither is not None:
            check_number("dither", self.dither, 0, 1)
        if self.dither_method is not None:
            check_choice("dither_method", self.dither_method, DITHER_METHODS)
        check_integer("despeckle", self.despeckle, 0)
        if self.alpha_threshold is not None:
            check_integer("alpha_threshold", self.alpha_threshold, 1, 255)
        if self.lossy is not None:
            self._normalize("lossy", check_number("lossy", self.lossy, 0, 100))
        if self.lossy and not self.allows_lossy_remap:
            conflict = (
                "`despeckle`" if self.despeckle > 1 else f"dither_method={self.dither_method!r}"
            )
            raise UsageError(f"lossy={self.lossy:g} would undo {conflict}; pass one of them")
        self._normalize("keep_color", self.pinned_colors)
        self._normalize("palette", self.fixed_palette)
        if self.fixed_palette is not None and len(self.fixed_palette) > self.max_colors:
            raise UsageError(
                f"`palette` has {len(self.fixed_palette)} colors, more than colors={self.colors}"
            )

    @property
    def max_colors(self) -> int:
        return self.colors or MAX_COLORS

    @property
    def dither_strength(self) -> float:
        if self.dither is None:
            return 1.0 if self.dither_method else 0.0
        return float(self.dither)

    @property
    def allows_lossy_remap(self) -> bool:
        """False if the caller asked for a pattern of indices that a lossy remap would break."""
        has_pattern = self.dither_strength > 0 and self.dither_method not in (None, "diffusion")
        return self.despeckle <= 1 and not has_pattern

    @property
    def requires_palette_entries(self) -> bool:
        """Whether the file must hold particular colors, even if no pixel has them."""
        return self.fixed_palette is not None or len(self.pinned_colors) > 0

    @property
    def requests_appearance(self) -> bool:
        settings = (self.colors, self.dither_strength, self.despeckle, self.alpha_threshold)
        return any(settings) or self.requires_palette_entries or self.denoise

    def get_output_template(self, original: Picture) -> Picture:
        """`original`, without its file if that must not be passed through as the output."""
        if self.requires_palette_entries or self.alpha_threshold:
            return replace(original, source=replace(original.source, data=None))
        return original

    @cached_property
    def pinned_colors(self) -> Array:
        return to_colors(self.keep_color)

    @cached_property
    def fixed_palette(self) -> Array | None:
        return None if self.palette is None else to_palette(self.palette)
