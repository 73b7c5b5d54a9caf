"""The rate-distortion curves of other codecs, for comparison with a sweep."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..formats.presets import EncoderSettings
from ..formats.registry import FORMATS, EncodedFile
from ..formats.write import encode_picture
from ..image.picture import Picture
from ..numeric import parallel
from ..progress import report_progress
from ..record import Record
from ..reports.series import Series
from .svd import encode_patch_curve
from .sweep_options import SweepOptions

type ScoreFunction = Callable[[Picture], dict[str, float]]

# Each codec's label, and its own quality settings that span SSIMULACRA2 scores of about 20 to 90.
_CODECS = {
    "jpeg": ("JPEG", (38, 46, 55, 65, 75, 85, 93)),
    "webp": ("WebP", (5, 25, 50, 75, 85, 92, 98)),
    "avif": ("AVIF", (20, 35, 50, 65, 78, 90)),
}
# Lossy WebP is always 4:2:0.
_FORMATS_WITH_444 = ("jpeg", "avif")
_PATCH_NOMINAL_PSNRS = (24, 28, 31, 34, 38, 42, 46)


def measure_codecs(
    original: Picture, options: SweepOptions, compute_scores: ScoreFunction
) -> list[Series]:
    """A curve for each codec that can store `original`, and one for the .svdz patch layout."""

    def measure_file(file: EncodedFile, **settings: float) -> Record:
        return Record(**settings, bytes=len(file.data), **compute_scores(file.picture))

    def measure_setting(format: str, subsample_chroma: bool, quality: int) -> Record:
        preset = options.encoder_settings.preset
        settings = EncoderSettings(
            preset, quality=quality, subsample_chroma=subsample_chroma, is_perceptual=True
        )
        return measure_file(encode_picture(original, format, settings), quality=quality)

    curves = []
    for format, (label, qualities) in _CODECS.items():
        spec = FORMATS[format]
        is_too_large = max(original.width, original.height) > spec.max_side
        if is_too_large or (spec.alpha == "none" and original.has_transparency):
            continue
        report_progress(label)
        candidates = [
            parallel.map_parallel(partial(measure_setting, format, subsample_chroma), qualities)
            for subsample_chroma in ((True, False) if format in _FORMATS_WITH_444 else (True,))
        ]
        best_records = min(candidates, key=partial(_estimate_size, quality=options.quality))
        curves.append(Series(label, best_records))
    report_progress("patches")
    files = encode_patch_curve(original, _PATCH_NOMINAL_PSNRS, is_perceptual=True)
    return [*curves, Series(".svdz patch layout", list(map(measure_file, files)))]


def _estimate_size(records: list[Record], quality: float) -> tuple[float, float]:
    """A sort key: the shortfall of a curve's best score from `quality`, then its size there."""
    scores = np.maximum.accumulate([record.ssimulacra2 for record in records])
    log_size = np.interp(quality, scores, np.log([record.bytes for record in records]))
    return max(quality - scores[-1], 0), float(log_size)
