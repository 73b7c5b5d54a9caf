import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import imgcompress as ic
from imgcompress.batches import naming
from imgcompress.batches.discovery import InputEntry, join_frames

from .helpers import list_files, make_photo, open_image, read_pixels, save_image

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or limits")


@pytest.fixture
def tree():
    return [
        save_image(make_photo(seed=n), name)
        for n, name in enumerate(["in/a.png", "in/b.jpg", "in/deep/c.png"])
    ]


def read_contents(directory):
    return {name: Path(directory, name).read_bytes() for name in list_files(directory)}


def test_directories_are_mirrored_and_a_bad_file_stops_nothing(cli, tree):
    Path("in/bad.png").write_text("no")
    result = cli("quantize", "in", "-r", "-o", "out", "-k", 8, "--json", status=1)
    assert list_files("out") == ["a.k8.png", "b.k8.png", "deep/c.k8.png"]
    assert [Path(r["input"]).name for r in result.records if "error" in r] == ["bad.png"]
    assert "3 done, 0 skipped, 1 failed" in result.err


def test_inputs_that_share_a_stem(cli):
    cli("quantize", save_image(make_photo(), "a.jpg"), save_image(make_photo(), "a.png"))
    assert list_files() == ["a.jpg", "a.jpg.k256.png", "a.png", "a.png.k256.png"]


def test_a_second_run_passes_over_our_outputs_and_not_the_users(cli, tree):
    cli("quantize", "in", "--max-size", "3kB")
    save_image(make_photo(), "in/logo.min.png")
    result = cli("quantize", "in", "-o", "out")
    assert list_files("out") == ["a.k256.png", "b.k256.png", "logo.min.k256.png"]
    assert "earlier output: 2" in result.err


def test_nothing_is_replaced_unasked(cli, photo_png):
    Path("out.png").write_text("mine")
    assert "--force" in cli("quantize", photo_png, "-o", "out.png", status=1).err
    assert Path("out.png").read_text() == "mine"
    assert "--in-place" in cli("quantize", photo_png, "-fo", photo_png, status=1).err
    with pytest.raises(ic.ImgcompressError, match="input"):
        ic.quantize(photo_png).save(photo_png, force=True)
    assert (read_pixels(photo_png) == make_photo()).all()
    cli("quantize", photo_png, "-fo", "out.png")
    cli("quantize", photo_png, "--in-place")
    assert open_image("out.png").mode == open_image(photo_png).mode == "P"


def test_in_place_is_refused_where_the_format_cannot_hold_the_result(cli):
    before = save_image(make_photo(), "x.jpg").read_bytes()
    assert "JPEG" in cli("quantize", "x.jpg", "--in-place", status=1).err
    assert read_contents(".") == {"x.jpg": before}


def test_skip_if_larger(cli):
    result = cli(
        "quantize", save_image(make_photo(), "x.jpg", quality=10), "--skip-if-larger", "--json"
    )
    assert (result.records[0]["skipped"], list_files()) == ("not smaller", ["x.jpg"])


def test_an_output_directory_that_cannot_be_made(cli, photo_png):
    assert "photo.png/sub" in cli(
        "quantize", photo_png, "-o", "photo.png/sub/x.png", status=1
    ).err.replace("\\", "/")


def test_stdin_to_stdout(process, photo_png):
    run = process("quantize", "-", "-k", 4, input=photo_png.read_bytes())
    assert run.stdout == ic.quantize(photo_png, 4).to_bytes()


