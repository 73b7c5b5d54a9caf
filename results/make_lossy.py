"""Regenerate lossy.jpg: `python -m results.make_lossy`."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import imgcompress as ic

RESULTS_DIRECTORY = Path(__file__).parent
PHOTO_PATH = RESULTS_DIRECTORY.parent / "images" / "astronaut.png"
CROP_BOXES = [(170, 70, 275, 175), (350, 20, 455, 125)]
ZOOM = 3
PANEL_SIZE = 105 * ZOOM
LABEL_HEIGHT = 30
GAP = 6
OPTION_SETS = {
    "--quality 70 --lossy 0": {"quality": 70, "lossy": 0},
    "--quality 80": {"quality": 80},
    "--quality 70": {"quality": 70},
}


def main() -> None:
    panels = {f"original, {PHOTO_PATH.stat().st_size // 1000} kB": Image.open(PHOTO_PATH)}
    for label, options in OPTION_SETS.items():
        result = ic.quantize(PHOTO_PATH, **options)
        panels[f"{label}, {len(result.to_bytes()) // 1000} kB"] = Image.fromarray(result.to_array())
    pitch = PANEL_SIZE + GAP
    size = len(panels) * pitch - GAP, LABEL_HEIGHT + len(CROP_BOXES) * pitch - GAP
    figure = Image.new("RGB", size, "white")
    for column, (label, image) in enumerate(panels.items()):
        ImageDraw.Draw(figure).text(
            (column * pitch + 2, 4), label, "black", ImageFont.load_default(18)
        )
        for row, box in enumerate(CROP_BOXES):
            crop = image.crop(box).resize((PANEL_SIZE, PANEL_SIZE), Image.Resampling.NEAREST)
            figure.paste(crop, (column * pitch, LABEL_HEIGHT + row * pitch))
    figure.save(RESULTS_DIRECTORY / "lossy.jpg", quality=90, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
