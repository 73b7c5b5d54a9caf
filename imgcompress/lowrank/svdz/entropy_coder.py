"""Range asymmetric numeral system (rANS) coding of raw bits and of signed integers."""

from typing import Any, NamedTuple

import constriction
import numpy as np
from numpy.typing import ArrayLike

from ...errors import CorruptFileError
from ...numeric import Array
from ...progress import poll_progress
from .entropy_model import (
    CONTEXT_COUNT,
    TOKEN_BASES,
    TOKEN_COUNT,
    TOKEN_RAW_BITS,
    AdaptiveModel,
    to_tokens,
)

# The encoder starts from the state 2^32, so the decoder must end in it.
_INITIAL_STATE = np.array([0, 1], np.uint32)
_CONTEXT_FIELD_BITS = 7
_CATEGORICAL = constriction.stream.model.Categorical(perfect=False, lazy=False)
_UNIFORM = constriction.stream.model.Uniform()
# Up to this token, the token is the magnitude, and only the sign follows.
_MAX_LITERAL_TOKEN = 3
_SIGNS = np.array([1, -1])
# The number of symbols that code a token's raw bits together with the sign.
_BYPASS_ALPHABET_SIZES = (2 << TOKEN_RAW_BITS).astype(np.int32)


class SparseIntegers(NamedTuple):
    """The nonzero `values` of an integer sequence, and their `indices` in it."""

    indices: Array
    values: Array

    @classmethod
    def from_dense(cls, sequence: Array) -> SparseIntegers:
        indices = sequence.astype(np.bool_).nonzero()[0]
        return cls(indices, sequence.take(indices))

    def to_dense(self, length: int) -> Array:
        sequence = np.zeros(length, np.int64)
        sequence[self.indices] = self.values
        return sequence

    def to_tokens(self, length: int) -> Array:
        tokens = np.zeros(length, np.uint8)
        tokens[self.indices] = to_tokens(np.abs(self.values))
        return tokens


class _SymbolRun(NamedTuple):
    """`parameters` are contexts of `weights` or, without those, uniform alphabet sizes."""

    symbols: Array
    parameters: Array
    weights: Array | None


class EntropyEncoder:
    """Buffers symbols, because ANS encodes them in reverse order."""

    def __init__(self) -> None:
        self._runs: list[_SymbolRun] = []

    def write_bits(self, values: ArrayLike, width: int) -> None:
        """Write unsigned `values` of `width` bits each, from 1 to 23."""
        symbols = np.ravel(values)
        self._runs.append(_SymbolRun(symbols, np.full(len(symbols), 1 << width, np.int32), None))

    def write_integers(
        self, integers: SparseIntegers, contexts: Array, model: AdaptiveModel, max_token: int
    ) -> None:
        """Write one signed integer for each context. `max_token` bounds them, and is positive."""
        tokens = integers.to_tokens(len(contexts))
        weights = model.compute_weights(max_token)
        self._runs.append(_SymbolRun(tokens, contexts.astype(np.uint8), weights))
        model.update_counts(contexts, tokens)
        indices, values = integers
        tokens = tokens.take(indices)
        bypass = ((np.abs(values) - TOKEN_BASES.take(tokens)) << 1 | (values < 0)).astype(np.int32)
        self._runs.append(_SymbolRun(bypass, _BYPASS_ALPHABET_SIZES.take(tokens), None))

    def write_int_array(self, values: Array) -> None:
        """Write signed side information in one context, which is signaled before it."""
        values = np.ravel(values).astype(np.int64)
        histogram = np.bincount(to_tokens(np.abs(values)), minlength=TOKEN_COUNT)
        model = AdaptiveModel()
        context = int(np.argmin(histogram @ model.compute_bit_costs()))
        self.write_bits(context, _CONTEXT_FIELD_BITS)
        contexts = np.full(len(values), context)
        self.write_integers(SparseIntegers.from_dense(values), contexts, model, TOKEN_COUNT - 1)

    def to_bytes(self) -> bytes:
        coder = constriction.stream.stack.AnsCoder(_INITIAL_STATE)
        for symbols, parameters, weights in reversed(self._runs):
            poll_progress()
            coder.encode_reverse(
                symbols.astype(np.int32), *_to_model_arguments(parameters, weights)
            )
        return coder.get_compressed().astype("<u4").tobytes()


