"""Small PNG files: `quality`, `min_psnr`, `max_size` and `lossy`."""

import os
import tempfile
from functools import partial

import numpy as np

import imgcompress as ic

from .baselines import decode_pixels, run_pngquant_oxipng
from .corpus import read_pixels
from .measure import (
    Row,
    format_duration,
    interpolate_size,
    make_size_ratio_row,
    make_time_ratio_row,
    map_in_processes,
    run_imgcompress,
    time_interleaved,
)

PEER = "pngquant + oxipng"
_COLOR_COUNTS = (256, 128, 64, 32, 16, 8, 4)
_PHOTO_QUALITIES = (70, 80)
_GRAPHIC_QUALITIES = (80, 90)
_MAX_PSNR_LOSS = 2


def run_suite(corpus):
    ratios = map_in_processes(_measure_photo, corpus.sample)
    yield make_size_ratio_row("bytes at SSIMULACRA2 70 and 80, photos", ratios[:, 0], PEER)
    yield make_size_ratio_row(
        f"the same files, against `--min-psnr` at {_MAX_PSNR_LOSS} dB above their PSNR",
        ratios[:, 1],
        "`--min-psnr`",
    )
    for name, subdirectory in (("screenshots", "screens"), ("icons", "alpha")):
        ratios = map_in_processes(_measure_graphic, corpus.list_files(subdirectory))
        yield make_size_ratio_row(f"bytes at SSIMULACRA2 80 and 90, {name}", ratios, PEER)

    photos, icons = corpus.timed_photos[:2], corpus.list_files("alpha", pattern="adwaita*")[:2]
    searches = [{"quality": 70}, {"min_psnr": 35}, {"max_size": "50kB"}, {"lossy": 50}]
    yield from _time_options("0.4 MP", photos, searches, run_count=1)
    yield from _time_options("512×512 icon", icons, [{"quality": 80}], run_count=2)
    large_photo = corpus.save_image(read_pixels(corpus.large_photo), "large.png")
    yield from _time_options("12 MP", [large_photo], [{"quality": 70}, {"lossy": 50}], run_count=1)
    with tempfile.TemporaryDirectory() as directory:
        usage = run_imgcompress(
            *("quantize", photos[0], "--lossy", 50, "-o", f"{directory}/output.png"),
            run_count=1,
            env={**os.environ, "NUMBA_CACHE_DIR": directory},
        )
    yield Row(
        "time, the first `--lossy 50` command after installing", format_duration(usage.seconds)
    )


def _time_options(label, paths, option_sets, run_count):
    """Both sides read a PNG file and return one."""
    functions = [partial(_quantize, **options) for options in option_sets]
    _quantize(read_pixels(paths[0])[:256, :256], quality=70)  # Loads the kernels.
    *times, peer_time = time_interleaved(
        [*functions, partial(run_pngquant_oxipng, k=256)], paths, run_count
    )
    for options, seconds in zip(option_sets, times, strict=True):
        ((name, value),) = options.items()
        work = f"time, `--{name.replace('_', '-')} {value}`, {label}"
        yield make_time_ratio_row(work, seconds, peer_time, PEER)


def _quantize(image, **options):
    """The file, or None if no palette reaches the target."""
    try:
        return ic.quantize(image, **options).to_bytes()
    except ic.TargetMissed:
        return None


def _measure_peer_sizes(path, qualities):
    """The peer's size at each quality, with or without dither, whichever is smaller."""
    original, curves = read_pixels(path), []
    for dither in (False, True):
        scores, sizes = [], []
        for color_count in _COLOR_COUNTS:
            file = run_pngquant_oxipng(path, color_count, dither)
            scores.append(ic.ssimulacra2(original, decode_pixels(file)))
            sizes.append(len(file))
            if scores[-1] < min(qualities):
                break
        curves.append([interpolate_size(quality, scores, sizes) for quality in qualities])
    return np.fmin(*curves)


def _score_files(original, files, qualities):
    """The scores at which the peer is compared. A missed target has no file, and no ratio."""
    pairs = zip(files, qualities, strict=True)
    return [ic.ssimulacra2(original, file) if file else quality for file, quality in pairs]


def _get_sizes(files):
    return np.array([len(file) if file else np.nan for file in files])


def _measure_photo(path):
    """Our sizes over the peer's, and over those of `min_psnr` at the highest allowed PSNR."""
    original = read_pixels(path)
    files = [_quantize(original, quality=quality) for quality in _PHOTO_QUALITIES]
    psnr_files = [
        file and _quantize(original, min_psnr=ic.psnr(original, file) + _MAX_PSNR_LOSS)
        for file in files
    ]
    return _get_sizes(files) / [
        _measure_peer_sizes(path, _score_files(original, files, _PHOTO_QUALITIES)),
        _get_sizes(psnr_files),
    ]


def _measure_graphic(path):
    original = read_pixels(path)
    files = [_quantize(original, quality=quality) for quality in _GRAPHIC_QUALITIES]
    scores = _score_files(original, files, _GRAPHIC_QUALITIES)
    return _get_sizes(files) / _measure_peer_sizes(path, scores)
