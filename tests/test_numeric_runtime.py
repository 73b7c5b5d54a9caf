"""Threads and compiled kernels leave the host program as they found it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from imgcompress.numeric import kernel_cache, parallel
from imgcompress.numeric.jit import kernel

KERNEL_SOURCE = """
from imgcompress.numeric.jit import kernel

@kernel
def add_offset(value):
    return value + OFFSETS[1]

@kernel
def scale(value):
    return add_offset(value) * FACTOR
"""


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows by one item for each compiled kernel."""
    events = []
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    Path("kernels.py").write_text(KERNEL_SOURCE)
    monkeypatch.setattr(kernel_cache, "compile_callbacks", [lambda: events.append(None)])
    return events


def run_kernel(factor=2, offset=1):
    """Define the kernels anew, as another process would, and call the outer one with 10."""
    constants = {"FACTOR": factor, "OFFSETS": np.array([0, offset]), "__name__": __name__}
    exec(compile(KERNEL_SOURCE, str(Path("kernels.py").absolute()), "exec"), constants)
    return constants["scale"](10)


def test_kernels_are_recompiled_only_when_a_dependency_changes(compilations, capfd):
    assert (run_kernel(), len(compilations)) == (22, 2)
    assert (run_kernel(), len(compilations)) == (22, 2)
    assert (run_kernel(factor=3), len(compilations)) == (33, 3)
    assert (run_kernel(offset=5), len(compilations)) == (30, 5)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_a_truncated_cache_file_is_replaced(compilations, suffix, kept_fraction):
    run_kernel()
    for path in Path("__pycache__").glob(f"*.{suffix}"):
        data = path.read_bytes()
        path.write_bytes(data[: int(len(data) * kept_fraction)])
    assert (run_kernel(), len(compilations)) == (22, 4)
    assert (run_kernel(), len(compilations)) == (22, 4)


def test_the_hosts_own_numba_functions_are_unaffected(compilations):
    namespace = {}
    exec("def double(value): return 2 * value", namespace)
    assert numba.njit(namespace["double"])(4) == 8
    assert not compilations


def test_a_kernel_without_a_cache_directory_still_runs():
    namespace = {}
    exec("def double(value): return 2 * value", namespace)
    assert kernel(namespace["double"])(4) == 8


def get_blas_thread_counts():
    return {library.num_threads for library in parallel._find_blas_libraries()}


def test_blas_threads_are_restored_when_the_first_thread_leaves_first():
    with ThreadPoolExecutor(1) as setup:
        limiter = setup.submit(threadpool_limits, 2, "blas").result()
    try:
        with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
            first.submit(parallel.serial_blas.__enter__).result()
            second.submit(parallel.serial_blas.__enter__).result()
            first.submit(parallel.serial_blas.__exit__).result()
            assert second.submit(get_blas_thread_counts).result() == {1}
            second.submit(parallel.serial_blas.__exit__).result()
            assert get_blas_thread_counts() == {2}
    finally:
        with ThreadPoolExecutor(1) as teardown:
            teardown.submit(limiter.restore_original_limits).result()


class ThreadLocalBlas(threading.local):
    internal_api = "mkl"
    num_threads = 4

    def set_num_threads(self, thread_count):
        self.num_threads = thread_count


def test_a_thread_local_blas_limit_reaches_the_workers(monkeypatch):
    library = ThreadLocalBlas()
    monkeypatch.setattr(parallel, "_find_blas_libraries", lambda: [library])
    with parallel.limit_threads(2):
        assert parallel.map_parallel(lambda _: library.num_threads, range(4)) == [1] * 4
    assert library.num_threads == 4


@pytest.mark.parametrize("thread_count", [1, 2])
def test_prefetching_keeps_the_order_the_errors_and_a_bounded_lead(thread_count):
    produced = []

    def produce_items():
        for item in range(20):
            produced.append(item)
            yield item
        raise ValueError("exhausted")

    consumed = []
    with parallel.limit_threads(thread_count), pytest.raises(ValueError, match="exhausted"):
        for item in parallel.prefetch_items(produce_items(), 3):
            consumed.append(item)
            assert len(produced) <= len(consumed) + 3
    assert consumed == list(range(20))
