"""Timers, curve interpolation, and the rows of the result tables."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

# A child's peak memory starts at its parent's, so a small process runs between the two.
_MONITOR_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    result: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


class ResourceUsage(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)}, {self.megabytes:.0f} MB"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def make_speedup_row(work: str, seconds: float, peer_seconds: float, peer_name: str) -> Row:
    peer = f"{peer_name} {format_duration(peer_seconds)}"
    return Row(work, format_duration(seconds), peer, f"{peer_seconds / seconds:.2f}× as fast")


def make_time_ratio_row(work: str, seconds: float, peer_seconds: float, peer_name: str) -> Row:
    peer = f"{peer_name} {format_duration(peer_seconds)}"
    return Row(work, format_duration(seconds), peer, f"{seconds / peer_seconds:.2f}× the time")


def make_score_row(work: str, scores, peer_scores, peer_name: str) -> Row:
    mean, peer_mean = np.mean(scores), np.mean(peer_scores)
    return Row(work, f"{mean:.2f}", f"{peer_name} {peer_mean:.2f}", f"{mean - peer_mean:+.2f}")


def make_size_ratio_row(work: str, ratios, peer_name: str) -> Row:
    """The geometric mean and the range. A NaN, from a score outside a curve, is left out."""
    ratios = np.ravel(ratios)
    valid = ratios[~np.isnan(ratios)]
    result = f"{valid.min():.2f} to {valid.max():.2f}"
    if len(valid) < len(ratios):
        result += f", {len(valid)} of {len(ratios)} comparable"
    return Row(work, f"{np.exp(np.log(valid).mean()):.3f}", f"{peer_name} = 1", result)


def time_call(function) -> tuple[float, object]:
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def time_interleaved(functions, inputs, run_count: int = 5) -> list[float]:
    """For each function, the mean over `inputs` of its best time. The functions alternate."""
    times = [
        [[time_call(partial(f, item))[0] for f in functions] for _ in range(run_count)]
        for item in inputs
    ]
    return np.min(times, axis=1).mean(axis=0).tolist()


def run_command(*arguments, run_count: int = 3, status: int = 0, env=None) -> ResourceUsage:
    """The best time of a whole process, and its peak memory."""
    command = [sys.executable, "-S", "-c", _MONITOR_SCRIPT, *map(str, arguments)]
    runs = [
        subprocess.run(command, capture_output=True, text=True, env=env) for _ in range(run_count)
    ]
    if any(run.returncode != status for run in runs):
        raise RuntimeError(f"{arguments} failed: {runs[-1].stderr}")
    seconds, peak = min(tuple(map(float, run.stdout.split())) for run in runs)
    return ResourceUsage(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def run_imgcompress(*arguments, checkout: Path | None = None, **options) -> ResourceUsage:
    """Time a command of this checkout, or of another `checkout`."""
    checkout = checkout or Path(__file__).parent.parent
    env = {**options.pop("env", os.environ), "PYTHONPATH": str(checkout.absolute())}
    return run_command(sys.executable, "-P", "-m", "imgcompress", *arguments, env=env, **options)


def map_in_processes(function, items) -> np.ndarray:
    """For measurements that are not timed."""
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return np.array(list(pool.map(function, items)))


def interpolate_size(score: float, scores, sizes) -> float:
    """A curve's size at `score`, linear in log size; NaN outside the curve's range."""
    # A point that a smaller file dominates is not part of the curve.
    front = []
    for size, value in sorted(zip(sizes, np.minimum(scores, 100), strict=True)):
        if not front or value > front[-1][0]:
            front.append((value, np.log(size)))
    return float(np.exp(np.interp(score, *zip(*front, strict=True), left=np.nan, right=np.nan)))
