"""One palette for several images."""

import math
from collections.abc import Iterable

from ..numeric import Array
from .dither_settings import DitherSettings
from .histogram import Histogram
from .presets import PalettePreset
from .quantizer import create_perceptual_model, fit_palette, refit_palette
from .remap import compute_mse


def fit_shared_palette(
    images: Iterable[Array],
    max_colors: int,
    preset: PalettePreset,
    pinned_colors: Array,
    dither: float,
    seed: int,
) -> Array:
    """K×4 RGBA colors for H×W×C uint8 `images`, which are read one at a time."""
    model = create_perceptual_model(preset, max_colors)
    histogram = Histogram.merge(Histogram.from_pixels(pixels, model) for pixels in images)
    palette, labels = fit_palette(histogram, max_colors, preset, pinned_colors, seed)
    rms_error = math.sqrt(compute_mse(histogram, palette.colors, labels))
    settings = DitherSettings(dither, len(palette.colors), rms_error)
    return refit_palette(histogram, palette, labels, settings, preset)[0].colors
