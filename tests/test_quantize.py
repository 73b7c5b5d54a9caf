from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.cluster import KMeans

import imgcompress as ic
from imgcompress.numeric.parallel import limit_threads

from .helpers import (
    compute_abs_difference,
    make_photo,
    make_rgba_image,
    make_screenshot,
    open_image,
    read_pixels,
    save_image,
)

REMAPS = [{}, {"dither": 1}, {"lossy": 70}, {"dither": 0.7, "lossy": 40}]
remaps = pytest.mark.parametrize("remap", REMAPS, ids=str)
shapes = st.tuples(st.integers(1, 24), st.integers(1, 24), st.integers(1, 4))


@given(arrays(np.uint8, shapes), st.integers(2, 256), st.sampled_from(REMAPS))
def test_file_decodes_to_the_result(pixels, k, remap):
    result = ic.quantize(pixels, k, **remap)
    assert len(result.palette) <= k
    assert ic.psnr(result.palette[result.indices], read_pixels(result.to_bytes(), "RGBA")) == np.inf
    if pixels.shape[2] % 2 == 0:
        exact = np.isin(pixels[..., -1], (0, 255))
        assert (result.to_array()[..., -1] == pixels[..., -1])[exact].all()


def test_error_is_close_to_scikit_learns():
    pixels = make_photo()
    peer = KMeans(16, random_state=0).fit(pixels.reshape(-1, 3).astype(float))
    errors = {
        e: np.square(
            compute_abs_difference(ic.quantize(pixels, 16, effort=e).to_array(), pixels)
        ).sum()
        for e in ("default", "best")
    }
    assert errors["default"] < 1.08 * peer.inertia_
    assert errors["best"] < 1.005 * peer.inertia_


@pytest.mark.parametrize(("count", "depth"), [(1, 1), (2, 1), (3, 2), (16, 4), (17, 8), (256, 8)])
def test_few_colors_stay_exact_at_the_minimum_bit_depth(count, depth):
    colors = np.random.default_rng(0).integers(0, 256, (count, 3), np.uint8)
    pixels = colors[np.arange(1024).reshape(32, 32) % count]
    data = ic.quantize(pixels, dither=1).to_bytes()
    assert (read_pixels(data) == pixels).all()
    assert (open_image(data).mode, data[24]) == ("P", depth)


def test_an_unchanged_png_never_grows():
    path = save_image(np.arange(256, dtype=np.uint8).reshape(16, 16), "ramp.png", optimize=True)
    assert len(ic.quantize(path).to_bytes()) <= path.stat().st_size


def test_257_colors_fill_all_entries():
    pixels = np.zeros((1, 257, 3), np.uint8)
    pixels[0, :256, 0], pixels[0, 256, 1] = np.arange(256), 1
    assert len(np.unique(ic.quantize(pixels).to_array()[0], axis=0)) == 256


@remaps
def test_opaque_alpha_changes_nothing(remap):
    rgba = np.dstack([make_photo(), np.full((64, 96), 255, np.uint8)])
    assert (
        ic.quantize(rgba, 16, **remap).to_array()[..., :3]
        == ic.quantize(make_photo(), 16, **remap).to_array()
    ).all()


def test_too_few_colors_for_alpha_names_the_minimum():
    with pytest.raises(ic.ImgcompressError, match="at least 2"):
        ic.quantize(make_rgba_image(), 1)


def test_hidden_colors_take_no_entries():
    pixels = make_rgba_image()
    pixels[pixels[..., 3] == 0, :3] = 99
    assert ic.quantize(pixels, 8).to_bytes() == ic.quantize(make_rgba_image(), 8).to_bytes()


@pytest.mark.parametrize("color", [0, 245])
def test_a_shape_in_alpha_alone_survives_without_a_halo(color):
    pixels = make_rgba_image()
    pixels[..., :3] = color
    result = ic.quantize(pixels, 16).to_array()
    assert compute_abs_difference(result[..., 3], pixels[..., 3]).max() < 20
    assert (compute_abs_difference(result[..., :3], color) * result[..., 3:] / 255).max() <= 1


@remaps
@pytest.mark.parametrize("background", [(255, 255, 255), (0, 0, 0), (226, 0, 116)])
def test_a_flat_background_keeps_its_value_and_one_index(background, remap):
    pixels = make_screenshot(background)
    result, flat = ic.quantize(pixels, 16, **remap), (pixels == background).all(axis=2)
    assert (result.to_array()[flat] == background).all()
    assert len(np.unique(result.indices[flat])) == 1


