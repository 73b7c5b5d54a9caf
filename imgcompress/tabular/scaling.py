"""Validation and standardization of the arrays that callers pass as tables."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import UsageError
from ..numeric import Array, parallel

# Squares of larger values, and their sums, would overflow.
_MAX_MAGNITUDE = 1e100
# A block of this many values stays in the cache while it is transposed.
_VALUES_PER_BLOCK = 1 << 17


def is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "tocsr")


def to_points(values: ArrayLike, column_count: int | None = None, name: str = "points") -> Array:
    """The parameter `name` as m×c float64.

    A 1-D array is one column, or one point if `column_count` is above 1.
    """
    if is_sparse(values):
        raise UsageError(f"{name} is sparse, which only truncated_svd supports; use .toarray()")
    try:
        if np.iscomplexobj(array := np.asanyarray(values)):
            raise TypeError("they are complex")
        points = np.asarray(array, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{name} must be an array of real numbers ({error})") from error
    if np.any(getattr(array, "mask", False)):
        raise UsageError(f"{name} has masked entries; fill them with numbers, or drop their rows")
    if points.ndim == 1:
        points = points[:, None] if column_count in (None, 1) else points[None]
    if points.ndim != 2 or not points.size or column_count not in (None, points.shape[1]):
        raise UsageError(f"{name} must be m×{column_count or 'c'} numbers, got {points.shape}")
    check_finite(points, name)
    return points


def check_finite(values: Array, name: str) -> None:
    if not -_MAX_MAGNITUDE < values.min(initial=0) <= values.max(initial=0) < _MAX_MAGNITUDE:
        index = np.argwhere(~(np.abs(values) < _MAX_MAGNITUDE))[0].tolist()
        raise UsageError(
            f"{name}{index} is {values[*index]}; expected a number within ±{_MAX_MAGNITUDE:g}"
        )


def to_weights(values: ArrayLike | None, point_count: int) -> Array:
    if values is None:
        return np.ones(point_count)
    weights = to_points(values, name="weights").ravel()
    if len(weights) != point_count or weights.min() < 0 or not weights.any():
        raise UsageError(f"`weights` must be {point_count} numbers, none negative and not all zero")
    return weights


@dataclass(frozen=True, eq=False)
class Scaling:
    """Subtracts `origin` from each point, and divides by `scale`."""

    origin: Array
    scale: Array

    @classmethod
    def from_points(cls, points: Array, weights: Array, standardize: bool) -> Scaling:
        """Center on the weighted mean and, with `standardize`, scale to unit variance."""
        if not isinstance(standardize, bool | np.bool_):
            raise UsageError(f"standardize={standardize!r} must be True or False")
        mean, scale = weights @ points / weights.sum(), np.ones(points.shape[1])
        if standardize:
            deviations = np.sqrt(weights @ np.square(points - mean) / weights.sum())
            # Rounding of the mean can give a constant column a nonzero deviation.
            scale = np.where(np.ptp(points, axis=0) * deviations > 0, deviations, 1)
        return cls(mean, scale)

    def transform(self, points: Array) -> Array:
        # Column-major, since k-means sums one column at a time.
        scaled = np.empty(points.shape, order="F")

        def transform_rows(rows: slice) -> None:
            scaled[rows] = (points[rows] - self.origin) / self.scale

        blocks = parallel.split_range(len(points), _VALUES_PER_BLOCK // len(self.origin))
        parallel.map_parallel(transform_rows, blocks)
        return scaled

    def inverse_transform(self, scaled: Array) -> Array:
        return scaled * self.scale + self.origin
