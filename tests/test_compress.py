from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import imgcompress as ic
from imgcompress.formats.jpeg_quantization import apply_dead_zone, compute_steps
from imgcompress.image.content import is_synthetic

from .helpers import (
    add_noise,
    compute_abs_difference,
    insert_png_chunks,
    list_files,
    make_photo,
    make_png_chunk,
    make_rgba_image,
    make_screenshot,
    make_wide_gamut_profile,
    open_image,
    read_frames,
    read_pixels,
    save_image,
)
from .test_replacement import GPS_TAG, make_exif

ORIENTATION_TAG = 0x0112


@pytest.fixture(scope="module")
def photo():
    return add_noise(make_photo(240, 320), 2)


def read_contents(directory="."):
    return {name: Path(directory, name).read_bytes() for name in list_files(directory)}


@pytest.mark.parametrize("format", ["jpeg", "webp", "avif"])
@pytest.mark.parametrize("quality", [60, 75])
def test_the_file_reaches_the_quality_with_a_small_margin(photo, format, quality):
    result = ic.compress(photo, format=format, quality=quality)
    assert open_image(result.to_bytes()).format == format.upper()
    assert quality <= ic.ssimulacra2(photo, read_pixels(result.to_bytes())) < quality + 1.5
    assert result.record.method == format


def test_our_jpeg_is_smaller_than_libjpeg_defaults_at_the_same_score(photo):
    baseline = save_image(photo, "baseline.jpg", quality=80, optimize=True)
    result = ic.compress(photo, format="jpeg", quality=ic.ssimulacra2(photo, baseline))
    assert result.record.bytes < 0.95 * baseline.stat().st_size


def test_a_large_picture_is_searched_on_a_sample_and_verified_whole():
    large = add_noise(np.tile(make_photo(300, 400), (3, 3, 1)), 2)
    result = ic.compress(large, format="jpeg")
    assert 80 <= ic.ssimulacra2(large, read_pixels(result.to_bytes())) < 81.5


def test_each_input_keeps_its_format_and_others_become_web_formats(cli, photo):
    save_image(photo, "in/a.JPG", quality=98)
    save_image(make_screenshot(), "in/b.png")
    save_image(photo, "in/deep/c.bmp")
    Path("in/notes.txt").write_text("text")
    Path("in/pointer.png").write_text("version https://git-lfs.github.com/spec/v1")
    result = cli("compress", "in", "-r", "-o", "out/")
    first, second, third = list_files("out")
    assert (first, second) == ("a.min.JPG", "b.min.png")
    assert third.endswith(f".min.{open_image(f'out/{third}').format.lower()}")
    assert [" kB -> " in line[:16] for line in result.out.splitlines()] == [True] * 3
    assert "saved" in result.err


def test_a_misnamed_input_gets_its_true_extension(cli, photo):
    save_image(photo, "a.png", format="JPEG", quality=98)
    cli("compress", "a.png")
    assert open_image("a.min.jpg").format == "JPEG"


def test_frames_become_one_animation(cli):
    for index in (10, 2, 1):
        save_image(np.full((32, 32), 20 * index, np.uint8), f"frames/{index}.png")
    cli("compress", "frames", "--fps", 10, "-o", "clip.gif")
    frames = [(pixels[0, 0, 0], duration) for pixels, duration in read_frames("clip.gif")]
    assert frames == [(20, 100), (40, 100), (200, 100)]


def test_auto_selects_the_smallest_format(photo):
    sizes = [ic.compress(photo, format=name).record.bytes for name in ("jpeg", "webp", "avif")]
    assert ic.compress(photo, format="auto").record.bytes == min(sizes)


@pytest.mark.parametrize("format", ["auto", "png", "webp", "avif"])
def test_transparency_and_the_profile_are_kept(format):
    profile = make_wide_gamut_profile()
    path = save_image(make_rgba_image(), "a.png", icc_profile=profile, compress_level=0)
    data = ic.compress(path, format=format, quality=70).to_bytes()
    alpha, expected = read_pixels(data, "RGBA")[..., 3], make_rgba_image()[..., 3]
    assert (alpha[expected == 0] == 0).all() and (alpha[expected == 255] == 255).all()
    assert open_image(data).info["icc_profile"] == profile


