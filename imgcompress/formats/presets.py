"""Encoder settings for each effort."""

import math
from dataclasses import dataclass

from ..validation import Effort

# Pairs of the longest stream in bytes and the libdeflate level for it. Levels from 10 up search
# for an optimal parse, which is 4 to 10% smaller and 10 times slower.
type DeflateLevels = tuple[tuple[float, int], ...]


@dataclass(frozen=True)
class EncoderPreset:
    """`parsed_deflate_levels` apply to indices from a lossy remap, whose LZ77 matches only the
    optimal parse finds. On the noisy residuals of true color that parse gains little, so their
    level is limited to `max_true_color_level`.
    """

    deflate_levels: DeflateLevels
    parsed_deflate_levels: DeflateLevels
    max_true_color_level: int
    webp_method: int
    avif_speed: int


ENCODER_PRESETS: dict[Effort, EncoderPreset] = {
    "fast": EncoderPreset(
        deflate_levels=((math.inf, 4),),
        parsed_deflate_levels=((math.inf, 7),),
        max_true_color_level=6,
        webp_method=1,
        avif_speed=8,
    ),
    "default": EncoderPreset(
        deflate_levels=((1 << 16, 12), (1 << 21, 10), (1 << 24, 7), (math.inf, 6)),
        parsed_deflate_levels=((1 << 17, 12), (math.inf, 11)),
        max_true_color_level=6,
        webp_method=4,
        avif_speed=6,
    ),
    "best": EncoderPreset(
        deflate_levels=((1 << 25, 12), (math.inf, 10)),
        parsed_deflate_levels=((math.inf, 12),),
        max_true_color_level=12,
        webp_method=6,
        avif_speed=4,
    ),
}


@dataclass(frozen=True)
class EncoderSettings:
    """`quality` (0..100) selects lossy coding in a format that has it.

    `is_perceptual` tunes lossy coding for SSIMULACRA2, and gives JPEG a quality scale of our own.
    `variance_boost` scales the extra bits that perceptual AVIF coding gives to smooth areas.
    `is_parsed` means that the picture's indices were chosen together with an LZ77 parse.
    """

    preset: EncoderPreset = ENCODER_PRESETS["default"]
    quality: float | None = None
    subsample_chroma: bool = False
    is_perceptual: bool = False
    variance_boost: float = 1.0
    is_parsed: bool = False


DEFAULT_SETTINGS = EncoderSettings()
FAST_SETTINGS = EncoderSettings(ENCODER_PRESETS["fast"])
