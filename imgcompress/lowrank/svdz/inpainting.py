"""Push-pull inpainting of the colors under transparent pixels, so that they cost few bits."""

import numpy as np

from ...numeric import Array


def inpaint_transparent(colors: Array, alpha: Array | None) -> Array:
    """H×W×C `colors`, with those at an alpha of 0 interpolated from the visible pixels."""
    if alpha is None or alpha.all():
        return colors
    is_visible = alpha[..., 0] > 0
    weights = is_visible.astype(np.float32)
    inpainted = colors.copy()
    for channel in np.moveaxis(inpainted, 2, 0):
        interpolated = _interpolate_push_pull(channel * weights, weights)
        if colors.dtype.kind != "f":
            interpolated = np.rint(interpolated)
        np.copyto(channel, interpolated, casting="unsafe", where=~is_visible)
    return inpainted


def _interpolate_push_pull(sums: Array, counts: Array) -> Array:
    """`sums / counts`. Where a count is 0, the bilinear upsampling of the next coarser level."""
    means = sums / np.maximum(counts, 1)
    if means.size == 1:
        return means
    coarse = _interpolate_push_pull(_sum_2x2_blocks(sums), _sum_2x2_blocks(counts))
    for axis in (0, 1):
        indices = np.arange(sums.shape[axis])
        nearest = coarse.take(indices // 2, axis)
        second_nearest = coarse.take((indices + 2 * (indices % 2) - 1) // 2, axis, mode="clip")
        coarse = 0.75 * nearest + 0.25 * second_nearest
    return np.where(counts > 0, means, coarse)


def _sum_2x2_blocks(values: Array) -> Array:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], 2), axis)
    return values
