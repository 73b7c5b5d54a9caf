"""The search for a target, evaluated on each file as it would be written."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..formats.registry import EncodedFile
from ..image.picture import Picture
from ..metrics.registry import PSNR
from ..progress import report_progress
from .root_finder import RootFinder
from .target import Evaluator, Measurement, Target

# The margins at which a search stops. They correspond to about 1% and 3% of the file size.
QUALITY_TOLERANCE_DB = 0.06
_SIZE_TOLERANCE_DB = 0.18
# After the usual number of full encodes, the tolerance is widened by this factor.
_USUAL_ENCODE_COUNT = 3
_RELAXED_TOLERANCE_FACTOR = 1.6
_MAX_ENCODE_COUNT = 12
# Approximate encodes stop within this margin, which is about their own error.
_COARSE_TOLERANCE_DB = 0.3
_MAX_APPROXIMATE_ENCODE_COUNT = 4
_CONVERGED_MARGIN_DB = 0.5
# Above this ratio, two sizes count as equal.
_EQUAL_SIZE_RATIO = 0.993
# The range of the slope of rate-distortion curves: from smooth photos to screenshots.
_MIN_DB_PER_DOUBLING = 2.0
_MAX_DB_PER_DOUBLING = 14.0
_DEFAULT_START_PSNR = 35.0


class Candidate[Value](NamedTuple):
    """A pipeline's output, and the file that it encodes to."""

    value: Value
    file: EncodedFile


@dataclass(frozen=True)
class SearchSpace[Value]:
    """A one-parameter family of encodings. The parameter is a nominal PSNR in `low`..`high`.

    `encode_approximate` is a cheaper encode that locates the parameter. If it also updates the
    encoder's state, it runs at least `warmup_pass_count` times, and the secant history is reset
    after each run. `start` is the first parameter to try, if the caller has an estimate.
    `tolerance_factor` widens the accepted margin, where another encode would cost too much.
    `slope` and `resolution` are those of `RootFinder`. With `may_abandon`, the search of this
    space stops as soon as it cannot beat a candidate from another.
    """

    encode: Callable[[float], Candidate[Value]]
    low: float
    high: float
    encode_approximate: Callable[[float], EncodedFile] | None = None
    warmup_pass_count: int = 0
    start: float | None = None
    tolerance_factor: float = 1.0
    slope: float = 1.0
    resolution: float = 0.0
    may_abandon: bool = False


class _Entry[Value](NamedTuple):
    candidate: Candidate[Value]
    measurement: Measurement
    margin: float


