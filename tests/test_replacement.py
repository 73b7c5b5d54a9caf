import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import imgcompress as ic
from imgcompress.formats import files

from .helpers import (
    add_noise,
    insert_png_chunks,
    list_files,
    make_photo,
    make_png_chunk,
    open_image,
    read_pixels,
    save_image,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")
GPS_TAG = 0x8825
DATE_TAG = 0x0132


def make_exif():
    exif = Image.Exif()
    exif[DATE_TAG] = "2020:02:02 02:02:02"
    exif[GPS_TAG] = {1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 40.0)}
    return exif


def get_mode(path):
    return Path(path).stat().st_mode & 0o777


def test_in_place_keeps_metadata_and_counts_gps(cli):
    path = save_image(make_photo(), "a.png", exif=make_exif())
    assert "GPS coordinates remain in 1 file" in cli("quantize", path, "--in-place").err
    assert open_image(path).mode == "P"
    assert open_image(path).getexif()[DATE_TAG] == "2020:02:02 02:02:02"


def test_strip_metadata_also_applies_to_a_file_that_is_already_done(cli):
    path = save_image(make_photo(), "a.png", exif=make_exif())
    cli("quantize", path, "--in-place")
    pixels = read_pixels(path)
    assert "GPS" not in cli("quantize", path, "--in-place", "--strip-metadata").err
    assert not open_image(path).getexif()
    assert (read_pixels(path) == pixels).all()


@pytest.mark.parametrize("strip_metadata", [False, True])
def test_save_in_place_keeps_metadata_by_default(strip_metadata):
    path = save_image(make_photo(), "a.png", exif=make_exif())
    ic.quantize(path, 8).save(path, in_place=True, strip_metadata=strip_metadata)
    assert open_image(path).mode == "P"
    assert (GPS_TAG in open_image(path).getexif()) != strip_metadata


def test_a_file_with_more_than_its_picture_is_not_replaced(cli):
    path = save_image(add_noise(make_photo(), 10), "motion.jpg")
    data = path.read_bytes() + b"\0\0\0\x18ftypmp42" + bytes(range(256))
    path.write_bytes(data)
    assert "would lose" in cli("denoise", path, "--sigma", 10, "--in-place", status=1).err
    with pytest.raises(ic.ReplacementRefusedError):
        ic.denoise_image(path, 10, method="global").save(path, in_place=True)
    assert path.read_bytes() == data


def test_16_bit_samples_are_not_replaced_by_8_bit_ones(cli):
    data = imagecodecs.png_encode(np.arange(6144, dtype=np.uint16).reshape(64, 96) * 7)
    Path("depth.png").write_bytes(data)
    assert "8 bits" in cli("quantize", "depth.png", "-k", 16, "--in-place", status=1).err
    assert Path("depth.png").read_bytes() == data


def test_a_larger_result_replaces_the_input_only_on_request(cli):
    y, x = np.indices((128, 128))
    path = save_image(np.dstack([2 * x, 2 * y, x + y]).astype(np.uint8), "ramp.png", optimize=True)
    data = path.read_bytes()
    assert "skipped, not smaller" in cli("quantize", path, "--in-place").out
    assert path.read_bytes() == data
    cli("quantize", path, "--in-place", "-k", 256)
    assert open_image(path).mode == "P"


def test_a_repeated_operation_changes_no_byte(cli, photo_png):
    comment = make_png_chunk(b"tEXt", b"Comment\0" + b"x" * 6000)
    photo_png.write_bytes(insert_png_chunks(photo_png.read_bytes(), comment))
    cli("quantize", photo_png, "--in-place", "--min-psnr", 34)
    data = photo_png.read_bytes()
    assert "already done" in cli("quantize", photo_png, "--in-place", "--min-psnr", 34).out
    ic.quantize(photo_png, min_psnr=34).save(photo_png, in_place=True)
    assert photo_png.read_bytes() == data


def test_another_operation_is_not_taken_for_done(cli, photo_png):
    cli("denoise", photo_png, "--in-place", "--sigma", 5, "--method", "global")
    cli("quantize", photo_png, "--in-place", "--skip-existing")
    assert open_image(photo_png).mode == "P"


def test_a_file_signed_by_release_0_1_0_is_skipped_on_resume(cli, photo_png):
    photo_png.write_bytes(insert_png_chunks(photo_png.read_bytes(), make_png_chunk(b"icMp", b"")))
    assert "already done" in cli("quantize", photo_png, "--in-place", "--skip-existing").out


