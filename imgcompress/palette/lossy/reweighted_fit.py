"""A second palette fit that favors the colors where SSIMULACRA2 finds the most error."""

from dataclasses import replace

import numpy as np

from ...image.pixels import apply_palette
from ...numeric import Array
from ..quantizer import FittedPalette

# The colors of an entry are weighted by its relative error, within these limits, to this power.
# From 0.5 on, the fit moves too many entries, and the score often falls.
_RELATIVE_ERROR_RANGE = (0.3, 30)
_REWEIGHTING_EXPONENT = 0.3


def refit_by_error_map(fitted: FittedPalette) -> FittedPalette:
    """The better of `fitted` and a reweighted fit.

    In a large photo, k-means gives most entries to the largest areas, while the score's 4-norms
    are set by small, smooth ones, such as a horizon.
    """
    from ...metrics.ssimulacra2 import ERROR_MAP_BLOCK_SIZE, Ssimulacra2Scorer

    quantizer, color_count = fitted.quantizer, len(fitted.palette.colors)
    scorer = Ssimulacra2Scorer(quantizer.pixels)

    def compute_errors(palette: FittedPalette) -> Array:
        pixels = apply_palette(palette.palette.colors, palette.nearest_indices)
        return scorer.compute_error_map(pixels).ravel()

    errors = compute_errors(fitted)
    if not errors.any():
        return fitted
    indices = fitted.nearest_indices[::ERROR_MAP_BLOCK_SIZE, ::ERROR_MAP_BLOCK_SIZE].ravel()
    block_counts = np.bincount(indices, minlength=color_count)
    # One block of average error is the prior of each entry.
    relative_errors = (np.bincount(indices, errors / errors.mean(), color_count) + 1) / (
        block_counts + 1
    )
    factors = np.clip(relative_errors, *_RELATIVE_ERROR_RANGE) ** _REWEIGHTING_EXPONENT
    histogram = quantizer.histogram
    weights = histogram.weights * factors.take(fitted.labels)
    weights *= histogram.weights.sum() / weights.sum()
    reweighted_quantizer = replace(quantizer)
    reweighted_quantizer.histogram = replace(histogram, weights=weights)
    refitted = reweighted_quantizer.fit(quantizer.max_colors)
    return refitted if compute_errors(refitted).sum() < errors.sum() else fitted
