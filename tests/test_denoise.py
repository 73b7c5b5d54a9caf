from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import imgcompress as ic
from imgcompress.denoising import tiling
from imgcompress.formats.jpeg import estimate_quality
from imgcompress.numeric.parallel import limit_threads
from training.camera_simulation import compress_jpeg, resize_image, sharpen_image, to_uint8

from .helpers import (
    ROOT,
    add_noise,
    compute_abs_difference,
    make_photo,
    make_rgba_image,
    make_screenshot,
    open_image,
    read_pixels,
    save_image,
)

CLEAN = make_photo(160, 224)
PORTRAIT = read_pixels(ROOT / "images/astronaut.png")[:176, 120:312]


def add_camera_noise(clean):
    """Correlated noise that grows with brightness, and is coarser in chroma than in luma."""
    rng = np.random.default_rng(0)
    luma = gaussian_filter(rng.normal(0, 14, (*clean.shape[:2], 1)), (0.7, 0.7, 0))
    chroma = gaussian_filter(rng.normal(0, 25, clean.shape), (2, 2, 0))
    return to_uint8(clean + (luma + chroma) * np.sqrt(clean / 170 + 0.25))


def measure_gain(clean, noisy, *arguments, **options):
    return ic.psnr(clean, ic.denoise(noisy, *arguments, **options)) - ic.psnr(clean, noisy)


# Each bound is 0.1 dB below the measured PSNR.
@pytest.mark.parametrize(
    ("effort", "min_psnr"), [("fast", 33.56), ("default", 34.52), ("best", 34.61)]
)
def test_psnr_on_white_noise(effort, min_psnr):
    clean = read_pixels(ROOT / "images/coffee.png")[40:168, 140:300]
    assert ic.psnr(clean, ic.denoise(add_noise(clean, 25), 25, effort=effort)) > min_psnr


def test_flat_area_has_no_ripples():
    clean = np.full((160, 160, 3), 128, np.uint8)
    assert ic.psnr(clean, ic.denoise(add_noise(clean, 25), 25)) > 47


@pytest.mark.parametrize("sigma", [8, 25])
def test_white_noise_is_estimated_and_reported(cli, sigma):
    save_image(add_noise(CLEAN, sigma), "noisy.png")
    reference = save_image(CLEAN, "clean.png")
    (record,) = cli(
        "denoise", "noisy.png", "--reference", reference, "--effort", "fast", "--json"
    ).records
    assert record["sigma"] == pytest.approx(sigma, rel=0.12)
    assert record["psnr"] == pytest.approx(ic.psnr(CLEAN, read_pixels("noisy.denoised.png")))


def test_strong_noise_on_gray_texture_is_detected():
    texture = read_pixels(ROOT / "images/cat.png", "L")[:200, :200]
    assert ic.denoise_image(add_noise(texture, 50), effort="fast").sigma > 40


@pytest.mark.parametrize(
    ("process", "compress", "min_gain"),
    [
        pytest.param(np.copy, np.copy, 1.7, id="unprocessed"),
        pytest.param(np.copy, lambda image: compress_jpeg(image, 75), 1.6, id="jpeg75"),
        pytest.param(np.copy, lambda image: compress_jpeg(image, 50), 1.6, id="jpeg50"),
        pytest.param(lambda image: resize_image(image, 0.75), np.copy, 2.2, id="resized"),
        pytest.param(lambda image: sharpen_image(image, 1, 1), np.copy, 2.2, id="sharpened"),
    ],
)
def test_camera_noise_is_detected_after_processing(process, compress, min_gain):
    clean = to_uint8(process(np.float32(PORTRAIT)))
    noisy = to_uint8(compress(process(np.float32(add_camera_noise(PORTRAIT)))))
    assert measure_gain(clean, noisy, effort="fast") > min_gain


def test_border_with_caption_does_not_affect_the_estimate():
    noisy = add_camera_noise(PORTRAIT)
    framed = Image.fromarray(np.pad(noisy, ((56, 56), (0, 0), (0, 0)), constant_values=16))
    ImageDraw.Draw(framed).text((10, 10), "A caption", "white", font_size=18)
    with_border, without_border = (ic.denoise(image, effort="fast") for image in (framed, noisy))
    assert ic.psnr(PORTRAIT, with_border[56:-56]) > ic.psnr(PORTRAIT, without_border) - 0.6
    assert ic.psnr(np.asarray(framed)[:40], with_border[:40]) > 45


