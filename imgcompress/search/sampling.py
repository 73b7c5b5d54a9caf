"""A small sample of a large picture, on which a search can locate its parameter."""

import math
from dataclasses import replace

import numpy as np

from ..image.metadata import Source
from ..image.picture import Picture
from ..numeric import Array

# Tile origins and sides are multiples of this, which preserves the block grid of JPEG input and
# the pyramid of SSIMULACRA2.
_ALIGNMENT = 32
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def sample_tiles(picture: Picture, pixel_count: int, tile_size: int = 128) -> Picture:
    """A mosaic of about `pixel_count` pixels, from tiles that cover a still `picture` evenly.

    A picture that is less than twice that size, or is smaller than a tile, is returned as it is.
    """
    if picture.pixel_count < 2 * pixel_count or min(picture.width, picture.height) < tile_size:
        return picture
    tile_count = max(pixel_count // tile_size**2, 4)
    # A wide mosaic has few pixels at its left and right borders, where SSIMULACRA2 masks errors.
    row_count = max(math.isqrt(tile_count // 4), 2)
    column_count = tile_count // row_count
    tile_count = row_count * column_count
    # A Fibonacci lattice stratifies the tiles along both axes.
    ordinals = np.arange(tile_count) + 0.5
    tops = _to_origins(ordinals / tile_count, picture.height, tile_size)
    lefts = _to_origins(ordinals * _GOLDEN_RATIO % 1, picture.width, tile_size)
    tiles = [
        picture.samples[top : top + tile_size, left : left + tile_size]
        for top, left in zip(tops, lefts, strict=True)
    ]
    rows = [
        np.hstack(tiles[start : start + column_count])
        for start in range(0, tile_count, column_count)
    ]
    return replace(picture, samples=np.vstack(rows), source=Source())


def _to_origins(fractions: Array, length: int, tile_size: int) -> list[int]:
    position_count = (length - tile_size) // _ALIGNMENT + 1
    return ((fractions * position_count).astype(int) * _ALIGNMENT).tolist()
