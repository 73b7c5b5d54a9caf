"""Context modeling for a set of subbands, each a grid of quantized coefficients.

The file signals an expected magnitude for each subband and class of positions. A coefficient's
context scales that by the ratio of actual to expected magnitude among its coded neighbors: at and
around the same position in earlier subbands, and beside it in its own.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...numeric import Array
from ...progress import poll_progress
from .entropy_coder import EntropyDecoder, EntropyEncoder, SparseIntegers, check_field_range
from .entropy_model import (
    CONTEXT_THRESHOLDS,
    FIXED_POINT_ONE,
    TOKEN_COUNT,
    AdaptiveModel,
    get_max_magnitude,
    to_context_indices,
    to_tokens,
)

# Takes a subband index, flat positions and their contexts; returns the coefficients there.
type CodingPass = Callable[[int, Array, Array], SparseIntegers]

# The format fixes these. Normalized magnitudes are fixed-point numbers with this unit.
_NORMALIZED_ONE = 1 << 8
_MAX_NORMALIZED_MAGNITUDE = 64 * _NORMALIZED_ONE
_MAX_SCALE_INDEX = 50
# The weights in the context sums of the signaled magnitude, and of neighbors in the same subband.
_PRIOR_WEIGHT = 200
_INTRA_SUBBAND_WEIGHT = 8
# Neighbors in a context subband have 1/8 of the weight of the colocated coefficient.
_NEIGHBOR_SHIFT = 3


class SubbandParameters(NamedTuple):
    """The largest token of each subband, and a subbands×classes array of scale indices."""

    max_tokens: Array
    scale_indices: Array


@dataclass(frozen=True, eq=False)
class SubbandContextModel:
    """`classes` is the H×W grid of class indices.

    `context_subbands` lists, for each subband, the (index, weight) of the earlier subbands that
    predict it. The first of them is its parent, from which its parameters are delta coded.
    """

    classes: Array
    class_count: int
    context_subbands: Sequence[Sequence[tuple[int, int]]]

    def write_subbands(
        self, encoder: EntropyEncoder, coefficients: Array, model: AdaptiveModel
    ) -> None:
        """Write the parameters and the values of subbands×positions `coefficients`."""
        scale_indices = self.compute_scale_indices(map(SparseIntegers.from_dense, coefficients))
        max_tokens = to_tokens(np.maximum(coefficients.max(axis=1), -coefficients.min(axis=1)))
        parameters = np.column_stack([max_tokens, scale_indices])
        padded = np.vstack([parameters, np.zeros_like(parameters[:1])])
        deltas = parameters - padded[self._get_parent_indices()]
        encoder.write_int_array(deltas[:, 0])
        encoder.write_int_array(deltas[max_tokens > 0, 1:])

        def write_pass(subband: int, positions: Array, contexts: Array) -> SparseIntegers:
            integers = SparseIntegers.from_dense(coefficients[subband].take(positions))
            encoder.write_integers(integers, contexts, model, max_tokens[subband])
            return integers

        self.scan_subbands(scale_indices, write_pass)

    def read_parameters(self, decoder: EntropyDecoder) -> SubbandParameters:
        parents = self._get_parent_indices()
        # The extra last row is the zero parent of the subbands that have none.
        max_tokens = np.append(decoder.read_int_array(len(parents)), 0).astype(np.int64)
        for subband, parent in enumerate(parents):
            max_tokens[subband] += max_tokens[parent]
        check_field_range("subband.max_token", max_tokens, 0, TOKEN_COUNT - 1)
        coded_subbands = np.flatnonzero(max_tokens)
        deltas = decoder.read_int_array(len(coded_subbands) * self.class_count)
        scale_indices = np.zeros((len(max_tokens), self.class_count), np.int64)
        scale_indices[coded_subbands] = deltas.reshape(-1, self.class_count)
        for subband in coded_subbands.tolist():
            scale_indices[subband] += scale_indices[parents[subband]]
        check_field_range("subband.scale_index", scale_indices, 0, _MAX_SCALE_INDEX)
        return SubbandParameters(max_tokens[:-1], scale_indices[:-1])

    def read_coefficients(
        self, decoder: EntropyDecoder, parameters: SubbandParameters, model: AdaptiveModel
    ) -> Array:
        """Read the subbands×positions coefficients that follow `parameters`."""
        max_tokens, scale_indices = parameters
        coefficients = self.allocate_coefficients(get_max_magnitude(max_tokens.max()))

        def read_pass(subband: int, positions: Array, contexts: Array) -> SparseIntegers:
            integers = decoder.read_integers(contexts, model, max_tokens[subband])
            coefficients[subband][positions.take(integers.indices)] = integers.values
            return integers

        self.scan_subbands(scale_indices, read_pass)
        return coefficients

    def allocate_coefficients(self, max_magnitude: int) -> Array:
        """Subbands×positions zeros, of an integer type that holds `max_magnitude`."""
        dtype = np.min_scalar_type(-int(max_magnitude) - 1)
        return np.zeros((len(self.context_subbands), self.classes.size), dtype)

    def compute_scale_indices(self, subbands: Iterable[SparseIntegers]) -> Array:
        """For each subband and class, half the context index of the mean magnitude; 0 for 0."""
        classes = self.classes.ravel()
        sums = [
            np.bincount(classes.take(positions), np.abs(values), self.class_count)
            for positions, values in subbands
        ]
        class_sizes = np.maximum(np.bincount(classes, minlength=self.class_count), 1)
        means = np.array(sums) * FIXED_POINT_ONE / class_sizes
        return np.maximum(to_context_indices(np.ceil(means)) // 2, means > 0)

    def scan_subbands(self, scale_indices: Array, coding_pass: CodingPass) -> None:
        """Call `coding_pass` for each coded subband in order, once for each checkerboard parity."""
        grid = _StatisticsGrid(self.classes, self.class_count)
        coded_subbands = np.flatnonzero(scale_indices.any(axis=1)).tolist()
        last_uses = {other: j for j in coded_subbands for other, _ in self.context_subbands[j]}
        expected_magnitudes = CONTEXT_THRESHOLDS[2 * scale_indices] * (scale_indices > 0)
        # Normalization gives strong and moderate subbands equal weight as context.
        divisors = expected_magnitudes + FIXED_POINT_ONE // 2
        normalized_expected = (expected_magnitudes * _NORMALIZED_ONE // divisors).astype(np.int32)
        expected_magnitudes = expected_magnitudes.astype(np.float64)
        stats_by_subband: dict[int, Array] = {}
        for subband in coded_subbands:
            poll_progress()
            colocated = grid.allocate_stats()
            for other, weight in self.context_subbands[subband]:
                if other in stats_by_subband:
                    colocated += stats_by_subband[other] * weight
                    if last_uses[other] == subband:
                        del stats_by_subband[other]
            context_sums = grid.sum_neighbors(colocated)
            context_sums >>= _NEIGHBOR_SHIFT
            context_sums += grid.crop_padding(colocated)
            context_sums += _PRIOR_WEIGHT
            padded_stats = grid.allocate_stats()
            subband_stats = grid.crop_padding(padded_stats)
            for parity, scan in enumerate(grid.get_scans(scale_indices[subband])):
                if parity:
                    context_sums += grid.sum_neighbors(padded_stats) * _INTRA_SUBBAND_WEIGHT
                # The product is exact in float64, and rounding the quotient cannot change its
                # integer part, so this equals the format's integer arithmetic.
                predicted = context_sums.take(scan.positions).astype(np.float64)
                predicted *= expected_magnitudes[subband].take(scan.classes)
                predicted /= context_sums.take(scan.expected_positions)
                indices, values = coding_pass(
                    subband, scan.positions, to_context_indices(predicted)
                )
                normalized = np.abs(values) * np.int64(FIXED_POINT_ONE * _NORMALIZED_ONE)
                normalized //= divisors[subband].take(scan.classes.take(indices, mode="clip"))
                np.minimum(normalized, _MAX_NORMALIZED_MAGNITUDE, out=normalized)
                subband_stats[scan.positions.take(indices)] = normalized
                subband_stats[scan.expected_positions] = normalized_expected[subband].take(
                    scan.classes
                )
            if subband in last_uses:
                stats_by_subband[subband] = padded_stats

    def _get_parent_indices(self) -> list[int]:
        """The parent of each subband, or -1 if it has none."""
        return [others[0][0] if others else -1 for others in self.context_subbands]


class _Scan(NamedTuple):
    """The positions of one pass, in both halves of a statistics array, and their classes.

    With one class, `classes` has a single element, which broadcasts.
    """

    positions: Array
    expected_positions: Array
    classes: Array


class _StatisticsGrid:
    """The memory layout of a subband's statistics: actual, then expected normalized magnitudes.

    Both are in one flat array, with a row of zeros before, between and after them, so that each
    step of the context computation is a single contiguous array operation.
    """

    def __init__(self, classes: Array, class_count: int) -> None:
        height, self._width = classes.shape
        self._length = 2 * classes.size + 3 * self._width
        parities = np.add.outer(np.arange(height), np.arange(self._width)).ravel() % 2
        self._scans = []
        for parity in (0, 1):
            positions = np.flatnonzero(parities == parity)
            scan_classes = classes.take(positions) if class_count > 1 else classes.flat[:1]
            expected_positions = positions + classes.size + self._width
            self._scans.append(_Scan(positions, expected_positions, scan_classes.astype(np.intp)))

    def get_scans(self, scale_indices: Array) -> list[_Scan]:
        """The two passes of a subband, without the classes whose scale index is 0."""
        if scale_indices.all():
            return self._scans
        selections = (scale_indices.take(scan.classes).nonzero()[0] for scan in self._scans)
        return [
            _Scan(*(array.take(selection) for array in scan))
            for scan, selection in zip(self._scans, selections, strict=True)
        ]

    def allocate_stats(self) -> Array:
        return np.zeros(self._length, np.int32)

    def crop_padding(self, stats: Array) -> Array:
        return stats[self._width : -self._width]

    def sum_neighbors(self, stats: Array) -> Array:
        """The cropped sum over the 4-neighborhood. The end of a row adjoins the next row."""
        width = self._width
        end = self._length - width
        sums = stats[: end - width] + stats[2 * width :]
        sums += stats[width - 1 : end - 1]
        sums += stats[width + 1 : end + 1]
        return sums
