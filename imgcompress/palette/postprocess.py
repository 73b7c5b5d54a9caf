"""Post-processing of a fitted palette: unused entries, and the order that compresses best."""

import numpy as np

from ..image.pixels import apply_palette, split_row_bands
from ..numeric import Array
from .fit import Palette
from .histogram import Histogram, unpack_colors
from .perception import compute_luma
from .remap import find_nearest_labels


def reseed_unused_entries(histogram: Histogram, palette: Palette, k: int) -> tuple[Palette, Array]:
    """Move unused entries to the colors with the largest error. Returns the palette and labels.

    Rounding to 8 bits can make two centers equal, which leaves one of them unused.
    """
    colors, is_pinned = palette
    while True:
        labels = find_nearest_labels(histogram, colors)
        is_used = is_pinned | (np.bincount(labels, minlength=len(colors)) > 0)
        if is_used.sum() >= k or len(histogram.packed_colors) <= k:
            return Palette(colors, is_pinned), labels
        centers = histogram.model.to_points(colors, histogram.dimensions)
        errors = np.square(histogram.points - centers[labels]).sum(axis=1) * histogram.weights
        worst_indices = np.argsort(-errors, kind="stable")[: k - is_used.sum()]
        colors = np.vstack([colors[is_used], unpack_colors(histogram.packed_colors[worst_indices])])
        is_pinned = np.append(is_pinned[is_used], np.zeros(len(worst_indices), bool))


def sort_entries(palette: Palette, labels: Array) -> tuple[Palette, Array]:
    """Sort by alpha, which shortens tRNS, and then by luma, which suits the PNG filters."""
    order = np.lexsort((compute_luma(palette.colors), palette.colors[:, 3]))
    labels = np.argsort(order).astype(np.uint8).take(labels)
    return Palette(palette.colors[order], palette.is_pinned[order]), labels


def drop_unused_entries(palette: Palette, indices: Array) -> tuple[Array, Array]:
    """The colors that are pinned or in use, and the indices into them."""
    is_used = palette.is_pinned.copy()
    for rows in split_row_bands(indices):
        is_used |= np.bincount(indices[rows].ravel(), minlength=len(is_used)) > 0
    new_indices = (np.cumsum(is_used) - 1).astype(np.uint8)
    return palette.colors[is_used], apply_palette(new_indices[:, None], indices)[..., 0]
