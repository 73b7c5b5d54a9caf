import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile

import imgcompress as ic
from imgcompress.image.picture import Picture
from imgcompress.lowrank.svdz import container, pyramid
from imgcompress.lowrank.svdz.patch_session import PatchSession
from imgcompress.lowrank.svdz.tuning import PSNR_TUNING

from . import spec_decoder
from .helpers import ROOT, compute_abs_difference, make_photo, make_rgba_image, make_screenshot

# Files of each released version are kept permanently, each with a PNG of its decoded pixels.
FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*.svdz"))
each_fixture = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)


def fix_checksum(data):
    return data[:-4] + struct.pack("<I", zlib.crc32(data[:-4]))


@each_fixture
def test_released_files_decode_and_follow_the_specification(path):
    expected = np.atleast_3d(imagecodecs.png_decode(path.with_suffix(".png").read_bytes()))
    decoded = np.atleast_3d(ic.decode(path).to_array())
    assert (decoded.shape, decoded.dtype) == (expected.shape, expected.dtype)
    reference_pixels = spec_decoder.decode(path.read_bytes())
    for errors in (
        compute_abs_difference(decoded, expected),
        compute_abs_difference(reference_pixels, expected[..., : reference_pixels.shape[2]]),
    ):
        assert errors.max() <= 1
        assert errors.mean() < 0.05


