"""Denoising. The noise estimator was fitted to no image of `realnoise` or `camera`."""

from functools import cache, partial

import numpy as np

import imgcompress as ic
from imgcompress.numeric.parallel import limit_threads
from training import camera_simulation as simulation

from .corpus import add_noise, read_pixels, sample_evenly
from .measure import (
    Row,
    make_score_row,
    make_speedup_row,
    make_time_ratio_row,
    map_in_processes,
    time_call,
)

_SIGMA = 25
# bm3d takes 100 s a megapixel, and the search for the best sigma runs the filter many times.
_BM3D_CROP_SIZE = 224
_SEARCH_CROP_SIZE = 176
_SEARCH_SIGMAS = (3, 4.5, 6.5, 9, 13, 18, 26, 38)
_OPENCV_STRENGTHS = (2, 3, 4, 6)
_BORDER_WIDTH = 48


def run_suite(corpus):
    ic.denoise(add_noise(np.full((64, 64, 3), 128), _SIGMA), _SIGMA)
    yield from measure_white_noise(corpus)
    yield from measure_camera_noise(corpus)
    yield from measure_processed_noise(corpus)
    yield from measure_clean_images(corpus)
    yield from measure_speed(corpus)


def measure_white_noise(corpus):
    paths = sample_evenly(corpus.held_out_photos, 4)
    crops = [_crop_center(read_pixels(path), _BM3D_CROP_SIZE) for path in paths]
    efforts = ("default", "best", "fast")
    methods = [partial(ic.denoise, effort=effort) for effort in efforts]
    results = np.zeros((len(methods) + 1, len(crops), 2))
    for index, clean in enumerate(crops):
        unclipped = (clean + np.random.default_rng(index).normal(0, _SIGMA, clean.shape)) / 255
        for method_index, method in enumerate([*methods, _denoise_with_bm3d]):
            seconds, estimate = time_call(partial(method, unclipped, _SIGMA))
            results[method_index, index] = seconds, ic.psnr(clean, estimate.clip(0, 1))
    times, scores = results.mean(axis=1).T
    for effort, seconds, score in zip(efforts, times, scores, strict=False):
        work = f"σ = {_SIGMA}, unclipped, `--effort {effort}`"
        yield make_score_row(f"PSNR, {work}", score, scores[-1], "bm3d")
        yield make_speedup_row(f"time, {work}", seconds, times[-1], "bm3d")

    dark = crops[0] // 3
    clipped = add_noise(dark, _SIGMA) / 255
    scores = [
        ic.psnr(dark, m(clipped, _SIGMA).clip(0, 1)) for m in (ic.denoise, _denoise_with_bm3d)
    ]
    yield make_score_row(f"PSNR, σ = {_SIGMA} clipped at black, one dark photo", *scores, "bm3d")
    flat = np.full((256, 256, 3), 128, np.uint8)
    score = ic.psnr(flat, ic.denoise(add_noise(flat, _SIGMA), _SIGMA))
    yield Row(f"PSNR, flat gray, σ = {_SIGMA}", f"{score:.1f}")


def measure_camera_noise(corpus):
    pairs = [_read_pair(path) for path in corpus.list_files("realnoise", pattern="*_real.*")]
    scores = map_in_processes(_score_blind, pairs).T
    yield make_score_row("PSNR, `realnoise`, no σ", *scores, "input")
    pairs = []
    for path in corpus.list_files("camera", pattern="*_real.*"):
        noisy, clean = (_crop_center(image, 1024) for image in _read_pair(path))
        # The reference is itself a JPEG 75. An offset keeps the input from sharing its artifacts.
        for quadrant in (np.s_[4:388, 516:900], np.s_[516:900, 4:388]):
            pairs.append(_compress_pair(noisy[quadrant], clean[quadrant], 75))
    scores = map_in_processes(_score_blind, pairs).T
    yield make_score_row("PSNR, crops of `camera` saved as JPEG 75, no σ", *scores, "input")


def measure_processed_noise(corpus):
    """On the third of `realnoise` and of the photos that no constant was tuned to."""
    pairs = [
        [_crop_center(image, _SEARCH_CROP_SIZE) for image in _read_pair(path)]
        for path in corpus.list_files("realnoise", pattern="*_real.*")[2::3]
    ]
    processes = {
        "as shot": lambda *pair: pair,
        "JPEG 75": partial(_compress_pair, quality=75),
        "JPEG 50": partial(_compress_pair, quality=50),
        "resized to 75%": partial(_process_pair, partial(simulation.resize_image, factor=0.75)),
        "sharpened": partial(_process_pair, partial(simulation.sharpen_image, amount=1, radius=1)),
        "with a flat border": partial(_process_pair, _add_border),
    }
    groups = {name: [process(*pair) for pair in pairs] for name, process in processes.items()}
    groups["simulated, with in-camera noise reduction"] = [
        _simulate_pair(path, seed)
        for seed, path in enumerate(sample_evenly(corpus.held_out_photos, len(pairs)))
    ]
    all_pairs = [pair for group in groups.values() for pair in group]
    scores = map_in_processes(_score_against_best_sigma, all_pairs).reshape(len(groups), -1, 2)
    for name, group_scores in zip(groups, scores, strict=True):
        work = f"PSNR, camera noise, {name}, no σ"
        yield make_score_row(work, *group_scores.T, "best `--sigma` for each image")


