"""The .svdz patch layout against JPEG, WebP and AVIF."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import imgcompress as ic

from .baselines import decode_pixels, encode_with_pillow
from .corpus import read_pixels, sample_evenly
from .measure import (
    interpolate_size,
    make_size_ratio_row,
    make_time_ratio_row,
    map_in_processes,
    run_imgcompress,
    time_interleaved,
)

# For each metric: its function, the `svd` parameter, and libaom's best tuning for it.
_METRICS = {
    "PSNR": (ic.psnr, "min_psnr", "psnr"),
    "SSIMULACRA2": (ic.ssimulacra2, "quality", "ssimulacra2"),
}
# The scores of these AVIF files are the operating points of all codecs.
_AVIF_QUALITIES = (50, 72)
_AVIF_SPEED = 4
_CURVE_QUALITIES = (8, 20, 35, 50, 65, 77, 86, 92, 97)
_MAX_PHOTO_COUNT = 6
_RUN_COUNT = 3

# Prints the mean over files of the best time, so that any checkout can be timed in the same way.
_DECODE_SCRIPT = """
import pathlib, statistics, sys, timeit
import imgcompress as ic
files = [pathlib.Path(path).read_bytes() for path in sys.argv[1:]]
print(statistics.mean(
    min(timeit.repeat(lambda: ic.decode(data).to_array(), number=1, repeat=5)) for data in files
))
"""


def run_suite(corpus):
    all_sizes = map_in_processes(_measure_sizes, sample_evenly(corpus.sample, _MAX_PHOTO_COUNT))
    for metric_name, sizes in zip(_METRICS, all_sizes.swapaxes(0, 1), strict=True):
        svdz_sizes, *peer_sizes = np.moveaxis(sizes, 2, 0)
        peer_names = ["JPEG", "WebP", f"AVIF (4:4:4, tune={_METRICS[metric_name][2]})"]
        for name, sizes_of_peer in zip(peer_names, peer_sizes, strict=True):
            work = f"bytes at equal {metric_name}"
            yield make_size_ratio_row(work, svdz_sizes / sizes_of_peer, name)
    yield from _measure_times(corpus)


def _measure_sizes(path):
    """Metrics × operating points × (.svdz, JPEG, WebP, AVIF) sizes. NaN is outside a curve."""
    original = read_pixels(path)

    def encode_curve(format, **options):
        files = [
            encode_with_pillow(original, format, quality=q, **options) for q in _CURVE_QUALITIES
        ]
        return [decode_pixels(data) for data in files], [len(data) for data in files]

    jpeg_curves = [
        encode_curve("JPEG", optimize=True, progressive=True, subsampling=subsampling)
        for subsampling in ("4:2:0", "4:4:4")
    ]
    webp_curve = encode_curve("WEBP", method=6)
    sizes = []
    for compute_score, parameter, avif_tuning in _METRICS.values():
        curves = [
            ([compute_score(original, pixels) for pixels in decoded], curve_sizes)
            for decoded, curve_sizes in (*jpeg_curves, webp_curve)
        ]
        for quality in _AVIF_QUALITIES:
            avif = _encode_avif(original, quality, avif_tuning, _AVIF_SPEED)
            score = compute_score(original, decode_pixels(avif))
            svdz = ic.svd(original, **{parameter: score}).to_bytes()
            *jpeg_sizes, webp_size = (interpolate_size(score, *curve) for curve in curves)
            sizes.append([len(svdz), np.fmin(*jpeg_sizes), webp_size, len(avif)])
    return np.reshape(sizes, (len(_METRICS), len(_AVIF_QUALITIES), -1))


def _encode_avif(pixels, quality, tuning, speed):
    return encode_with_pillow(
        pixels, "AVIF", quality=quality, speed=speed, subsampling="4:4:4", advanced={"tune": tuning}
    )


def _measure_times(corpus):
    photos = [read_pixels(path) for path in corpus.timed_photos]

    def encode_avif(pixels):
        return _encode_avif(pixels, _AVIF_QUALITIES[0], "ssimulacra2", speed=6)

    def encode_svdz(pixels):
        return ic.svd(pixels, quality=70).to_bytes()

    seconds = time_interleaved([encode_svdz, encode_avif], photos, run_count=2)
    peer_name = "one AVIF encode (speed 6)"
    yield make_time_ratio_row("time, `--quality 70` search, 0.4 MP", *seconds, peer_name)

    file_pairs = [(encode_svdz(pixels), encode_avif(pixels)) for pixels in photos]
    decoders = [lambda pair: ic.decode(pair[0]).to_array(), lambda pair: decode_pixels(pair[1])]
    seconds = time_interleaved(decoders, file_pairs, _RUN_COUNT)
    yield make_time_ratio_row("time, `ic.decode`, 0.4 MP", *seconds, "AVIF decoding")
    if corpus.baseline_directory is None:
        return

    paths = [corpus.scratch_directory / f"{index}.svdz" for index in range(len(photos))]
    for path, (data, _) in zip(paths, file_pairs, strict=True):
        path.write_bytes(data)
    checkouts = [Path(__file__).parent.parent, corpus.baseline_directory]
    seconds = [_time_library_decode(checkout, paths) for checkout in checkouts]
    yield make_time_ratio_row("time, `ic.decode`, 0.4 MP", *seconds, "0.1.0")
    times = [
        [run_imgcompress("decode", path, "-f", checkout=checkout).seconds for checkout in checkouts]
        for path in paths
    ]
    yield make_time_ratio_row("time, `decode` command, 0.4 MP", *np.mean(times, axis=0), "0.1.0")


def _time_library_decode(checkout, paths):
    command = [sys.executable, "-P", "-c", _DECODE_SCRIPT, *paths]
    env = {**os.environ, "PYTHONPATH": str(checkout.absolute())}
    return float(subprocess.run(command, env=env, capture_output=True, check=True).stdout)
