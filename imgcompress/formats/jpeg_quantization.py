"""JPEG quantization that is tuned for SSIMULACRA2: the tables, and a dead zone.

libjpeg rounds each DCT coefficient to the nearest step. A coefficient just over half a step costs
more bits than it is worth, so it is removed from the samples before libjpeg sees them.

All constants were fitted together by an evolution strategy, for the fewest bytes at scores of 70
and 80 on 13 photos.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..numeric import Array, parallel
from ..numeric.dct import dct

_BLOCK_SIZE = 8
# A multiple of the 16-row macroblock, whose float copies stay near the cache.
_BAND_PIXEL_COUNT = 1 << 17
# JFIF's conversion, without its offsets.
_RGB_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32
)
# The 2-D DCT of a flattened block, as rows of basis images.
_DCT_BASIS = np.kron(*[dct(np.eye(_BLOCK_SIZE)).T] * 2).astype(np.float32)

_VERTICAL, _HORIZONTAL = np.indices((_BLOCK_SIZE, _BLOCK_SIZE)).reshape(2, -1)
_FREQUENCY = np.hypot(_VERTICAL, _HORIZONTAL)
# Diagonal detail is less visible than the radial frequency suggests.
_EFFECTIVE_FREQUENCY = _FREQUENCY + 0.3 * np.sqrt(_VERTICAL * _HORIZONTAL)
# Mirrored coefficients change their integer step at different qualities, which halves the jumps
# of the score that a search must bracket.
_ROUNDING_OFFSETS = 0.25 * np.sign(_VERTICAL - _HORIZONTAL)

# The base step is 1 at this quality, and doubles for each `_QUALITY_PER_OCTAVE` below it.
_UNIT_STEP_QUALITY = 78
_QUALITY_PER_OCTAVE = 8
# Full-resolution chroma has four times the coefficients, each with a quarter of the area.
_FULL_CHROMA_STEP_FACTOR = 2.0


@dataclass(frozen=True)
class _ComponentModel:
    """A step is `scale * (1 + (frequency / corner_frequency)²) ** exponent`, times the base step.

    An AC coefficient under `dead_zone + dead_zone_slope * frequency` steps is set to 0.
    """

    scale: float
    corner_frequency: float
    exponent: float
    dc_factor: float
    dead_zone: float
    dead_zone_slope: float

    def compute_steps(self, base_step: float) -> Array:
        shape = (1 + (_EFFECTIVE_FREQUENCY / self.corner_frequency) ** 2) ** self.exponent
        shape[0] *= self.dc_factor
        return (base_step * self.scale * shape).clip(1, 255)

    def compute_thresholds(self, steps: Array) -> Array:
        thresholds = steps * (self.dead_zone + self.dead_zone_slope * _FREQUENCY)
        # At a step of 1 the caller wants all the fidelity that JPEG has.
        is_filtered = (_FREQUENCY > 0) & (round_steps(steps) > 1)
        return np.where(is_filtered, thresholds, 0).astype(np.float32)


_LUMA = _ComponentModel(1.0, 0.75, 0.42, dc_factor=0.9, dead_zone=0.59, dead_zone_slope=0.014)
_CHROMA = _ComponentModel(1.25, 1.05, 0.47, dc_factor=0.85, dead_zone=0.58, dead_zone_slope=0.0)
# Offsets the blur of the decoder's chroma interpolation.
_CHROMA_SHARPENING = (1 + 0.12 * (_FREQUENCY / 6) ** 2).astype(np.float32)


def compute_steps(quality: float, subsample_chroma: bool) -> tuple[Array, Array]:
    """The luma and chroma steps, in row-major order.

    They are not rounded, so the dead zone follows `quality` continuously.
    """
    base_step = 2 ** ((_UNIT_STEP_QUALITY - quality) / _QUALITY_PER_OCTAVE)
    chroma_step = base_step if subsample_chroma else base_step * _FULL_CHROMA_STEP_FACTOR
    return _LUMA.compute_steps(base_step), _CHROMA.compute_steps(chroma_step)


def round_steps(steps: Array) -> Array:
    """The quantization table that a file stores."""
    return np.rint(steps + _ROUNDING_OFFSETS).astype(int)


def apply_dead_zone(
    pixels: Array, steps: tuple[Array, Array], subsample_chroma: bool
) -> Image.Image:
    """Gray or RGB uint8 `pixels` as an L or YCbCr image, without their small coefficients."""
    height, width, channel_count = pixels.shape
    luma_thresholds = _LUMA.compute_thresholds(steps[0])
    chroma_thresholds = _CHROMA.compute_thresholds(steps[1])
    macroblock_size = 2 * _BLOCK_SIZE
    planes = np.empty((channel_count, height, width), np.uint8)

    def filter_band(rows: slice) -> None:
        row_count = rows.stop - rows.start
        padding = (0, -row_count % macroblock_size), (0, -width % macroblock_size), (0, 0)
        band = np.pad(pixels[rows], padding, mode="edge")
        samples = band.reshape(-1, channel_count).T.astype(np.float32)
        if channel_count == 3:
            samples = _RGB_TO_YCBCR @ samples
            samples[1:] += 128
        for channel, plane in enumerate(samples.reshape(channel_count, *band.shape[:2])):
            if channel == 0:
                filtered = _filter_blocks(plane, luma_thresholds)
            elif subsample_chroma:
                # libjpeg averages 2×2 samples, which gives these values back.
                row_pairs = plane[::2] + plane[1::2]
                halved = (row_pairs[:, ::2] + row_pairs[:, 1::2]) / 4
                filtered = _filter_blocks(halved, chroma_thresholds, _CHROMA_SHARPENING)
                filtered = filtered.repeat(2, axis=1).repeat(2, axis=0)
            else:
                filtered = _filter_blocks(plane, chroma_thresholds)
            planes[channel, rows] = filtered[:row_count, :width]

    band_height = max(_BAND_PIXEL_COUNT // width // macroblock_size, 1) * macroblock_size
    parallel.map_parallel(filter_band, parallel.split_range(height, band_height))
    return Image.merge("YCbCr" if channel_count == 3 else "L", list(map(Image.fromarray, planes)))


def _filter_blocks(plane: Array, thresholds: Array, gains: Array | None = None) -> Array:
    """Zero the DCT coefficients of each block that are under `thresholds`; returns uint8."""
    row_count, column_count = (side // _BLOCK_SIZE for side in plane.shape)
    blocks = plane.reshape(row_count, _BLOCK_SIZE, column_count, _BLOCK_SIZE).swapaxes(1, 2)
    coefficients = blocks.reshape(-1, _BLOCK_SIZE**2) @ _DCT_BASIS.T
    if gains is not None:
        coefficients *= gains
    coefficients *= np.abs(coefficients) >= thresholds
    samples = coefficients @ _DCT_BASIS
    rounded = np.rint(samples, out=samples).clip(0, 255, out=samples).astype(np.uint8)
    return rounded.reshape(blocks.shape).swapaxes(1, 2).reshape(plane.shape)
