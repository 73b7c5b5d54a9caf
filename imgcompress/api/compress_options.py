"""The options of `compress`."""

import math
from dataclasses import dataclass

from ..errors import UsageError
from ..formats.registry import FORMATS
from ..image.picture import Picture
from ..image.resize import parse_size_limit
from ..validation import check_integer
from .options import AUTO_FORMAT, SAME_FORMAT, TargetOptions, parse_signature

_DEFAULT_QUALITY = 80
WEB_FORMATS = tuple(name for name, spec in FORMATS.items() if spec.is_web_format)


@dataclass(frozen=True, kw_only=True, eq=False)
class CompressOptions(TargetOptions):
    allowed_formats = (SAME_FORMAT, AUTO_FORMAT, *WEB_FORMATS)

    format: str = SAME_FORMAT
    alpha_threshold: int | None = None

    def __post_init__(self) -> None:
        if self.quality is None and self.max_size is None:
            self._normalize("quality", _DEFAULT_QUALITY)
        super().__post_init__()
        if self.min_psnr is not None or self.min_ssim is not None:
            raise UsageError("compress takes `quality`, and neither min_psnr nor min_ssim")
        if self.alpha_threshold is not None:
            check_integer("alpha_threshold", self.alpha_threshold, 1, 255)

    def is_already_applied(self, picture: Picture) -> bool:
        """Also true after other settings, unless these need a smaller or a different picture."""
        if super().is_already_applied(picture):
            return True
        source, settings = picture.source, parse_signature(picture.source.signature)
        size = source.size or (picture.width, picture.height)
        quality = settings.get("quality", "")
        return (
            settings["operation"] == self.operation
            and quality.replace(".", "", 1).isdecimal()
            and float(quality) <= (self.quality or 0)
            and (self.resize is None or parse_size_limit(self.resize).fit(*size) == size)
            and len(source.data or b"") <= (self.target.max_size or math.inf)
            and ("denoise" in settings or not self.denoise)
            and self.alpha_threshold is None
        )

    def select_same_format(self, input_format: str | None) -> str:
        return input_format if input_format in WEB_FORMATS else AUTO_FORMAT
