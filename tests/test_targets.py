from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import imgcompress as ic
from imgcompress.units import parse_integer_list, parse_size

from .helpers import list_files, make_photo, make_rgba_image

compressors = pytest.mark.parametrize("compress", [ic.quantize, ic.svd])


@compressors
@settings(max_examples=6)
@given(psnr=st.floats(28, 38), make=st.sampled_from([make_photo, make_rgba_image]))
def test_the_file_reaches_the_psnr_with_little_to_spare(compress, psnr, make):
    assert psnr <= ic.psnr(make(), compress(make(), min_psnr=psnr).to_bytes()) < psnr + 1.5


@compressors
def test_the_file_reaches_the_ssim(compress):
    assert 0.93 <= ic.ssim(make_photo(), compress(make_photo(), min_ssim=0.93).to_bytes()) < 0.94


@compressors
@pytest.mark.parametrize("limit", [3000, 12_000])
def test_the_file_fills_its_size(compress, limit):
    assert 0.95 * limit <= len(compress(make_photo(192, 256), max_size=limit).to_bytes()) <= limit


def test_a_tight_size_still_gives_a_picture():
    original = make_photo(192, 256)
    limit = len(ic.quantize(original, 2, lossy=100).to_bytes()) * 3 // 4
    result = ic.quantize(original, max_size=limit)
    assert 0.9 * limit <= result.record.bytes <= limit
    assert result.record.psnr > ic.quantize(original, 1).record.psnr + 1.5


def test_one_color_is_no_answer_to_a_size():
    blank = ic.quantize(make_photo(), 1).record.bytes
    with pytest.raises(ic.TargetMissed):
        ic.quantize(make_photo(), max_size=blank + 2)


@compressors
def test_k_bounds_the_search(compress):
    assert compress(make_photo(), 6, max_size="1MB").k <= 6


def test_a_target_is_met_in_the_format_that_is_written(cli, photo_png):
    cli("quantize", photo_png, "--max-size", "2kB", "-o", "small.gif")
    assert Path("small.gif").stat().st_size <= 2000


@pytest.mark.parametrize("command", ["quantize", "svd"])
@pytest.mark.parametrize("target", [["--max-size", "20"], ["-k", "2", "--min-psnr", "60"]])
def test_a_missed_target_says_the_closest(cli, photo_png, command, target):
    assert "the closest that can be reached is" in cli(command, photo_png, *target, status=1).err
    assert list_files() == ["photo.png"]


def test_sizes_and_lists():
    assert list(map(parse_size, ["80kB", "1.5MB", "2KiB", "99"])) == [80_000, 1_500_000, 2048, 99]
    assert parse_integer_list("K", "5:15:5,2", 1) == [2, 5, 10, 15]
