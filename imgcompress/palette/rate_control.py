"""The choice of the color count, the lossiness and the dither, for a target or without one."""

from ..formats.registry import EncodedFile
from ..image.picture import Picture
from .lossy.remap import remap_pixels
from .lossy.settings import CandidateEncoder
from .lossy.settings import RemapSettings as RemapSettings
from .quantizer import IndexedImage, Quantizer


def select_remap(
    original: Picture, encoder_input: Picture, quantizer: Quantizer, settings: RemapSettings
) -> tuple[IndexedImage, EncodedFile | None]:
    """The indexed image that `settings` call for, with its file if that was needed to select it."""
    if settings.target:
        from .lossy.target_search import search_target

        return search_target(original, encoder_input, quantizer, settings)
    fitted = quantizer.fit(quantizer.max_colors)
    dither, lossy, preset = settings.dither, settings.lossy or 0, settings.preset
    if not (lossy and fitted.constraints.is_synthetic):
        return remap_pixels(fitted, dither, lossy, preset), None
    # In a synthetic image, the lossy remap can break more exact matches than it creates.
    images = (remap_pixels(fitted, dither, amount, preset) for amount in (0, lossy))
    candidates = map(CandidateEncoder(original, settings).encode_final, images)
    return min(candidates, key=lambda candidate: len(candidate.file.data))
