"""Regenerate grid.jpg and curves.png: `python -m results.make_sweep`."""

from pathlib import Path

import imgcompress as ic

RESULTS_DIRECTORY = Path(__file__).parent
PHOTO_PATH = RESULTS_DIRECTORY.parent / "images" / "coffee.png"
GRID_WIDTH = 1600


def main() -> None:
    grid = ic.sweep(PHOTO_PATH, k=[4, 16, 64, 256]).grid(columns=5)
    grid.thumbnail((GRID_WIDTH, grid.height))
    grid.save(RESULTS_DIRECTORY / "grid.jpg", quality=80, optimize=True, progressive=True)
    curves = ic.sweep(PHOTO_PATH, lossy=[0, 50], codecs=True).curves()
    ic.quantize(curves, 128).save(RESULTS_DIRECTORY / "curves.png", force=True)


if __name__ == "__main__":
    main()
