import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import imgcompress as ic

from .helpers import (
    add_noise,
    compute_abs_difference,
    list_files,
    make_photo,
    make_rgba_image,
    make_wide_gamut_profile,
    open_image,
    read_pixels,
    save_image,
)

each_layout = pytest.mark.parametrize("layout", [{"rank": 30}, {"min_psnr": 38}], ids=str)


def approximate_with_lapack(pixels, rank):
    left, values, right = np.linalg.svd(pixels.transpose(2, 0, 1).astype(float), False)
    product = left[..., :rank] * values[:, None, :rank] @ right[:, :rank]
    return np.rint(product.clip(0, 255)).astype(np.uint8).transpose(1, 2, 0)


@pytest.mark.parametrize("rank", [1, 8, 40, 150])
def test_psnr_matches_lapack(rank):
    pixels = add_noise(make_photo(300, 420), 5)
    assert ic.psnr(pixels, ic.svd(pixels, rank).to_array()) == pytest.approx(
        ic.psnr(pixels, approximate_with_lapack(pixels, rank)), abs=0.02
    )


def test_values_are_clipped_and_then_rounded():
    pixels = np.uint8(255) * (make_photo(30, 40) > 125)
    assert (
        compute_abs_difference(
            ic.svd(pixels, 4).to_array(), approximate_with_lapack(pixels, 4)
        ).max()
        <= 1
    )


def test_excessive_rank_is_clamped_and_lossless(cli, photo_png):
    (record,) = cli("svd", photo_png, "-k", 999, "-o", "full.png", "--json").records
    assert (record["k"], record["psnr"]) == (64, None)
    assert (read_pixels("full.png") == make_photo()).all()


def test_quantization_loses_little_psnr():
    pixels = make_photo(200, 300)
    result = ic.svd(pixels, 20)
    assert ic.psnr(pixels, result.to_array()) - result.record.psnr < 0.1
    assert result.record.bytes < 4 * 3 * 20 * 501 / 5


def test_the_record_describes_the_file(cli, photo_png, working_directory):
    (record,) = cli("svd", photo_png, "-k", 9, "--json").records
    size = (working_directory / "photo.r9.svdz").stat().st_size
    assert (record["bytes"], record["ratio"], record["layout"]) == (
        size,
        64 * 96 * 3 / size,
        "planes",
    )
    assert record["textbook_ratio"] == 64 * 96 / (9 * 161)
    assert record["psnr"] == pytest.approx(
        ic.psnr(make_photo(), ic.decode("photo.r9.svdz").to_array())
    )


def test_a_file_decodes_at_any_lower_rank(cli, photo_png):
    cli("svd", photo_png, "-k", 20)
    cli("decode", "photo.r20.svdz", "-k", 5)
    assert list_files() == ["photo.png", "photo.r20.png", "photo.r20.svdz", "photo.r5.decoded.png"]
    assert (
        ic.psnr(read_pixels("photo.r5.decoded.png"), approximate_with_lapack(make_photo(), 5)) > 45
    )


@given(
    arrays(
        st.sampled_from([np.uint8, np.uint16]),
        st.tuples(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4)),
    ),
    st.sampled_from([{"rank": 20}, {"min_psnr": 45}]),
)
def test_any_image_round_trips(pixels, layout):
    decoded = np.atleast_3d(ic.decode(ic.svd(pixels, **layout).to_bytes()).to_array())
    assert (decoded.shape, decoded.dtype) == (pixels.shape, pixels.dtype)
    assert ic.psnr(pixels, decoded) >= 45
    if pixels.shape[2] % 2 == 0:
        assert (decoded[..., -1] == pixels[..., -1]).all()


@each_layout
def test_profile_and_dpi_round_trip(layout):
    path = save_image(
        make_photo(), "wide.png", icc_profile=(profile := make_wide_gamut_profile()), dpi=(300, 300)
    )
    info = open_image(ic.decode(ic.svd(path, **layout).to_bytes()).to_bytes("png")).info
    assert (info["icc_profile"], round(info["dpi"][0])) == (profile, 300)


def test_patch_layout_is_smaller_than_jpeg():
    pixels = make_photo(200, 300)
    jpeg = save_image(pixels, "photo.jpg", quality=75, optimize=True)
    record = ic.svd(pixels, min_psnr=ic.psnr(pixels, jpeg)).record
    assert record.layout == "patches"
    assert record.bytes < 0.7 * jpeg.stat().st_size


@each_layout
def test_pillow_opens_the_file(layout):
    path = ic.svd(make_rgba_image(), **layout).save("x.svdz")
    with Image.open(path) as image:
        assert (np.asarray(image) == ic.decode(path).to_array()).all()


def test_singular_values_match_lapack():
    pixels = make_photo()
    expected = np.linalg.svd(pixels.transpose(2, 0, 1).astype(float), compute_uv=False)[:, :10]
    result = ic.svd(pixels, 10)
    assert result.singular_values == pytest.approx(expected, rel=1e-4)
    assert result.truncate(4).singular_values == pytest.approx(expected[:, :4], rel=1e-4)
    assert ic.decode(result.to_bytes()).singular_values == pytest.approx(expected, rel=0.02)
    patch_result = ic.svd(pixels, min_psnr=45)
    assert patch_result.singular_values[:, :10] == pytest.approx(expected, rel=0.05)


@each_layout
@pytest.mark.parametrize("make_image", [make_photo, make_rgba_image])
def test_results_own_their_data(layout, make_image):
    buffer = make_image()
    result = ic.svd(buffer, **layout)
    buffer[:] = 0
    result.singular_values[:] = 0
    expected = ic.svd(make_image(), **layout)
    assert result.to_bytes() == expected.to_bytes()
    assert result.record.psnr == expected.record.psnr
    file_buffer = bytearray(expected.to_bytes())
    decoded = ic.decode(file_buffer)
    file_buffer[:] = bytes(len(file_buffer))
    assert decoded.to_bytes("svdz") == expected.to_bytes()


@pytest.mark.parametrize("target", ["--max-size=60kB", "--quality=70", "--min-psnr=30"])
@pytest.mark.parametrize("output", ["--output=x.jpg", "--format=jpeg"])
def test_a_target_for_a_lossy_format_is_a_usage_error(cli, photo_png, target, output):
    assert "compress command" in cli("svd", photo_png, target, output, status=2).err
    assert list_files() == ["photo.png"]


def test_resize_and_exclude(cli):
    save_image(make_photo(), "in/a.png")
    save_image(make_photo(), "in/b.png")
    cli("svd", "in", "-k", 5, "--resize", "48x", "--exclude", "b.*", "-o", "out/")
    assert list_files("out") == ["a.r5.png", "a.r5.svdz"]
    assert ic.decode("out/a.r5.svdz").to_array().shape == (32, 48, 3)
    assert ic.svd("in/b.png", 5, resize="50%").to_array().shape == (32, 48, 3)
