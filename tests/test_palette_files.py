"""Palette files, color arguments, and the `palette` command."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import imgcompress as ic
from imgcompress.api.palette_arguments import to_colors, to_palette
from imgcompress.formats import palette_files

from .helpers import (
    compute_abs_difference,
    list_files,
    make_photo,
    make_wide_gamut_profile,
    open_image,
    read_srgb_pixels,
    save_image,
)

# The third entry repeats the first.
RGB = [[255, 128, 100], [0, 200, 255], [255, 128, 100]]
RGBA = [[*color, 255] for color in RGB]
SAMPLES = bytes(np.uint8(RGB))
DECIMAL_LINES = "255 128 100\n0 200 255\n255 128 100\n"
TEXT_PALETTES = {
    "lospec.hex": "ff8064\n00c8ff\nff8064\n",
    "one_line.txt": "['#FF8064', \"#00c8ff\"; 0xff8064]",
    "named.txt": "// Sunset\n# two colors\ncoral: #ff8064\n#00c8ff sky  # the top\n#ff8064\n",
    "names.csv": "name,hex\ncoral,#ff8064\nsky,#00c8ff\ncoral,#ff8064\n",
    "paintnet.txt": ";paint.net Palette File\n;Colors: 3\nFFFF8064\nFF00C8FF\nFFFF8064\n",
    "argb.txt": "FFFF8064\nFF00C8FF\nFFFF8064\n",
    "rgba.txt": "ff8064ff\n00c8ffff\nff8064ff\n",
    "decimal.txt": DECIMAL_LINES,
    "decimal.csv": "R;G;B\n" + DECIMAL_LINES.replace(" ", ";"),
    "functions.txt": "rgb(255, 128, 100)\n(0, 200, 255),\n255\t128\t100\tcoral\n",
    "jasc.pal": "JASC-PAL\n0100\n3\n" + DECIMAL_LINES,
    "gimp.gpl": "GIMP Palette\nName: Été\nColumns: 3\n#\n" + DECIMAL_LINES.replace("\n", " 5 x\n"),
    "lospec.json": '{"name": "x", "colors": ["ff8064", "00c8ff", "ff8064"]}',
    "lists.json": str(RGB),
}


@pytest.mark.parametrize("name", TEXT_PALETTES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_palettes(name, encoding):
    Path(name).write_text(TEXT_PALETTES[name], encoding, newline="\r\n")
    assert to_palette(name).tolist() == RGBA


def test_binary_palettes():
    Path("full.act").write_bytes(SAMPLES.ljust(768, b"\0"))
    assert to_palette("full.act").tolist() == RGBA + [[0, 0, 0, 255]] * 253
    Path("short.act").write_bytes(SAMPLES.ljust(768, b"\0") + struct.pack(">HH", 3, 1))
    assert to_palette("short.act").tolist() == [RGBA[0], [0, 200, 255, 0], RGBA[2]]
    entries = b"".join(bytes([*color, 0]) for color in RGB)
    header = struct.pack("<4sI8sIHH", b"RIFF", 28, b"PAL data", 16, 0x300, 3)
    Path("riff.pal").write_bytes(header + entries)
    assert to_palette("riff.pal").tolist() == RGBA


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "#112233\n\n#11223z\n", "line 3: '#11223z' is not a hex color"),
        ("a.txt", "1 2 3\n4 5 300\n", "line 2: '4 5 300' is not R G B"),
        ("a.txt", "1 2 3\n0.5 0.5 0.5\n", "line 2"),
        ("a.txt", "0 255 0 0\n1 0 255 0\n2 0 0 255\n", "index"),
        ("a.txt", "255\n128\n", "ambiguous"),
        ("a.txt", "FF0000FF\n", "AARRGGBB or RRGGBBAA"),
        ("a.txt", "", "got 0"),
        ("a.gpl", "GIMP Palette\n1 2\n", "line 2"),
        ("a.pal", "JASC-PAL\n0100\n2\n1 2 3\n", "1 entries"),
        ("a.act", "short", "768 or 772 bytes"),
        ("a.ase", "ASEF", "unsupported"),
        ("a.json", "{}", "JSON list"),
    ],
)
def test_invalid_palette_files_name_the_cause(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(ic.ImgcompressError, match=f"{name}: .*{message}"):
        to_palette(name)


def test_an_indexed_image_gives_every_entry_at_its_index():
    image = Image.new("P", (1, 1))
    image.putpalette(SAMPLES)
    image.save("carrier.png")
    file = io.BytesIO(Path("carrier.png").read_bytes())
    for palette in ("carrier.png", file, image):
        assert to_palette(palette).tolist() == RGBA


def test_the_padding_of_a_gif_color_table_is_not_a_color():
    image = Image.fromarray(np.uint8([[2, 1, 0]]))
    image.putpalette(SAMPLES)
    image.save("padded.gif", optimize=False)
    assert to_palette("padded.gif").tolist() == RGBA


def test_a_truecolor_image_gives_its_distinct_colors():
    assert to_palette(save_image(np.uint8([RGB]), "strip.png")).tolist() == RGBA[:2]


@given(
    arrays(np.uint8, st.tuples(st.sampled_from([1, 2, 9]), st.just(4))),
    st.sampled_from(palette_files.FORMATS),
    st.booleans(),
)
def test_every_output_is_read_back_exactly(colors, format, is_opaque):
    if is_opaque:
        colors[:, 3] = 255
    swatches = ic.Swatches(colors, np.full(len(colors), 1 / len(colors)))
    assert to_palette(swatches.save(f"a.{format}", force=True)).tolist() == colors.tolist()


@pytest.mark.parametrize("grays", [[120], [120, 130], [0, 255], range(256)])
def test_each_swatch_has_a_legible_label(grays):
    colors = to_colors([[gray] for gray in grays])
    data = ic.Swatches(colors, np.ones(len(colors))).to_bytes()
    first_swatch = np.asarray(open_image(data).convert("L"))[:128, :128]
    assert first_swatch[0, 0] == grays[0]
    assert (compute_abs_difference(first_swatch, grays[0]) > 80).sum() > 200
    assert to_palette(data).tolist() == colors.tolist()


@pytest.mark.parametrize(
    "value", [5, None, 1.5, b"abc", "255,128,100", [[1, [2]]], [0.5] * 3, [256] * 3, np.array(3)]
)
def test_invalid_colors_are_usage_errors(value):
    with pytest.raises(ic.UsageError, match="keep_color="):
        ic.shared_palette([make_photo()], keep_color=value)


@pytest.mark.parametrize("value", [256, "256", "16", "255,128,0", "#12345", [[1.5]], object()])
def test_invalid_palettes_are_usage_errors(value):
    with pytest.raises(ic.UsageError, match="palette="):
        to_palette(value)


@pytest.mark.parametrize("value", ["#000,#fff", "000,fff", "000000, ffffff", [[0], "#fff"]])
def test_inline_palettes(value):
    assert to_palette(value).tolist() == [[0, 0, 0, 255], [255] * 4]


def test_colors_from_a_wide_gamut_image_are_srgb():
    pixels = np.uint8([[[200, 80, 60], [200, 80, 60], [70, 150, 90]]])
    path = save_image(pixels, "wide.png", icc_profile=make_wide_gamut_profile())
    expected = read_srgb_pixels(path)[0, 1:]
    for colors in (ic.main_colors(path).colors, to_palette(path), ic.shared_palette([path])):
        assert compute_abs_difference(np.sort(colors[:, :3], 0), np.sort(expected, 0)).max() <= 1


def test_a_shared_palette_counts_the_pixels_of_all_inputs(cli):
    save_image(np.full((1, 3, 3), [255, 0, 0], np.uint8), "in/red.png")
    save_image(np.full((1, 1, 3), [0, 0, 255], np.uint8), "in/blue.png")
    save_image(make_photo(), "in/draft.png")
    arguments = ["palette", "in", "--shared-palette", "--exclude", "draft*"]
    (record,) = cli(*arguments, "-o", "out/", "--format", "hex", "--json").records
    assert [color["share"] for color in record["colors"]] == [0.75, 0.25]
    assert list_files("out") == ["shared.palette.hex"]
    assert Path(record["output"]).read_text() == "ff0000\n0000ff\n"
    assert "input" in cli(*arguments, "-f", "-o", "in/red.png", status=1).err


@pytest.mark.parametrize("function", [ic.main_colors, ic.shared_palette])
def test_progress_is_reported_and_can_cancel(function):
    images, reports = [make_photo(), make_photo(seed=1)], []
    function(images, 4, on_progress=lambda *report: reports.append(report))
    assert list(dict.fromkeys(reports))[-2:] == [("histogram", 0.5), ("palette", 0)]
    with pytest.raises(ZeroDivisionError):
        function(images, on_progress=lambda *_: 1 / 0)


def make_sprite(seed):
    """A mid-tone body on a transparent background, with one black and one white eye."""
    sprite = np.zeros((48, 48, 4), np.uint8)
    sprite[4:44, 4:44] = np.dstack([make_photo(40, 40, seed), np.full((40, 40), 255)])
    sprite[10:12, 10:12, :3], sprite[10:12, 30:32, :3] = 0, 255
    return sprite


@pytest.mark.parametrize("dither", [0, 1])
def test_a_shared_palette_keeps_the_darkest_and_lightest_details(dither):
    palette = ic.shared_palette([make_sprite(seed) for seed in range(4)], 16, dither=dither)
    opaque_colors = palette[palette[:, 3] == 255, :3]
    assert len(palette) == len(opaque_colors) + 1 == 16
    assert opaque_colors.max(axis=1).min() < 16
    assert opaque_colors.min(axis=1).max() > 240


def test_a_shared_palette_for_dithering_spans_a_wider_gamut():
    images = [make_photo(), make_photo(seed=1)]
    undithered, dithered = (ic.shared_palette(images, 6, dither=dither) for dither in (0, 1))
    assert np.ptp(dithered, axis=0).sum() > np.ptp(undithered, axis=0).sum()