@each_fixture
def test_truncation_and_bit_errors_are_rejected(path):
    data = path.read_bytes()
    flipped = data[:100] + bytes([data[100] ^ 1]) + data[101:]
    for corrupt_data in (data[:20], data[: len(data) // 2], data[:-1], flipped):
        with pytest.raises(ic.CorruptFileError, match="truncated"):
            ic.decode(corrupt_data)


@each_fixture
def test_newer_versions_and_oversized_images_are_rejected(path):
    data = path.read_bytes()
    with pytest.raises(ic.ImgcompressError, match="version 2, newer"):
        ic.decode(fix_checksum(data[:8] + b"\2" + data[9:]))
    with pytest.raises(ic.ImgcompressError, match="over the limit"):
        ic.decode(fix_checksum(data[:12] + struct.pack("<II", 10**6, 10**6) + data[20:]))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit needs Linux")
def test_mutated_files_decode_or_are_rejected():
    process = subprocess.run(
        [sys.executable, Path(__file__).with_name("fuzz.py"), "300"], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    decoded_count, rejected_count = map(int, process.stdout.split()[::2])
    assert decoded_count > 0 and rejected_count > 200


def assert_matches_specification(data):
    reference_pixels = spec_decoder.decode(data)
    decoded = np.atleast_3d(ic.decode(data).to_array())[..., : reference_pixels.shape[2]]
    errors = compute_abs_difference(decoded, reference_pixels)
    assert errors.max() <= 1
    assert errors.mean() < 0.05


FRESH_FILES = {
    "rank": (make_photo, {"rank": 12}),
    "rank-and-target": (make_rgba_image, {"rank": 20, "min_psnr": 34}),
    "psnr": (lambda: make_photo(150, 37), {"min_psnr": 40}),
    "quality": (make_photo, {"quality": 60}),
    "size": (make_screenshot, {"max_size": 2500}),
    "alpha": (make_rgba_image, {"min_ssim": 0.97, "effort": "fast"}),
    "gray16": (lambda: make_photo(30, 41)[..., 0] * np.uint16(251), {"min_psnr": 70}),
}


@pytest.mark.parametrize("name", FRESH_FILES)
def test_fresh_files_follow_the_specification(name, monkeypatch):
    monkeypatch.setattr(pyramid, "_STRIP_PIXEL_COUNT", 1)
    make_image, options = FRESH_FILES[name]
    result = ic.svd(make_image(), **options)
    assert_matches_specification(result.to_bytes())
    assert_matches_specification(result.truncate(3).to_bytes())


@pytest.mark.parametrize("patch_size", [8, 16])
def test_fresh_files_with_clustered_bases_follow_the_specification(patch_size, monkeypatch):
    monkeypatch.setattr(pyramid, "_STRIP_PIXEL_COUNT", 1)
    rows, columns = np.indices((160, 160))
    diagonals = np.where(rows < 80, columns + rows, columns - rows)
    pixels = make_photo(1, 400)[0, :, :1][diagonals]
    contents, file = PatchSession(Picture(pixels), PSNR_TUNING, [patch_size], [2]).encode(48)
    rotation_counts = map(len, contents.layout.levels[0].bases.givens_rotations)
    assert np.count_nonzero(list(rotation_counts)) > 1
    assert ic.psnr(pixels, file.data) > 45
    assert_matches_specification(file.data)


@pytest.mark.parametrize(
    ("offset", "replacement", "message"),
    [
        (8, b"\0", "header.version=0"),
        (9, b"\2", "header.layout=2"),
        (10, b"\2", "header.channels=2, expected 1 or 3"),
        (11, b"\x0c", "header.depth=12"),
        (12, bytes(4), "header.width=0"),
        (16, bytes(4), "header.height=0"),
        (20, bytes(4), "header.rank=0"),
        (20, b"\xff", "header.rank=255, expected 1 to 64"),
        (20, b"\2", "planes.component_count=5, expected 1 to 2"),
        (24, struct.pack("<f", np.nan), "header.step=nan"),
        (28, b"JUNK", "the DATA section is missing"),
        (32, b"\xff\xff", "the sections end at byte"),
    ],
)
def test_each_invalid_field_has_its_own_message(cli, offset, replacement, message):
    data = bytearray(ic.svd(make_photo(), 5).to_bytes())
    data[offset : offset + len(replacement)] = replacement
    Path("bad.svdz").write_bytes(fix_checksum(data))
    with pytest.raises(ic.CorruptFileError, match=message):
        ic.decode("bad.svdz")
    assert message in cli("decode", "bad.svdz", status=1).err


@pytest.mark.parametrize(
    ("tag", "body", "message"),
    [
        ("ALPH", b"text", "ALPH is not a PNG"),
        ("ALPH", imagecodecs.png_encode(np.zeros((2, 2), np.uint8)), r"ALPH is \(2, 2, 1\)"),
        ("ICCP", b"text", "ICCP is not a zlib stream"),
        ("DPI ", b"text", "DPI.length=4"),
        ("DPI ", struct.pack("<2d", 72, np.inf), "DPI is"),
        ("RNGE", struct.pack("<2d8s", 0, 1, b"object"), "RNGE is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_invalid_section_has_its_own_message(tag, body, message):
    header, payload, _ = container.unpack(ic.svd(make_photo(), 2).to_bytes(), 10**6)
    with pytest.raises(ic.CorruptFileError, match=message):
        ic.decode(container.pack(header, payload, {tag: bytes(body)}))


@pytest.mark.parametrize(
    ("fixture_name", "pixels_per_cm"), [("v1-planes-dpi254k", 1e5), ("v1-patches-dpi254m", 1e8)]
)
def test_microscope_resolutions_round_trip(cli, fixture_name, pixels_per_cm):
    pixels = make_photo()[..., 0] * np.uint16(251)
    tifffile.imwrite(
        "scan.tif", pixels, resolution=[pixels_per_cm] * 2, resolutionunit="CENTIMETER"
    )
    cli("svd", "scan.tif", "-k", 5)
    for path in ("scan.r5.svdz", ROOT / "tests" / "fixtures" / f"{fixture_name}.svdz"):
        cli("decode", path, "-f", "-o", "decoded.png")
        cli("decode", path, "-f", "-o", "decoded.tif")
        with tifffile.TiffFile("decoded.tif") as tiff:
            resolution = tiff.pages[0].get_resolution(tifffile.RESUNIT.CENTIMETER)
        assert resolution == pytest.approx([pixels_per_cm] * 2)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_signed_and_float_samples_keep_their_range(cli, dtype):
    samples = (make_photo()[..., 0] * 20.0 - 2000).astype(dtype)
    tifffile.imwrite("scan.tif", samples)
    cli("svd", "scan.tif", "--min-psnr", 60, "-o", "scan.svdz")
    cli("decode", "scan.svdz", "-o", "decoded.tif")
    decoded = tifffile.imread("decoded.tif")
    assert decoded.dtype == dtype
    assert compute_abs_difference(decoded, samples).max() < 20