class EntropyDecoder:
    """Reads what `EntropyEncoder` wrote, in the same order."""

    def __init__(self, data: bytes) -> None:
        if len(data) < _INITIAL_STATE.nbytes or len(data) % 4:
            raise CorruptFileError(
                f"invalid .svdz data: DATA.length={len(data)}, expected a multiple of 4 from 8"
            )
        if data[-4:] == bytes(4):
            raise CorruptFileError("invalid .svdz data: the ANS state is below 2^32")
        words = np.frombuffer(data, "<u4").astype(np.uint32)
        self._coder = constriction.stream.stack.AnsCoder(words)

    def read_bits(self, count: int, width: int) -> Array:
        """Read `count` unsigned values of `width` bits each."""
        return self._decode_symbols(np.full(count, 1 << width, np.int32), None)

    def read_field(self, name: str, width: int, minimum: int, maximum: int) -> int:
        """Read one unsigned value of `width` bits, and check its range."""
        value = int(self.read_bits(1, width)[0])
        check_field_range(name, value, minimum, maximum)
        return value

    def read_integers(
        self, contexts: Array, model: AdaptiveModel, max_token: int
    ) -> SparseIntegers:
        all_tokens = self._decode_symbols(contexts, model.compute_weights(max_token))
        model.update_counts(contexts, all_tokens)
        indices, tokens = SparseIntegers.from_dense(all_tokens)
        bypass = self._decode_symbols(_BYPASS_ALPHABET_SIZES.take(tokens), None)
        if max_token <= _MAX_LITERAL_TOKEN:
            return SparseIntegers(indices, tokens * _SIGNS.take(bypass))
        magnitudes = TOKEN_BASES.take(tokens) + (bypass >> 1)
        return SparseIntegers(indices, magnitudes * _SIGNS.take(bypass & 1))

    def read_int_array(self, length: int) -> Array:
        context = self.read_field("array.context", _CONTEXT_FIELD_BITS, 0, CONTEXT_COUNT - 1)
        contexts = np.full(length, context)
        return self.read_integers(contexts, AdaptiveModel(), TOKEN_COUNT - 1).to_dense(length)

    def check_end_of_stream(self) -> None:
        if not np.array_equal(self._coder.get_compressed(), _INITIAL_STATE):
            raise CorruptFileError("invalid .svdz data: DATA continues after the last symbol")

    def _decode_symbols(self, parameters: Array, weights: Array | None) -> Array:
        symbols = self._coder.decode(*_to_model_arguments(parameters, weights))
        # An exhausted coder returns zeros for as many symbols as a corrupt header requests.
        if self._coder.num_words() < len(_INITIAL_STATE):
            raise CorruptFileError("invalid .svdz data: DATA ends before the last symbol")
        return symbols


def check_field_range(name: str, values: ArrayLike, minimum: int, maximum: int) -> None:
    """Raise CorruptFileError unless all `values` of the decoded field `name` are in the range."""
    values = np.ravel(values)
    invalid_values = values[(values < minimum) | (values > maximum)]
    if len(invalid_values):
        raise CorruptFileError(
            f"invalid .svdz data: {name}={invalid_values[0]}, expected {minimum} to {maximum}"
        )


def _to_model_arguments(parameters: Array, weights: Array | None) -> tuple[Any, Array]:
    """A constriction model family, and its parameters for each symbol."""
    if weights is None:
        return _UNIFORM, parameters
    # constriction normalizes the weights to 2^24 minus their number, and adds 1 to each. These are
    # already normalized and exact in float32, so it codes with the format's own frequencies.
    return _CATEGORICAL, weights.take(parameters, axis=0)
