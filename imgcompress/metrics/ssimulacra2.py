"""SSIMULACRA2 2.1 (Jon Sneyers, Cloudinary, 2023), a perceptual score. Importing this loads Numba.

Both images are converted to the XYB color space at six scales. Each plane gives three error maps
(SSIM, added edges and lost edges), each map a 1-norm and a 4-norm, and the weighted sum of those
108 norms is mapped to a score: 100 is identical, 90 visually lossless, 70 good, and there is no
lower bound.

The blur, its borders and the scale count of small images are those of the Python `ssimulacra2`
package. libjxl's tool uses a recursive Gaussian, and omits scales only below 113 pixels.
"""

from typing import NamedTuple

import numpy as np

from ..errors import ImgcompressError
from ..image.pixels import has_transparency
from ..numeric import Array
from . import _ssimulacra2_kernels as kernels
from ._ssimulacra2_pyramid import (
    B,
    Pyramid,
    X,
    Y,
    build_pyramid,
    map_strips,
    scale_length,
    split_into_strips,
)

ERROR_MAP_BLOCK_SIZE = 8

_BLOCK_SHIFT = ERROR_MAP_BLOCK_SIZE.bit_length() - 1

# The published weights by (scale, channel): the 1-norms of the SSIM, artifact and detail-loss
# maps, then their 4-norms. Planes whose weights are all under 0.003 are omitted.
_PLANE_WEIGHTS: dict[tuple[int, int], tuple[float, ...]] = {
    (0, Y): (0.0, 0.0, 0.0, 7.4668903, 0.0, 17.445834),
    (1, X): (0.0, 0.00043711557, 0.0, 1.1041726, 0.00066284834, 0.00015231633),
    (1, Y): (0.00062356016, 0.0, 0.0, 6.6836781, 0.00037724408, 1.0278899),
    (2, X): (0.0, 0.0016406437, 0.0, 1.8422456, 11.441173, 0.0),
    (2, Y): (225.20515, 0.0, 0.0, 19.213238, 0.0011401525, 0.0012377556),
    (3, X): (0.00079891094, 0.00017681644, 0.0, 1.8787595, 10.94907, 0.0),
    (3, Y): (176.39318, 0.0, 0.0, 24.43301, 0.28520803, 0.00044854369),
    (3, B): (0.0020827006, 0.0, 0.0, 8.8269828, 23.192433, 0.0),
    (4, X): (0.0007289347, 0.96779371, 0.0, 0.00014003424, 0.9981767, 0.00031949756),
    (4, Y): (0.0, 0.0, 0.0, 34.779063, 44.835625, 0.0),
    (4, B): (95.10805, 0.9863978, 0.98343828, 0.0012286405, 171.26673, 0.98078589),
}
_SCALE_COUNT = 6
_MIN_SCALE_COUNT = 3
_MIN_SCALE_SIDE = 8
_NORM_COUNT = 6
# Shifted weights can miss a large, uniform change of brightness. The distance from 100 is therefore
# at least this fraction of the one with unshifted weights, which ordinary distortions exceed.
_MIN_DEFICIT_RATIO = 0.6

# The published map from the weighted sum to the score; coefficients by descending power.
_ERROR_GAIN = 0.9562382616834844
_ERROR_POLYNOMIAL = (6.248496625763138e-05, -0.020884521182843837, 2.326765642916932, 0.0)
_ERROR_EXPONENT = 0.6276336467831387

# The sRGB gray values behind a transparent image.
_BACKGROUNDS = (0.1, 0.9)


class _Statistics(NamedTuple):
    """The sums behind a score.

    `sums` is backgrounds × planes × 6: the three error maps, then their fourth powers. `weights`
    is planes × 6, and `pixel_counts` has the size of each plane.
    """

    sums: Array
    pixel_counts: Array
    weights: Array


def _score_statistics(statistics: _Statistics) -> float:
    """The score for `statistics`, over the background that gives the lower one."""
    weighted_sum = _compute_weighted_norms(statistics).sum(axis=(1, 2)).max()
    error = np.polyval(_ERROR_POLYNOMIAL, _ERROR_GAIN * weighted_sum)
    return float(100 - 10 * error**_ERROR_EXPONENT)


