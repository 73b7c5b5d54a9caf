"""Gamut mapping onto the convex hull of a palette: the colors that its dither patterns can show."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageFilter

from ..numeric import Array
from ._mixtures import refine_mixtures
from .perception import PerceptualModel

# Grid points on each axis of the lookup table. Interpolation errs by at most 2 code values.
_GRID_SIZE = 33
_ITERATION_COUNT = 40


def create_gamut_table(colors: Array) -> ImageFilter.Color3DLUT:
    """A table from each RGB color to the nearest mixture of the most opaque of K×4 `colors`."""
    return _create_table(colors[colors[:, 3] == colors[:, 3].max(), :3].tobytes())


def map_to_gamut(rgba: Array, table: ImageFilter.Color3DLUT) -> Array:
    """H×W×4 pixels, with their alpha unchanged."""
    return np.array(Image.fromarray(rgba).filter(table))


@lru_cache(maxsize=4)
def _create_table(rgb_bytes: bytes) -> ImageFilter.Color3DLUT:
    """Cached, since a batch or an animation maps many images to one palette."""
    rgb = np.frombuffer(rgb_bytes, np.uint8).reshape(-1, 3)
    # Red changes fastest in Pillow's tables.
    grid = np.indices((_GRID_SIZE,) * 3).reshape(3, -1)[::-1].T * (255 / (_GRID_SIZE - 1))
    model = PerceptualModel()
    points, centers = (
        model.to_points(np.column_stack([colors, np.full(len(colors), 255)]), 4)
        for colors in (grid, rgb)
    )
    mixtures = np.zeros((len(points), len(rgb)), np.float32)
    noise_weights = np.zeros(points.shape, np.float32)
    refine_mixtures(points.copy(), centers.T.copy(), noise_weights, _ITERATION_COUNT, mixtures)
    table = np.einsum("nk,kc->nc", mixtures, rgb / np.float32(255))
    return ImageFilter.Color3DLUT(_GRID_SIZE, table)
