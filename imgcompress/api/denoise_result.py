"""The result of the `denoise` operation."""

import io
from dataclasses import dataclass, replace
from typing import Any

from ..formats.presets import EncoderSettings
from ..formats.registry import EncodedFile
from ..formats.write import encode_picture
from ..image.picture import Picture
from ..image.samples import restore_samples
from ..numeric import Array
from .replacement import copy_source
from .result import Result

# A WebP file does not record its quality. This one loses little of an image that was lossy before.
_LOSSY_WEBP_QUALITY = 90
# The value of Pillow's `get_sampling` for 4:2:0.
_SAMPLING_420 = 2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DenoiseResult(Result):
    """A denoised image.

    `sigma` is the noise level that was passed or estimated; it is 0 if no noise was found.
    `noise_removed` is the root mean square change of the color samples, in the same unit.
    """

    denoised_picture: Picture
    sigma: float
    noise_removed: float
    rank: int | None

    @property
    def picture(self) -> Picture:
        return self.denoised_picture

    @property
    def method(self) -> str:
        return "denoise"

    @property
    def k(self) -> int | None:
        return self.rank

    @property
    def is_unchanged(self) -> bool:
        return self.noise_removed == 0

    def to_array(self) -> Array:
        """The pixels, in the sample type and range of the input: H×W for gray, else H×W×C."""
        sample_range = self.picture.metadata.sample_range
        if sample_range is None:
            return super().to_array()
        return Picture(restore_samples(self.picture.pixels, sample_range)).to_array()

    @property
    def _record_details(self) -> dict[str, Any]:
        details = {"sigma": _round_level(self.sigma)}
        if self.reference is self.original:
            details["noise_removed"] = _round_level(self.noise_removed)
        return details

    def _encode_file(self, format: str) -> EncodedFile:
        settings = self.options.encoder_settings
        if format == self.original.source.format:
            if self.is_unchanged and (data := copy_source(self.original)):
                return EncodedFile(data, self.original)
            settings = _match_source_quality(settings, self.original)
        return encode_picture(self.picture, format, settings)


def _round_level(level: float) -> float:
    """Two decimals, or two significant digits below 1, so that only 0 rounds to 0."""
    return round(level, 2) if level >= 1 else float(f"{level:.2g}")


def _match_source_quality(settings: EncoderSettings, original: Picture) -> EncoderSettings:
    """`settings` with the quality of the lossy file that `original` was decoded from, if any."""
    from PIL.JpegImagePlugin import JpegImageFile, get_sampling

    from ..formats import jpeg, webp

    data, format = original.source.data, original.source.format
    if data and format == "jpeg" and (quality := jpeg.estimate_quality(data)):
        is_subsampled = get_sampling(JpegImageFile(io.BytesIO(data))) == _SAMPLING_420
        return replace(settings, quality=quality, subsample_chroma=is_subsampled)
    if data and format == "webp" and not webp.is_lossless(data):
        return replace(settings, quality=_LOSSY_WEBP_QUALITY)
    return settings
