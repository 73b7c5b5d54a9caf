"""Rank-K factors, and `svd` on a large photo."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

import imgcompress as ic

from .baselines import reconstruct_channels
from .corpus import read_pixels
from .measure import (
    Row,
    make_score_row,
    make_size_ratio_row,
    make_speedup_row,
    map_in_processes,
    run_imgcompress,
    time_interleaved,
)

_LAPACK_RANKS = (1, 2, 5, 10, 20, 35, 50, 75, 100, 150)
_STORED_RANK = 40
_TIMED_RANK = 50


def run_suite(corpus):
    max_deficit = map_in_processes(_measure_lapack_deficit, corpus.sample).max()
    work = "PSNR below LAPACK, worst of ranks 1 to 150"
    yield Row(work, f"{max_deficit:.4f} dB", "LAPACK in float64")
    size_ratios, losses = map_in_processes(_measure_storage, corpus.held_out_photos).T
    yield make_size_ratio_row(f"bytes, `-k {_STORED_RANK}`", size_ratios, "float32 factors")
    yield Row(f"PSNR lost by storing `-k {_STORED_RANK}`, worst", f"{losses.max():.3f} dB")

    pixels = read_pixels(corpus.large_photo)
    functions = [lambda array: ic.svd(array, _TIMED_RANK).to_array(), _approximate_with_sklearn]
    seconds = time_interleaved(functions, [pixels], run_count=2)
    yield make_speedup_row(f"time, rank {_TIMED_RANK} of 12 MP", *seconds, "scikit-learn")
    scores = (ic.psnr(pixels, function(pixels)) for function in functions)
    yield make_score_row(f"PSNR, rank {_TIMED_RANK} of 12 MP", *scores, "scikit-learn")
    yield from _measure_large_searches(corpus)


def _measure_large_searches(corpus):
    """Release 0.1.0 searches at full size, so its file is also the reference for the bytes."""
    output_path = corpus.scratch_directory / "large.svdz"

    def run_search(target, checkout=None):
        arguments = ["svd", corpus.large_photo, *target.split(), "-f", "-o", output_path]
        return run_imgcompress(
            *arguments, checkout=checkout, run_count=1
        ), output_path.stat().st_size

    for target in ("--min-psnr 44", "--max-size 300kB"):
        usage, size = run_search(target)
        work = f"`svd {target}`, 12 MP"
        if corpus.baseline_directory is None:
            yield Row(work, str(usage))
            continue
        peer_usage, peer_size = run_search(target, corpus.baseline_directory)
        time_ratio, memory_ratio = np.divide(usage, peer_usage)
        result = f"{time_ratio:.2f}× the time, {memory_ratio:.2f}× the memory"
        yield Row(
            work, str(usage), f"0.1.0 {peer_usage}", f"{result}, {size / peer_size:.3f}× the bytes"
        )
    yield Row("`svd --quality 80`, 12 MP", str(run_search("--quality 80")[0]))


def _approximate_with_sklearn(pixels):
    return reconstruct_channels(
        pixels, lambda plane: randomized_svd(np.float32(plane), _TIMED_RANK, random_state=0)
    )


def _measure_lapack_deficit(path):
    original = read_pixels(path)
    left, values, right = np.linalg.svd(original.transpose(2, 0, 1).astype(float), False)
    deficits = []
    for k in _LAPACK_RANKS:
        exact = np.rint((left[..., :k] * values[:, None, :k] @ right[:, :k]).clip(0, 255))
        exact_psnr = ic.psnr(original, exact.astype(np.uint8).transpose(1, 2, 0))
        deficits.append(exact_psnr - ic.psnr(original, ic.svd(original, k).to_array()))
    return max(deficits)


def _measure_storage(path):
    """The file's size over that of float32 factors, and the PSNR that quantization loses."""
    original = read_pixels(path)
    result = ic.svd(original, _STORED_RANK)
    record = result.record
    float_bytes = 4 * 3 * _STORED_RANK * (sum(original.shape[:2]) + 1)
    return record.bytes / float_bytes, ic.psnr(original, result.to_array()) - record.psnr
