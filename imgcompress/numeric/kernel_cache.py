"""Numba's on-disk cache, extended to detect changed dependencies and to tolerate damaged files."""

# mypy: disable-error-code="no-untyped-call"

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import Dispatcher
from numba.core.runtime.nrt import rtsys

from ..progress import poll_progress
from . import compile_callbacks

_PACKAGE = __name__.partition(".")[0]


class KernelCache(FunctionCache):
    """Stores the machine code of one kernel under a fingerprint of everything compiled into it.

    Numba inlines global constants and called kernels, but checks only the kernel's own source
    file for changes.
    """

    def __init__(self, dispatcher: Any) -> None:
        super().__init__(dispatcher.py_func)
        self._dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Not done at construction, when the module has not yet defined all its globals.
        fingerprint = compute_fingerprint(self._dispatcher)
        name = f"{self._py_func.__name__}-{fingerprint}.{sys.implementation.cache_tag}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, fingerprint)
        try:
            # The base method first imports all that compiling needs, SciPy included, which takes
            # longer than importing Numba. Cached code needs only the runtime's allocator.
            rtsys.initialize(target_context)
            if (overload := self._load_overload(sig, target_context)) is not None:
                return overload
        except Exception:  # Unpickling a damaged file can raise any exception.
            with suppress(OSError):
                self.flush()
        poll_progress()
        for callback in compile_callbacks:
            callback()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk, or a damaged index that is read-only, only makes the next run compile again.
        with suppress(Exception):
            super().save_overload(sig, data)


def compute_fingerprint(value: object) -> str:
    """A hash of `value`. That of a function covers every constant and function that it uses."""
    return hashlib.sha256(repr(list(_serialize(value, (), set()))).encode()).hexdigest()[:20]


def _serialize(value: Any, names: tuple[str, ...], visited: set[object]) -> Iterator[object]:
    """Yield objects that determine `value`, and whose `repr` is the same in every process.

    `names` are the global and attribute names in the function that refers to `value`.
    """
    if isinstance(value, Dispatcher):
        for name, option in sorted(value.targetoptions.items()):
            yield name, sorted(option) if isinstance(option, set) else option
    value = inspect.unwrap(value)
    if isinstance(value, FunctionType):
        yield value.__qualname__
        if value not in visited:
            visited.add(value)
            names = _list_names(value.__code__)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            used_globals = [value.__globals__.get(name) for name in names]
            parts = (value.__code__, value.__defaults__, *closure, *used_globals)
            yield from _serialize(parts, names, visited)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.startswith(_PACKAGE):
            yield from _serialize(tuple(map(vars(value).get, names)), (), visited)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _serialize(value.co_consts, (), visited)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _serialize(item, names, visited)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    else:
        yield value, getattr(value, "_fields", None)


def _list_names(code: CodeType) -> tuple[str, ...]:
    nested_code = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return sum(map(_list_names, nested_code), code.co_names)
