"""The options of `sweep`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from ..errors import UsageError
from ..formats.registry import FORMATS
from ..palette.quantizer import MAX_COLORS
from ..units import parse_integer_list
from ..validation import check_choice, check_integer, check_number
from .options import Options
from .svd_result import SVD_FORMATS

type IntegerList = str | int | Iterable[int]
type SweepMethod = Literal["kmeans", "svd", "both"]

# The signature of the viewable copies, by which a later sweep recognizes them.
SIGNATURE = "sweep"

DEFAULT_QUALITY = 70
DEFAULT_COLOR_COUNTS = (2, 4, 8, 16, 32, 64, 128, 256)
DEFAULT_RANKS = (2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 400, 600, 800)

_MAX_RESULT_COUNT = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class SweepOptions(Options):
    """The default `format` stands for PNG palettes and .svdz ranks."""

    allowed_formats = SVD_FORMATS

    format: str = "svdz"
    method: SweepMethod = "both"
    k: IntegerList | None = None
    quality: float = DEFAULT_QUALITY
    dither: float = 0.0
    lossy: IntegerList = 0
    codecs: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, get_args(SweepMethod.__value__))
        self._normalize("quality", check_number("quality", self.quality, 0, 100))
        self._normalize("dither", check_number("dither", self.dither, 0, 1))
        self._normalize("k", self.k_values)
        self._normalize("lossy", self.lossy_values)
        if self.method == "svd" and (self.dither or any(self.lossy_values)):
            raise UsageError("`dither` and `lossy` apply to palettes, not to method='svd'")
        if self.k_values and self.method != "svd":
            # With both methods, a value above MAX_COLORS is a rank only.
            color_count = self.k_values[-1] if self.method == "kmeans" else self.k_values[0]
            check_integer("k", color_count, 1, MAX_COLORS)
        self._check_format()
        self._check_result_count()

    @cached_property
    def k_values(self) -> list[int] | None:
        return None if self.k is None else parse_integer_list("k", self.k, 1)

    @cached_property
    def lossy_values(self) -> list[int]:
        return parse_integer_list("lossy", self.lossy, 0, 100)

    @property
    def signature(self) -> str:
        """No option of a sweep affects the files that get this signature, such as the codecs'."""
        return SIGNATURE

    @property
    def shared_arguments(self) -> dict[str, Any]:
        """The arguments that the operation of every point receives."""
        names = ("resize", "effort", "seed", "keep_metadata", "max_pixels")
        return {name: getattr(self, name) for name in names}

    def _check_format(self) -> None:
        if self.format not in FORMATS:
            return
        palette_support = FORMATS[self.format].palette
        if palette_support == "required" and self.method != "kmeans":
            raise UsageError(
                f"format={self.format!r} stores palettes only, so it requires method='kmeans'; "
                "`animate` makes a GIF with a frame for each K"
            )
        if palette_support == "none" and self.method != "svd":
            raise UsageError(
                f"format={self.format!r} cannot store a palette, so it requires method='svd'"
            )

    def _check_result_count(self) -> None:
        result_count = 0
        if self.method != "kmeans":
            result_count += len(self.k_values or DEFAULT_RANKS)
        if self.method != "svd":
            color_counts = [k for k in self.k_values or DEFAULT_COLOR_COUNTS if k <= MAX_COLORS]
            result_count += len(color_counts) * len(self.lossy_values)
        if result_count > _MAX_RESULT_COUNT:
            raise UsageError(
                f"the sweep has {result_count} results, over the limit of {_MAX_RESULT_COUNT}; "
                "shorten `k` or `lossy`, or select one `method`"
            )
