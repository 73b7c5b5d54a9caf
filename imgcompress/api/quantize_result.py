"""The result of `quantize`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..formats.registry import EncodedFile
from ..image.picture import Picture
from ..metrics.ratios import compute_palette_ratio
from ..numeric import Array
from ..palette.encoding import encode_indexed, has_same_pixels, to_indexed_picture
from ..palette.quantizer import IndexedImage
from .quantize_options import QuantizeOptions
from .result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QuantizeResult(Result):
    """An image as a `palette` and `indices` into it."""

    options: QuantizeOptions
    indexed_image: IndexedImage

    @cached_property
    def picture(self) -> Picture:
        return to_indexed_picture(self.original, self.indexed_image)

    @property
    def method(self) -> str:
        return "kmeans"

    @property
    def palette(self) -> Array:
        """K×C colors with the input's channels: uint8, or uint16 for a 16-bit label image."""
        return self.picture.colors

    @property
    def indices(self) -> Array:
        """H×W uint8. An animation has a first axis for its frames."""
        return self.picture.stack_frames(lambda frame: frame.samples)

    @property
    def k(self) -> int:
        return len(self.palette)

    @property
    def is_unchanged(self) -> bool:
        """Whether the input has the same pixels, in the same format and in no more bytes."""
        source = self.options.get_output_template(self.original).source
        if source.data is None or source.format != self.format:
            return False
        return len(source.data) <= len(self.to_bytes()) and has_same_pixels(
            self.original, self.picture
        )

    @property
    def _textbook_ratio(self) -> float:
        return compute_palette_ratio(self.original, *self.palette.shape)

    @property
    def _record_details(self) -> dict[str, Any]:
        return {"dither": self.indexed_image.dither, "lossy": self.indexed_image.lossy}

    def _encode_file(self, format: str) -> EncodedFile:
        preset = self.options.encoder_settings.preset
        template = self.options.get_output_template(self.original)
        return encode_indexed(template, self.indexed_image, format, preset)
