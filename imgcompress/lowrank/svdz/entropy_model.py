"""The binarization of integers, and the adaptive probability model of their tokens.

A magnitude is split into a token and raw bits. The token's context is its expected magnitude,
quantized on a logarithmic scale. All arithmetic is exact, so every machine decodes alike.
"""

from functools import cache

import numpy as np

from ...numeric import Array

# Magnitudes 0 to 3 have a token each; above that, each octave has two.
TOKEN_RAW_BITS = np.array([0] * 4 + [bits for bits in range(1, 23) for _ in range(2)])
# The smallest magnitude of each token, and one entry past the last.
TOKEN_BASES = np.cumsum([0, *(1 << TOKEN_RAW_BITS)])
TOKEN_COUNT = len(TOKEN_RAW_BITS)
MAX_MAGNITUDE = int(TOKEN_BASES[-1]) - 1
_TOKEN_BYPASS_BITS = (TOKEN_RAW_BITS + (TOKEN_BASES[:-1] > 0))[:, None].astype(np.float32)
_TOKEN_LOOKUP = np.searchsorted(TOKEN_BASES, np.arange(256), "right") - 1

# Expected magnitudes are fixed-point numbers, in which this value represents 1.
FIXED_POINT_ONE = 1 << 12
# The largest expected magnitude of each context. There are three contexts in an octave.
CONTEXT_THRESHOLDS = np.array(
    [mantissa << octave >> 1 for octave in range(34) for mantissa in (4, 5, 6)]
)
CONTEXT_COUNT = len(CONTEXT_THRESHOLDS)
# A threshold has at most three significant bits, so the exponent and the first two fraction bits of
# a float64 determine how many thresholds are at or below it.
_FLOAT_PREFIX_SHIFT = 50
_THRESHOLD_PREFIXES = CONTEXT_THRESHOLDS.astype(np.float64).view(np.int64) >> _FLOAT_PREFIX_SHIFT
_CONTEXT_LOOKUP = np.searchsorted(
    _THRESHOLD_PREFIXES[:-1], np.arange(_THRESHOLD_PREFIXES[-1] + 1), "right"
)
_TOKEN_ROW_OFFSETS = np.arange(TOKEN_COUNT) * CONTEXT_COUNT
_ONES = np.ones(TOKEN_COUNT)

# The format fixes these four. The prior has the weight of 128 coded tokens.
_FREQUENCY_TOTAL = 1 << 24
_PRIOR_COUNT_TOTAL = 1 << 15
_COUNT_INCREMENT = 1 << 8
_RESCALE_THRESHOLD = 1 << 26


def to_tokens(magnitudes: Array) -> Array:
    if magnitudes.max(initial=0) < len(_TOKEN_LOOKUP):
        return _TOKEN_LOOKUP.take(magnitudes)
    return np.searchsorted(TOKEN_BASES, magnitudes, "right") - 1


def get_max_magnitude(token: int) -> int:
    return int(TOKEN_BASES[token + 1]) - 1


def clamp_step(step: float, max_coefficient: float) -> float:
    """`step` as the header's float32, raised if a coefficient would exceed MAX_MAGNITUDE."""
    return float(np.float32(max(step, 1.01 * max_coefficient / MAX_MAGNITUDE)))


def to_context_indices(expected_magnitudes: Array) -> Array:
    """The first threshold at or above the integer part of each float64, or else the last one."""
    prefixes = (expected_magnitudes - 1.0).view(np.int64)
    prefixes >>= _FLOAT_PREFIX_SHIFT
    return _CONTEXT_LOOKUP.take(prefixes, mode="clip")


class AdaptiveModel:
    """Tokens×contexts counts: a prior, plus the tokens that have been coded.

    The counts are integers in float64, whose division is faster. They are in units of
    `_COUNT_INCREMENT`, which is a power of two, so every operation below is exact.
    """

    def __init__(self) -> None:
        self._counts = _compute_prior_counts() / _COUNT_INCREMENT
        self._flat_counts = self._counts.ravel()
        # An upper bound on the total of any context, which saves summing them after each update.
        self._max_total = _PRIOR_COUNT_TOTAL + TOKEN_COUNT

    def compute_weights(self, max_token: int) -> Array:
        """Contexts×tokens float32: each frequency minus 1. A context's frequencies sum to 2^24."""
        counts = self._counts[: max_token + 1]
        ones = _ONES[: max_token + 1]
        weights = counts * float(_FREQUENCY_TOTAL - TOKEN_COUNT)
        weights /= ones.dot(counts)
        np.floor(weights, out=weights)
        weights[0] += float(_FREQUENCY_TOTAL - len(ones)) - ones.dot(weights)
        return weights.T.astype(np.float32, order="C")

    def compute_bit_costs(self, max_token: int = TOKEN_COUNT - 1) -> Array:
        """The tokens×contexts code lengths, including sign and raw bits."""
        counts = self._counts[: max_token + 1].astype(np.float32)
        return np.log2(np.add.reduce(counts) / counts) + _TOKEN_BYPASS_BITS[: max_token + 1]

    def update_counts(self, contexts: Array, tokens: Array) -> None:
        bins = _TOKEN_ROW_OFFSETS.take(tokens)
        bins += contexts
        histogram = np.bincount(bins)
        self._flat_counts[: len(histogram)] += histogram
        self._max_total += _COUNT_INCREMENT * len(tokens)
        while self._max_total > _RESCALE_THRESHOLD:
            totals = _ONES.dot(self._counts) * _COUNT_INCREMENT
            self._max_total = int(totals.max())
            needs_rescale = totals > _RESCALE_THRESHOLD
            halved = np.ceil(self._counts[:, needs_rescale] * (_COUNT_INCREMENT / 2))
            self._counts[:, needs_rescale] = halved / _COUNT_INCREMENT


@cache
def _compute_prior_counts() -> Array:
    """For each context, a Lomax distribution of shape 6 with about the context's mean."""
    mean = CONTEXT_THRESHOLDS[:, None]
    scale = 5 * mean + 3 * FIXED_POINT_ONE
    decay = (scale << 20) // (scale + (TOKEN_BASES[1:] - 1) * FIXED_POINT_ONE)
    survival = (mean << 20) // (mean + FIXED_POINT_ONE)
    for _ in range(6):
        survival = survival * decay >> 20
    survival = np.hstack([np.full_like(mean, 1 << 20), survival])
    return np.ascontiguousarray((-np.diff(survival).T * _PRIOR_COUNT_TOTAL >> 20) + 1)
