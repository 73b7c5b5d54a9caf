"""The metrics that records report and that targets constrain."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import ImgcompressError, annotate_errors
from ..image import color
from ..image.frame_timing import iterate_frame_pairs
from ..image.metadata import Metadata
from ..image.picture import Picture
from ..image.samples import match_sample_range
from ..numeric import Array
from ..numeric.parallel import split_range
from ..progress import track_progress
from .ciede2000 import compute_ciede2000
from .psnr import compute_mse, mse_to_psnr
from .ssim import WINDOW_SIZE, compute_ssim

type _PixelScorer = Callable[[Array], float]

# Rows of an animation frame that are measured again together: a few lines of text.
_BAND_HEIGHT = 96


@dataclass(frozen=True)
class Metric:
    """A full-reference metric. `name` is its record field, and `label` its display name.

    `bind_pixels` takes a reference frame and returns the function that measures a distorted frame.
    `to_score` converts the time average of those measurements. `to_decibels` maps a score to a
    scale on which one unit is about 1 dB of PSNR, which keeps a parameter search nearly linear.
    `identical_value` is the measurement of equal frames. A metric that is the mean of a local map
    has a `window_height`, so that only the changed rows of a frame need to be measured again.
    Under a target, no frame of an animation may score over `max_frame_deficit` below it.
    """

    name: str
    label: str
    decimal_count: int
    bind_pixels: Callable[[Array], _PixelScorer]
    identical_value: float = 0.0
    window_height: int = 0
    unit: str = ""
    to_score: Callable[[float], float] = float
    to_decibels: Callable[[float], float] = float
    requires_srgb: bool = False
    max_frame_deficit: float = math.inf

    def __reduce__(self) -> str:
        """Pickle as a reference to the constant of this module."""
        return self.name.upper()

    def bind(self, reference: Picture) -> Scorer:
        return Scorer(self, reference)

    def format_score(self, score: float) -> str:
        return f"{self.label} {score:.{self.decimal_count}f}{self.unit}"


class Score(NamedTuple):
    """The mean over time, and the score of the worst frame. They are equal for a still."""

    mean: float
    minimum: float


class Scorer:
    """Scores pictures against one `reference`, which is preprocessed once if it is a still."""

    def __init__(self, metric: Metric, reference: Picture) -> None:
        self._metric, self._reference = metric, reference
        self._still_scorers: dict[bool, _PixelScorer] = {}

    def __call__(self, distorted: Picture) -> float:
        return self.score_frames(distorted).mean

    def score_frames(self, distorted: Picture) -> Score:
        metric, reference = self._metric, self._reference
        check_same_shape(reference, distorted)
        distorted = match_sample_range(distorted, reference)
        if not _has_known_color_space(distorted):
            distorted = replace(distorted, metadata=reference.metadata)
        elif not _has_known_color_space(reference):
            distorted = replace(distorted, metadata=Metadata())
        is_same_space = color.is_same_color_space(reference.metadata, distorted.metadata)
        needs_srgb = metric.requires_srgb or not is_same_space
        if reference.animation is None:
            if needs_srgb not in self._still_scorers:
                pixels = _get_pixels(reference, needs_srgb)
                self._still_scorers[needs_srgb] = metric.bind_pixels(pixels)
            value = self._still_scorers[needs_srgb](_get_pixels(distorted, needs_srgb))
            return Score(metric.to_score(value), metric.to_score(value))
        values, durations = zip(*self._measure_frames(distorted, needs_srgb), strict=True)
        # Frames with no duration count equally.
        mean = np.average(values, weights=np.maximum(durations, 1e-6))
        return Score(metric.to_score(float(mean)), min(map(metric.to_score, values)))

    def _measure_frames(
        self, distorted: Picture, needs_srgb: bool
    ) -> Iterator[tuple[float, float]]:
        """The measurement and the duration of each interval in which neither animation changes."""
        metric, reference = self._metric, self._reference
        assert reference.animation and distorted.animation
        keeps_colors = color.is_same_color_space(reference.metadata, distorted.metadata)
        if keeps_colors and reference.animation.open_frames is distorted.animation.open_frames:
            yield metric.identical_value, 1.0
            return
        bands = [slice(0, reference.height)]
        if metric.window_height:
            bands = split_range(max(reference.height - metric.window_height + 1, 1), _BAND_HEIGHT)
        band_values = np.full(len(bands), metric.identical_value)
        band_weights = [band.stop - band.start for band in bands]
        pairs = iterate_frame_pairs(reference, distorted)
        for pair in track_progress(pairs, reference.frame_count, "score"):
            changed_rows = pair.rectangle.rows
            for index, band in enumerate(bands):
                rows = slice(band.start, band.stop + max(metric.window_height - 1, 0))
                if keeps_colors and pair.is_identical:
                    band_values[index] = metric.identical_value
                elif rows.start < changed_rows.stop and changed_rows.start < rows.stop:
                    first, second = (
                        _get_pixels(replace(frame, samples=frame.samples[rows]), needs_srgb)
                        for frame in (pair.reference, pair.distorted)
                    )
                    band_values[index] = metric.bind_pixels(first)(second)
            yield float(np.average(band_values, weights=band_weights)), pair.duration


def _get_pixels(frame: Picture, needs_srgb: bool) -> Array:
    return (color.to_display_space(frame) if needs_srgb else frame).pixels


def _bind_first_argument(
    function: Callable[[Array, Array], float],
) -> Callable[[Array], _PixelScorer]:
    return lambda reference: partial(function, reference)


def _bind_ssimulacra2(reference: Array) -> _PixelScorer:
    from .ssimulacra2 import Ssimulacra2Scorer

    return Ssimulacra2Scorer(reference).score


PSNR = Metric(
    "psnr",
    "PSNR",
    2,
    _bind_first_argument(compute_mse),
    window_height=1,
    unit=" dB",
    to_score=mse_to_psnr,
)
SSIM = Metric(
    "ssim",
    "SSIM",
    4,
    _bind_first_argument(compute_ssim),
    identical_value=1.0,
    window_height=WINDOW_SIZE,
    to_decibels=lambda score: -10 * math.log10(max(1 - score, 1e-12)),
)
CIEDE2000 = Metric(
    "ciede2000", "CIEDE2000", 2, _bind_first_argument(compute_ciede2000), requires_srgb=True
)

SSIMULACRA2 = Metric(
    "ssimulacra2",
    "SSIMULACRA2",
    1,
    _bind_ssimulacra2,
    identical_value=100.0,
    # Fitted to JPEG and .svdz curves of photos, where 70 to 80 takes 2.8 dB, and 80 to 90 4.8 dB.
    to_decibels=lambda score: -16 * math.log10(max(100 - score, 1e-9)),
    requires_srgb=True,
    max_frame_deficit=10,
)

METRICS = (PSNR, SSIM, SSIMULACRA2, CIEDE2000)
# Every scored record has these.
DEFAULT_METRICS = (PSNR, SSIM)


def compute_scores(
    reference: Picture, distorted: Picture, metrics: Iterable[Metric] = DEFAULT_METRICS
) -> dict[str, float]:
    return {metric.name: metric.bind(reference)(distorted) for metric in metrics}


def check_same_shape(reference: Picture, distorted: Picture) -> None:
    """Require two stills or two animations of equal size. Frames are paired by time."""
    first, second = _describe_shape(reference), _describe_shape(distorted)
    with annotate_errors(distorted.source.name):
        if first != second:
            raise ImgcompressError(f"the images differ in size: {first} and {second}")


def _describe_shape(picture: Picture) -> str:
    size = f"{picture.width}x{picture.height}"
    return f"{size} with several frames" if picture.animation else size


def _has_known_color_space(picture: Picture) -> bool:
    """In-memory pixels with no color space are assumed to be in that of the other picture."""
    return bool(picture.source.data) or color.has_color_space(picture.metadata)