def test_an_input_that_changed_meanwhile_is_not_replaced(photo_png):
    result = ic.quantize(photo_png, 4)
    photo_png.write_bytes(b"newer")
    with pytest.raises(ic.ImgcompressError, match="modified"):
        result.save(photo_png, in_place=True)
    assert (list_files(), photo_png.read_bytes()) == (["photo.png"], b"newer")


@pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes")
def test_in_place_keeps_the_file_attributes(cli, photo_png):
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(photo_png, *owner)
    os.utime(photo_png, (1e9, 1e9))
    photo_png.chmod(0o640)
    try:
        os.setxattr(photo_png, "user.rating", b"5")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    cli("quantize", photo_png, "--in-place")
    status = photo_png.stat()
    assert open_image(photo_png).mode == "P"
    assert (status.st_uid, status.st_gid, status.st_mtime) == (*owner, 1e9)
    assert (get_mode(photo_png), os.getxattr(photo_png, "user.rating")) == (0o640, b"5")


def test_a_read_only_file_is_refused(cli, photo_png):
    photo_png.chmod(0o444)
    assert "read-only" in cli("quantize", photo_png, "--in-place", status=1).err
    assert open_image(photo_png).mode == "RGB"


def test_a_file_system_without_chmod(cli, photo_png, monkeypatch):
    def fail(*arguments, **options):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "chmod", fail)
    cli("quantize", photo_png, "--in-place")
    assert open_image(photo_png).mode == "P"


@posix_only
def test_an_output_is_no_more_readable_than_its_input(cli, photo_png):
    photo_png.chmod(0o600)
    save_image(make_photo(), "existing.png").chmod(0o666)
    cli("svd", photo_png, "-k", 3)
    cli("quantize", photo_png, "-fo", "existing.png")
    ic.quantize(photo_png, 2).save("saved.png")
    assert {get_mode(name) for name in list_files()} == {0o600}


@posix_only
def test_a_directory_walk_does_not_write_through_links_that_leave_it(cli, photo_png):
    save_image(make_photo(), "in/a.png")
    Path("in/link.png").symlink_to(photo_png.absolute())
    assert "link to outside" in cli("quantize", "in", "--in-place").err
    Path("in/link.png").rename("in/a.k256.png")
    cli("quantize", "in", "-f", "--exclude", "*.k256.png", status=1)
    assert (open_image("in/a.png").mode, open_image(photo_png).mode) == ("P", "RGB")


class RetryingExecutor(Executor):
    """Runs each task twice, as a cluster does when a worker dies before it reports."""

    def submit(self, function, *arguments):
        function(*arguments)
        future = Future()
        future.set_result(function(*arguments))
        return future


@pytest.mark.parametrize("options", [{}, {"in_place": True}, {"skip_existing": True}])
def test_a_retried_job_does_not_fail(photo_png, options):
    (record,) = ic.batch("quantize", photo_png, executor=RetryingExecutor(), **options)
    assert "error" not in record
    assert open_image(record.output).mode == "P"


def test_an_output_that_appears_during_a_resumed_run_is_kept(photo_png):
    def create_output(stage, fraction):
        if stage == "write":
            Path("out.png").write_text("other")

    (record,) = ic.batch(
        "quantize", photo_png, "out.png", skip_existing=True, on_progress=create_output
    )
    assert (record.skipped, Path("out.png").read_text()) == ("output exists", "other")


def test_a_failed_replacement_leaves_no_temporary_file(photo_png, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    data = photo_png.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ic.ImgcompressError, match="no space"):
        files.replace_input(photo_png, b"new", data)
    assert (list_files(), photo_png.read_bytes()) == (["photo.png"], data)


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_running_jobs_before_they_write(signal_name):
    save_image(make_photo(8, 8), "in/0.png")
    large = add_noise(np.tile(make_photo(), (20, 20, 1)), 10)
    paths = [save_image(large, f"in/{index}.png", compress_level=0) for index in (1, 2)]
    data, number = paths[0].read_bytes(), getattr(signal, signal_name)
    arguments = ["quantize", "in", "--in-place", "--effort", "best", "-j", "2"]
    with subprocess.Popen(
        [sys.executable, "-m", "imgcompress", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A shell starts background jobs with SIGINT ignored, which the child would inherit.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        time.sleep(0.1)
        child.send_signal(number)
        assert child.communicate()[1] == b""
    assert child.returncode == 128 + number
    assert [path.read_bytes() == data for path in paths] == [True, True]
    assert list_files("in") == ["0.png", "1.png", "2.png"]