def test_a_format_that_cannot_hold_the_picture_is_an_error():
    with pytest.raises(ic.ImgcompressError, match="transparency"):
        ic.compress(make_rgba_image(), format="jpeg")


@pytest.mark.parametrize("format", ["auto", "png", "webp", "avif"])
@pytest.mark.parametrize("make_image", [make_photo, make_screenshot])
def test_quality_100_is_lossless(format, make_image):
    result = ic.compress(make_image(), format=format, quality=100)
    assert (read_pixels(result.to_bytes()) == make_image()).all()
    assert result.record.method == "lossless"


def test_quality_100_keeps_16_bits():
    pixels = np.arange(4096, dtype=np.uint16).reshape(64, 64) * 13
    data = ic.compress(pixels, quality=100).to_bytes()
    assert (imagecodecs.png_decode(data) == pixels).all()


@pytest.mark.parametrize("format", ["same", "auto"])
def test_hdr_is_kept(format):
    pq_chunk = make_png_chunk(b"cICP", bytes([9, 16, 0, 1]))
    data = insert_png_chunks(
        imagecodecs.png_encode(make_photo() * np.uint16(180), level=0), pq_chunk
    )
    output = ic.compress(data, format=format).to_bytes()
    assert b"cICP\x09\x10" in output or b"nclx\0\x09\0\x10" in output


def test_jpeg_cannot_be_lossless():
    with pytest.raises(ic.TargetMissed, match="losslessly"):
        ic.compress(make_photo(), format="jpeg", quality=100)


def test_a_lossless_webp_stays_out_of_the_lossy_codec(photo):
    path = save_image(photo, "a.webp", lossless=True)
    assert ic.compress(path, quality=60).record.method == "kmeans"


def test_an_input_that_cannot_shrink_is_copied_without_its_gps(cli, photo):
    exif = make_exif()
    exif[ORIENTATION_TAG] = 6
    path = save_image(photo, "a.jpg", quality=20, optimize=True, exif=exif)
    assert "image unchanged" in cli("compress", path, "--quality", 95).out
    output = open_image("a.min.jpg")
    assert Path("a.min.jpg").stat().st_size <= path.stat().st_size
    assert GPS_TAG not in output.getexif()
    assert ImageOps.exif_transpose(output).tobytes() == (
        ImageOps.exif_transpose(open_image(path)).tobytes()
    )


@pytest.mark.parametrize("options", [[], ["--in-place"], ["-o", "out/"], ["--resize", "50%"]])
def test_a_second_run_changes_no_byte(cli, photo, options):
    save_image(photo, "in/a.jpg", quality=98)
    save_image(photo, "in/b.jpg", quality=10, optimize=True)
    save_image(make_screenshot(), "in/c.png")
    cli("compress", "in", *options)
    contents = read_contents()
    cli("compress", "in", *options)
    assert read_contents() == contents


def test_an_output_is_not_compressed_again(photo):
    data = ic.compress(photo, format="jpeg").to_bytes()
    assert ic.compress(data).to_bytes() == data


@pytest.mark.parametrize(
    "options", [["--resize", "1600x"], ["--effort", "fast"], ["--seed", 1], ["--quality", 81]]
)
def test_other_settings_do_not_degrade_an_output_again(cli, photo, options):
    path = save_image(photo, "a.jpg", quality=98)
    cli("compress", path, "--in-place")
    data = path.read_bytes()
    cli("compress", path, "--in-place", *options)
    cli("compress", path, *options)
    assert path.read_bytes() == Path("a.min.jpg").read_bytes() == data
    cli("compress", path, "--in-place", "--quality", 50)
    assert path.stat().st_size < len(data)


