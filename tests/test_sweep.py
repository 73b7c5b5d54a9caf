"""`sweep`: its results, its suggestion and its output directory."""

import csv
import json
import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcompress as ic
from imgcompress.api import sweep_result, sweep_runner
from imgcompress.reports import page

from .helpers import (
    add_noise,
    list_files,
    make_photo,
    make_rgba_image,
    open_image,
    read_frames,
    read_pixels,
    save_image,
)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def read_directory(directory):
    return {name: Path(directory, name).read_bytes() for name in list_files(directory)}


def test_output_directory(cli, photo_png):
    assert "<- suggested" in cli("sweep", photo_png, "-k", "4,16").out
    assert list_files("photo.sweep") == [
        *("curves.png", "grid.png", "metrics.csv", "metrics.json"),
        *("photo.k16.png", "photo.k4.png", "photo.r16.png", "photo.r16.svdz"),
        *("photo.r4.png", "photo.r4.svdz", "report.html", "spectrum.csv", "spectrum.png"),
    ]
    records = json.loads(Path("photo.sweep/metrics.json").read_text())
    assert len(records) == 4
    columns = list(read_csv("photo.sweep/metrics.csv")[0])
    assert columns[13:20] == [
        "psnr",
        "ssim",
        "dither",
        "lossy",
        "suggested",
        "layout",
        "ssimulacra2",
    ]
    for record, row in zip(records, read_csv("photo.sweep/metrics.csv"), strict=True):
        output = Path(record["output"])
        assert record["bytes"] == int(row["bytes"]) == output.stat().st_size
        assert record["psnr"] == pytest.approx(ic.psnr(photo_png, output))
        assert record["ssimulacra2"] == pytest.approx(ic.ssimulacra2(photo_png, output))
        assert ic.psnr(output, output.with_suffix(".png")) == np.inf
    assert "--force" in cli("sweep", photo_png, status=1).err


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_metadata": True, "effort": "fast", "seed": 3, "resize": "50%"},
        {"method": "kmeans", "dither": 0.123456789, "lossy": 30, "format": "webp"},
        {"method": "kmeans", "format": "gif"},
    ],
    ids=str,
)
def test_command_writes_the_same_bytes(cli, options):
    exif = Image.Exif()
    exif[Image.ExifTags.Base.Artist] = "artist"
    path = save_image(make_photo(200, 240), "-a photo's.jpg", exif=exif)
    for result in ic.sweep(path.absolute(), k=[3, 12], **options):
        (record,) = cli(*shlex.split(result.command)[1:], "--json").records
        assert Path(record["output"]).read_bytes() == result.to_bytes()


def test_suggestion_is_the_smallest_file_that_reaches_the_quality():
    short_sweep = ic.sweep(make_photo(), "svd", [5, 20, 30, 40], quality=60)
    passing = [record for record in short_sweep.records if record.ssimulacra2 >= 60]
    assert 1 < len(passing) < len(short_sweep)
    assert short_sweep.suggested == {"svd": min(passing, key=lambda record: record.bytes).k}
    long_sweep = ic.sweep(make_photo(), "svd", [1, 2, 5, 20, 30, 40, 50, 64], quality=60)
    assert long_sweep.suggested == short_sweep.suggested


def test_best_result_is_suggested_with_a_warning_if_none_reaches_the_quality(cli, photo_png):
    output = cli("sweep", photo_png, "--method", "kmeans", "-k", "2,4", "--quality", 95).out
    assert "Suggested: 4 colors" in output
    assert "falls short of quality 95" in output


def test_results_larger_than_the_input_are_marked(cli):
    path = save_image(make_photo(), "small.jpg", quality=50)
    rows = cli("sweep", path, "--method", "kmeans", "-k", "2,256").out.splitlines()[1:3]
    assert ["larger than the input" in row for row in rows] == [False, True]


def test_suggestion_against_a_reference_is_the_psnr_peak():
    result = ic.sweep(add_noise(make_photo(), 25), "svd", range(1, 41, 2), reference=make_photo())
    peak = max(result.records, key=lambda record: record.psnr)
    assert 1 < peak.k == result.suggested["svd"] < 30


def test_default_ranks_rise_until_one_reaches_the_quality():
    noise = add_noise(np.full((420, 420), 128), 60)
    *_, previous, last = ic.sweep(noise, "svd", quality=60).records
    assert last.k > 150
    assert previous.ssimulacra2 < 60 <= last.ssimulacra2


def test_large_image_skips_ranks_that_cannot_meet_the_quality(monkeypatch):
    monkeypatch.setattr(sweep_runner, "_LARGE_PIXEL_COUNT", 0)
    sweep = ic.sweep(add_noise(np.full((420, 420), 128), 60), "svd", quality=90)
    assert 150 not in [result.k for result in sweep]
    assert sweep[-1].record["meets_quality"]