class Search[Value]:
    """Keeps the best of the candidates that are added directly or by a parameter search."""

    def __init__(self, target: Target, reference: Picture) -> None:
        self.target = target
        self._evaluator = Evaluator(target, reference)
        self._tolerance = (
            QUALITY_TOLERANCE_DB if target.has_quality_constraint else _SIZE_TOLERANCE_DB
        )
        self._best_entry: _Entry[Value] | None = None
        self._evaluation_count = 0

    @property
    def best(self) -> Candidate[Value]:
        return self._incumbent.candidate

    @property
    def best_size(self) -> int:
        return self._incumbent.measurement.size

    @property
    def has_converged(self) -> bool:
        """Whether the best candidate meets the target with a small margin."""
        return 0 <= self._incumbent.margin < _CONVERGED_MARGIN_DB

    @property
    def best_score(self) -> float:
        """The best candidate's score in the target's objective."""
        return self._incumbent.measurement.scores[self.target.objective].mean

    @property
    def has_met_target(self) -> bool:
        return self._best_entry is not None and self._best_entry.margin >= 0

    def add_candidate(self, candidate: Candidate[Value]) -> bool:
        """Returns whether `candidate` meets the target."""
        return self._add_entry(candidate).margin >= 0

    def measure_margin(self, file: EncodedFile) -> float:
        """The margin in dB of a file that does not become a candidate."""
        if not self.target.has_quality_constraint:
            return self.target.compute_margin(Measurement(len(file.data), {}))
        return self.target.compute_margin(self._measure_file(file))

    def search_parameter(self, space: SearchSpace[Value]) -> Candidate[Value]:
        """Find the parameter with the smallest non-negative margin; returns this space's best."""
        is_quality_search = self.target.has_quality_constraint
        root_finder = self._locate_parameter(space)
        rival = self._best_entry if space.may_abandon and self.has_met_target else None
        best = None
        for encode_count in range(1, _MAX_ENCODE_COUNT + 1):
            entry = self._add_entry(space.encode(root_finder.position))
            best = self._select_better(best, entry)
            if rival and self._cannot_beat(entry, rival):
                return best.candidate
            has_moved = root_finder.step(self._to_residual(entry.margin, space))
            factor = 1 if encode_count < _USUAL_ENCODE_COUNT else _RELAXED_TOLERANCE_FACTOR
            if (
                not has_moved
                or 0 <= best.margin <= factor * space.tolerance_factor * self._tolerance
            ):
                break
            # If a file that misses the target is no smaller, no file between the two is either.
            is_no_smaller = entry.measurement.size > _EQUAL_SIZE_RATIO * best.measurement.size
            if is_quality_search and entry.margin < 0 <= best.margin and is_no_smaller:
                break
        assert best is not None
        if best.margin < 0 and has_moved:
            bound = space.high if is_quality_search else space.low
            best = self._select_better(best, self._add_entry(space.encode(bound)))
        return best.candidate

    def finish(self) -> Candidate[Value]:
        """Return the best candidate, or raise TargetMissed with its figures."""
        self.target.check(self._incumbent.measurement, "the closest that can be reached")
        return self.best

    @property
    def _incumbent(self) -> _Entry[Value]:
        assert self._best_entry is not None
        return self._best_entry

    def _locate_parameter(self, space: SearchSpace[Value]) -> RootFinder:
        """A root finder that approximate encodes have moved close to the solution."""
        start = space.start or self.target.min_scores.get(PSNR) or _DEFAULT_START_PSNR
        root_finder = RootFinder(start, space.low, space.high, space.slope, space.resolution)
        if space.encode_approximate is None:
            return root_finder
        for pass_count in range(1, max(_MAX_APPROXIMATE_ENCODE_COUNT, space.warmup_pass_count) + 1):
            margin = self.measure_margin(space.encode_approximate(root_finder.position))
            residual = self._to_residual(margin, space)
            root_finder.step(residual)
            if space.warmup_pass_count:
                root_finder.reset_history()
            is_close = abs(residual) < _COARSE_TOLERANCE_DB
            if is_close and pass_count >= max(space.warmup_pass_count, 2):
                break
        root_finder.reset_history()
        return root_finder

    def _measure_file(self, file: EncodedFile) -> Measurement:
        # The number of evaluations is not known in advance, so the fraction only approaches 1.
        self._evaluation_count += 1
        report_progress("search", 1 - 0.75**self._evaluation_count)
        return self._evaluator.measure_file(file)

    def _add_entry(self, candidate: Candidate[Value]) -> _Entry[Value]:
        measurement = self._measure_file(candidate.file)
        entry = _Entry(candidate, measurement, self.target.compute_margin(measurement))
        self._best_entry = self._select_better(self._best_entry, entry)
        return entry

    def _select_better(
        self, incumbent: _Entry[Value] | None, entry: _Entry[Value]
    ) -> _Entry[Value]:
        entries = [entry] if incumbent is None else [incumbent, entry]
        return min(entries, key=lambda item: self.target.get_sort_key(item.measurement))

    def _cannot_beat(self, entry: _Entry[Value], rival: _Entry[Value]) -> bool:
        """Whether the rate-distortion curve through `entry` passes below `rival`."""
        metric = self.target.objective
        scores = (metric.to_decibels(e.measurement.scores[metric].mean) for e in (entry, rival))
        gain_db = operator.sub(*scores)
        doubling_count = math.log2(entry.measurement.size / rival.measurement.size)
        # The slope that favors `entry`: flat if it has bytes to give up, steep if it has to add.
        return gain_db < doubling_count * (
            _MIN_DB_PER_DOUBLING if doubling_count > 0 else _MAX_DB_PER_DOUBLING
        )

    def _to_residual(self, margin: float, space: SearchSpace[Value]) -> float:
        """Positive if the parameter is too high. The root is the middle of the tolerance."""
        tolerance = space.tolerance_factor * self._tolerance
        return (margin - tolerance / 2) * (1 if self.target.has_quality_constraint else -1)
