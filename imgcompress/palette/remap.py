"""The nearest-color remap."""

import numpy as np

from ..image.pixels import split_row_bands
from ..numeric import Array, parallel
from .clustering import ColorKMeans
from .histogram import MIN_OPAQUE_PACKED, Histogram, pack_colors, unpack_colors
from .perception import OPAQUE

# A color is gray, or saturated, if the range of its channels is under, or over, these values.
_MAX_GRAY_RANGE = 24
_MIN_SATURATED_RANGE = 64


def find_nearest_labels(histogram: Histogram, colors: Array) -> Array:
    """The index of the nearest of K×4 `colors` for each color of `histogram`."""
    dimensions = 4 if (colors[:, 3] < 255).any() else histogram.dimensions
    problem = ColorKMeans.from_colors(histogram)
    if dimensions > histogram.dimensions:
        problem.points = np.column_stack([problem.points, np.full(len(problem.points), OPAQUE)])
    labels = problem.assign_labels(histogram.model.to_points(colors, dimensions)).astype(np.uint8)
    # Float32 distances cannot separate near-equal entries, so exact matches are assigned directly.
    packed = pack_colors(colors[None])[0]
    bin_indices = np.minimum(np.searchsorted(histogram.packed_colors, packed), len(labels) - 1)
    exact_labels = np.flatnonzero(histogram.packed_colors[bin_indices] == packed)[::-1]
    labels[bin_indices[exact_labels]] = exact_labels
    return labels


def compute_mse(histogram: Histogram, colors: Array, labels: Array) -> float:
    """The mean squared error per channel of `labels` into `colors`, in the perceptual model."""
    centers = histogram.model.to_points(colors, histogram.dimensions)
    errors = ColorKMeans.from_colors(histogram).compute_errors(labels, centers)
    return float(np.average(errors, weights=histogram.counts)) / 3


def keep_grays_neutral(histogram: Histogram, colors: Array, labels: Array) -> Array:
    """Move the grays that `labels` gives a saturated entry to their nearest gray entry.

    In a palette of black, white and inks, an ink is nearer to mid-gray than black or white is.
    """
    entry_ranges = np.ptp(colors[:, :3], axis=1)
    gray_entries = np.flatnonzero((entry_ranges < _MAX_GRAY_RANGE) & (colors[:, 3] == 255))
    rgba = unpack_colors(histogram.packed_colors)
    is_gray = (np.ptp(rgba[:, :3], axis=1) < _MAX_GRAY_RANGE) & (rgba[:, 3] == 255)
    is_tinted = is_gray & (entry_ranges[labels] > _MIN_SATURATED_RANGE)
    if len(gray_entries) < 2 or not is_tinted.any():
        return labels
    gray_labels = gray_entries[find_nearest_labels(histogram, colors[gray_entries])]
    return np.where(is_tinted, gray_labels, labels).astype(labels.dtype)


def map_pixels_to_indices(pixels: Array, histogram: Histogram, labels: Array) -> Array:
    """H×W indices, from the label of each color in the `histogram` of `pixels`."""
    is_opaque = histogram.packed_colors >= MIN_OPAQUE_PACKED
    # Only the entries for the image's opaque colors are initialized, and only those are used.
    lookup_table = np.empty(1 << 24, np.uint8)
    lookup_table[histogram.packed_colors[is_opaque] & 0xFFFFFF] = labels[is_opaque]
    indices = np.empty(pixels.shape[:2], np.uint8)

    def map_band(rows: slice) -> None:
        packed = pack_colors(pixels[rows])
        lookup_table.take(packed & 0xFFFFFF, out=indices[rows], mode="clip")
        if not is_opaque[0]:
            is_translucent = packed < MIN_OPAQUE_PACKED
            bin_indices = np.searchsorted(histogram.packed_colors, packed[is_translucent])
            indices[rows][is_translucent] = labels[bin_indices]

    parallel.map_parallel(map_band, split_row_bands(pixels))
    return indices