def test_large_image_omits_expensive_ranks_if_a_palette_reaches_the_quality(monkeypatch):
    monkeypatch.setattr(sweep_runner, "_LARGE_PIXEL_COUNT", 0)
    monkeypatch.setattr(sweep_runner, "_MAX_INEXPENSIVE_RANK", 150)
    sweep = ic.sweep(add_noise(np.full((420, 420), 128), 60), quality=90)
    assert sweep.best.record.meets_quality
    assert sweep[-1].k == 150


def test_each_lossy_value_has_a_series():
    records = ic.sweep(make_photo(), "kmeans", [32, 128], lossy="0,60").records
    assert [record.lossy for record in records] == [0, 0, 60, 60]
    assert records[3].bytes < records[1].bytes
    assert sum(record.suggested for record in records) == 2


def test_equal_palettes_are_listed_once():
    five_grays = np.arange(0, 250, 50, dtype=np.uint8).repeat(4) * np.ones((20, 1), np.uint8)
    assert [result.k for result in ic.sweep(five_grays, "kmeans")] == [2, 4, 5]


@pytest.mark.parametrize("max_decoded_bytes", [0, 10**9])
def test_sweep_is_a_sequence_of_results(monkeypatch, max_decoded_bytes):
    monkeypatch.setattr(sweep_runner, "_MAX_DECODED_BYTES", max_decoded_bytes)
    sweep = ic.sweep(make_photo(), k=[4, 8])
    assert [result.record for result in sweep] == sweep.records
    assert [(result.method, result.k) for result in sweep[1:3]] == [("kmeans", 8), ("svd", 4)]
    assert (np.asarray(sweep[0]) == np.asarray(ic.quantize(make_photo(), 4))).all()
    assert sweep[-1].save("x.svdz").read_bytes() == ic.svd(make_photo(), 8).to_bytes()
    assert (read_pixels(sweep[-1].save("x.png")) == np.asarray(ic.decode("x.svdz"))).all()


def test_sweep_can_be_pickled(photo_png):
    sweep = ic.sweep(photo_png, k=[4, 8])
    restored = pickle.loads(pickle.dumps(sweep))
    assert restored.records == sweep.records
    assert restored.grid() == sweep.grid()


def test_spectrum_agrees_with_lapack():
    expected = np.linalg.svdvals(np.moveaxis(make_photo(), 2, 0).astype(float))
    squares = np.square(expected).sum(axis=0)
    expected_energy = squares.cumsum() / squares.sum()
    sweep = ic.sweep(make_photo(), "svd", [3, 10])
    assert sweep.singular_values == pytest.approx(expected[:, :10], rel=1e-3)
    assert sweep.energy == pytest.approx(expected_energy[:10], abs=1e-5)
    plotted_values = sweep.plot_spectrum().axes[0].lines[0].get_ydata()
    assert plotted_values == pytest.approx(expected[0, :10], rel=1e-3)
    sweep.save("out")
    for row in (read_csv("out/metrics.csv")[0], read_csv("out/spectrum.csv")[2]):
        assert float(row["singular_value"]) == pytest.approx(squares[2] ** 0.5, rel=1e-3)
        assert float(row["energy"]) == pytest.approx(expected_energy[2], abs=1e-5)


@pytest.mark.parametrize(
    ("pixels", "expected_codecs"),
    [(make_photo(), ["JPEG", "WebP", "AVIF"]), (make_rgba_image(), ["WebP", "AVIF"])],
    ids=["opaque", "transparent"],
)
def test_codec_curves(pixels, expected_codecs):
    sweep = ic.sweep(pixels, "svd", 4, codecs=True)
    labels = [text.get_text() for text in sweep.plot().legends[0].texts]
    assert labels == ["SVD rank K", *expected_codecs, ".svdz patch layout", "suggested"]
    for first, *_, last in sweep.codecs.values():
        assert first.bytes < last.bytes
        assert max(first.ssimulacra2, 70) < last.ssimulacra2


def test_animate_writes_a_labeled_frame_for_each_k(cli, photo_png):
    cli("sweep", photo_png, "-k", "2,4,16", "--animate")
    for method in ("kmeans", "svd"):
        frames = [pixels for pixels, _ in read_frames(f"photo.sweep/{method}.gif")]
        enlarged = make_photo().repeat(4, axis=0).repeat(4, axis=1)
        scores = [ic.psnr(enlarged, frame[:256, :384, :3]) for frame in frames]
        assert len(scores) == 3
        assert scores == sorted(scores)
        assert frames[0][256:, :, :3].min() < 100
        assert (frames[0][256:] != frames[1][256:]).any()


