import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import imgcompress as ic
from imgcompress.cli.app import COMMANDS
from imgcompress.cli.output import replace_parameters_with_flags

from .helpers import add_noise, list_files, make_photo, save_image


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"Example: imgcompress {command}" in cli(command, "--help").out


def test_version(process):
    assert process("--version").stdout.decode().strip() == f"imgcompress {ic.__version__}"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_shell_completion(process, working_directory):
    environment = {**os.environ, "HOME": str(working_directory), "SHELL": "/bin/bash"}
    for _ in range(2):
        assert process("--install-completion", env=environment).returncode == 0
    assert (working_directory / ".bashrc").read_text().count("imgcompress.sh") == 1
    script = (working_directory / ".bash_completions/imgcompress.sh").read_text()
    assert "_IMGCOMPRESS_COMPLETE=bash_complete" in script
    environment |= {
        "_IMGCOMPRESS_COMPLETE": "bash_complete",
        "COMP_WORDS": "imgcompress quantize --los",
        "COMP_CWORD": "2",
    }
    assert process(env=environment).stdout.split() == [b"plain,--lossy"]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("quantize -k 0", "1 to 256"),
        ("quantize -k 257", "1 to 256"),
        ("svd -k -3", "1 or more"),
        ("sweep --method kmeans -k 2,300", "1 to 256"),
        ("sweep -k 9:2", "5:100:5"),
        ("quantize --dither 2", "0 to 1"),
        ("quantize --effort max", "fast, default, best"),
        ("quantize --max-size big", "80kB"),
        ("quantize -o x.xyz", "png, webp"),
        ("quantize -o - --json", "stdout"),
    ],
)
def test_wrong_usage_says_what_is_allowed(cli, photo_png, arguments, hint):
    assert hint in cli(*arguments.split(), photo_png, status=2).err
    assert list_files() == ["photo.png"]


def test_the_record_of_a_palette(cli, photo_png, working_directory):
    (record,) = cli("quantize", photo_png, "-k", 16, "--json").records
    size = (working_directory / "photo.k16.png").stat().st_size
    assert (record["bytes"], record["bpp"]) == (size, 8 * size / 6144)
    assert record["file_ratio"] == photo_png.stat().st_size / size
    assert record["textbook_ratio"] == 24 * 6144 / (4 * 6144 + 16 * 24)
    assert record["ssim"] == pytest.approx(ic.ssim(photo_png, "photo.k16.png"))


def test_a_larger_output_is_called_larger(cli):
    line = cli("quantize", save_image(make_photo(), "x.jpg", quality=10)).out
    assert "larger than the input" in line and "imgcompress compress" in line


def test_denoise_says_what_it_did(cli):
    clean = save_image(np.full((160, 160), 90, np.uint8), "clean.png")
    assert re.search("no noise found.*--sigma", cli("denoise", clean).out)
    noisy = save_image(add_noise(make_photo(), 10), "noisy.png")
    line = cli("denoise", noisy, "--sigma", 10, "--effort", "fast").out
    assert "noise removed" in line and "PSNR" not in line


def test_the_line_has_psnr_and_the_score_of_the_target(cli, photo_png):
    assert re.search(r"PSNR [\d.]+ dB$", cli("quantize", photo_png).out)
    assert "SSIM 0.9" in cli("svd", photo_png, "--min-ssim", 0.9).out


def test_quiet(cli, photo_png):
    result = cli("svd", photo_png, "-q")
    assert (result.out, result.err, len(list_files())) == ("", "", 3)


def test_an_ascii_locale(process):
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (
        ["quantize", save_image(make_photo(), "照片.png")],
        ["sweep", "照片.png", "-k", 4],
        ["denoise", "--help"],
    ):
        assert process(*arguments, env=ascii_only).returncode == 0


@pytest.mark.parametrize("arguments", ["quantize photo.png", "svd photo.png", "--help"])
def test_plain_commands_load_no_heavy_library(photo_png, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "imgcompress", *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.split("|")[-1].strip() for line in lines}
    assert "click" in loaded
    assert not loaded & {"numba", "scipy", "matplotlib", "skimage"}


def test_errors_name_the_parameter_in_the_library_and_the_flag_in_the_command(cli, photo_png):
    with pytest.raises(ic.UsageError, match="min_psnr=300 must be"):
        ic.quantize(photo_png, min_psnr=300)
    assert "--min-psnr 300.0 must be" in cli("quantize", photo_png, "--min-psnr", 300, status=2).err


def test_only_parameters_are_rewritten_as_flags():
    message = "rank=8 needs method='global' or `force`, not 'a rank=2' in dir/rank=1 (size=3)"
    expected = "--rank 8 needs --method global or --force, not 'a rank=2' in dir/rank=1 (size=3)"
    assert replace_parameters_with_flags(message, {"rank", "method", "force"}) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("arguments", "status", "line_count"),
    [
        ("quantize photo.png >/dev/full", 1, 1),
        ("quantize photo.png -o - >&-", 1, 1),
        ("quantize - <&-", 1, 1),
        ("--help >/dev/full", 1, 1),
        ("quantize photo.png missing.png 2>/dev/full", 1, 0),
        ("quantize photo.png 2>&-", 0, 0),
    ],
)
def test_full_or_closed_streams(photo_png, arguments, status, line_count):
    command = f"{shlex.quote(sys.executable)} -m imgcompress {arguments}"
    run = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (run.returncode, len(run.stderr.splitlines())) == (status, line_count), run.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "compress photo.png",
        "quantize photo.png -k 8 --dither 1",
        "quantize photo.png --lossy 40 --format gif",
        "denoise photo.png --sigma 5",
    ],
)
def test_cached_kernels_run_in_a_new_process_without_the_compiler(cli, photo_png, arguments):
    cli(*arguments.split(), "-o", "first/")
    command = [sys.executable, "-X", "importtime", "-m", "imgcompress", *arguments.split()]
    run = subprocess.run([*command, "-o", "second/"], capture_output=True, text=True, check=True)
    assert "numba.core.dispatcher" in run.stderr and "numba.np.linalg" not in run.stderr
    (name,) = list_files("first")
    assert Path("first", name).read_bytes() == Path("second", name).read_bytes()
