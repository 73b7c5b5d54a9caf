"""The `compress` command."""

import sys
from functools import partial

import numpy as np

import imgcompress as ic

from . import baselines
from .corpus import read_pixels
from .measure import (
    Row,
    interpolate_size,
    make_size_ratio_row,
    make_time_ratio_row,
    map_in_processes,
    run_command,
    run_imgcompress,
)

_QUALITIES = (70, 80)
_JPEG_QUALITIES = (30, 45, 55, 65, 72, 78, 83, 87, 90, 93, 96, 99)
_AVIF_QUALITIES = (35, 50, 62, 74, 86)
_COLOR_COUNTS = (4, 8, 16, 32, 64, 128, 256)
_PILLOW_SCRIPT = (
    "import sys; from PIL import Image; "
    "Image.open(sys.argv[1]).save(sys.argv[2], quality=85, optimize=True, progressive=True)"
)


def run_suite(corpus):
    measurements = map_in_processes(_measure_photo, corpus.held_out_photos)
    jpeg, auto, auto_to_avif, *margins = np.moveaxis(measurements, -1, 0)
    yield make_size_ratio_row("bytes, JPEG, photos", jpeg, "Pillow's JPEG")
    yield make_size_ratio_row("bytes, `--format auto`, photos", auto, "Pillow's JPEG")
    yield make_size_ratio_row("the same", auto_to_avif, "Pillow's AVIF")
    yield Row("score above `--quality`, photos", f"{np.min(margins):.2f} to {np.max(margins):.2f}")
    ratios = map_in_processes(_measure_screenshot, corpus.list_files("screens"))
    yield make_size_ratio_row("bytes, `--format auto`, screenshots", ratios, "pngquant + oxipng")

    photo, output = corpus.large_photo, corpus.scratch_directory / "output.jpg"
    usage = run_imgcompress("compress", photo, "-fo", output)
    peer = run_command(sys.executable, "-c", _PILLOW_SCRIPT, photo, output)
    yield make_time_ratio_row("time, 12 MP JPEG", usage.seconds, peer.seconds, "one Pillow save")
    yield Row("peak memory, the same", f"{usage.megabytes:.0f} MB", f"{peer.megabytes:.0f} MB")
    usage = run_imgcompress("compress", photo, "--resize", "1600x", "-fo", output)
    peer = run_command("convert", photo, "-resize", "1600x", output)
    yield make_time_ratio_row("time, `--resize 1600x`", usage.seconds, peer.seconds, "ImageMagick")


def _score_file(original, data):
    return ic.ssimulacra2(original, baselines.decode_pixels(data))


def _bind_curve(original, files):
    """A function from a score to the size of the peer's file at that score."""
    scores = [_score_file(original, data) for data in files]
    return partial(interpolate_size, scores=scores, sizes=list(map(len, files)))


def _measure_photo(path):
    original = read_pixels(path)
    encode = partial(baselines.encode_with_pillow, original)
    jpeg_size = _bind_curve(
        original, [encode("JPEG", quality=q, optimize=True) for q in _JPEG_QUALITIES]
    )
    avif_size = _bind_curve(original, [encode("AVIF", quality=q) for q in _AVIF_QUALITIES])
    rows = []
    for quality in _QUALITIES:
        jpeg, auto = (
            ic.compress(original, quality=quality, format=f).to_bytes() for f in ("jpeg", "auto")
        )
        jpeg_score, auto_score = _score_file(original, jpeg), _score_file(original, auto)
        ratios = [
            len(jpeg) / jpeg_size(jpeg_score),
            len(auto) / jpeg_size(auto_score),
            len(auto) / avif_size(auto_score),
        ]
        rows.append([*ratios, jpeg_score - quality, auto_score - quality])
    return rows


def _measure_screenshot(path):
    """Our size at the default quality, over the smaller of the peer's two curves."""
    original = read_pixels(path)
    data = ic.compress(path, format="auto").to_bytes()
    score = _score_file(original, data)
    curves = (
        _bind_curve(
            original, [baselines.run_pngquant_oxipng(path, k, dither) for k in _COLOR_COUNTS]
        )
        for dither in (False, True)
    )
    return len(data) / np.fmin(*(get_size(score) for get_size in curves))