def test_long_sweep_shows_a_subset_with_the_suggestion(monkeypatch):
    monkeypatch.setattr(sweep_result, "_MAX_GRID_RESULTS", 4)
    sweep = ic.sweep(make_photo(32, 48), "svd", "1:30")
    sweep.save("out", figure_format="svg")
    grid = Path("out/grid.svg").read_text()
    assert grid.count(">rank ") == 4
    assert f">rank {sweep.best.k} (suggested)" in grid


def test_several_inputs_get_a_row_each(cli, photo_png):
    cli("sweep", photo_png, save_image(make_rgba_image(), "alpha.png"), "-k", 4, "-o", "out")
    assert open_image("out/grid.png").height > 1.9 * open_image("out/photo.sweep/grid.png").height


def test_format_applies_to_palettes_and_viewable_ranks(cli, photo_png):
    cli("sweep", photo_png, "-k", 4, "--format", "webp")
    results = [name for name in list_files("photo.sweep") if name.startswith("photo")]
    assert results == ["photo.k4.webp", "photo.r4.svdz", "photo.r4.webp"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("-o anim.gif", "--animate"),
        ("-o -", "directory"),
        ("--format gif", "--method kmeans"),
        ("--format jpeg", "--method svd"),
        ("--figure-format jpeg", "svg"),
        ("--method svd --dither 1", "--dither"),
        ("-k 1:200 --lossy 0:4", "1200 results"),
        ("--quality 101", "--quality 101"),
    ],
)
def test_invalid_options_write_nothing(cli, photo_png, arguments, expected_message):
    assert expected_message in cli("sweep", photo_png, *arguments.split(), status=2).err
    assert list_files() == ["photo.png"]


def test_help_prints_a_range_literally(cli):
    assert "5:100:5" in cli("sweep", "--help").out


def test_csv_escapes_a_formula(cli):
    cli("sweep", save_image(make_photo(), "=1+1.png"), "-k", 4)
    assert read_csv("=1+1.sweep/metrics.csv")[0]["input"] == "'=1+1.png"


@pytest.mark.parametrize("name", ["metrics.csv", "metrics.json", "grid.png", "photo.k4.png"])
def test_skip_existing_never_replaces_a_foreign_file(cli, photo_png, name):
    Path("out").mkdir()
    Path("out", name).write_text("[1, 2]")
    result = cli("sweep", photo_png, "-k", 4, "-o", "out", "--skip-existing", status=1)
    assert name in result.err
    assert read_directory("out") == {name: b"[1, 2]"}


def test_skip_existing_completes_an_interrupted_sweep(cli, photo_png):
    arguments = ["sweep", photo_png, "-k", 4, "-o", "out", "--skip-existing"]
    cli(*arguments)
    expected = read_directory("out")
    for name in ("report.html", "photo.r4.png"):
        Path("out", name).unlink()
    cli(*arguments)
    assert list_files("out") == list(expected)
    assert Path("out/report.html").read_bytes() == expected["report.html"]
    assert "skipped" in cli(*arguments).out


def test_force_removes_only_unmodified_results_of_the_previous_sweep(cli, photo_png):
    cli("sweep", photo_png, "-k", "2,4,8", "-o", "out")
    Path("out/photo.k2.png").write_text("edited by the user")
    ic.quantize(photo_png, 32).save("out/photo.k32.png")
    ic.svd(photo_png, 4).save("out/photo.r4.webp")
    cli("sweep", photo_png, "-k", "8", "-o", "out", "-f")
    results = [name.removeprefix("photo.") for name in list_files("out") if "photo" in name]
    assert results == ["k2.png", "k32.png", "k8.png", "r4.webp", "r8.png", "r8.svdz"]


def test_force_removes_the_copy_of_a_large_original(monkeypatch, photo_png):
    sweep = ic.sweep(photo_png, "kmeans", 2)
    with monkeypatch.context() as patch:
        patch.setattr(page, "_MAX_EMBEDDED_PIXELS", 1000)
        sweep.save("out")
    assert (read_pixels("out/photo.original.png") == make_photo()).all()
    ic.quantize(photo_png, 4).save("out/mine.original.png")
    sweep.save("out", force=True)
    assert [name for name in list_files("out") if "original" in name] == ["mine.original.png"]


def test_force_keeps_a_previous_result_that_is_the_input(cli, photo_png):
    cli("sweep", photo_png, "--method", "kmeans", "-k", 8, "-o", "out")
    cli("sweep", "out/photo.k8.png", "--method", "kmeans", "-k", 2, "-o", "out", "-f")
    assert Path("out/photo.k8.png").exists()


def test_the_page_shows_a_palette_of_16_bit_labels():
    labels = np.uint16([1000, 1001, 1002, 65535]).repeat(256).reshape(32, 32)
    ic.sweep(labels, k=[4], method="kmeans").save("report")
    assert "#040404" in Path("report/report.html").read_text(encoding="utf-8")
