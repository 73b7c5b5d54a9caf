"""Size and quality targets, and the measurement of a file against them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..errors import TargetMissed
from ..formats.registry import EncodedFile
from ..image.picture import Picture
from ..metrics.registry import PSNR, SSIMULACRA2, Metric, Score
from ..units import format_size

# Doubling the size of a photo's file gains about this many dB. It puts a margin in size on the
# scale of a margin in quality.
_DB_PER_SIZE_DOUBLING = 4.0
# Bounds the margin of a lossless result, which would be infinite.
_MAX_MARGIN_DB = 20.0


class Measurement(NamedTuple):
    size: int
    scores: dict[Metric, Score]


@dataclass(frozen=True)
class Target:
    """With `min_scores`, the smallest file that reaches them; else the best within `max_size`."""

    max_size: int | None = None
    min_scores: Mapping[Metric, float] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.max_size is not None or self.has_quality_constraint

    @property
    def has_quality_constraint(self) -> bool:
        return bool(self.min_scores)

    @property
    def objective(self) -> Metric:
        """The metric that an encoder should optimize, and that ranks files within the target."""
        return SSIMULACRA2 if SSIMULACRA2 in self.min_scores or not self.min_scores else PSNR

    def scale_size(self, factor: float) -> Target:
        """The same target for a sample that has `factor` times the pixels."""
        if self.max_size is None:
            return self
        return replace(self, max_size=max(round(self.max_size * factor), 1))

    def compute_margin(self, measurement: Measurement) -> float:
        """The slack in dB of the quality constraint or, without one, of the size constraint."""
        if not self.min_scores:
            assert self.max_size is not None
            return _DB_PER_SIZE_DOUBLING * math.log2(self.max_size / measurement.size)
        margins = (
            _compute_score_margin(metric, measurement.scores[metric], minimum)
            for metric, minimum in self.min_scores.items()
        )
        return min(*margins, _MAX_MARGIN_DB)

    def get_sort_key(self, measurement: Measurement) -> tuple[float, ...]:
        """Lower is better."""
        violation = max(-self.compute_margin(measurement), 0)
        loss = -measurement.scores[self.objective].mean
        if self.has_quality_constraint:
            return violation, measurement.size, loss
        return violation, loss, measurement.size

    def check(self, measurement: Measurement, subject: str) -> None:
        """Raise TargetMissed unless all constraints hold. `subject` names the measured file."""
        fits_size = self.max_size is None or measurement.size <= self.max_size
        if fits_size and self.compute_margin(measurement) >= 0:
            return
        required = [] if self.max_size is None else [format_size(self.max_size)]
        required += [f"{m.label} {minimum:g}{m.unit}" for m, minimum in self.min_scores.items()]
        actual = [f"{measurement.size} bytes"]
        actual += [metric.format_score(score.mean) for metric, score in measurement.scores.items()]
        actual += [
            f"worst frame {score.minimum:.1f}"
            for metric, score in measurement.scores.items()
            if score.minimum + metric.max_frame_deficit < score.mean
        ]
        raise TargetMissed(
            f"cannot meet {' and '.join(required)}; {subject} is {', '.join(actual)}"
        )


def _compute_score_margin(metric: Metric, score: Score, minimum: float) -> float:
    limiting_score = min(score.mean, score.minimum + metric.max_frame_deficit)
    return metric.to_decibels(limiting_score) - metric.to_decibels(minimum)


class Evaluator:
    """Measures files for one target, with the scorers bound to `reference` once."""

    def __init__(self, target: Target, reference: Picture) -> None:
        metrics = [target.objective, *target.min_scores]
        self._scorers = {metric: metric.bind(reference) for metric in metrics}

    def measure_file(self, file: EncodedFile) -> Measurement:
        scores = {
            metric: scorer.score_frames(file.picture) for metric, scorer in self._scorers.items()
        }
        return Measurement(len(file.data), scores)