class Ssimulacra2Scorer:
    """Scores images against one reference. Its methods may be called from several threads.

    Parameters
    ----------
    reference : ndarray, H×W×C
        sRGB pixels: gray, gray and alpha, RGB or RGBA; uint8, uint16, or float in 0..1. Distorted
        images need the same height and width only. The scorer holds 7 bytes a pixel, twice that
        for a transparent reference, and a call needs another 7.
    shifts_weights : bool
        Use the published weights for an image with a side under 225 pixels.
    """

    def __init__(self, reference: Array, *, shifts_weights: bool = True) -> None:
        _check_pixels("reference", reference)
        self._shape = reference.shape[:2]
        self._plane_weights = (
            _select_plane_weights(min(self._shape)) if shifts_weights else _PLANE_WEIGHTS
        )
        self._unshifted_scorer = None
        if self._plane_weights != _PLANE_WEIGHTS:
            self._unshifted_scorer = Ssimulacra2Scorer(reference, shifts_weights=False)
        self._pyramids = [
            build_pyramid(reference, background, self._plane_weights)
            for background in _select_backgrounds(reference)
        ]

    def score(self, distorted: Array) -> float:
        """The score of `distorted`; with transparency, the lower of two backgrounds' scores."""
        score = _score_statistics(self._compute_statistics(distorted))
        if self._unshifted_scorer is None:
            return score
        unshifted_deficit = 100 - self._unshifted_scorer.score(distorted)
        return min(score, 100 - _MIN_DEFICIT_RATIO * unshifted_deficit)

    def _compute_statistics(self, distorted: Array) -> _Statistics:
        sums = [
            _sum_pyramid_errors(
                reference, build_pyramid(distorted, background, self._plane_weights)
            )
            for reference, background in self._pair_backgrounds(distorted)
        ]
        pixel_counts = [plane.size for plane in self._pyramids[0]]
        return _Statistics(
            np.array(sums), np.array(pixel_counts), np.array(list(self._plane_weights.values()))
        )

    def compute_error_map(self, distorted: Array) -> Array:
        """Each 8×8 block's part of the error, as float32 of shape ceil(H / 8) × ceil(W / 8).

        The map adds up to the weighted sum of norms that determines the score. A 4-norm is
        divided among the blocks in proportion to their fourth powers.
        """
        statistics = self._compute_statistics(distorted)
        weighted_norms = _compute_weighted_norms(statistics)
        worst_index = int(weighted_norms.sum(axis=(1, 2)).argmax())
        sums = statistics.sums[worst_index]
        weights = weighted_norms[worst_index] / np.where(sums > 0, sums, 1)
        reference, background = self._pair_backgrounds(distorted)[worst_index]
        return _build_error_map(
            reference,
            build_pyramid(distorted, background, self._plane_weights),
            weights,
            [scale for scale, _ in self._plane_weights],
            self._shape,
        )

    def _pair_backgrounds(self, distorted: Array) -> list[tuple[Pyramid, float]]:
        """The reference's pyramid for each background that `distorted` must be scored over."""
        _check_pixels("distorted", distorted)
        if distorted.shape[:2] != self._shape:
            raise ImgcompressError(
                f"the images differ in size: {self._shape[1]}x{self._shape[0]}"
                f" and {distorted.shape[1]}x{distorted.shape[0]}"
            )
        if len(self._pyramids) > 1:
            return list(zip(self._pyramids, _BACKGROUNDS, strict=True))
        return [(self._pyramids[0], background) for background in _select_backgrounds(distorted)]


class _Strip(NamedTuple):
    plane_index: int
    rows: slice


def _select_plane_weights(min_side: int) -> dict[tuple[int, int], tuple[float, ...]]:
    """The weights by (scale, channel) for an image whose shorter side is `min_side`.

    The metric omits the scales that are too small, and reads its weight table in sequence, channel
    by channel. That shifts the weights to other planes, and makes the score of a small image
    stricter. With under three scales (28 pixels or fewer) the large weights would all be lost, and
    a nearly black copy would score 77, so such an image keeps the weights of a large one.
    """
    sides = (scale_length(min_side, scale) for scale in range(_SCALE_COUNT))
    scale_count = sum(side >= _MIN_SCALE_SIDE for side in sides)
    if scale_count < _MIN_SCALE_COUNT:
        return _PLANE_WEIGHTS
    shifted_weights = {
        divmod(channel * _SCALE_COUNT + scale, scale_count): weights
        for (scale, channel), weights in _PLANE_WEIGHTS.items()
    }
    return {
        (scale, channel): weights
        for (channel, scale), weights in shifted_weights.items()
        if channel <= B
    }