def test_photon_noise_in_a_small_part_of_the_16_bit_range():
    rows, columns = np.indices((160, 160))
    counts = 30 + 900 * np.maximum(np.sin(rows / 9) * np.sin(columns / 11), 0) ** 2
    noisy = np.random.default_rng(0).poisson(counts).astype(np.uint16)
    assert measure_gain(np.rint(counts).astype(np.uint16), noisy, effort="fast") > 7.5


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 0), (np.int16, -1000), (np.int32, 0)])
def test_sample_type_and_range_are_kept(cli, dtype, offset):
    clean = 8.0 * CLEAN[..., 0] + offset
    noisy = (clean + np.random.default_rng(0).normal(0, 120, clean.shape)).astype(dtype)
    tifffile.imwrite("counts.tif", noisy)
    (record,) = cli("denoise", "counts.tif", "--effort", "fast", "--json").records
    assert record["output"] == "counts.denoised.tif"
    assert record["sigma"] == pytest.approx(120, rel=0.12)
    for result in (tifffile.imread(record["output"]), ic.denoise(noisy, 120, effort="fast")):
        assert result.dtype == dtype
        assert np.sqrt(np.square(result - clean).mean()) < 55


def test_default_format_is_chosen_for_each_tiff():
    tifffile.imwrite("counts.tif", np.float32(CLEAN[..., 0]))
    tifffile.imwrite("scan.tif", CLEAN)
    Path("truncated.tif").write_bytes(b"II*\0\xff")
    counts, scan, truncated = ic.batch("denoise", ["counts.tif", "scan.tif", "truncated.tif"])
    assert (counts.output, scan.output) == ("counts.denoised.tif", "scan.denoised.png")
    assert "truncated or corrupt" in truncated.error


def test_sigma_of_floats_with_unclipped_noise_is_on_the_255_scale():
    noisy = np.random.default_rng(0).normal(0.02, 25 / 255, (64, 64))
    result = ic.denoise_image(noisy, 25, effort="fast")
    assert result.noise_removed == pytest.approx(25, rel=0.05)
    assert result.to_array().mean() == pytest.approx(noisy.mean(), abs=0.005)


@pytest.mark.parametrize("channels", [slice(0, 3), slice(0, 1)], ids=["rgb", "gray"])
def test_hot_pixels_are_removed_and_stars_are_kept(channels):
    stars = np.zeros((128, 128, 3))
    stars[20::40, 20::40] = 600
    clean = to_uint8(40 + gaussian_filter(stars, (0.8, 0.8, 0)))[..., channels]
    noisy = add_noise(clean, 5)
    noisy[8::20, 8::20, 0] = 255
    result = ic.denoise(noisy, effort="fast")
    assert result[8::20, 8::20].max() < 50
    assert compute_abs_difference(result, clean)[20::40, 20::40].max() < 40


@pytest.mark.parametrize(
    "clean",
    [read_pixels(ROOT / "images/coffee.png"), make_screenshot(), make_rgba_image()],
    ids=["photo", "screenshot", "rgba"],
)
def test_clean_images_are_preserved(clean):
    assert ic.psnr(clean, ic.denoise(clean, effort="fast")) >= 40


@pytest.mark.parametrize(("sigma", "chroma_strength"), [(0.05, 1), (0.5, 1), (1, 0), (10, 0)])
def test_a_steep_ramp_with_weak_noise_is_numerically_stable(sigma, chroma_strength):
    rows, columns = np.indices((96, 96))
    ramp = np.uint16(340 * np.dstack([2 * columns, 2 * rows, rows + columns]))
    assert ic.psnr(ramp, ic.denoise(ramp, sigma, chroma_strength=chroma_strength)) > 50


def test_repeated_text_on_solid_colors_is_not_noise():
    screenshot = Image.new("RGB", (1170, 2532), "white")
    draw = ImageDraw.Draw(screenshot)
    for index, top in enumerate(range(100, 2400, 190)):
        left, fill, ink = (340, "#0a84ff", "white") if index % 2 else (40, "#e9e9eb", "black")
        draw.rounded_rectangle((left, top, left + 790, top + 150), 40, fill)
        text = f"Message {index}: see you at the station\nat half past six, OK?"
        draw.text((left + 30, top + 25), text, ink, font_size=44)
    assert ic.denoise_image(screenshot).sigma == 0


def test_image_without_noise_is_reported_and_not_replaced(cli):
    path = save_image(np.tile(np.arange(200, dtype=np.uint8), (9, 1)), "ramp.jpg", quality=80)
    data = path.read_bytes()
    run = cli("denoise", path, "--format", "same")
    assert "no noise found" in run.out + run.err
    assert "--sigma" in run.out + run.err
    assert (read_pixels("ramp.denoised.jpg") == read_pixels(path)).all()
    cli("denoise", path, "--in-place")
    assert path.read_bytes() == data