@posix_only
@pytest.mark.parametrize("options", [[], ["--in-place"]])
def test_a_write_that_fails_half_way_leaves_nothing(process, photo_png, options):
    import resource

    before = read_contents(".")
    run = process(
        "quantize",
        photo_png,
        *options,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    assert b"too large" in run.stderr
    assert read_contents(".") == before


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_an_interrupted_batch_can_be_finished(cli, name):
    for number in range(40):
        save_image(make_photo(200, 300, number % 2), f"in/{number}.png")
    inputs, command = read_contents("in"), ["quantize", "in", "-o", "out", "-j", "2"]
    # A shell starts background jobs with Ctrl-C ignored, which a child would inherit.
    with subprocess.Popen(
        [sys.executable, "-m", "imgcompress", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        child.send_signal(getattr(signal, name))
        assert b"Traceback" not in child.communicate()[1]
    done = read_contents("out")
    assert 0 < len(done) < 40
    assert f"{len(done)} skipped" in cli(*command, "--skip-existing").err
    assert (len(read_contents("out")), len(set(read_contents("out").values()))) == (40, 2)
    assert read_contents("in") == inputs


def matches_single_thread(executor):
    directory = Path("in").absolute()
    list(ic.batch("quantize", directory, "alone", recursive=True, colors=8, jobs=1))
    records = list(
        ic.batch("quantize", directory, Path("out").absolute(), executor, recursive=True, colors=8)
    )
    return [record.k for record in records] == [8] * 3 and read_contents("out") == read_contents(
        "alone"
    )


def test_threads(tree):
    assert matches_single_thread(None)


def test_spawned_processes(tree):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert matches_single_thread(pool)


def test_a_dask_cluster(tree):
    distributed = pytest.importorskip("dask.distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert matches_single_thread(client.get_executor(pure=False))


def test_outputs_of_another_operation_are_inputs(cli, photo_png):
    cli("denoise", photo_png, "--sigma", 5, "--method", "global", "-o", "clean/")
    cli("quantize", "clean")
    assert list_files("clean") == ["photo.denoised.k256.png", "photo.denoised.png"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("*.jpg", ["a", "c"]), ("deep", ["a", "b"]), ("in/deep/**", ["a", "b"]), ("a.*", ["b", "c"])],
)
def test_exclude(cli, tree, pattern, expected):
    for inputs in (["in", "-r"], tree):
        records = cli("quantize", *inputs, "--exclude", pattern, "-fo", "out", "--json").records
        assert [Path(record["input"]).stem for record in records] == expected


def test_wildcards_that_the_shell_left_are_expanded(cli, tree):
    cli("quantize", "in/*.png", "-o", "out/")
    assert list_files("out") == ["a.k256.png"]


def test_skip_if_larger_still_writes_to_stdout(process):
    path = save_image(make_photo(), "x.jpg", quality=10)
    run = process("quantize", path, "--skip-if-larger", "-o", "-")
    assert open_image(run.stdout).size == open_image(path).size


def test_same_format_keeps_each_extension(cli):
    paths = [save_image(make_photo(), name) for name in ("a.PNG", "a.webp", "b.tif")]
    cli("quantize", *paths, "--format", "same", "-o", "out/")
    formats = {name: open_image(f"out/{name}").format for name in list_files("out")}
    assert formats == {"a.k256.PNG": "PNG", "a.k256.webp": "WEBP", "b.k256.tif": "TIFF"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.png", "b.png"], ["out/a.x", "out/b.x"]),
        (["a.png", "A.jpg"], ["out/a.png.x", "out/A.jpg.x"]),
        (["a.jpg", "a.png", "a.png.webp"], ["out/a.jpg.x", "out/a.png.x", "out/a.png.webp.x"]),
        (["p/q/a.png", "p/r/a.png"], ["out/q/a.png.x", "out/r/a.png.x"]),
        (["-"], ["out/stdin.x"]),
    ],
)
def test_default_output_paths_are_distinct(names, expected):
    paths = naming.map_default_paths([InputEntry(name) for name in names], "out", ".x")
    assert [path.as_posix() for path in paths.values()] == expected


def test_frames_are_joined_in_natural_order():
    (entry,) = join_frames([InputEntry(name) for name in ("f10.png", "f2.png", "f1.png")])
    assert (entry.path, entry.frame_paths) == ("f1.png", ("f1.png", "f2.png", "f10.png"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_exception_from_the_callback_cancels_a_batch(tree, jobs):
    def cancel(stage, fraction):
        raise OSError("cancelled")

    with pytest.raises(OSError, match="cancelled"):
        list(ic.batch("quantize", "in", "out", recursive=True, jobs=jobs, on_progress=cancel))
    assert not Path("out").exists()