def measure_clean_images(corpus):
    scores = map_in_processes(_score_clean, corpus.photos + corpus.list_files("screens"))
    result = f"{np.isinf(scores).sum()} of {len(scores)} unchanged"
    yield Row("PSNR against a clean input, no σ", f"{scores.min():.1f} at worst", "", result)


def measure_speed(corpus):
    noisy, clean = _read_pair(corpus.list_files("camera", pattern="*_real.*")[0])
    noisy_crop, clean_crop = _crop_center(noisy, 384), _crop_center(clean, 384)
    strength = max(
        _OPENCV_STRENGTHS, key=lambda h: ic.psnr(clean_crop, _denoise_with_opencv(noisy_crop, h))
    )
    seconds, estimate = time_call(partial(ic.denoise, noisy))
    peer_seconds, peer_estimate = time_call(partial(_denoise_with_opencv, noisy, strength))
    work = f"{noisy[..., 0].size / 1e6:.0f} MP camera JPEG, no σ"
    yield make_time_ratio_row(f"time, {work}", seconds, peer_seconds, "OpenCV")
    scores = ic.psnr(clean, estimate), ic.psnr(clean, peer_estimate)
    yield make_score_row(f"PSNR, {work}", *scores, "OpenCV")

    strip_seconds, square_seconds = (
        time_call(partial(ic.denoise, add_noise(np.full(shape, 128), _SIGMA), _SIGMA))[0]
        for shape in ((1, 200_000), (400, 500))
    )
    yield make_time_ratio_row("time, 1×200,000 pixels", strip_seconds, square_seconds, "400×500")


def _denoise_with_bm3d(noisy, sigma):
    import bm3d

    return bm3d.bm3d_rgb(noisy, sigma / 255)


def _denoise_with_opencv(noisy, strength):
    import cv2

    bgr = np.ascontiguousarray(noisy[..., ::-1])
    return cv2.fastNlMeansDenoisingColored(bgr, None, strength, strength, 7, 21)[..., ::-1]


def _read_pair(path):
    return read_pixels(path), read_pixels(str(path).replace("_real.", "_mean."))


def _crop_center(pixels, size):
    """The corner is a multiple of 16, which keeps the grid of a JPEG source."""
    top, left = ((side - size) // 32 * 16 for side in pixels.shape[:2])
    return pixels[top : top + size, left : left + size]


def _compress_pair(noisy, clean, quality):
    return simulation.to_uint8(simulation.compress_jpeg(noisy, quality)), clean


def _process_pair(process, *pair):
    return [simulation.to_uint8(process(np.float32(image))) for image in pair]


def _add_border(image):
    return np.pad(image, ((_BORDER_WIDTH, 0), (0, 0), (0, 0)), constant_values=16)


def _simulate_pair(path, seed):
    rng = np.random.default_rng(seed)
    clean = np.float32(_crop_center(read_pixels(path), _SEARCH_CROP_SIZE))
    noisy = simulation.reduce_noise(clean, simulation.add_sensor_noise(clean, rng), rng)
    return simulation.to_uint8(noisy), simulation.to_uint8(clean)


def _score_denoised(noisy, clean, sigma=None):
    with limit_threads(1):
        return ic.psnr(clean, ic.denoise(noisy, sigma))


def _score_blind(pair):
    return _score_denoised(*pair), ic.psnr(*pair)


def _score_against_best_sigma(pair):
    """PSNR is unimodal in sigma, so the search climbs from the middle of its range."""
    score_index = cache(lambda index: _score_denoised(*pair, _SEARCH_SIGMAS[index]))
    index = len(_SEARCH_SIGMAS) // 2
    for step in (-1, 1):
        while 0 <= index + step < len(_SEARCH_SIGMAS):
            if score_index(index + step) <= score_index(index):
                break
            index += step
    return _score_denoised(*pair), score_index(index)


def _score_clean(path):
    pixels = read_pixels(path)
    return _score_denoised(pixels, pixels)
