"""The non-local low-rank filter, on each level of an image pyramid.

Later passes filter a blend of the noisy image and the estimate so far, as WNNM (Gu et al., 2014)
and LIChI (Herbreteau and Kervrann, 2023) do. Each level takes its low frequencies from the next
coarser one (Facciolo et al., 2017), which removes noise that is wider than a patch.
"""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from ..numeric import Array, parallel
from ..progress import report_progress
from .dct_thresholding import threshold_patches
from .grouping import run_pass
from .noise_model import NoiseModel
from .presets import DenoisePreset

# The shortest side on which a search window holds enough candidates.
MIN_SIDE = 20
_MAX_LEVEL_COUNT = 4
# For white and for low-pass noise: the sigma, in coarse pixels, of the Gaussian filter that selects
# what the coarser level supplies. A small one passes that level's ringing; a large one leaves
# correlated noise as streaks.
_CROSSOVER_RADII = (1.3, 0.5)


def denoise_planes(planes: Array, noise: NoiseModel, preset: DenoisePreset) -> Array:
    """Denoise `planes`, whose sides must be at least MIN_SIDE."""
    crossover_radii = np.interp(noise.nonflatness, (0, 1), _CROSSOVER_RADII)
    levels = [(planes, noise, preset.passes)]
    while len(levels) < _MAX_LEVEL_COUNT and min(planes.shape[1:]) >= 2 * MIN_SIDE:
        planes, noise = _downscale_planes(planes), noise.downscale()
        levels.append((planes, noise, preset.coarse_passes))
    total_work = sum(planes[0].size * (1 + len(passes)) for planes, _, passes in levels)
    completed_work = 0.0

    def add_progress(pixel_count: float) -> None:
        nonlocal completed_work
        completed_work += pixel_count
        report_progress("denoise", round(completed_work / total_work, 6))

    coarse_estimate = None
    for planes, noise, passes in reversed(levels):
        estimate = threshold_patches(planes, noise, preset.dct_stride, add_progress)
        for filter_pass in passes:
            run_pass(planes, estimate, noise, filter_pass, add_progress)
        if coarse_estimate is not None:
            _replace_low_frequencies(estimate, coarse_estimate, crossover_radii)
        coarse_estimate = estimate
    return estimate


def _downscale_planes(planes: Array) -> Array:
    return np.array(parallel.map_parallel(_downscale_plane, planes))


def _downscale_plane(plane: Array) -> Array:
    size = plane.shape[1] // 2, plane.shape[0] // 2
    return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS))


def _replace_low_frequencies(estimate: Array, coarse_estimate: Array, radii: Array) -> None:
    def update_channel(channel: int) -> None:
        plane = estimate[channel]
        difference = coarse_estimate[channel] - _downscale_plane(plane)
        difference = gaussian_filter(difference, radii[channel])
        plane += Image.fromarray(difference).resize(plane.shape[::-1], Image.Resampling.BICUBIC)

    parallel.map_parallel(update_channel, range(len(estimate)))
