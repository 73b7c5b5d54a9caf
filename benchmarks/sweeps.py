"""`sweep`, beside release 0.1.0 and a plain script."""

import sys
from functools import partial
from pathlib import Path

from PIL import Image

from .measure import Row, make_speedup_row, run_command, run_imgcompress

_13_MP_SIZE = (4160, 3120)


def run_suite(corpus):
    output_directory = corpus.scratch_directory / "sweep"
    run_sweep = partial(run_imgcompress, "sweep", "-fo", output_directory, run_count=1)
    photo = corpus.timed_photos[0]
    # The first run fills Numba's cache.
    usage = run_sweep(photo, run_count=2)
    yield _compare_with_release(corpus, "default `sweep`, 0.4 MP", usage, partial(run_sweep, photo))

    usage = run_sweep(photo, "--method", "svd", "-k", "1:50")
    script = Path(__file__).with_name("plain_sweep.py")
    peer = run_command(sys.executable, script, photo, corpus.scratch_directory, run_count=1)
    work = "time, `sweep --method svd -k 1:50`, 0.4 MP"
    yield make_speedup_row(work, usage.seconds, peer.seconds, "plain script")

    run_large_sweep = partial(run_sweep, _create_13_mp_photo(corpus))
    yield _compare_with_release(
        corpus, "default `sweep`, 13 MP", run_large_sweep(), run_large_sweep
    )


def _create_13_mp_photo(corpus) -> Path:
    path = corpus.scratch_directory / "13mp.jpg"
    largest_path = max(corpus.list_files("large"), key=lambda path: path.stat().st_size)
    with Image.open(largest_path) as image:
        left, top = (
            (side - length) // 2 for side, length in zip(image.size, _13_MP_SIZE, strict=True)
        )
        image.crop((left, top, left + _13_MP_SIZE[0], top + _13_MP_SIZE[1])).save(path, quality=92)
    return path


def _compare_with_release(corpus, work, usage, run_sweep) -> Row:
    if corpus.baseline_directory is None:
        return Row(work, str(usage))
    baseline = run_sweep(checkout=corpus.baseline_directory)
    ratio = usage.seconds / baseline.seconds
    return Row(work, str(usage), f"release 0.1.0 {baseline}", f"{ratio:.2f}× the time")
