"""Kernels for LZ77 reference trees: each literal, with all the pixels that copy from it."""

import numpy as np

from ...numeric import Array
from ...numeric.jit import nonallocating_kernel
from ..constraints import KEEPS_HUE, LOCKED, MUST_BE_OPAQUE
from ..perception import OPAQUE
from ._candidates import find_literal
from .layouts import CONSTRAINT_WEIGHT, RUN, Float32


@nonallocating_kernel
def propagate_weights(
    points: Array,
    block_weights: Array,
    distances: Array,
    width: int,
    match_decay: Float32,
    run_decay: Float32,
    trees: Array,
) -> None:
    """Fill the zeroed `trees` with the TREE of each pixel, as x264's macroblock tree does.

    A pixel passes `match_decay` or `run_decay` times its total weight to its source.
    """
    height = len(distances) // width
    for row_count in range(height):
        y = height - 1 - row_count
        for column_count in range(width):
            x = width - 1 - column_count
            pixel = y * width + x
            point, tree, block = points[pixel], trees[pixel], block_weights[y >> 1, x >> 1]
            # Until a pixel is visited, its tree holds weighted sums.
            luma, alpha = tree.luma + block.luma * point.luma, tree.alpha + block.luma * point.alpha
            red, blue = tree.red + block.chroma * point.red, tree.blue + block.chroma * point.blue
            luma_weight = tree.luma_weight + block.luma
            chroma_weight = tree.chroma_weight + block.chroma
            if distances[pixel]:
                source = trees[pixel - distances[pixel]]
                decay = run_decay if distances[pixel] == RUN else match_decay
                source.luma += decay * luma
                source.red += decay * red
                source.blue += decay * blue
                source.alpha += decay * alpha
                source.luma_weight += decay * luma_weight
                source.chroma_weight += decay * chroma_weight
            tree.luma, tree.alpha = luma / luma_weight, alpha / luma_weight
            tree.red, tree.blue = red / chroma_weight, blue / chroma_weight
            tree.luma_weight, tree.chroma_weight = luma_weight, chroma_weight


@nonallocating_kernel
def reassign_roots(
    trees: Array,
    flags: Array,
    distances: Array,
    features: Array,
    bits: Array,
    targets: Array,
    indices: Array,
    has_alpha: bool,
) -> None:
    """Give each tree the palette index that is best for all its pixels.

    The `flags` of each tree are combined at its root. `targets` is a work buffer.
    """
    for count in range(len(flags)):
        pixel = len(flags) - 1 - count
        flags[pixel - distances[pixel]] |= flags[pixel]
    target = targets[0]
    target.lowpass_weight = 0
    for pixel in range(len(flags)):
        if distances[pixel]:
            indices[pixel] = indices[pixel - distances[pixel]]
        elif not flags[pixel] & (LOCKED | KEEPS_HUE):
            tree = trees[pixel]
            target.red, target.blue, target.alpha = tree.red, tree.blue, tree.alpha
            target.luma_weight = target.alpha_weight = tree.luma_weight
            target.chroma_weight = tree.chroma_weight
            if flags[pixel] & MUST_BE_OPAQUE:
                target.alpha = OPAQUE
                target.alpha_weight = CONSTRAINT_WEIGHT * (np.float32(1) + tree.luma_weight)
            indices[pixel] = find_literal(target, tree.luma, features, bits, has_alpha)
