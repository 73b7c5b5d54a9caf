"""A palette fitted for dithering.

K-means centers lie inside the image's gamut, so no dither pattern reaches its extreme colors. Here
each histogram bin is rendered as a mixture of entries. Its cost is the error of the mixture's mean
(tone) plus a fraction of the error of each pixel (noise). Mixtures and entries are optimized in
turn, the entries by least squares.

The constants were chosen for SSIMULACRA2 and for blurred PSNR on photos, at 8 to 32 colors.
"""

import numpy as np

from ..metrics.hue import find_compatible_entries
from ..numeric import Array, parallel
from ..progress import poll_progress
from ._mixtures import refine_mixtures
from .dither_settings import OPPONENT_AXES, DitherSettings
from .fit import Palette
from .histogram import Histogram, unpack_colors
from .perception import MID_GRAY, MIN_OPAQUE, OPAQUE, RGB_MODEL, round_colors
from .presets import PalettePreset

_BIN_COUNT = 2000
_MIXTURE_STEP_COUNT = 2
# A rare entry has less than this fraction of the pixels. They count as the target fraction.
_RARE_FRACTION = 0.004
_RARE_TARGET_FRACTION = 0.02
_MAX_RARE_FACTOR = 100
# Heavy-ball acceleration of the alternation, which alone converges slowly.
_STEP_SIZE = 1.2
_MOMENTUM = 0.75
# A bin's weight is a power of its pixel count, so that small objects keep their hue.
_COUNT_EXPONENT = 0.7
_SMOOTHNESS_EXPONENT = 0.3
# Noise weights for the opponent axes. That of luma is a range over `linearity`.
_LUMA_NOISE_WEIGHTS = (0.05, 0.14)
_CHROMA_NOISE_WEIGHT = 0.04
# The additional noise weight of translucent colors and of text, and that at half strength.
_TRANSLUCENT_NOISE_WEIGHT = 0.3
_TEXT_NOISE_WEIGHT = 0.5
_HALF_STRENGTH_NOISE_WEIGHT = 0.3
# At full linearity: the transfer function in which colors mix, the exponent that compensates dark
# colors for its slope, and the exponent that raises the weight of the noisiest bins.
_MIXING_GAMMA = 1.6
_MIXING_OFFSET = 10
_DARK_EXPONENT = 1.5
_DARK_OFFSET = 30
_NOISE_EXPONENT = 0.6

_INVERSE_AXES = np.linalg.inv(OPPONENT_AXES)


def fit_for_dither(
    histogram: Histogram,
    palette: Palette,
    labels: Array,
    settings: DitherSettings,
    preset: PalettePreset,
) -> Palette:
    """Move the entries of a k-means `palette`. `labels` are its entries for `histogram`."""
    colors, is_frozen = _snap_to_solid_colors(histogram, palette, labels)
    code_values = np.arange(256.0)
    curve = (code_values + _MIXING_OFFSET) ** (1 + (_MIXING_GAMMA - 1) * settings.linearity)
    curve = np.interp(curve, curve[[0, -1]], (0, 255))

    def to_points(rgba: Array) -> Array:
        mixing_colors = np.column_stack([np.interp(rgba[:, :3], code_values, curve), rgba[:, 3]])
        return RGB_MODEL.to_points(mixing_colors, 4) @ OPPONENT_AXES.T

    bins = histogram.tree.merge_bins(_BIN_COUNT)
    bin_colors = histogram.model.to_float_colors(bins.points)
    counts = histogram.tree.sum_by_bin(bins, histogram.counts)
    smoothness = histogram.tree.sum_by_bin(bins, histogram.smooth_counts) / counts
    count_factors = _compute_count_factors(histogram, colors, labels).take(labels)
    counts = histogram.tree.sum_by_bin(bins, histogram.counts * count_factors)
    problem = _MixtureProblem(to_points(bin_colors), bin_colors, counts, smoothness, settings)
    if histogram.has_solid_fills:
        problem.noise_weights += _TEXT_NOISE_WEIGHT * (1 - smoothness[:, None])
    iteration_count = round(preset.dither_iteration_count * (1 + settings.intensity) / 2)
    with parallel.serial_blas:
        centers = problem.optimize_centers(to_points(colors), is_frozen, iteration_count)
    fitted = RGB_MODEL.to_float_colors(centers @ _INVERSE_AXES.T)
    fitted[:, :3] = np.interp(fitted[:, :3], curve, code_values)
    fitted = np.where(is_frozen[:, None], colors, round_colors(fitted))
    return Palette(fitted, palette.is_pinned)


def _compute_count_factors(histogram: Histogram, colors: Array, labels: Array) -> Array:
    """For each entry: above 1 for a distinct color with few pixels, which the fit would give up."""
    entry_counts = np.bincount(labels, histogram.counts, len(colors))
    is_rare = entry_counts < _RARE_FRACTION * entry_counts.sum()
    is_rare &= ~find_compatible_entries(colors)[:, ~is_rare].any(axis=1)
    factors = _RARE_TARGET_FRACTION * entry_counts.sum() / np.maximum(entry_counts, 1)
    return np.where(is_rare, np.minimum(factors, _MAX_RARE_FACTOR), 1)


