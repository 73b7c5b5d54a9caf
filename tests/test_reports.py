"""Grids, figures and `compare`."""

import re
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import imgcompress as ic
from imgcompress.reports.crop import find_max_error_box, parse_crop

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


def read_svg_text(path):
    return [element.text for element in ElementTree.parse(path).iterfind(".//{*}text")]


def test_compare_scores_any_file_and_writes_a_grid(cli, photo_png):
    ic.svd(photo_png, 5).save("low.svdz")
    low_rank, identical = cli(
        "compare", photo_png, "low.svdz", photo_png, "-o", "grid.png", "--json"
    ).records
    assert low_rank["psnr"] == pytest.approx(ic.psnr(photo_png, "low.svdz"))
    assert low_rank["ssimulacra2"] == pytest.approx(ic.ssimulacra2(photo_png, "low.svdz"))
    assert (identical["psnr"], identical["ssimulacra2"]) == (None, 100)
    assert read_pixels("grid.png").shape[1] > 3 * 300


def test_compare_rejects_different_sizes(cli, photo_png):
    other = save_image(make_photo(9, 9), "other.png")
    assert "differ in size" in cli("compare", photo_png, other, status=1).err


def test_compare_rejects_a_gif_before_scoring(cli, photo_png):
    result = cli("compare", photo_png, photo_png, "-o", "x.gif", status=2)
    assert "html" in result.err
    assert not result.out


def test_compare_never_replaces_an_input(photo_png):
    other = save_image(add_noise(make_photo(), 5), "other.png")
    with pytest.raises(ic.ImgcompressError, match="is an input"):
        ic.compare(photo_png, [other]).save(other, force=True)


def test_svg_grid_has_text_elements_with_literal_names(cli, photo_png):
    other = save_image(add_noise(make_photo(), 5), "$a_b$ & c.png")
    cli("compare", photo_png, other, "-o", "grid.svg")
    text = read_svg_text("grid.svg")
    assert other.name in text
    assert f"SSIMULACRA2 {ic.ssimulacra2(photo_png, other):.1f}" in text


def test_pdf_grid_has_text_operators_and_is_reproducible(photo_png):
    comparison = ic.compare(photo_png, [photo_png])
    data = comparison.save("first.pdf").read_bytes()
    assert data == comparison.save("second.pdf").read_bytes()
    assert b"/FontFile2" in data
    page_stream = zlib.decompress(re.search(rb"stream\n(.*?)\nendstream", data, re.DOTALL)[1])
    assert b"TJ" in page_stream


def test_vector_figures_of_a_sweep(cli, photo_png):
    cli("sweep", photo_png, "-k", "4,8", "--figure-format", "svg")
    assert not {"grid.png", "curves.png", "spectrum.png"} & set(list_files("photo.sweep"))
    assert "rank 4" in read_svg_text("photo.sweep/grid.svg")
    assert "file size (kB)" in read_svg_text("photo.sweep/curves.svg")
    assert "Cumulative energy" in read_svg_text("photo.sweep/spectrum.svg")


def test_grid_options():
    comparison = ic.compare(make_photo(), [add_noise(make_photo(), 5)])
    plain = comparison.grid(crop=False)
    assert plain.height < comparison.grid().height < comparison.grid(error_maps=True).height
    assert comparison.grid(columns=1).width < 0.6 * plain.width
    with pytest.raises(ic.ImgcompressError, match="outside"):
        comparison.grid(crop=(90, 0, 20, 20))


@pytest.mark.parametrize(
    "crop", [5, None, 1.5, "1,2,3", "a,b,c,d", (1, 2, 3), (0, 0, 0, 5), (-1, 0, 5, 5), [0.5] * 4]
)
def test_invalid_crop_is_a_usage_error(crop):
    with pytest.raises(ic.UsageError, match="crop="):
        ic.compare(make_photo(), []).grid(crop=crop)


@given(*[st.integers(0, 9999)] * 2, *[st.integers(1, 9999)] * 2)
def test_every_form_of_a_crop_gives_the_same_box(x, y, width, height):
    values = [x, y, width, height]
    forms = [values, np.array(values), ", ".join(map(str, values))]
    assert {parse_crop(form) for form in forms} == {(x, y, x + width, y + height)}


def test_grid_tone_maps_hdr():
    # This PQ code is 203 cd/m², the reference white, which looks mid-gray if read as sRGB.
    png = save_image(np.full((40, 40, 3), 148, np.uint8), "pq.png").read_bytes()
    png = insert_png_chunks(png, make_png_chunk(b"cICP", bytes([9, 16, 0, 1])))
    assert min(ic.compare(png, []).grid(crop=False).getpixel((100, 100))) > 185


def test_default_crop_enlarges_a_small_difference():
    original = np.zeros((300, 400, 3), np.uint8)
    other = original.copy()
    other[250:260, 30:40] = 0, 255, 0
    grid = np.asarray(ic.compare(original, [other]).grid())
    assert (grid == (0, 255, 0)).all(axis=2).sum() >= 100 + 900


def test_default_crop_prefers_banding_to_larger_errors_in_texture():
    sky = np.linspace((70, 120, 200), (150, 190, 240), 160)[:, None].repeat(320, axis=1)
    grass = add_noise(np.full(sky.shape, (70, 120, 50)), 35)
    original = np.vstack([sky.round(), grass]).astype(np.uint8)
    distorted = np.vstack([(sky / 16).round() * 16, add_noise(grass, 7, seed=1)]).astype(np.uint8)
    errors = np.abs(original.astype(int) - distorted)
    assert errors[160:].mean() > errors[:160].mean()
    box = find_max_error_box(Image.fromarray(original), Image.fromarray(distorted), 100, 60)
    assert box[3] <= 170


@pytest.mark.parametrize(
    "create_result",
    [
        ic.quantize,
        ic.svd,
        ic.main_colors,
        lambda photo: ic.sweep(photo, k=4),
        lambda photo: ic.compare(photo, [photo]),
    ],
)
def test_results_display_in_notebooks(create_result):
    assert open_image(create_result(make_photo())._repr_png_()).width >= 96


def test_compare_excludes_matching_paths(cli, photo_png):
    for name in ("results/a.png", "results/draft.png"):
        save_image(make_photo(), name)
    records = cli("compare", photo_png, "results", "--exclude", "draft*", "--json").records
    assert [Path(record["output"]).name for record in records] == ["a.png"]
