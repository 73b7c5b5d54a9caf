"""JIT compilation of inherently serial loops. Importing this loads Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from .kernel_cache import KernelCache

# Reassociation lets reductions vectorize. "ninf" is left out, because kernels use infinite costs.
_FAST_MATH_FLAGS = {"reassoc", "contract", "nsz", "arcp", "nnan"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, to run without the GIL, and cache the code on disk."""
    return _enable_cache(_create_dispatcher(function))


def nonallocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates no array. Without reference counting, it compiles faster."""
    return _enable_cache(_create_dispatcher(function, _nrt=False))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """A non-allocating function that is cached as part of its callers. Only kernels may call it."""
    return _create_dispatcher(function, _nrt=False, no_cpython_wrapper=True)


def _create_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(fastmath=_FAST_MATH_FLAGS, **options)(function)


def _enable_cache(dispatcher: Any) -> Any:
    with suppress(RuntimeError):  # Neither the package directory nor the user's cache is writable.
        dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


# Non-negative floats order as their bit patterns do. With an index in the low bits of each cost,
# one integer minimum finds the lowest cost and its index; that vectorizes, and an argmin does not.
INDEX_MASK = np.int32((1 << 14) - 1)


@subroutine
def pack_cost_index(cost: float, index: int) -> np.int32:
    return np.int32(np.float32(cost).view(np.int32) & ~INDEX_MASK | np.int32(index))


@subroutine
def unpack_index(value: np.int32) -> int:
    return int(value & INDEX_MASK)
