"""The record types and table layouts that the kernels of the lossy remap share."""

from typing import Any, NamedTuple

import numpy as np

from ...numeric import Array

# One element of a structured array. Kernels access its fields as attributes.
type Record = Any
type Float32 = float | np.float32

MIN_MATCH_LENGTH = 3
MAX_MATCH_LENGTH = 258
# A row of bit costs has those of the literals, then of the lengths, then of the distance codes.
LENGTH_COSTS = 256
DISTANCE_COSTS = LENGTH_COSTS + MAX_MATCH_LENGTH + 1
# The distances of a literal and of a run. Any larger distance is a match in a row above.
LITERAL = 0
RUN = 1
INFINITE_COST = np.float32(1e20)
# The weight of an axis on which a constraint allows no error.
CONSTRAINT_WEIGHT = np.float32(1e6)


def _create_dtype(**names_by_type: str) -> np.dtype[np.void]:
    """A structured type from NumPy type codes, each with the names of its fields."""
    fields = [(name, code) for code, names in names_by_type.items() for name in names.split()]
    return np.dtype(fields, align=True)


# A color on the axes of a `weights.DistortionModel`.
POINT = _create_dtype(f4="luma red blue alpha")
# The planes of `DistortionModel.compute_weights`.
BLOCK_WEIGHTS = _create_dtype(f4="luma chroma lowpass_fraction luma_gain chroma_gain")
# The weighted mean and the total weights of a pixel and of all pixels that copy from it.
TREE = _create_dtype(f4="luma red blue alpha luma_weight chroma_weight")
# The color that a pixel should have, and the cost in bits of a unit of squared error on each axis.
# `lowpass_weight` applies to the luma error after a low-pass filter along the row.
TARGET = _create_dtype(
    f4="luma red blue alpha luma_weight lowpass_weight chroma_weight alpha_weight"
)
# A token that covers the pixels from `start` to the current one, and may extend up to `stop`.
# `cost` is that of the row so far, `lowpass` the filtered luma error, and `index` the palette index
# of the current pixel. A run has `literal_count=1` if a literal at `start - 1` sets its index.
TOKEN = _create_dtype(f8="cost", f4="lowpass", i4="start stop distance index literal_count")

# The rows of `States.features`: the mean of two adjacent pixels on the axes of POINT, and half the
# difference of their lumas.
FEATURE_COUNT = 5


class States(NamedTuple):
    """Viterbi states: one for each match offset, or one for the run of each palette entry."""

    costs: Array
    start_costs: Array
    features: Array