def _snap_to_solid_colors(histogram: Histogram, palette: Palette, labels: Array) -> Palette:
    """Pin each entry that mostly represents one solid color to that color."""
    colors, is_pinned = palette.colors.copy(), palette.is_pinned.copy()
    if histogram.is_synthetic:
        entry_counts = np.bincount(labels, histogram.counts)
        is_dominant = 2 * histogram.counts > entry_counts[labels]
        solids = np.flatnonzero(histogram.is_solid & is_dominant & ~is_pinned[labels])
        colors[labels[solids]] = unpack_colors(histogram.packed_colors[solids])
        is_pinned[labels[solids]] = True
    return Palette(colors, is_pinned)


class _MixtureProblem:
    """N×4 `points` on the opponent axes, with their RGBA `colors`, pixel counts and smoothness."""

    def __init__(
        self,
        points: Array,
        colors: Array,
        counts: Array,
        smoothness: Array,
        settings: DitherSettings,
    ) -> None:
        linearity = settings.linearity
        self._points = points
        self._noise_exponent = _NOISE_EXPONENT * linearity
        smoothness = smoothness / np.average(smoothness, weights=counts)
        dark_weights = (colors[:, :3].mean(axis=1) + _DARK_OFFSET) ** (-_DARK_EXPONENT * linearity)
        weights = counts**_COUNT_EXPONENT * smoothness**_SMOOTHNESS_EXPONENT * dark_weights
        self._weights = (weights / weights.sum()).astype(np.float32)
        self._noise_visibility = smoothness * dark_weights
        self._luma_noise_weights = smoothness * np.interp(linearity, (0, 1), _LUMA_NOISE_WEIGHTS)
        self.noise_weights = np.zeros(points.shape, np.float32)
        self.noise_weights[:, 1:] = _CHROMA_NOISE_WEIGHT
        self.noise_weights[points[:, 3] < MIN_OPAQUE] += _TRANSLUCENT_NOISE_WEIGHT
        amount = settings.strength * settings.intensity
        self.noise_weights += _HALF_STRENGTH_NOISE_WEIGHT * (1 - amount) / amount

    def optimize_centers(self, centers: Array, is_frozen: Array, iteration_count: int) -> Array:
        """The K×4 centers after `iteration_count` alternations. Opaque centers stay opaque."""
        is_fixed = np.repeat(is_frozen[:, None], 4, axis=1)
        is_fixed[:, 3] |= centers[:, 3] > MIN_OPAQUE
        mixtures = np.zeros((len(self._points), len(centers)), np.float32)
        noise_weights, previous = self.noise_weights.copy(), centers
        noise_factors = np.ones(len(self._points))
        for iteration in range(iteration_count):
            poll_progress()
            noise_weights[:, 0] = (
                self.noise_weights[:, 0] + noise_factors * self._luma_noise_weights
            )
            refine_mixtures(
                self._points, centers.T.copy(), noise_weights, _MIXTURE_STEP_COUNT, mixtures
            )
            noise_factors = (noise_factors + self._compute_noise_factors(mixtures, centers)) / 2
            updated = self._solve_centers(mixtures, noise_weights, centers, is_fixed)
            if iteration < iteration_count - 2:
                updated = (
                    centers + _STEP_SIZE * (updated - centers) + _MOMENTUM * (centers - previous)
                )
            previous, centers = centers, np.where(is_fixed, centers, _clip_to_gamut(updated))
        return centers

    def _compute_noise_factors(self, mixtures: Array, centers: Array) -> Array:
        """Factors with mean 1 that grow with a bin's luma noise, as in a norm of higher order."""
        luma, center_luma = self._points[:, 0], centers[:, 0]
        mean, mean_square = (mixtures @ np.column_stack([center_luma, center_luma**2])).T
        noise = np.maximum(mean_square - 2 * mean * luma + luma**2, 0.1) * self._noise_visibility
        factors = (noise / (self._weights @ noise) + 0.3) ** self._noise_exponent
        return factors / (self._weights @ factors)

    def _solve_centers(
        self, mixtures: Array, noise_weights: Array, centers: Array, is_fixed: Array
    ) -> Array:
        """The least-squares centers for `mixtures`, from one K×K system for each axis."""
        weighted = mixtures.T * self._weights
        # A prior at the present value holds fixed coordinates, and those of unused entries.
        priors = np.where(is_fixed, 1e6, 1e-7)
        diagonals = weighted @ noise_weights + priors
        sums = weighted @ (self._points * (1 + noise_weights)) + priors * centers
        matrices = weighted @ mixtures + diagonals.T[:, None] * np.eye(len(centers))
        return np.linalg.solve(matrices, sums.T[..., None])[..., 0].T.astype(np.float32)


def _clip_to_gamut(centers: Array) -> Array:
    premultiplied = centers @ _INVERSE_AXES.T
    # A translucent entry stays translucent and visible.
    alpha = np.clip(premultiplied[:, 3:], OPAQUE / 255, OPAQUE * 254 / 255)
    bounds = MID_GRAY * np.where(premultiplied[:, 3:] > MIN_OPAQUE, 1, alpha / OPAQUE)
    clipped = np.hstack([np.clip(premultiplied[:, :3], -bounds, bounds), alpha])
    return (clipped @ OPPONENT_AXES.T).astype(np.float32)
