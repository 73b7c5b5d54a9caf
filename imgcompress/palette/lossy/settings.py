"""What the searches for a palette and its remap share."""

from dataclasses import dataclass

from ...formats.presets import ENCODER_PRESETS, EncoderPreset
from ...image.picture import Picture
from ...search.parameter_search import Candidate
from ...search.target import Target
from ..encoding import encode_indexed
from ..quantizer import IndexedImage
from .presets import LossyPreset


@dataclass(frozen=True, kw_only=True)
class RemapSettings:
    """`lossy=None` lets a search choose it."""

    target: Target
    dither: float
    lossy: float | None
    format: str
    preset: LossyPreset
    encoder_preset: EncoderPreset


@dataclass(frozen=True)
class CandidateEncoder:
    """Encodes indexed images as files that stand for `original`."""

    original: Picture
    settings: RemapSettings

    def encode_final(self, indexed: IndexedImage) -> Candidate[IndexedImage]:
        return self._encode(indexed, self.settings.encoder_preset)

    def encode_fast(self, indexed: IndexedImage) -> Candidate[IndexedImage]:
        return self._encode(indexed, ENCODER_PRESETS["fast"])

    def encode_trial(self, indexed: IndexedImage) -> Candidate[IndexedImage]:
        """A score does not depend on the encoder's effort, so only a size target needs it."""
        is_quality_search = self.settings.target.has_quality_constraint
        return self.encode_fast(indexed) if is_quality_search else self.encode_final(indexed)

    def _encode(self, indexed: IndexedImage, preset: EncoderPreset) -> Candidate[IndexedImage]:
        file = encode_indexed(self.original, indexed, self.settings.format, preset)
        return Candidate(indexed, file)