@pytest.mark.parametrize(("quality", "subsampling"), [(70, 2), (93, 0)])
def test_jpeg_keeps_its_quality_and_subsampling(cli, quality, subsampling):
    path = save_image(add_camera_noise(PORTRAIT), "a.jpg", quality=quality, subsampling=subsampling)
    before = open_image(path)
    (record,) = cli("denoise", path, "--in-place", "--effort", "fast", "--json").records
    assert record["noise_removed"] > 2
    assert estimate_quality(path.read_bytes()) == quality
    assert open_image(path).layer == before.layer
    assert ic.psnr(PORTRAIT, path) > ic.psnr(PORTRAIT, before) + 1


def test_strength_scales_the_change():
    noisy = add_noise(make_photo(), 15)
    changes = [
        ic.denoise_image(noisy, 15, strength=strength, effort="fast").noise_removed
        for strength in (0, 0.5, 1)
    ]
    assert 0 == changes[0] < changes[1] < changes[2]


def test_chroma_strength_affects_only_chroma():
    noisy = add_noise(np.full((64, 64, 3), 128), 15)
    result = ic.denoise(noisy, 15, chroma_strength=0, effort="fast").astype(float)
    assert result.mean(axis=2).std() < 2
    assert np.abs(np.diff(result) - np.diff(noisy.astype(float))).mean() < 1


def test_clipping_bias_is_corrected():
    noisy = add_noise(np.full((64, 64), 6.0), 30)
    assert noisy.mean() > 14
    assert ic.denoise(noisy, 30).mean() == pytest.approx(6, abs=2)
    assert ic.denoise(255 - noisy, 30).mean() == pytest.approx(249, abs=2)


def test_output_is_independent_of_thread_count_and_tile_size(monkeypatch):
    noisy = add_noise(make_photo(210, 400)[..., 0], 25) / 255
    results = []
    for thread_count, tile_size in ((1, 192), (3, 192), (1, 1000)):
        monkeypatch.setattr(tiling, "_TILE_SIZE", tile_size)
        with limit_threads(thread_count):
            results.append(ic.denoise(noisy, 25, effort="fast"))
    assert (results[0] == results[1]).all()
    assert ic.psnr(results[0], results[2]) > 60


@pytest.mark.parametrize("shape", [(1, 5000), (3000, 2), (7, 901)])
def test_thin_strips_are_denoised(shape):
    clean = to_uint8(128 + 60 * np.sin(np.indices(shape).sum(axis=0) / 40))
    assert measure_gain(clean, add_noise(clean, 20), 20, effort="fast") > 6


@pytest.mark.parametrize("convert", [lambda p: p * np.uint16(257), lambda p: np.float32(p / 255)])
def test_depth_does_not_change_the_result(convert):
    noisy = add_noise(make_photo(), 20)
    result = ic.denoise(convert(noisy), 20)
    assert result.dtype == convert(noisy).dtype
    assert ic.psnr(result, ic.denoise(noisy, 20)) > 48


def test_gray_stored_as_rgb_is_denoised_as_gray():
    gray = add_noise(make_photo()[..., 0], 20)
    assert (ic.denoise(np.dstack([gray] * 3), 20) == ic.denoise(gray, 20)[..., None]).all()


@settings(max_examples=25)
@given(
    arrays(np.uint8, st.tuples(st.integers(1, 45), st.integers(1, 45), st.integers(1, 4))),
    st.sampled_from([None, 1, 60]),
)
@pytest.mark.filterwarnings("error")
def test_any_image_keeps_its_shape_and_alpha(pixels, sigma):
    result = ic.denoise(pixels, sigma)
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    if pixels.shape[2] % 2 == 0:
        assert (result[..., -1] == pixels[..., -1]).all()


def test_a_small_sigma_with_floats_gets_a_hint():
    with pytest.raises(ic.ImgcompressError, match=r"25\.5"):
        ic.denoise(CLEAN / 255, 0.1)


def test_global_finds_the_true_rank(cli):
    rng = np.random.default_rng(0)
    clean = 128 + 14 * rng.normal(size=(120, 3)) @ rng.normal(size=(3, 150))
    path = save_image(add_noise(clean, 10), "x.png")
    (record,) = cli("denoise", path, "--method", "global", "--sigma", 10, "--json").records
    assert record["k"] == 4


@pytest.mark.parametrize("compress", [ic.quantize, ic.svd])
def test_denoising_before_compressing(compress):
    noisy = add_noise(CLEAN, 20)
    plain_psnr, denoised_psnr = (
        ic.psnr(CLEAN, compress(noisy, denoise=denoise, effort="fast").to_array())
        for denoise in (False, True)
    )
    assert denoised_psnr > plain_psnr + 3