def test_a_small_marker_stays_red():
    ramp = np.linspace(0, 1, 400)[None, :, None] * np.linspace(0.4, 1, 300)[:, None, None]
    pixels = np.vstack([ramp * (20, 60, 255), ramp * (150, 20, 240)]).astype(np.uint8)
    pixels[100:104, 100:104] = 255, 0, 0
    assert (
        compute_abs_difference(ic.quantize(pixels, 32).to_array()[101, 101], (255, 0, 0)).max() < 30
    )


def test_dither_removes_banding():
    ramp = np.tile(np.linspace(90, 150, 240), (60, 1)).astype(np.uint8)
    plain, dithered = (
        gaussian_filter(ic.quantize(ramp, 6, dither=d).to_array() - ramp.astype(float), 3).std()
        for d in (0, 1)
    )
    assert dithered < 0.5 * plain


def test_more_lossy_is_smaller():
    sizes = [
        len(ic.quantize(make_photo(128, 160), lossy=lossy).to_bytes())
        for lossy in range(0, 101, 20)
    ]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] < sizes[0] / 2


def test_size_decreases_with_lossy_beyond_the_maximum_match_length():
    smooth = Image.fromarray(make_photo(12, 24)).resize((900, 120), Image.Resampling.BICUBIC)
    sizes = [ic.quantize(smooth, lossy=lossy).record.bytes for lossy in (70, 80, 90, 100)]
    assert sizes == sorted(sizes, reverse=True)


def test_lossy_is_smaller_than_fewer_colors_at_equal_psnr():
    pixels = make_photo(192, 256)
    plain = ic.quantize(pixels, 48).record
    assert ic.quantize(pixels, min_psnr=plain.psnr).record.bytes < 0.85 * plain.bytes


def test_lossy_preserves_text_edges():
    plain, lossy = (ic.quantize(make_screenshot(), 64, lossy=n).to_array()[:56] for n in (0, 90))
    dark = make_screenshot()[:56, :, 0] < 200
    assert (plain == lossy)[dark].all()


@remaps
def test_bytes_do_not_depend_on_the_thread_count(remap):
    files = set()
    for thread_count in (1, 3):
        with limit_threads(thread_count):
            files.add(ic.quantize(make_photo(500, 600), 64, **remap).to_bytes())
    assert len(files) == 1


@remaps
def test_a_fixed_palette_is_unchanged(remap):
    result = ic.quantize(make_photo(), palette=["#000", "#ff8800", "#7788aa", "#fff"], **remap)
    assert result.palette.tolist() == [[0, 0, 0], [255, 136, 0], [119, 136, 170], [255, 255, 255]]


@remaps
def test_a_pinned_color_is_in_the_palette(remap):
    assert [18, 52, 86] in ic.quantize(
        make_photo(), 8, keep_color="#123456", **remap
    ).palette.tolist()


@pytest.mark.parametrize("name", ["colors.png", "colors.gpl"])
def test_palette_files_are_read_back(cli, photo_png, name):
    (record,) = cli("palette", photo_png, "-k", 5, "-o", name, "--json").records
    assert sum(color["share"] for color in record["colors"]) == pytest.approx(1)
    assert ic.quantize(photo_png, palette=name).palette.tolist() == [
        c["rgba"][:3] for c in record["colors"]
    ]


def test_palette_as_css_and_on_the_terminal(cli):
    save_image(np.repeat(np.uint8([[[255, 0, 0]] * 3 + [[0, 0, 255]]]), 4, axis=0), "flag.png")
    assert "#ff0000    75.0%" in cli("palette", "flag.png", "-o", "flag.css").out
    assert "--color-2: #0000ff;" in Path("flag.css").read_text()


def test_an_invalid_palette_file_names_its_line():
    Path("colors.txt").write_text("\ufeff#112233\r\nblue\r\n", encoding="utf-8")
    with pytest.raises(ic.ImgcompressError, match=r"colors\.txt: line 2"):
        ic.quantize(make_photo(), palette="colors.txt")


def test_shared_palette_is_equal_in_all_outputs(cli):
    cli(
        "quantize",
        save_image(make_photo(), "a.png"),
        save_image(make_photo(seed=1), "b.png"),
        "-k",
        8,
        "--shared-palette",
    )
    assert open_image("a.k8.png").getpalette() == open_image("b.k8.png").getpalette()
