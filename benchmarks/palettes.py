"""Plain and dithered palettes, against pngquant, libimagequant, Pillow and scikit-learn."""

from functools import partial

import imagequant
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import imgcompress as ic

from .baselines import decode_pixels, quantize_with_sklearn, run_pngquant
from .corpus import read_pixels
from .measure import (
    make_score_row,
    make_size_ratio_row,
    make_speedup_row,
    map_in_processes,
    time_interleaved,
)

PLAIN_COLOR_COUNTS = (8, 16, 32, 64, 256)
DITHERED_COLOR_COUNTS = (8, 16, 32)
DISPLAY_PALETTES = {"black and white": "#000,#fff", "six inks": "#000,#fff,#f00,#ff0,#00f,#0f0"}
# An exact result would make the mean PSNR infinite.
MAX_PSNR = 70


def run_suite(corpus):
    yield from _measure_quality(corpus)
    yield from _measure_speed(corpus)


def _measure_quality(corpus):
    photos = corpus.held_out_photos
    for k in PLAIN_COLOR_COUNTS:
        psnr, ssimulacra2, size = _collect(partial(_score_plain, k), photos)
        yield make_score_row(f"PSNR, photos, K = {k}", *psnr, "pngquant")
        yield make_score_row("SSIMULACRA2, the same", *ssimulacra2, "pngquant")
        if k == 256:
            yield make_size_ratio_row("bytes, the same", np.divide(*size), "pngquant")
    for name, directory in (("screenshots", "screens"), ("RGBA icons", "alpha")):
        (psnr,) = _collect(partial(_score_graphic, 64), corpus.list_files(directory))
        yield make_score_row(f"PSNR, {name}, K = 64", *psnr, "pngquant")
    (psnr,) = _collect(partial(_score_best_effort, 16), corpus.sample)
    yield make_score_row("PSNR, `--effort best`, K = 16", *psnr, "scikit-learn")

    *dithered, ssimulacra2, size = _collect(_score_dithered, photos)
    for k, scores, tones in zip(DITHERED_COLOR_COUNTS, dithered[::2], dithered[1::2], strict=True):
        yield make_score_row(f"SSIMULACRA2, dithered, K = {k}", *scores, "pngquant")
        yield make_score_row("tone, the same", *tones, f"pngquant at K = {2 * k}")
    yield make_score_row("SSIMULACRA2, dithered, K = 256", *ssimulacra2, "pngquant")
    yield make_size_ratio_row("bytes, the same", np.divide(*size), "pngquant")
    for name, tones in zip(DISPLAY_PALETTES, _collect(_score_displays, photos), strict=True):
        yield make_score_row(f"tone, fixed palette, {name}", *tones, "Pillow")


def _measure_speed(corpus):
    small = [read_pixels(path) for path in corpus.timed_photos]
    large = [read_pixels(corpus.large_photo)]
    for size, arrays, k, dither, run_count in (
        ("0.4 MP", small, 16, 0.0, 5),
        ("0.4 MP", small, 256, 0.0, 5),
        ("0.4 MP", small, 16, 1.0, 5),
        ("12 MP", large, 256, 0.0, 2),
        ("12 MP", large, 16, 1.0, 2),
    ):
        # The peer's conversion to RGBA is not timed.
        inputs = [(array, Image.fromarray(array).convert("RGBA").tobytes()) for array in arrays]
        functions = [partial(function, k, dither) for function in (_run_ours, _run_libimagequant)]
        work = f"time, {size}, K = {k}" + (", dithered" if dither else "")
        yield make_speedup_row(
            work, *time_interleaved(functions, inputs, run_count), "libimagequant"
        )


def _run_ours(k, dither, inputs):
    ic.quantize(inputs[0], k, dither=dither)


def _run_libimagequant(k, dither, inputs):
    height, width = inputs[0].shape[:2]
    imagequant.quantize_raw_rgba_bytes(inputs[1], width, height, dither, k)


def _collect(score, paths):
    """Measures × (ours, peer) × files, from a function that gives the pairs for one file."""
    return np.moveaxis(map_in_processes(score, paths), 0, -1)


def _compute_tone(original, result):
    """PSNR after a Gaussian blur of both images, with σ = 1.5."""
    errors = gaussian_filter(result - original.astype(np.float32), (1.5, 1.5, 0))
    return 10 * np.log10(255**2 / np.mean(np.square(errors)))


def _encode_both(path, k, dither=False):
    return ic.quantize(path, k, dither=float(dither)).to_bytes(), run_pngquant(path, k, dither)


def _score_files(score, original, files):
    return [score(original, decode_pixels(file)) for file in files]


def _score_plain(k, path):
    original, files = read_pixels(path), _encode_both(path, k)
    scores = [_score_files(score, original, files) for score in (ic.psnr, ic.ssimulacra2)]
    return *scores, list(map(len, files))


def _score_graphic(k, path):
    return [np.minimum(_score_files(ic.psnr, read_pixels(path), _encode_both(path, k)), MAX_PSNR)]


def _score_best_effort(k, path):
    original = read_pixels(path)
    results = ic.quantize(original, k, effort="best"), quantize_with_sklearn(original, k)
    return [[ic.psnr(original, result) for result in results]]


def _score_dithered(path):
    original, pairs = read_pixels(path), []
    files = {k: _encode_both(path, k, dither=True) for k in (*DITHERED_COLOR_COUNTS, 64, 256)}
    for k in DITHERED_COLOR_COUNTS:
        pairs.append(_score_files(ic.ssimulacra2, original, files[k]))
        pairs.append(_score_files(_compute_tone, original, (files[k][0], files[2 * k][1])))
    return *pairs, _score_files(ic.ssimulacra2, original, files[256]), list(map(len, files[256]))


def _score_displays(path):
    """The photo is gray for the first palette, which could not show its colors."""
    photo, pairs = Image.fromarray(read_pixels(path)), []
    images = photo.convert("L").convert("RGB"), photo
    for image, palette in zip(images, DISPLAY_PALETTES.values(), strict=True):
        result = ic.quantize(image, palette=palette, dither=1).to_pil()
        results = result, image.quantize(palette=result, dither=Image.Dither.FLOYDSTEINBERG)
        pairs.append(
            [_compute_tone(np.asarray(image), np.asarray(r.convert("RGB"))) for r in results]
        )
    return pairs
