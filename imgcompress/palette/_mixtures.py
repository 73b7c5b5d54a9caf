"""Kernels for mixtures: the fractions in which a dither pattern uses the palette entries."""

import numpy as np

from ..numeric import Array
from ..numeric.jit import kernel, pack_cost_index, unpack_index
from .perception import MIN_OPAQUE

# The noise cost that keeps translucent entries out of the mixture for an opaque color.
_EXCLUDED_COST = np.float32(1e12)
# A step that lowers the cost by less than this squared error ends the iteration.
_TOLERANCE = 1e-3


@kernel
def refine_mixtures(
    points: Array, centers: Array, noise_weights: Array, iteration_count: int, mixtures: Array
) -> None:
    """Minimize |Σ wₖcₖ - p|² + Σ wₖ noise(cₖ - p) over the simplex, for each of N×4 `points`.

    `centers` is 4×K, and noise(d) sums d² by the N×4 `noise_weights`. The N×K `mixtures` hold w,
    and a row of zeros starts at the nearest center. Each pairwise Frank-Wolfe step moves weight
    from the worst entry in use to the entry with the largest gain under exact line search.
    """
    c0, c1, c2, c3 = centers[0], centers[1], centers[2], centers[3]
    color_count = len(c0)
    noise_costs, gradients = np.empty(color_count, np.float32), np.empty(color_count, np.float32)
    for index in range(len(points)):
        p0, p1, p2, p3 = points[index, 0], points[index, 1], points[index, 2], points[index, 3]
        n0, n1 = noise_weights[index, 0], noise_weights[index, 1]
        n2, n3 = noise_weights[index, 2], noise_weights[index, 3]
        weights = mixtures[index]
        min_alpha = MIN_OPAQUE if p3 > MIN_OPAQUE else np.float32(-1)
        nearest = np.int32(0x7FFFFFFF)
        r0 = r1 = r2 = r3 = total = np.float32(0)
        for k in range(color_count):
            a, b, c, d = c0[k] - p0, c1[k] - p1, c2[k] - p2, c3[k] - p3
            noise = n0 * a * a + n1 * b * b + n2 * c * c + n3 * d * d
            noise_costs[k] = noise = noise if c3[k] > min_alpha else _EXCLUDED_COST
            nearest = min(nearest, pack_cost_index(a * a + b * b + c * c + d * d + noise, k))
            weight = weights[k]
            r0, r1, r2, r3 = r0 + weight * a, r1 + weight * b, r2 + weight * c, r3 + weight * d
            total += weight
        if total == 0:
            k = unpack_index(nearest)
            weights[k] = 1
            r0, r1, r2, r3 = c0[k] - p0, c1[k] - p1, c2[k] - p2, c3[k] - p3
        for _ in range(iteration_count):
            worst = np.int32(0)
            for k in range(color_count):
                slope = (
                    r0 * (c0[k] - p0) + r1 * (c1[k] - p1) + r2 * (c2[k] - p2) + r3 * (c3[k] - p3)
                )
                gradients[k] = slope + slope + noise_costs[k]
                # The weighted mean of the gradients is not negative, so neither is their maximum.
                cost = max(gradients[k], 1e-20) if weights[k] > 0 else 0.0
                worst = max(worst, pack_cost_index(cost, k))
            source = unpack_index(worst)
            s0, s1, s2, s3 = c0[source], c1[source], c2[source], c3[source]
            max_step, source_gradient = weights[source], gradients[source]
            best = np.int32(0)
            for k in range(color_count):
                a, b, c, d = c0[k] - s0, c1[k] - s1, c2[k] - s2, c3[k] - s3
                descent = max(source_gradient - gradients[k], np.float32(0))
                curvature = a * a + b * b + c * c + d * d + np.float32(1e-6)
                best = max(best, pack_cost_index(descent * descent / curvature, k))
            k = unpack_index(best)
            a, b, c, d = c0[k] - s0, c1[k] - s1, c2[k] - s2, c3[k] - s3
            descent = source_gradient - gradients[k]
            curvature = a * a + b * b + c * c + d * d + np.float32(1e-6)
            if descent <= 0 or descent * descent < 4 * _TOLERANCE * curvature:
                break
            step = min(descent / (curvature + curvature), max_step)
            weights[source] -= step
            weights[k] += step
            r0, r1, r2, r3 = r0 + step * a, r1 + step * b, r2 + step * c, r3 + step * d


@kernel
def select_entries(mixtures: Array, mixture_indices: Array, thresholds: Array) -> Array:
    """For each pixel, the entry at which its mixture's cumulative weight reaches its threshold."""
    entries = np.empty(len(thresholds), np.uint8)
    for pixel in range(len(thresholds)):
        weights, remainder = mixtures[mixture_indices[pixel]], thresholds[pixel]
        k = 0
        while k < len(weights) - 1 and weights[k] < remainder:
            remainder -= weights[k]
            k += 1
        entries[pixel] = k
    return entries
