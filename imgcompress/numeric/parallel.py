"""Thread parallelism whose results do not depend on the thread count.

Callers split work into blocks whose size depends on the data alone. BLAS is limited to one thread
meanwhile, so that it neither oversubscribes the cores nor changes the order of a sum.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice, repeat, takewhile

import numpy as np
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from ..progress import poll_progress
from . import Array, Matrix

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_MATMUL_BLOCK_ROWS = 512
# Bounds the memory of results that wait to be yielded in order.
_PENDING_RESULTS_PER_WORKER = 8


class SharedSetting:
    """A reference-counted, process-wide setting: it holds while any thread is inside `with`."""

    def __init__(self, apply: Callable[[], AbstractContextManager[object]]) -> None:
        self._apply = apply
        self._lock = threading.Lock()
        self._reference_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._reference_count == 0:
                self._exit_stack.enter_context(self._apply())
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                self._exit_stack.close()


class _ThreadLocalSetting(SharedSetting, threading.local):
    """A setting that each thread applies and restores for itself."""


class _SerialBlas:
    """A reentrant context that limits BLAS to one thread. Threads may leave it in any order."""

    def __init__(self) -> None:
        self._process_limit = SharedSetting(lambda: _limit_blas(is_thread_local=False))
        self._thread_limit = _ThreadLocalSetting(lambda: _limit_blas(is_thread_local=True))

    def __enter__(self) -> None:
        self._process_limit.__enter__()
        self._thread_limit.__enter__()

    def __exit__(self, *_: object) -> None:
        self._thread_limit.__exit__()
        self._process_limit.__exit__()


serial_blas = _SerialBlas()


@contextmanager
def _limit_blas(*, is_thread_local: bool) -> Iterator[None]:
    original_counts = {
        library: thread_count
        for library in _find_blas_libraries()
        if _has_thread_local_limit(library) == is_thread_local
        and (thread_count := library.num_threads) != 1
    }
    _set_blas_threads(dict.fromkeys(original_counts, 1))
    try:
        yield
    finally:
        _set_blas_threads(original_counts)


@cache
def _find_blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _has_thread_local_limit(library: LibController) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api == "mkl"


def _set_blas_threads(thread_counts: dict[LibController, int]) -> None:
    for library, thread_count in thread_counts.items():
        library.set_num_threads(thread_count)
        # Until this call, threadpoolctl ignores other threads, including the one that restores.
        OpenBLASController.clear_controlling_thread()


def get_thread_count() -> int:
    """The number of threads that the current task may use."""
    return _thread_limit.get() or os.process_cpu_count() or 1


@contextmanager
def limit_threads(limit: int | None) -> Iterator[None]:
    """Run the block on at most `limit` threads; None means one per core."""
    token = _thread_limit.set(limit)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def split_range(length: int, size: int) -> list[slice]:
    """Split `range(length)` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def imap_parallel[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item]
) -> Iterator[Value]:
    """Yield `function(item)` for each item, in order, computed on a thread pool."""
    items = list(items)
    worker_count = min(get_thread_count(), len(items))

    def run_task(item: Item) -> Value:
        poll_progress()
        with serial_blas:
            return function(item)

    with serial_blas:
        if worker_count <= 1:
            yield from map(run_task, items)
            return
        # Each task runs in a copy of the caller's context, which has the progress callback.
        context = copy_context()
        context.run(_thread_limit.set, get_thread_count() // worker_count)
        # A pool per call costs microseconds and, unlike a persistent one, is safe across a fork.
        pool = ThreadPoolExecutor(worker_count)
        try:
            yield from pool.map(
                lambda item: context.copy().run(run_task, item),
                items,
                buffersize=_PENDING_RESULTS_PER_WORKER * worker_count,
            )
        finally:
            pool.shutdown(cancel_futures=True)


def map_parallel[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item]
) -> list[Value]:
    """`[function(item) for item in items]`, computed on a thread pool."""
    items = list(items)
    if len(items) == 1:  # Small k-means problems make thousands of these calls.
        poll_progress()
        with serial_blas:
            return [function(items[0])]
    return list(imap_parallel(function, items))


def prefetch_items[Item](items: Iterator[Item], count: int) -> Iterator[Item]:
    """Yield `items`, of which another thread computes up to `count` in advance."""
    if get_thread_count() == 1:
        yield from items
        return
    context, pool = copy_context(), ThreadPoolExecutor(1)
    try:
        batches = pool.map(
            lambda _: context.run(list, islice(items, 1)), repeat(None), buffersize=count
        )
        yield from chain.from_iterable(takewhile(bool, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def matmul(left: Matrix, right: Array) -> Array:
    """`left @ right` for a tall `left`, in parallel over blocks of its rows."""
    if not isinstance(left, np.ndarray):
        return left @ right
    product = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    map_parallel(
        lambda rows: np.matmul(left[rows], right, out=product[rows]),
        split_range(len(left), _MATMUL_BLOCK_ROWS),
    )
    return product
