"""A nonlinear post-filter that reduces ringing, like the adaptive loop filter of VVC.

Each tap is the difference between a pair of opposite neighbors and the center pixel, clipped so
that edges are not blurred. The encoder fits the weights to each plane by least squares.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ...numeric import Array, parallel

# The format fixes these. Offsets are (row, column), and clipping limits are in quantizer steps.
_OFFSETS = ((0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0))
_CLIP_LIMITS = (0.15, 0.6)
RADIUS = 2
_WEIGHT_ONE = 128
TAP_COUNT = len(_OFFSETS) * len(_CLIP_LIMITS)

# The temporary arrays of a band of this many pixels fit in the L2 cache.
_BAND_PIXEL_COUNT = 1 << 15


def fit_weights(plane_pairs: Iterable[tuple[Array, Array]]) -> Array:
    """The unrounded least-squares weights for (decoded, original) planes in quantizer steps."""
    gram = np.eye(TAP_COUNT)
    correlations = np.zeros(TAP_COUNT)
    for decoded, original in plane_pairs:
        for rows, band in _iterate_bands(decoded):
            taps = np.array(
                [
                    band.crop(band.to_taps(differences, shift))
                    for shift in band.shifts
                    for differences in band.clip_differences(shift)
                ]
            ).reshape(TAP_COUNT, -1)
            gram += taps @ taps.T
            correlations += taps @ (original[rows] - decoded[rows]).ravel()
    return np.linalg.solve(gram, correlations) * _WEIGHT_ONE


def apply_filter(plane: Array, weights: Array, filtered: Array) -> None:
    """Write the result for `plane` and fixed-point `weights` to `filtered`."""
    if not weights.any():
        filtered[:] = plane
        return
    weight_pairs = (weights / _WEIGHT_ONE).astype(np.float32).reshape(len(_OFFSETS), -1)
    for rows, band in _iterate_bands(plane):
        correction = np.zeros(band.length, np.float32)
        for shift, weight_pair in zip(band.shifts, weight_pairs, strict=True):
            correction += band.to_taps(weight_pair @ band.clip_differences(shift), shift)
        np.add(plane[rows], band.crop(correction), out=filtered[rows])


class _Band:
    """Rows of a plane with their padding, flattened so that an offset is a shift of the index.

    A pixel's difference from its backward neighbor is the negated forward difference at that
    neighbor, so each difference is computed and clipped once.
    """

    def __init__(self, padded_rows: Array) -> None:
        self._samples = padded_rows.ravel()
        self._stride = padded_rows.shape[1]
        self._start = RADIUS * self._stride
        self.length = len(self._samples) - 2 * self._start
        self.shifts = [row * self._stride + column for row, column in _OFFSETS]

    def clip_differences(self, shift: int) -> Array:
        """The forward differences from `shift` before the first pixel, clipped to each limit."""
        start, stop = self._start, self._start + self.length
        differences = self._samples[start : stop + shift] - self._samples[start - shift : stop]
        clipped = np.empty((len(_CLIP_LIMITS), len(differences)), np.float32)
        for row, limit in zip(clipped, _CLIP_LIMITS, strict=True):
            differences.clip(-limit, limit, out=row)
        return clipped

    def to_taps(self, differences: Array, shift: int) -> Array:
        return differences[shift:] - differences[:-shift]

    def crop(self, values: Array) -> Array:
        return values.reshape(-1, self._stride)[:, RADIUS:-RADIUS]


def _iterate_bands(plane: Array) -> Iterator[tuple[slice, _Band]]:
    padded = np.pad(plane, RADIUS, mode="edge")
    for rows in parallel.split_range(len(plane), max(_BAND_PIXEL_COUNT // plane.shape[1], 8)):
        yield rows, _Band(padded[rows.start : rows.stop + 2 * RADIUS])
