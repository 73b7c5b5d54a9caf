"""Execution of one task for each input, in order, so that one failure stops no other task."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from ..errors import ImgcompressError, UsageError, annotate_errors
from ..numeric import parallel
from ..progress import ProgressCallback, use_progress_callback
from ..record import Record
from ..validation import check_integer
from .discovery import InputEntry

# Queued tasks hold no pixels. A long queue keeps workers busy behind one slow file, and feeds a
# cluster of unknown size.
_MAX_QUEUED_TASKS = 512


@dataclass(frozen=True)
class Task[Value]:
    input: str
    work: Callable[[], Value]

    def run(self, thread_count: int, on_progress: ProgressCallback | None) -> Value | Record:
        """The value of `work`, or the record of its error. Only a UsageError is raised."""
        with use_progress_callback(on_progress), parallel.limit_threads(thread_count):
            try:
                with annotate_errors(self.input):
                    return self.work()
            except UsageError:
                raise
            except ImgcompressError as error:
                return _build_error_record(self.input, error)


def create_task[Value](
    entry: InputEntry, create_work: Callable[[str], Callable[[], Value]]
) -> Task[Value] | Record:
    """The task for `entry`, or its final record if it is not processable."""
    if entry.exclusion_reason:
        return Record(input=entry.path, passed_over=entry.exclusion_reason)
    if entry.error:
        return _build_error_record(entry.path, entry.error)
    return Task(entry.path, create_work(entry.path))


def run_tasks[Value](
    items: Sequence[Task[Value] | Record],
    jobs: int | None,
    *,
    executor: Executor | None = None,
    is_sequential: bool = False,
    on_progress: ProgressCallback | None = None,
) -> Iterator[Value | Record]:
    """Yield the outcome of each item, using `jobs` threads in all. Records pass through.

    Closing the iterator cancels the tasks on our own threads. With `is_sequential`, one task runs
    at a time, and has all the threads.
    """
    thread_count = parallel.get_thread_count() if jobs is None else check_integer("jobs", jobs, 1)
    task_count = sum(isinstance(item, Task) for item in items)
    worker_count = 1 if is_sequential else max(min(thread_count, task_count), 1)
    monitor = _Monitor(task_count, on_progress)
    if executor is None:
        threads_per_task = thread_count // worker_count
        run = partial(Task.run, thread_count=threads_per_task, on_progress=monitor.report_stage)
    else:
        # A callback cannot be sent to another process.
        run = partial(Task.run, thread_count=1, on_progress=None)
    return _yield_in_order(items, run, executor, worker_count, monitor)


class _Monitor:
    """Combines the progress of the tasks, and cancels them through their callback."""

    def __init__(self, task_count: int, on_progress: ProgressCallback | None) -> None:
        self._task_count, self._on_progress = task_count, on_progress
        self._completed_count = 0
        self._lock = threading.Lock()
        self.cancellation = threading.Event()

    def report_stage(self, stage: str, fraction: float) -> None:
        if self.cancellation.is_set():
            raise CancelledError
        if self._task_count > 1:
            stage, fraction = "files", self._completed_count / self._task_count
        if self._on_progress:
            with self._lock:
                self._on_progress(stage, fraction)

    def report_completion(self) -> None:
        self._completed_count += 1
        self.report_stage("files", 1.0)


def _yield_in_order[Value](
    items: Sequence[Task[Value] | Record],
    run: Callable[[Task[Value]], Value | Record],
    executor: Executor | None,
    worker_count: int,
    monitor: _Monitor,
) -> Iterator[Value | Record]:
    queue: deque[Future[Value | Record] | Task[Value] | Record] = deque()

    def await_outcome() -> Value | Record:
        item = queue.popleft()
        if isinstance(item, Record):
            return item
        outcome = run(item) if isinstance(item, Task) else item.result()
        monitor.report_completion()
        return outcome

    with ExitStack() as stack:
        if executor is None and worker_count > 1:
            executor = stack.enter_context(ThreadPoolExecutor(worker_count))
        try:
            for item in items:
                is_submitted = executor is not None and isinstance(item, Task)
                queue.append(executor.submit(run, item) if is_submitted else item)  # type: ignore
                if len(queue) > _MAX_QUEUED_TASKS:
                    yield await_outcome()
            while queue:
                yield await_outcome()
        finally:
            monitor.cancellation.set()
            for pending in queue:
                if not isinstance(pending, Task | Record):
                    pending.cancel()


def _build_error_record(path: str, error: ImgcompressError) -> Record:
    return Record(input=path, error=error.cause if error.file == path else str(error))
