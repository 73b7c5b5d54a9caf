"""The searches of `svd`: perceptual tuning, distinct colors and large pictures."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage.color import rgb2lab

import imgcompress as ic
from imgcompress.lowrank.svdz import patch_search, pyramid
from imgcompress.lowrank.svdz.patch_session import PatchSession
from imgcompress.lowrank.svdz.tuning import PSNR_TUNING
from imgcompress.numeric import parallel

from .helpers import ROOT, make_photo, make_rgba_image, read_pixels

SERIES_COLORS = [(240, 90, 80), (240, 220, 80)]


def read_photo_crop():
    return read_pixels(ROOT / "images" / "astronaut.png")[:256, 96:352]


def make_chart():
    """Two thin series on a dark background, with text."""
    image = Image.new("RGB", (256, 240), (50, 47, 42))
    draw = ImageDraw.Draw(image)
    draw.text((8, 6), "Encode time against bit rate", "white", font_size=18)
    for index, color in enumerate(SERIES_COLORS):
        draw.line([(10, 60 + 30 * index), (120, 150 + 30 * index), (246, 170 + 30 * index)], color)
    return np.asarray(image)


@pytest.mark.parametrize("make_image", [read_photo_crop, make_rgba_image])
def test_the_file_reaches_the_quality_with_a_small_margin(make_image):
    result = ic.svd(make_image(), quality=75)
    score = ic.ssimulacra2(make_image(), result.to_bytes())
    assert 75 <= score < 76.5
    assert result.record.ssimulacra2 == pytest.approx(score)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(251)], ids=["8-bit", "16-bit"])
def test_quality_100_is_lossless(scale):
    pixels = read_photo_crop()[:96, :96] * scale
    assert (ic.svd(pixels, quality=100).to_array() == pixels).all()


def test_perceptual_tuning_saves_bytes_at_equal_quality(monkeypatch):
    size = len(ic.svd(read_photo_crop(), quality=75).to_bytes())
    monkeypatch.setattr(patch_search, "PERCEPTUAL_TUNING", PSNR_TUNING)
    assert size < 0.92 * len(ic.svd(read_photo_crop(), quality=75).to_bytes())


def test_a_size_alone_favors_ssimulacra2_and_min_psnr_favors_psnr():
    photo = read_photo_crop()
    psnr_file = ic.svd(photo, min_psnr=35).to_bytes()
    size_file = ic.svd(photo, max_size=len(psnr_file)).to_bytes()
    assert ic.ssimulacra2(photo, size_file) > ic.ssimulacra2(photo, psnr_file) + 2
    assert ic.psnr(photo, size_file) < ic.psnr(photo, psnr_file)


@pytest.mark.parametrize(
    "target",
    [
        {"min_psnr": 27},
        {"min_ssim": 0.9},
        {"quality": 20},
        {"max_size": 2500},
        {"rank": 200, "min_psnr": 27},
        {"format": "png", "min_psnr": 27},
    ],
    ids=str,
)
def test_chart_series_keep_their_colors(target):
    chart = make_chart()
    decoded = ic.svd(chart, **target).to_array()
    for color in SERIES_COLORS:
        mean_color = decoded[(chart == color).all(axis=2)].mean(axis=0)
        expected, actual = (complex(*rgb2lab(np.divide(c, 255))[1:]) for c in (color, mean_color))
        assert abs(actual) > 0.55 * abs(expected)
        assert abs(np.angle(actual / expected, deg=True)) < 15


def test_a_rank_that_cannot_keep_the_colors_still_meets_its_target():
    assert ic.svd(make_chart(), 5, min_psnr=20).record.psnr >= 20


@pytest.mark.parametrize("target", [{"min_psnr": 40}, {"max_size": 20_000}], ids=str)
def test_a_sampled_search_needs_few_full_encodes_and_few_more_bytes(target, monkeypatch):
    photo = make_photo(512, 768)
    full_record = ic.svd(photo, effort="fast", **target).record
    monkeypatch.setattr(patch_search, "_SAMPLE_PIXEL_COUNT", 1 << 16)
    monkeypatch.setattr(patch_search, "_SAMPLE_TILE_SIZE", 128)
    encoded_heights = []
    encode = PatchSession.encode

    def record_encode(session, nominal_psnr):
        candidate = encode(session, nominal_psnr)
        encoded_heights.append(candidate.file.picture.height)
        return candidate

    monkeypatch.setattr(PatchSession, "encode", record_encode)
    record = ic.svd(photo, effort="fast", **target).record
    assert encoded_heights[0] == 256
    assert encoded_heights.count(512) <= 2
    assert record.bytes == pytest.approx(full_record.bytes, rel=0.03)


def test_the_file_does_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr(pyramid, "_STRIP_PIXEL_COUNT", 1)
    files = set()
    for thread_count in (1, 3):
        with parallel.limit_threads(thread_count):
            files.add(ic.svd(make_photo(300, 40), max_size=1500).to_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(
    ("options", "stage"), [({"rank": 5}, "factorize"), ({"min_psnr": 35}, "search")], ids=str
)
def test_progress_is_reported_and_can_cancel(options, stage):
    def cancel_halfway(current_stage, fraction):
        if current_stage == stage and fraction > 0.4:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        ic.svd(make_photo(), on_progress=cancel_halfway, **options)
