"""Regenerate colors.png: `python -m results.make_colors`. It needs the pngquant program."""

from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import imgcompress as ic
from benchmarks.baselines import decode_pixels, run_pngquant
from imgcompress.reports.fonts import find_font_file

RESULTS_DIRECTORY = Path(__file__).parent
PHOTO_PATH = RESULTS_DIRECTORY.parent / "images" / "astronaut.png"
COLOR_COUNTS = (4, 8, 16)
PANEL_SIZE = 256
LABEL_HEIGHT = 24
GAP = 6


def main() -> None:
    with Image.open(PHOTO_PATH) as image:
        photo = image.convert("RGB").resize((PANEL_SIZE, PANEL_SIZE), Image.Resampling.LANCZOS)
    with TemporaryDirectory() as directory:
        photo.save(path := Path(directory, "photo.png"))
        rows = {
            "imgcompress": [ic.quantize(path, k, dither=1).to_array() for k in COLOR_COUNTS],
            "pngquant": [decode_pixels(run_pngquant(path, k, dither=True)) for k in COLOR_COUNTS],
        }
    column_step, row_step = PANEL_SIZE + GAP, PANEL_SIZE + LABEL_HEIGHT
    size = (len(COLOR_COUNTS) * column_step - GAP, len(rows) * row_step)
    figure = Image.new("RGB", size, "white")
    labels = Image.new("L", size)
    font = ImageFont.truetype(find_font_file(""), 14)
    for row, (name, panels) in enumerate(rows.items()):
        for column, (k, panel) in enumerate(zip(COLOR_COUNTS, panels, strict=True)):
            x, y = column * column_step, row * row_step
            ImageDraw.Draw(labels).text((x + 2, y + 5), f"{name}, {k} colors", 255, font)
            figure.paste(Image.fromarray(panel), (x, y + LABEL_HEIGHT))
    # With 16 levels of antialiasing, the whole figure fits one palette without loss.
    figure.paste("black", mask=labels.point(lambda value: value // 17 * 17))
    data = ic.quantize(figure, effort="best").to_bytes()
    assert np.array_equal(imagecodecs.png_decode(data), figure)
    (RESULTS_DIRECTORY / "colors.png").write_bytes(data)


if __name__ == "__main__":
    main()
