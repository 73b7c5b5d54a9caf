"""Progress reporting and cancellation through the caller's `on_progress` callback.

The callback is held in a context variable, so that pipelines need no parameter for it.
`numeric.parallel` carries it into worker threads, and polls it before each task.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import UsageError

# Receives the name of the current stage, and the completed fraction of that stage in 0..1.
type ProgressCallback = Callable[[str, float], object]

# The shortest interval between two polls: prompt to a person, and negligible as overhead.
_POLL_INTERVAL_SECONDS = 0.05


class _Cancellation(BaseException):
    """Carries a callback's exception past the handlers that would take it for a bad input."""

    def __init__(self, error: BaseException, reporter: _Reporter) -> None:
        self.error, self.reporter = error, reporter


class _Reporter:
    """Serializes the calls to one callback. After it has raised, every thread is cancelled."""

    def __init__(self, callback: ProgressCallback) -> None:
        self._callback = callback
        self._lock = threading.RLock()
        self._state = ("start", 0.0)
        self._report_time = time.monotonic()
        self._error: BaseException | None = None

    def report(self, stage: str, fraction: float) -> None:
        with self._lock:
            self._state, self._report_time = (stage, fraction), time.monotonic()
            if self._error is None:
                try:
                    self._callback(stage, fraction)
                except BaseException as error:
                    self._error = error
            if self._error is not None:
                raise _Cancellation(self._error, self)

    def poll(self) -> None:
        with self._lock:
            if self._error or time.monotonic() - self._report_time > _POLL_INTERVAL_SECONDS:
                self.report(*self._state)


_current_reporter: ContextVar[_Reporter | None] = ContextVar("reporter", default=None)


@contextmanager
def use_progress_callback(callback: ProgressCallback | None) -> Iterator[None]:
    """Report the progress of the block to `callback`. None keeps the enclosing callback."""
    if callback is None:
        yield
        return
    if not callable(callback):
        raise UsageError(f"on_progress={callback!r} must be callable")
    reporter = _Reporter(callback)
    token = _current_reporter.set(reporter)
    try:
        yield
    except _Cancellation as cancellation:
        if cancellation.reporter is reporter:
            raise cancellation.error from None
        raise
    finally:
        _current_reporter.reset(token)


def report_progress(stage: str, fraction: float = 0.0) -> None:
    if reporter := _current_reporter.get():
        reporter.report(stage, fraction)


def poll_progress() -> None:
    """Repeat the last report if it is not recent, so that the callback can cancel."""
    if reporter := _current_reporter.get():
        reporter.poll()


def track_progress[Item](items: Iterable[Item], item_count: int, stage: str) -> Iterator[Item]:
    """Yield `items`, and report the fraction of them that has been consumed."""
    report_progress(stage)
    for completed_count, item in enumerate(items, 1):
        yield item
        report_progress(stage, min(completed_count / item_count, 1))
