"""Process-wide setup, which the command does and the library must not."""

import gc
import io
import os
import signal
import sys
import threading
from contextlib import suppress

# Once glibc has freed a block this large, it serves smaller ones from the heap, and does not map
# new pages for each temporary array.
_MALLOC_WARMUP_SIZE = 30 << 20


def tune_runtime() -> None:
    # Our own threads use the cores, and idle BLAS threads would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports create many objects and no garbage, and the default threshold rescans them all.
    gc.set_threshold(100_000)
    bytes(_MALLOC_WARMUP_SIZE)


def set_up_standard_streams() -> None:
    """Make any text printable, and make a closed stdin or stdout raise OSError when used."""
    # Each substitute also occupies the free descriptor, which a file of ours would otherwise get.
    if sys.stdin is None:
        sys.stdin = open(os.open(os.devnull, os.O_WRONLY))  # noqa: SIM115
    if sys.stdout is None:
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def discard_unwritable_output() -> None:
    """Drop what a full or closed stream still buffers, which Python would report at exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def exit_on_termination_signals() -> None:
    """End the process at once on SIGINT, SIGTERM or SIGHUP, between two file writes.

    A thread waits for the signals, because a handler could not run while the main thread is in a
    native encoder. On Windows, KeyboardInterrupt cancels the jobs through their progress callback.
    """
    if sys.platform == "win32":
        return
    candidates = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # A shell's background job or nohup starts with some of them ignored.
    signals = {number for number in candidates if signal.getsignal(number) != signal.SIG_IGN}

    def wait_and_exit() -> None:
        number = signal.sigwait(signals)
        from ..formats.files import commit_lock

        commit_lock.acquire()
        if sys.stderr.isatty():
            with suppress(OSError):
                os.write(sys.stderr.fileno(), b"\n")  # Ends the line of the progress bar.
        os._exit(128 + number)

    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    threading.Thread(target=wait_and_exit, daemon=True).start()
