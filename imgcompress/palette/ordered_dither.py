"""Ordered dithering for any palette, with a Bayer matrix or a blue-noise threshold matrix.

Each color becomes a mixture of entries in order of luma, and the threshold at a pixel selects one.
"""

from functools import cache

import numpy as np

from ..numeric import Array, parallel
from ._mixtures import refine_mixtures, select_entries
from .constraints import LOCKED, RemapConstraints
from .dither_settings import OPPONENT_AXES, DitherSettings
from .histogram import unpack_colors
from .perception import RGB_MODEL, compute_luma
from .presets import DitherMethod

_BAYER_BIT_COUNT = 3
_BLUE_NOISE_SIZE = 64
_BLUE_NOISE_SIGMA = 1.7
_ITERATION_COUNT = 24
# Noise weights for the opponent axes, which select the mixture of the closest entries. They clip
# this fraction of each ramp between two entries, so a display's few colors get the lower ones.
_NOISE_WEIGHTS = np.array([0.05, 0.025, 0.025, 0.1], np.float32)
_LIMITED_GAMUT_NOISE_FACTOR = 0.2
_MIXTURES_PER_BLOCK = 1 << 22


def dither_ordered(
    constraints: RemapConstraints,
    colors: Array,
    nearest_indices: Array,
    settings: DitherSettings,
    method: DitherMethod,
) -> Array:
    """H×W indices into the K×4 RGBA `colors`."""
    matrix = create_bayer_matrix() if method == "ordered" else create_blue_noise_matrix()
    order = np.argsort(compute_luma(colors), kind="stable").astype(np.uint8)
    centers = OPPONENT_AXES @ RGB_MODEL.to_centers(colors[order])
    noise_factor = _LIMITED_GAMUT_NOISE_FACTOR if settings.has_limited_gamut else 1
    noise_weights = _NOISE_WEIGHTS * noise_factor + (1 - settings.strength) / settings.strength
    height, width = nearest_indices.shape
    column_indices = np.arange(width) % len(matrix)
    indices = nearest_indices.copy()

    def dither_band(rows: slice) -> None:
        packed = constraints.pack_rows(rows)
        is_free = constraints.compute_activity_and_flags(rows)[1] & LOCKED == 0
        thresholds = matrix[np.arange(height)[rows, None] % len(matrix), column_indices][is_free]
        distinct, color_indices = np.unique(packed[is_free], return_inverse=True)
        points = RGB_MODEL.to_points(unpack_colors(distinct), 4) @ OPPONENT_AXES.T
        mixtures = np.zeros((len(points), len(colors)), np.float32)
        point_noise_weights = np.tile(noise_weights, (len(points), 1))
        refine_mixtures(points, centers, point_noise_weights, _ITERATION_COUNT, mixtures)
        indices[rows][is_free] = order[select_entries(mixtures, color_indices, thresholds)]

    band_height = _MIXTURES_PER_BLOCK // (max(len(colors), 16) * width)
    parallel.map_parallel(dither_band, parallel.split_range(height, band_height))
    return indices


def create_bayer_matrix() -> Array:
    """8×8 thresholds in 0..1 (Bayer, 1973)."""
    ranks = np.zeros((1, 1))
    for _ in range(_BAYER_BIT_COUNT):
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    return _to_thresholds(ranks)


@cache
def create_blue_noise_matrix() -> Array:
    """64×64 thresholds in 0..1 that tile, by void-and-cluster (Ulichney, 1993)."""
    size = _BLUE_NOISE_SIZE
    offsets = np.minimum(np.arange(size), size - np.arange(size))
    gaussian = np.exp(-(offsets**2) / (2 * _BLUE_NOISE_SIGMA**2))
    # Integer energies make the matrix the same on every machine.
    window = np.tile(np.rint(np.outer(gaussian, gaussian) * 2**30).astype(np.int64), (2, 2))
    # A dot's own energy exceeds that of any void, so one array ranks both clusters and voids.
    window[::size, ::size] += 2**40
    energy = np.zeros((size, size), np.int64)

    def add_dot(index: np.intp, sign: int) -> np.intp:
        row, column = divmod(index, size)
        energy[:] += sign * window[size - row :, size - column :][:size, :size]
        return index

    initial_count = size * size // 10
    for index in np.random.default_rng(0).permutation(size * size)[:initial_count]:
        add_dot(index, 1)
    for _ in range(size * size):
        if add_dot(energy.argmax(), -1) == add_dot(energy.argmin(), 1):
            break
    ranks, initial_energy = np.empty(size * size), energy.copy()
    for rank in reversed(range(initial_count)):
        ranks[add_dot(energy.argmax(), -1)] = rank
    energy[:] = initial_energy
    for rank in range(initial_count, size * size):
        ranks[add_dot(energy.argmin(), 1)] = rank
    return _to_thresholds(ranks.reshape(size, size))


def _to_thresholds(ranks: Array) -> Array:
    return ((ranks + 0.5) / ranks.size).astype(np.float32)
