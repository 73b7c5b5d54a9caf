"""Palette fitting: weighted k-means on the histogram, around the pinned colors."""

from typing import NamedTuple

import numpy as np

from ..errors import ImgcompressError
from ..numeric import Array
from ..numeric.kmeans.bisecting import bisect_clusters, merge_clusters, refine_split_merge
from .clustering import ColorKMeans
from .distinct_colors import add_distinct_centers
from .histogram import MIN_OPAQUE_PACKED, TRANSPARENT_PACKED, Histogram, unpack_colors
from .presets import PalettePreset

# Over-relaxed Lloyd iterations converge in about half as many steps.
_RELAXATION_FACTOR = 1.7
# Up to this color count, local optima differ most and restarts are cheap.
_SMALL_COLOR_COUNT = 32
# Bisecting makes this fraction of extra centers, and merging them avoids its worst local optima.
_SURPLUS_FRACTION = 0.4
# Above this color count, local optima differ too little to repay a round of splits and merges.
_LARGE_COLOR_COUNT = 128


class Palette(NamedTuple):
    """K×4 RGBA `colors`. An entry that `is_pinned` never moves, and its pixels never change."""

    colors: Array
    is_pinned: Array


def get_min_color_count(histogram: Histogram, packed_pinned: Array) -> int:
    """The smallest K that holds the pinned colors, full transparency and one visible color."""
    required = _get_required_colors(histogram, packed_pinned)
    max_packed = histogram.packed_colors[-1]
    if max_packed >= MIN_OPAQUE_PACKED:
        has_visible_entry = (required >= MIN_OPAQUE_PACKED).any()
    else:
        has_visible_entry = (required != TRANSPARENT_PACKED).any()
    return len(required) + int(max_packed != TRANSPARENT_PACKED and not has_visible_entry)


def select_colors(
    histogram: Histogram,
    k: int,
    preset: PalettePreset,
    packed_pinned: Array,
    seed: int,
    is_strict: bool,
) -> Palette:
    """At most `k` colors for `histogram`, which include `packed_pinned`.

    If `is_strict`, distinct colors get entries whatever the cost in squared error.
    """
    if k < (min_count := get_min_color_count(histogram, packed_pinned)):
        cause = "`keep_color` and the image" if len(packed_pinned) else "transparent images"
        raise ImgcompressError(f"colors={k} is too few: {cause} need at least {min_count}")
    required = _get_required_colors(histogram, packed_pinned)
    backgrounds = _exclude_colors(histogram.find_background_colors(), required)
    pinned = np.concatenate([required, backgrounds[: min(k - min_count, k // 2)]])
    remaining = _exclude_colors(histogram.packed_colors, pinned)
    if len(pinned) + len(remaining) <= k:
        free_colors = unpack_colors(remaining)
    elif len(pinned) == k:
        free_colors = unpack_colors(remaining[:0])
    else:
        free_colors = _fit_free_colors(histogram, k, preset, pinned, seed, is_strict)
    colors = np.vstack([unpack_colors(pinned), free_colors])
    return Palette(colors, np.arange(len(colors)) < len(pinned))


def _exclude_colors(packed_colors: Array, excluded: Array) -> Array:
    # np.isin would import numpy.ma, which takes longer than fitting a small palette.
    return packed_colors[(packed_colors != excluded[:, None]).all(axis=0)]


def _get_required_colors(histogram: Histogram, packed_pinned: Array) -> Array:
    transparent = histogram.packed_colors[:1][histogram.packed_colors[:1] == TRANSPARENT_PACKED]
    return np.array(sorted({*transparent, *packed_pinned}), np.uint32)


def _fit_free_colors(
    histogram: Histogram,
    k: int,
    preset: PalettePreset,
    packed_pinned: Array,
    seed: int,
    is_strict: bool,
) -> Array:
    """The RGBA colors of the entries that are not pinned."""
    fixed_centers = histogram.model.to_points(unpack_colors(packed_pinned), histogram.dimensions)
    fixed_count = len(fixed_centers)
    bins = histogram.tree.merge_bins(max(preset.bins_per_color * k, preset.min_bin_count))
    coarse = ColorKMeans.from_colors(bins, fixed_count)
    is_small = k <= _SMALL_COLOR_COUNT

    def refine_centers(initial_centers: Array) -> Array:
        iteration_count = preset.iteration_count
        centers = coarse.run_lloyd(
            initial_centers, iteration_count, relaxation_factor=_RELAXATION_FACTOR
        )
        round_count = preset.split_merge_count * (2 if is_small else 1)
        round_count = max(round_count - (k > _LARGE_COLOR_COUNT), 0)
        return refine_split_merge(coarse, centers, round_count, iteration_count, _RELAXATION_FACTOR)

    surplus_count = round(_SURPLUS_FRACTION * (k - fixed_count - 1))
    centers = _init_bisecting(coarse, fixed_centers, k + surplus_count)
    centers = refine_centers(merge_clusters(coarse, centers, k))
    for restart in range(preset.restart_count if is_small and not coarse.first_opaque else 0):
        rng = np.random.default_rng([seed, restart])
        free_centers = coarse.init_kmeans_plusplus(k - fixed_count, rng)
        candidate = refine_centers(np.vstack([fixed_centers, free_centers]))
        centers = min(centers, candidate, key=coarse.compute_inertia)
    frozen_count = fixed_count
    if preset.adds_distinct_colors:
        centers, frozen_count = add_distinct_centers(histogram, coarse, centers, is_strict)
    exact = ColorKMeans.from_colors(histogram, frozen_count)
    centers = exact.run_lloyd(
        centers, preset.exact_iteration_count, relaxation_factor=_RELAXATION_FACTOR
    )
    return histogram.model.to_colors(centers[fixed_count:])


def _init_bisecting(problem: ColorKMeans, fixed_centers: Array, k: int) -> Array:
    """Initial centers from principal-axis splits. The first split separates opaque points."""
    free_count = k - len(fixed_centers)
    labels = np.zeros(len(problem.points), np.intp)
    if free_count > 1 and problem.first_opaque:
        labels[problem.first_opaque :] = 1
    labels = bisect_clusters(problem.points, problem.weights, labels, free_count)
    free_centers = np.zeros((labels.max() + 1, fixed_centers.shape[1]), np.float32)
    return problem.update_centers(
        labels + len(fixed_centers), np.vstack([fixed_centers, free_centers])
    )
