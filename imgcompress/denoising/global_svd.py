"""The textbook denoiser: one truncated SVD for each channel."""

import math

import numpy as np

from ..image.pixels import from_float255, to_float255
from ..numeric import Array, parallel
from ..numeric.svd import Factors, truncated_svd

_INITIAL_RANK = 64


def denoise(pixels: Array, sigma: float, rank: int | None, seed: int) -> tuple[Array, int]:
    """`pixels` at `rank`, or else at the rank that `sigma` implies; and the largest rank used."""
    clean, ranks = np.empty_like(pixels), []
    for channel in range(pixels.shape[2]):
        plane = to_float255(pixels[..., channel])
        factors = (
            truncated_svd(plane, rank, seed=seed)
            if rank
            else _truncate_at_threshold(plane, sigma, seed)
        )
        product = parallel.matmul(factors.left * factors.values, factors.right)
        clean[..., channel] = from_float255(product, pixels.dtype)
        ranks.append(len(factors.values))
    return clean, max(ranks)


def compute_optimal_threshold(height: int, width: int, sigma: float) -> float:
    """The MSE-optimal hard threshold for singular values (Gavish and Donoho, 2014)."""
    aspect = min(height, width) / max(height, width)
    squared = 2 * (aspect + 1) + 8 * aspect / (aspect + 1 + math.sqrt(aspect**2 + 14 * aspect + 1))
    return sigma * math.sqrt(squared * max(height, width))


def _truncate_at_threshold(plane: Array, sigma: float, seed: int) -> Factors:
    threshold, rank = compute_optimal_threshold(len(plane), plane.shape[1], sigma), _INITIAL_RANK
    while True:
        factors = truncated_svd(plane, rank, seed=seed)
        if factors.values[-1] < threshold or rank >= min(plane.shape):
            return factors.truncate(max(int((factors.values >= threshold).sum()), 1))
        rank *= 4