@pytest.mark.parametrize("options", [[], ["--in-place", "--strip-metadata"]])
def test_data_that_no_reader_parses_does_not_survive_in_a_copy(cli, photo, options):
    data = save_image(photo, "a.jpg", quality=10, optimize=True).read_bytes()
    thumbnail = b"JFXX\0\x10" + b"SECRET" * 20
    segment = b"\xff\xe0" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    Path("a.jpg").write_bytes(data[:20] + segment + data[20:])
    (record,) = cli("compress", "a.jpg", "--quality", 95, "--json", *options).records
    assert b"SECRET" not in Path(record["output"]).read_bytes()


def test_a_copy_keeps_an_adobe_rgb_declaration_without_growing(photo):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}, 0xA431: "SERIAL NUMBER 123456"}
    path = save_image(photo, "a.jpg", quality=10, optimize=True, exif=exif)
    data = ic.compress(path, quality=95).to_bytes()
    assert len(data) <= path.stat().st_size and b"SERIAL" not in data
    assert open_image(data).getexif().get_ifd(0xA005) == {1: "R03"}


def test_check_passes_after_metadata_was_stripped_from_a_rotated_file(cli, photo):
    exif = make_exif()
    exif[ORIENTATION_TAG] = 6
    save_image(photo, "a.jpg", quality=10, optimize=True, exif=exif)
    options = "a.jpg", "--strip-metadata", "--quality", 95
    cli("compress", *options, "--check", status=1)
    cli("compress", *options, "--in-place")
    cli("compress", *options, "--check")


def test_check_fails_on_gps_that_cannot_be_stripped(cli, photo):
    path = save_image(photo, "a.jpg", exif=make_exif())
    path.write_bytes(path.read_bytes() + b"trailer")
    assert "GPS coordinates remain in 1 file" in cli("compress", path, "--check").err
    cli("compress", path, "--check", "--strip-metadata", status=1)


def test_saving_in_place_keeps_the_size_limit_and_the_true_format(photo):
    path = save_image(photo, "a.png", format="JPEG", quality=98, comment="x" * 3000)
    result = ic.compress(path, max_size="5kB")
    with pytest.raises(ic.TargetMissed, match="metadata"):
        result.save(path, in_place=True)
    result.save(path, in_place=True, strip_metadata=True)
    assert open_image(path).format == "JPEG" and path.stat().st_size <= 5000


def test_a_different_existing_output_is_an_error(cli, photo_png):
    Path("photo.min.png").write_text("mine")
    assert "--force" in cli("compress", photo_png, status=1).err


def test_check_fails_until_the_files_are_compressed(cli, photo):
    save_image(photo, "a.jpg", quality=98)
    contents = read_contents()
    assert "would be replaced" in cli("compress", ".", "--check", status=1).out
    cli("compress", ".", "--check", "--exclude", "*.jpg")
    assert read_contents() == contents
    cli("compress", ".", "--in-place")
    cli("compress", ".", "--check")


def test_max_size_alone_gives_the_best_picture_within_it(photo):
    result = ic.compress(photo, format="jpeg", max_size="8kB")
    assert 7500 <= len(result.to_bytes()) <= 8000


def test_saving_in_another_format_searches_again(photo):
    path = ic.compress(photo, format="jpeg", quality=70).save("a.webp")
    assert path.read_bytes() == ic.compress(photo, format="webp", quality=70).to_bytes()


@pytest.mark.parametrize(
    ("resize", "expected"),
    [
        ("160x", (160, 120)),
        ("x60", (80, 60)),
        ("90x90", (90, 68)),
        ("25%", (80, 60)),
        ("999x", (320, 240)),
    ],
)
def test_resize_fits_and_never_enlarges(photo, resize, expected):
    path = save_image(photo, "a.jpg", quality=95, dpi=(300, 300))
    image = open_image(ic.compress(path, resize=resize).to_bytes())
    assert (image.size, image.info["dpi"]) == (expected, (300, 300))


@pytest.mark.parametrize("resize", ["x", "0x", "1600", "0%", 1600])
def test_an_invalid_size_is_a_usage_error(resize):
    with pytest.raises(ic.UsageError, match="1600x900"):
        ic.compress(make_photo(), resize=resize)


