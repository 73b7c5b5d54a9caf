"""A sample of an animation's pixels, to which one palette for all frames is fitted."""

import numpy as np

from ...image.frame_difference import find_colors, iterate_patches, unpack_pixels
from ...image.picture import Picture
from ...numeric import Array

# Tiles keep the neighbors from which a histogram finds flat areas and texture.
_TILE_SIZE = 8
_TILE_COUNT = 4096
_COLUMN_COUNT = 32
# One more row of the mosaic can list this many colors.
_MAX_LISTED_COLOR_COUNT = _COLUMN_COUNT * _TILE_SIZE
# The first frame's tiles are this much more likely to be drawn, since they may never change.
_FIRST_FRAME_WEIGHT = 8


def sample_changed_tiles(picture: Picture, seed: int) -> Array:
    """A mosaic, as H×W×4 pixels, of tiles drawn from those in which a frame changes.

    It has a transparent pixel if any frame has one, and every color if there are at most 256.
    """
    rng = np.random.default_rng(seed)
    tiles, keys = np.empty((0, _TILE_SIZE, _TILE_SIZE), np.uint32), np.empty(0)
    canvas, max_key, has_transparent_pixel = None, np.inf, False
    for rectangle, packed in iterate_patches(picture):
        if not rectangle.area:
            continue
        weight = _FIRST_FRAME_WEIGHT if canvas is None else 1
        canvas = ~packed if canvas is None else canvas
        is_changed = _split_tiles(rectangle.crop(canvas) != packed).any(axis=(2, 3))
        rectangle.crop(canvas)[:] = packed
        has_transparent_pixel = has_transparent_pixel or not packed.all()
        # The tiles with the lowest exponential keys are a weighted sample without replacement.
        new_keys = rng.exponential(1 / weight, is_changed.shape)
        is_drawn = is_changed & (new_keys < max_key)
        tiles = np.concatenate([tiles, _split_tiles(packed)[is_drawn]])
        keys = np.concatenate([keys, new_keys[is_drawn]])
        if len(keys) > _TILE_COUNT:
            order = np.argsort(keys)[:_TILE_COUNT]
            tiles, keys, max_key = tiles[order], keys[order], keys[order[-1]]
    # Repeating tiles fills the last row of the mosaic.
    tiles = np.resize(tiles, (-(-len(tiles) // _COLUMN_COUNT), _COLUMN_COUNT, *tiles.shape[1:]))
    mosaic = tiles.swapaxes(1, 2).reshape(-1, _COLUMN_COUNT * _TILE_SIZE)
    if len(colors := find_colors(picture, _MAX_LISTED_COLOR_COUNT)) > _MAX_LISTED_COLOR_COUNT:
        colors = np.zeros(int(has_transparent_pixel), np.uint32)
    if len(colors):
        mosaic = np.vstack([mosaic, np.resize(colors, mosaic.shape[1])])
    return unpack_pixels(mosaic)


def _split_tiles(array: Array) -> Array:
    """Rows × columns of tiles. The last row and column of `array` fill incomplete ones."""
    padded = np.pad(array, [(0, -length % _TILE_SIZE) for length in array.shape], mode="edge")
    return padded.reshape(len(padded) // _TILE_SIZE, _TILE_SIZE, -1, _TILE_SIZE).swapaxes(1, 2)
