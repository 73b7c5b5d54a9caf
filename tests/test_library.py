"""The library as a guest in another program."""

import dataclasses
import inspect
import io
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import imgcompress as ic

from .helpers import ROOT, make_photo

LONG_CALLS = {
    "compress": lambda **options: ic.compress(make_photo(), format="jpeg", **options),
    "quantize": lambda **options: ic.quantize(make_photo(), 8, **options),
    "svd": lambda **options: ic.svd(make_photo(), min_psnr=30, **options),
    "decode": lambda **options: ic.decode(ic.svd(make_photo(), 3).to_bytes(), **options),
    "denoise": lambda **options: ic.denoise(make_photo(), 5, effort="fast", **options),
    "sweep": lambda **options: ic.sweep(make_photo(), k=[2, 4], **options),
}
PUBLIC_FUNCTIONS = [name for name in ic.__all__ if name.islower()]


def test_an_open_binary_file_is_an_image(photo_png):
    expected = ic.quantize(photo_png, 4).to_bytes()
    assert ic.quantize(io.BytesIO(photo_png.read_bytes()), 4).to_bytes() == expected
    with photo_png.open("rb") as file, pytest.raises(ic.ImgcompressError, match="is an input"):
        ic.quantize(file, 4).save(photo_png, force=True)


def test_a_text_file_is_not_an_image(photo_png):
    with photo_png.open() as file, pytest.raises(ic.UnreadableInputError, match="binary mode"):
        ic.quantize(file)


@pytest.mark.parametrize(
    "operation",
    [
        lambda pixels: ic.svd(pixels, 20),
        lambda pixels: ic.quantize(pixels, 16),
        lambda pixels: ic.denoise_image(pixels, 0),
    ],
)
def test_a_result_owns_its_pixels(operation):
    pixels = make_photo()
    result, expected = operation(pixels), operation(make_photo())
    pixels[:] = 0
    np.asarray(result)[:] = 0
    assert (np.asarray(result) == expected.to_array()).all()
    assert result.to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("is_animated", [False, True])
@pytest.mark.parametrize("options", [{}, {"min_psnr": 25}])
def test_a_result_can_be_pickled(is_animated, options):
    frames = [Image.fromarray(make_photo(seed=seed)) for seed in range(1 + is_animated)]
    frames[0].save("a.png", save_all=True, append_images=frames[1:], duration=50)
    result = ic.quantize("a.png", **options)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.to_bytes() == result.to_bytes()
    assert (copy.to_array() == result.to_array()).all()


def test_a_result_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        ic.quantize(make_photo(), 2).seconds = 0


def test_input_errors_have_their_own_classes(photo_png):
    with pytest.raises(ic.InputNotFoundError):
        ic.quantize("missing.png")
    with pytest.raises(ic.UnreadableInputError):
        ic.quantize(b"not an image")
    with pytest.raises(ic.CorruptFileError):
        ic.quantize(photo_png.read_bytes()[:2000])
    with pytest.raises(ic.InputTooLargeError, match="max_pixels"):
        ic.quantize(photo_png, max_pixels=100)


@pytest.mark.parametrize("name", LONG_CALLS)
def test_progress_is_reported(name):
    reports = []
    LONG_CALLS[name](on_progress=lambda stage, fraction: reports.append((stage, fraction)))
    assert reports
    assert all(stage and 0 <= fraction <= 1 for stage, fraction in reports)


@pytest.mark.parametrize("name", LONG_CALLS)
def test_the_callback_cancels_with_its_own_exception(name):
    error = OSError("cancelled")

    def cancel(stage, fraction):
        raise error

    with pytest.raises(OSError, match="cancelled") as raised:
        LONG_CALLS[name](on_progress=cancel)
    assert raised.value is error


@pytest.mark.parametrize("name", PUBLIC_FUNCTIONS)
def test_every_parameter_is_documented(name):
    function = getattr(ic, name)
    manual = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    assert all(heading in function.__doc__ for heading in ("Parameters", "Returns", ">>>"))
    for parameter in inspect.signature(function).parameters:
        assert parameter in function.__doc__
        assert f"`{parameter}`" in manual


def test_misspellings_fail_type_checking(working_directory):
    pytest.importorskip("mypy")
    program = working_directory / "program.py"
    program.write_text(
        "import imgcompress as ic\n"
        "record = ic.quantize('a.png', effort='fast').record\n"
        "total: float = record.psnr + record['ssim']\n"
        "record.psrn\n"
        "ic.quantize('a.png', effort='fastest')\n"
    )
    run = subprocess.run(
        [sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True
    )
    error_lines = re.findall(r":(\d+): error:", run.stdout)
    assert error_lines == ["4", "5"], run.stdout
