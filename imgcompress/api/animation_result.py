"""The result of `quantize` for an animation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..formats.registry import EncodedFile
from ..image.picture import Picture
from ..numeric import Array
from ..palette.animation.encoding import (
    QuantizedFrames,
    encode_frames,
    find_rgba_colors,
    index_frames,
)
from ..palette.quantizer import MAX_COLORS, IndexedImage
from .quantize_result import QuantizeResult


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AnimationResult(QuantizeResult):
    """Frames that are decoded on demand. `palette` holds the colors of them all.

    With the local palettes of a GIF there can be more than 256, and `indices` is then wider than
    8 bits.
    """

    frames: QuantizedFrames
    indexed_image: IndexedImage = field(init=False)

    @cached_property
    def picture(self) -> Picture:
        return self._indexed_picture if self.k <= MAX_COLORS else self.frames.picture

    @property
    def palette(self) -> Array:
        return self._indexed_picture.colors

    @property
    def indices(self) -> Array:
        return self._indexed_picture.stack_frames(lambda frame: frame.samples)

    @property
    def is_unchanged(self) -> bool:
        source = self.frames.picture.source
        if not self.frames.is_exact or source.data is None or source.format != self.format:
            return False
        return len(source.data) <= len(self.to_bytes())

    @cached_property
    def _indexed_picture(self) -> Picture:
        colors = self.frames.required_colors
        colors = find_rgba_colors(self.frames.picture) if colors is None else colors
        return index_frames(self.frames.picture, colors)

    @property
    def _record_details(self) -> dict[str, Any]:
        return {"dither": self.options.dither_strength, "lossy": self.frames.lossy}

    def _encode_file(self, format: str) -> EncodedFile:
        return encode_frames(self.frames, format, self.options.encoder_settings)