def test_resizing_does_not_mix_in_hidden_colors():
    pixels = np.zeros((64, 64, 4), np.uint8)
    pixels[..., 1] = 255
    pixels[15:48, 15:48] = 200, 0, 0, 255
    resized = ic.compress(pixels, resize="40%", format="png", quality=100).to_bytes()
    rgba = read_pixels(resized, "RGBA")
    assert ((rgba[..., 3] > 0) & (rgba[..., 3] < 255)).any()
    assert (rgba[rgba[..., 3] > 0, :3] == (200, 0, 0)).all()


def test_a_jpeg_decoded_at_reduced_size_matches_a_full_decode():
    path = save_image(make_photo(481, 643), "a.jpg", quality=95)
    expected = open_image(path).resize((100, 75), Image.Resampling.LANCZOS)
    result = ic.compress(path, resize="100x", format="png", quality=100)
    assert ic.psnr(expected, result) > 38


@given(st.integers(1, 40), st.integers(1, 40), st.booleans(), st.booleans())
def test_the_dead_zone_is_neutral_at_unit_steps(height, width, is_gray, subsample_chroma):
    pixels = make_photo(height, width)[..., :1].repeat(1 if is_gray else 3, axis=2)
    image = apply_dead_zone(pixels, compute_steps(100, subsample_chroma), subsample_chroma)
    assert compute_abs_difference(np.asarray(image.convert("RGB")), pixels).max() <= 1


def test_the_dead_zone_removes_a_coefficient_that_would_round_to_one_step():
    steps = compute_steps(30, False)
    basis_image = np.tile(np.cos((2 * np.arange(8) + 1) * np.pi / 16), (8, 1)) / np.sqrt(32)

    def compute_contrast(step_count):
        pixels = np.rint(128 + step_count * steps[0][1] * basis_image).astype(np.uint8)
        return np.ptp(np.asarray(apply_dead_zone(pixels[..., None], steps, False)))

    assert compute_contrast(0.54) == 0 < compute_contrast(0.7)


def test_a_smooth_photo_is_not_synthetic_but_a_screenshot_and_a_gradient_are():
    rows, columns = np.indices((128, 128))
    sky = np.uint8(100 + 0.4 * columns + 0.4 * rows)[..., None]
    assert (sky[:, 1:] == sky[:, :-1]).mean() > 0.5
    assert not is_synthetic(sky)
    assert is_synthetic(make_screenshot())
    assert is_synthetic(np.uint8(columns)[..., None])


@pytest.mark.parametrize("format", ["jpeg", "auto"])
def test_a_white_margin_does_not_lower_the_quality_of_a_photo(format):
    photo = make_photo(256, 256)
    padded = np.pad(photo, ((256, 256), (256, 256), (0, 0)), constant_values=255)
    result = ic.compress(padded, quality=75, format=format)
    assert ic.ssimulacra2(photo, result.to_array()[256:-256, 256:-256]) == pytest.approx(75, abs=5)


def test_a_photo_with_a_margin_falls_back_to_the_requested_quality_to_fit_a_size():
    padded = np.pad(make_photo(128, 128), ((128, 128), (128, 128), (0, 0)), constant_values=255)
    max_size = ic.compress(padded, format="jpeg").record.bytes - 300
    record = ic.compress(padded, quality=80, max_size=max_size, format="jpeg").record
    assert record.bytes <= max_size
    assert record.ssimulacra2 >= 80


def test_the_line_explains_an_output_that_is_larger_than_its_input(cli):
    Image.fromarray(make_photo(96, 96)).save("photo.jpg", quality=20, optimize=True)
    assert "larger than the input" in cli("compress", "photo.jpg", "--format", "png").out


@pytest.mark.parametrize("format", ["jpeg", "webp", "avif", "png", "gif", "auto"])
@pytest.mark.parametrize("image", [make_photo(96, 96), make_screenshot()], ids=["photo", "screen"])
def test_a_size_limit_holds_together_with_a_quality(image, format):
    with pytest.raises(ic.TargetMissed, match="cannot meet 300 B"):
        ic.compress(image, quality=60, max_size=300, format=format)
