"""A safeguarded secant method for an increasing, slightly noisy function."""

import math

# Two samples closer than this give a slope that is mostly noise.
_MIN_SLOPE_INTERVAL = 0.1
# The slope estimate is at most this, and falls by at most this factor in one step.
_SLOPE_LIMIT = 3
# Inside a bracket, a step stays this fraction away from each end for each sample taken, up to the
# maximum. Plain false position would stall on a curved or stepped function.
_BRACKET_GUARD_PER_SAMPLE = 0.04
_MAX_BRACKET_GUARD = 0.4
_MIN_DISTANCE = 0.001


class RootFinder:
    """Proposes a `position` in `low`..`high`; the caller passes its residual to `step`.

    `slope` is the initial estimate of the function's slope. A function that is constant over
    intervals of `resolution` is never sampled twice within that distance.
    """

    def __init__(
        self, start: float, low: float, high: float, slope: float = 1.0, resolution: float = 0.0
    ) -> None:
        self._low, self._high = low, high
        self._slope, self._resolution = slope, resolution
        self._samples: list[tuple[float, float]] = []
        self.position = min(max(start, low), high)

    def reset_history(self) -> None:
        """Discard the samples and keep the position and slope, for a function that has shifted."""
        self._samples = []

    def step(self, residual: float) -> bool:
        """Record the residual at `position` and advance. False if the new position is not new."""
        if self._samples:
            previous_position, previous_residual = self._samples[-1]
            if abs(interval := self.position - previous_position) > _MIN_SLOPE_INTERVAL:
                slope = (residual - previous_residual) / interval
                self._slope = min(max(slope, self._slope / _SLOPE_LIMIT), _SLOPE_LIMIT)
        self._samples.append((self.position, residual))
        estimate = self._interpolate_bracket()
        if estimate is None:
            distance = max(abs(residual) / self._slope, self._resolution)
            estimate = self.position - math.copysign(distance, residual)
        self.position = min(max(estimate, self._low), self._high)
        min_distance = max(0.99 * self._resolution, _MIN_DISTANCE)
        return all(abs(self.position - position) > min_distance for position, _ in self._samples)

    def _interpolate_bracket(self) -> float | None:
        """The false-position estimate, if the samples bracket the root consistently."""
        negative = [sample for sample in self._samples if sample[1] < 0]
        positive = [sample for sample in self._samples if sample[1] >= 0]
        if not (negative and positive and max(negative)[0] < min(positive)[0]):
            return None
        (low, low_residual), (high, high_residual) = max(negative), min(positive)
        guard = min(_BRACKET_GUARD_PER_SAMPLE * len(self._samples), _MAX_BRACKET_GUARD)
        guard = max(guard, min(self._resolution / (high - low), 0.5))
        fraction = low_residual / (low_residual - high_residual)
        return low + (high - low) * min(max(fraction, guard), 1 - guard)