def _check_pixels(name: str, pixels: Array) -> None:
    if pixels.ndim != 3 or pixels.size == 0 or pixels.shape[2] > 4:
        raise ImgcompressError(
            f"{name} has shape={pixels.shape}, expected a non-empty H×W×C array with C from 1 to 4"
        )
    if pixels.dtype.kind != "f" and pixels.dtype.type not in (np.uint8, np.uint16):
        raise ImgcompressError(f"{name} has dtype={pixels.dtype}, expected uint8, uint16 or float")


def _select_backgrounds(pixels: Array) -> tuple[float, ...]:
    """Both backgrounds if any pixel is transparent, else one, whose value has no effect."""
    return _BACKGROUNDS if has_transparency(pixels) else _BACKGROUNDS[:1]


def _list_strips(pyramid: Pyramid) -> list[_Strip]:
    return [
        _Strip(plane_index, rows)
        for plane_index, plane in enumerate(pyramid)
        for rows in split_into_strips(*plane.shape)
    ]


def _compute_strip_errors(reference: Pyramid, distorted: Pyramid, strip: _Strip) -> Array:
    plane_index, rows = strip
    row_count, width = rows.stop - rows.start, reference[plane_index].shape[1]
    errors = np.empty((2, row_count, width), np.float32)
    moments = kernels.allocate_moments(row_count, width)
    kernels.compute_errors(
        reference[plane_index], distorted[plane_index], rows.start, moments, errors
    )
    return errors


def _sum_pyramid_errors(reference: Pyramid, distorted: Pyramid) -> Array:
    """The six sums of each plane, added in strip order whatever the thread count."""

    def sum_strip(strip: _Strip) -> Array:
        sums = np.zeros((len(reference), _NORM_COUNT))
        kernels.sum_errors(
            _compute_strip_errors(reference, distorted, strip), sums[strip.plane_index]
        )
        return sums

    return np.sum(map_strips(sum_strip, _list_strips(reference), reference[0].size), axis=0)


def _compute_weighted_norms(statistics: _Statistics) -> Array:
    norms = statistics.sums / statistics.pixel_counts[:, None]
    norms[..., 3:] **= 0.25
    return norms * statistics.weights


def _build_error_map(
    reference: Pyramid,
    distorted: Pyramid,
    weights: Array,
    scales: list[int],
    shape: tuple[int, ...],
) -> Array:
    """Block sums of every plane's error terms, multiplied by `weights` (planes × 6)."""
    shifts = [max(_BLOCK_SHIFT - scale, 0) for scale in scales]
    plane_blocks = [
        np.zeros([scale_length(length, shift) for length in plane.shape])
        for plane, shift in zip(reference, shifts, strict=True)
    ]

    def accumulate_strip(strip: _Strip) -> None:
        plane_index, rows = strip
        errors = _compute_strip_errors(reference, distorted, strip)
        blocks = plane_blocks[plane_index][rows.start >> shifts[plane_index] :]
        kernels.accumulate_error_blocks(errors, weights[plane_index], shifts[plane_index], blocks)

    map_strips(accumulate_strip, _list_strips(reference), reference[0].size)
    error_map = np.zeros([scale_length(length, _BLOCK_SHIFT) for length in shape])
    for blocks, scale in zip(plane_blocks, scales, strict=True):
        # A pixel of the coarsest scales covers several blocks, which get equal parts of it.
        rows, columns = (
            np.arange(length) >> max(scale - _BLOCK_SHIFT, 0) for length in error_map.shape
        )
        block_counts = np.outer(np.bincount(rows), np.bincount(columns))
        error_map += (blocks / block_counts)[rows][:, columns]
    return error_map.astype(np.float32)
