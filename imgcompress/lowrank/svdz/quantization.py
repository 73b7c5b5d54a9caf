"""Rate-distortion optimized quantization (RDOQ) of a pyramid level, and a fast approximation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...numeric import Array
from .entropy_coder import EntropyEncoder, SparseIntegers
from .entropy_model import CONTEXT_COUNT, AdaptiveModel, to_tokens
from .pyramid import PyramidLevel

# The dead-zone quantizer keeps a coefficient whose gain is worth this many bits. The first value
# predicts the magnitudes that RDOQ chooses, and the second its distortion. Both fitted on photos.
_RATE_MATCHED_BITS = 2.0
_DISTORTION_MATCHED_BITS = 1.25
# A subband with only a few coefficients is dropped unless they gain more than its parameters cost.
# Context modeling saves about half of the bits for their positions.
_MAX_SPARSE_COEFFICIENT_COUNT = 30
_SUBBAND_OVERHEAD_BITS = 12
_POSITION_COST_FRACTION = 0.5


class LagrangeMultipliers(NamedTuple):
    """The λ in D + λR, in squared quantizer steps for a bit, for each subband of a level.

    `patch_factors` has a row for each channel, which scales λ in each patch. A row of one element
    applies to all patches.
    """

    subbands: Array
    patch_factors: list[Array]


@dataclass(frozen=True, eq=False)
class LevelQuantizer:
    level: PyramidLevel
    multipliers: LagrangeMultipliers
    step: float

    def quantize_rdo(self, model: AdaptiveModel) -> PyramidLevel:
        """Choose each magnitude for the lowest D + λR under the entropy coder's own contexts."""
        context_model = self.level.bases.context_model
        quantized = context_model.allocate_coefficients(self._max_magnitudes.max())
        max_tokens = to_tokens(self._max_magnitudes)

        def quantize_pass(subband: int, positions: Array, contexts: Array) -> SparseIntegers:
            values = self.level.coefficients[subband].take(positions)
            indices, values = self._select_candidates(values)
            magnitudes = np.abs(values)
            nearest = np.rint(magnitudes).astype(np.intp)
            options = np.array([nearest, np.maximum(nearest - 1, 0), np.zeros_like(nearest)])
            bit_costs = model.compute_bit_costs(max_tokens[subband])
            costs = bit_costs.take(to_tokens(options) * CONTEXT_COUNT + contexts.take(indices))
            costs *= self._get_lambdas(subband, positions.take(indices))
            costs += np.square(magnitudes - options)
            chosen = np.choose(costs.argmin(axis=0), options)
            is_nonzero = chosen > 0
            integers = SparseIntegers(
                indices[is_nonzero], np.where(values < 0, -chosen, chosen)[is_nonzero]
            )
            quantized[subband][positions.take(integers.indices)] = integers.values
            model.update_counts(contexts, integers.to_tokens(len(contexts)))
            return integers

        predicted = self._iterate_dead_zone_subbands(_RATE_MATCHED_BITS)
        context_model.scan_subbands(context_model.compute_scale_indices(predicted), quantize_pass)
        return replace(self.level, coefficients=quantized)

    def quantize_dead_zone(self) -> PyramidLevel:
        """About the distortion of `quantize_rdo`, in a fraction of its time."""
        quantized = self.level.bases.context_model.allocate_coefficients(self._max_magnitudes.max())
        subbands = self._iterate_dead_zone_subbands(_DISTORTION_MATCHED_BITS)
        for row, (positions, values) in zip(quantized, subbands, strict=True):
            row[positions] = values
        return replace(self.level, coefficients=quantized)

    def estimate_rd_cost(self) -> float:
        """R + D / λ of dead-zone quantization, in bits."""
        bases = self.level.bases
        quantized = self.quantize_dead_zone().coefficients
        encoder = EntropyEncoder()
        bases.write(encoder)
        bases.context_model.write_subbands(encoder, quantized, AdaptiveModel())
        errors = np.square(self.level.coefficients * np.float32(1 / self.step) - quantized)
        errors /= self.multipliers.subbands[:, None]
        distortion_bits = sum(
            (errors[bases.scan_order[:, 0] == channel].sum(axis=0) / factors).sum(dtype=np.float64)
            for channel, factors in enumerate(self.multipliers.patch_factors)
        )
        return 8 * len(encoder.to_bytes()) + float(distortion_bits)

    @cached_property
    def _max_magnitudes(self) -> Array:
        """An upper bound on the quantized magnitudes of each subband."""
        return (self.level.max_magnitudes * np.float32(1 / self.step)).astype(np.intp) + 1

    def _select_candidates(self, coefficients: Array) -> tuple[Array, Array]:
        """The indices of the coefficients that do not round to 0, and their values in steps."""
        indices = (np.abs(coefficients) > self.step / 2).nonzero()[0]
        return indices, coefficients.take(indices) * np.float32(1 / self.step)

    def _get_lambdas(self, subband: int, positions: Array) -> Array:
        factors = self.multipliers.patch_factors[self.level.bases.scan_order[subband, 0]]
        return self.multipliers.subbands[subband] * factors.take(positions, mode="clip")

    def _iterate_dead_zone_subbands(self, bit_count: float) -> Iterator[SparseIntegers]:
        """Round each subband, with a dead zone that widens with λ times `bit_count`."""
        for subband, row in enumerate(self.level.coefficients):
            if self.level.max_magnitudes[subband] <= self.step / 2:
                row = row[:0]
            positions, values = self._select_candidates(row)
            gains = (np.square(values) - 0.25) / self._get_lambdas(subband, positions)
            is_kept = gains > bit_count
            if not _is_worth_coding(gains[is_kept], len(row)):
                is_kept[:] = False
            yield SparseIntegers(positions[is_kept], np.rint(values[is_kept]).astype(np.int32))


def _is_worth_coding(gains: Array, position_count: int) -> bool:
    """Whether the `gains` of a subband's coefficients, in bits, exceed the cost of coding it."""
    if not 0 < len(gains) < _MAX_SPARSE_COEFFICIENT_COUNT:
        return True
    position_bits = _POSITION_COST_FRACTION * np.log2(position_count / len(gains) + 1)
    return bool(np.maximum(gains - position_bits, 0).sum() >= _SUBBAND_OVERHEAD_BITS)
