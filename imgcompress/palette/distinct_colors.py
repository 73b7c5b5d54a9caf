"""Palette entries for distinct colors: markers, inks and eyes, which squared error would drop.

The most salient groups of lost colors get centers of their own, which k-means then does not move.
The constants were chosen on scanned notes, charts, sprites, and the PSNR of photos.
"""

from dataclasses import replace

import numpy as np

from ..metrics.hue import HUE_CHANGE_DISTANCE
from ..numeric import Array
from ..numeric.kmeans.bisecting import merge_clusters
from .clustering import ColorKMeans
from .histogram import Histogram
from .lost_colors import VISIBLE_DISTANCE, LostColors

# Giving up one of K centers raises the MSE by about this fraction over K.
_CENTER_COST = 1.3
# The fraction by which all groups together may raise the MSE.
_PHOTO_BUDGET = 0.012
_GRAPHIC_BUDGET = 0.15
# An outlier has at least this hue distance, times a power of the mean distance where that exceeds
# the mean of a scanned page. Its budget is larger by the cost of this many centers.
_MIN_OUTLIER_DISTANCE = 12
_MAX_OUTLIER_DISTANCE = 40
_PAGE_MEAN_DISTANCE = 1.1
_OUTLIER_EXPONENT = 1.7
_OUTLIER_CENTER_COUNT = 5
# In a photo that is at most this much MSE, and more beyond the distance of red from purple.
_MAX_OUTLIER_MSE = 4.2
_LARGE_DISTANCE = 30
_TINT_FACTOR = 0.33
_STRICT_TINT_FACTOR = 0.5
# Each pass merges other centers, which can lose another color.
_PASS_COUNT = 3
# A pass may raise the total hue loss by this factor at most.
_MAX_LOSS_RATIO = 1.05
# With more free centers than this, only a changed name is worth the time of another fit.
_MAX_SUBTLE_COLORS = 128
# If distinct colors need more than this fraction of the centers, K is too small to keep them all.
_MAX_STRICT_FRACTION = 0.7
# `has_lost_color` tests this many bins, with a margin for their difference from those of the fit.
_TEST_BIN_COUNT = 1200
_TEST_MARGIN = 1.15


def add_distinct_centers(
    histogram: Histogram, problem: ColorKMeans, centers: Array, is_strict: bool
) -> tuple[Array, int]:
    """Move some of `centers` to lost colors. `problem` holds the merged bins of `histogram`.

    Returns the centers, and the number of leading ones that must not move any more. If `is_strict`,
    no limit on the squared error applies to colors that have changed their name.
    """
    free_count = len(centers) - problem.fixed_count
    max_fixed_count = problem.fixed_count + (free_count - 1) // 2
    max_strict_count = problem.fixed_count + int(_MAX_STRICT_FRACTION * free_count)
    lost = LostColors(histogram, problem, centers)
    initial_mse = lost.mse
    # A search would pay for a large budget with more colors, and so with bytes.
    budget = _GRAPHIC_BUDGET if lost.is_graphic and not is_strict else _PHOTO_BUDGET
    for _ in range(_PASS_COUNT):
        max_count = max_fixed_count - problem.fixed_count
        added = _select_within_budget(lost, max_count, free_count, initial_mse, budget)
        if added and free_count > _MAX_SUBTLE_COLORS:
            problem, centers = _replace_centers(problem, centers, added)
            break
        # In a crowded palette, the merged centers can be more distinct than the added ones.
        while added:
            trial = _replace_centers(problem, centers, added)
            trial_lost = LostColors(histogram, *trial)
            if trial_lost.total_loss <= _MAX_LOSS_RATIO * lost.total_loss:
                (problem, centers), lost = trial, trial_lost
                break
            added = added[: len(added) // 2]
        if not added:
            break
    budgeted = centers, problem.fixed_count
    while is_strict:
        max_count = max_strict_count - problem.fixed_count
        added = _select_renamed(LostColors(histogram, problem, centers), max_count + 1)
        if not added:
            return centers, len(centers)
        if len(added) > max_count:
            break
        problem, centers = _replace_centers(problem, centers, added)
    return budgeted


def has_lost_color(histogram: Histogram, colors: Array) -> bool:
    """Whether a distinct color of `histogram` has another name in the K×4 palette `colors`."""
    problem = ColorKMeans.from_colors(histogram.tree.merge_bins(_TEST_BIN_COUNT))
    lost = LostColors(histogram, problem, histogram.model.to_points(colors, histogram.dimensions))
    groups = lost.find_groups(_TEST_MARGIN * HUE_CHANGE_DISTANCE, _STRICT_TINT_FACTOR)
    return len(groups.distances) > 0


def _select_within_budget(
    lost: LostColors, max_count: int, free_count: int, initial_mse: float, budget: float
) -> list[Array]:
    """Centers for up to `max_count` groups. Costs and `budget` are fractions of `initial_mse`."""
    centers: list[Array] = []
    total_cost = lost.mse / initial_mse - 1
    center_cost = _CENTER_COST / free_count
    min_distance = HUE_CHANGE_DISTANCE if free_count > _MAX_SUBTLE_COLORS else VISIBLE_DISTANCE
    relative_mean = max(lost.mean_distance / _PAGE_MEAN_DISTANCE, 1)
    outlier_distance = min(
        _MIN_OUTLIER_DISTANCE * relative_mean**_OUTLIER_EXPONENT,
        _LARGE_DISTANCE if lost.is_graphic else _MAX_OUTLIER_DISTANCE,
    )
    # If the budget cannot pay for a center, only outliers have a chance.
    required_distance = outlier_distance if 2 * budget < center_cost else min_distance
    while len(centers) < max_count and lost.has_group(required_distance):
        groups = lost.find_groups(min_distance, _TINT_FACTOR)
        costs = total_cost + center_cost - groups.mse_gains / initial_mse
        outlier_budgets = (
            (groups.distances >= outlier_distance) * _OUTLIER_CENTER_COUNT * center_cost
        )
        if not lost.is_graphic:
            max_mse = _MAX_OUTLIER_MSE * np.maximum(groups.distances / _LARGE_DISTANCE, 1) ** 2
            outlier_budgets = np.minimum(outlier_budgets, max_mse / initial_mse)
        saliencies = groups.weights * groups.distances**2 * (costs <= budget + outlier_budgets)
        if not saliencies.any():
            break
        total_cost = costs[saliencies.argmax()]
        centers.append(lost.create_center(groups.member_weights[saliencies.argmax()]))
    return centers


def _select_renamed(lost: LostColors, max_count: int) -> list[Array]:
    """Centers for up to `max_count` groups whose color name has changed."""
    centers: list[Array] = []
    while len(centers) < max_count:
        groups = lost.find_groups(HUE_CHANGE_DISTANCE, _STRICT_TINT_FACTOR)
        if not len(groups.distances):
            break
        saliencies = groups.weights * groups.distances**4
        centers.append(lost.create_center(groups.member_weights[saliencies.argmax()]))
    return centers


def _replace_centers(
    problem: ColorKMeans, centers: Array, added: list[Array]
) -> tuple[ColorKMeans, Array]:
    """Merge free centers to make room for the `added` ones, which are fixed."""
    centers = merge_clusters(problem, centers, len(centers) - len(added))
    centers = np.insert(centers, problem.fixed_count, added, axis=0)
    problem = replace(problem, fixed_count=problem.fixed_count + len(added))
    return problem, problem.run_lloyd(centers, 1 if len(centers) > _MAX_SUBTLE_COLORS else 2)
