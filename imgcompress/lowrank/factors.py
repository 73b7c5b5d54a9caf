"""Rank-K factors of each color channel, and the reconstruction of pixels from them."""

import numpy as np
from numpy.typing import DTypeLike

from ..image.pixels import from_float255, split_row_bands, to_float255
from ..numeric import Array, parallel
from ..numeric.svd import Factors, truncated_svd
from ..progress import track_progress
from .presets import SvdPreset


def factorize(colors: Array, rank: int, preset: SvdPreset, seed: int = 0) -> list[Factors]:
    """The leading factors of each channel of H×W×C `colors`, on the 0..255 scale."""
    plane = np.empty(colors.shape[:2], np.float32)

    def factorize_channel(channel: Array) -> Factors:
        parallel.map_parallel(
            lambda rows: np.copyto(plane[rows], to_float255(channel[rows])), split_row_bands(plane)
        )
        return truncated_svd(plane, rank, tolerance=preset.tolerance, seed=seed)

    channels = np.moveaxis(colors, 2, 0)
    return list(track_progress(map(factorize_channel, channels), len(channels), "factorize"))


def reconstruct_colors(channels: list[Factors], dtype: DTypeLike) -> Array:
    """H×W×C pixels: the product of each channel's factors, clipped and rounded."""
    height, width = len(channels[0].left), channels[0].right.shape[1]
    colors = np.empty((height, width, len(channels)), dtype)
    factor_pairs = [
        (left * values, np.ascontiguousarray(right)) for left, values, right in channels
    ]

    def reconstruct_band(rows: slice) -> None:
        for channel, (left, right) in enumerate(factor_pairs):
            colors[rows, :, channel] = from_float255(left[rows] @ right, dtype)

    parallel.map_parallel(reconstruct_band, split_row_bands(colors))
    return colors
