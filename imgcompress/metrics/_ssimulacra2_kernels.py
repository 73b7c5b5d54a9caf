"""Numba kernels of SSIMULACRA2: color conversion, downsampling and the per-pixel error maps.

Every array is C-contiguous and has one dtype, so each kernel compiles once. Inner loops index
one-dimensional views from zero, or use unsigned offsets, which lets LLVM vectorize them.
"""

import numpy as np

from ..numeric import Array
from ..numeric.jit import kernel

# A Gaussian of σ = 1.5 truncated to 11 taps; _TAPS[i] is the weight at distance i.
_BLUR_RADIUS = 5
_GAUSSIAN = np.exp(-0.5 * (np.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1) / 1.5) ** 2)
_TAPS = tuple((_GAUSSIAN / _GAUSSIAN.sum())[_BLUR_RADIUS:].astype(np.float32))

# Linear sRGB to cone responses, and their bias, from the XYB color space of ISO/IEC 18181-1.
_LONG_CONE = tuple(np.array([0.30, 0.622, 0.078], np.float32))
_MEDIUM_CONE = tuple(np.array([0.23, 0.692, 0.078], np.float32))
_SHORT_CONE = tuple(np.array([0.2434226892, 0.2047674442, 0.5518098665], np.float32))
_CONE_BIAS = np.float32(0.0037930732552754493)
_CONE_BIAS_ROOT = np.cbrt(_CONE_BIAS)

# SSIMULACRA2 maps X, Y and B - Y to about 0..1 with these.
_X_GAIN = np.float32(14)
_X_OFFSET = np.float32(0.42)
_Y_OFFSET = np.float32(0.01)
_B_OFFSET = np.float32(0.55)

_SSIM_C2 = np.float32(0.0009)

# Subtracting a third of a float32's bits from this gives its inverse cube root to within 4%.
_INVERSE_CUBE_ROOT_BITS = np.float32(0x54A2FA8C)

# Columns blurred at a time, so that the rows under the filter stay in the cache.
_TILE_WIDTH = 256
# The blurred quantities: a, b - a, (b - a)² and a² + b², for reference a and distorted b.
_MOMENT_COUNT = 4

_ZERO = np.float32(0)
_ONE = np.float32(1)
_HALF = np.float32(0.5)
_THIRD = np.float32(1 / 3)
_QUARTER = np.float32(0.25)


@kernel
def linearize_pixels(pixels: Array, table: Array, background: float, linear: Array) -> None:
    """Fill `linear` (3×N) from uint16 `pixels` (N×C) through the transfer function's `table`.

    Alpha is composited over the gray `background` (0..65535) before the lookup.
    """
    pixel_count, channel_count = pixels.shape
    green_index = 1 if channel_count >= 3 else 0
    blue_index = 2 if channel_count >= 3 else 0
    if channel_count % 2:
        for i in range(pixel_count):
            linear[0, i] = table[pixels[i, 0]]
            linear[1, i] = table[pixels[i, green_index]]
            linear[2, i] = table[pixels[i, blue_index]]
        return
    for i in range(pixel_count):
        alpha = pixels[i, channel_count - 1] / 65535
        offset = background * (1 - alpha) + 0.5
        linear[0, i] = table[np.uint16(pixels[i, 0] * alpha + offset)]
        linear[1, i] = table[np.uint16(pixels[i, green_index] * alpha + offset)]
        linear[2, i] = table[np.uint16(pixels[i, blue_index] * alpha + offset)]


@kernel
def _compute_cone_response(
    weights: tuple[np.float32, ...], red: np.float32, green: np.float32, blue: np.float32
) -> np.float32:
    """The cube root of a biased cone signal, by two third-order steps on its inverse."""
    signal = weights[0] * red + weights[1] * green + weights[2] * blue + _CONE_BIAS
    bits = np.float32(np.float32(signal).view(np.int32))
    inverse = np.int32(_INVERSE_CUBE_ROOT_BITS - bits * _THIRD).view(np.float32)
    for _ in range(2):
        residual = (_ONE - signal * inverse * inverse * inverse) * _THIRD
        inverse += inverse * residual * (_ONE + residual + residual)
    return signal * inverse * inverse - _CONE_BIAS_ROOT


@kernel
def convert_to_xyb(linear: Array, x_plane: Array, y_plane: Array, b_plane: Array) -> None:
    """Convert `linear` RGB (3×N) to flat offset XYB planes; an empty plane is skipped."""
    red, green, blue = linear[0], linear[1], linear[2]
    has_x_plane = len(x_plane) > 0
    for i in range(len(y_plane)):
        long = _compute_cone_response(_LONG_CONE, red[i], green[i], blue[i])
        medium = _compute_cone_response(_MEDIUM_CONE, red[i], green[i], blue[i])
        y_plane[i] = _HALF * (long + medium) + _Y_OFFSET
        if has_x_plane:
            x_plane[i] = _HALF * _X_GAIN * (long - medium) + _X_OFFSET
    for i in range(len(b_plane)):
        short = _compute_cone_response(_SHORT_CONE, red[i], green[i], blue[i])
        b_plane[i] = short - (y_plane[i] - _Y_OFFSET) + _B_OFFSET


@kernel
def downsample_planes(planes: Array, halved: Array) -> None:
    """Fill `halved` with the 2×2 means of `planes` (C×H×W), repeating an odd last row or column."""
    channel_count, height, width = planes.shape
    for channel in range(channel_count):
        for row in range(halved.shape[1]):
            upper = planes[channel, 2 * row]
            lower = planes[channel, 2 * row + 1 if 2 * row + 1 < height else 2 * row]
            means = halved[channel, row]
            for i in range(width // 2):
                means[i] = _QUARTER * (
                    upper[2 * i] + upper[2 * i + 1] + lower[2 * i] + lower[2 * i + 1]
                )
            if width % 2:
                means[width // 2] = _HALF * (upper[width - 1] + lower[width - 1])


@kernel
def _convolve_gaussian(source: Array, stride: np.uint64, blurred: Array) -> None:
    """Set `blurred[i]` to the Gaussian mean of `source[i + k * stride]` for k in 0..10."""
    for i in range(len(blurred)):
        center = np.uint64(i) + np.uint64(_BLUR_RADIUS) * stride
        total = _TAPS[0] * source[center]
        for distance in range(1, _BLUR_RADIUS + 1):
            offset = np.uint64(distance) * stride
            total += _TAPS[distance] * (source[center - offset] + source[center + offset])
        blurred[i] = total


@kernel
def _compute_moments(reference: Array, distorted: Array, start: int, moments: Array) -> None:
    """Fill `moments` (4×N) from two rows, from column `start`; columns outside them give zero."""
    length = moments.shape[1]
    left_padding = -start if start < 0 else 0
    stop = length if start + length < len(reference) else len(reference) - start
    if stop - left_padding < length:
        for moment in range(_MOMENT_COUNT):
            for i in range(length):
                moments[moment, i] = 0
    for i in range(stop - left_padding):
        column = np.uint64(start + left_padding + i)
        index = np.uint64(left_padding + i)
        a, b = reference[column], distorted[column]
        moments[0, index] = a
        moments[1, index] = b - a
        moments[2, index] = (b - a) * (b - a)
        moments[3, index] = a * a + b * b


@kernel
def compute_errors(
    reference: Array, distorted: Array, first_row: int, moments: Array, errors: Array
) -> None:
    """Fill `errors` (2×R×W) for R rows of two planes, from `first_row`.

    `errors[0]` is the SSIM error. `errors[1]` is the relative change in edge strength: positive
    for artifacts, negative for lost detail. `moments` comes from `allocate_moments`. The planes
    are reflected at the top and bottom, and padded with zeros at the left and right.
    """
    height, width = reference.shape
    row_count = errors.shape[1]
    length = moments.shape[2]
    row_size = _MOMENT_COUNT * length
    flat_moments = moments.reshape(-1)
    # The last two rows of `moments` hold the result of each blur pass.
    vertical = flat_moments[-2 * row_size : -row_size]
    blurred = flat_moments[-row_size : -2 * _BLUR_RADIUS]
    tile_width = length - 2 * _BLUR_RADIUS
    for start in range(0, width, tile_width):
        for index in range(row_count + 2 * _BLUR_RADIUS):
            row = (first_row + index - _BLUR_RADIUS) % (2 * height)
            row = row if row < height else 2 * height - 1 - row
            _compute_moments(reference[row], distorted[row], start - _BLUR_RADIUS, moments[index])
        for index in range(row_count):
            _convolve_gaussian(flat_moments[index * row_size :], np.uint64(row_size), vertical)
            _convolve_gaussian(vertical, np.uint64(1), blurred)
            row = first_row + index
            for i in range(tile_width if start + tile_width < width else width - start):
                column = np.uint64(start + i)
                mean_a = blurred[i]
                mean_difference = blurred[np.uint64(length + i)]
                mean_b = mean_a + mean_difference
                # SSIM's structure term is 1 - var(b - a) / (var(a) + var(b) + C2). Unlike the
                # covariance form, this keeps float32 precision when the planes are close.
                luminance_error = mean_difference * mean_difference
                structure_error = (blurred[np.uint64(2 * length + i)] - luminance_error) / (
                    blurred[np.uint64(3 * length + i)]
                    - (mean_a * mean_a + mean_b * mean_b)
                    + _SSIM_C2
                )
                ssim_error = luminance_error + structure_error * (_ONE - luminance_error)
                errors[0, index, column] = ssim_error if ssim_error > _ZERO else _ZERO
                edge_a = abs(reference[row, column] - mean_a)
                edge_b = abs(distorted[row, column] - mean_b)
                errors[1, index, column] = (edge_b - edge_a) / (_ONE + edge_a)


def allocate_moments(row_count: int, width: int) -> Array:
    """Scratch space for `compute_errors` on `row_count` rows of `width` columns."""
    tile_length = min(width, _TILE_WIDTH) + 2 * _BLUR_RADIUS
    return np.empty((row_count + 2 * _BLUR_RADIUS + 2, _MOMENT_COUNT, tile_length), np.float32)


@kernel
def sum_errors(errors: Array, sums: Array) -> None:
    """Add the SSIM, artifact and detail-loss `errors`, then their fourth powers, to `sums` (6)."""
    for row in range(errors.shape[1]):
        ssim_sum = artifact_sum = loss_sum = _ZERO
        ssim_power_sum = artifact_power_sum = loss_power_sum = _ZERO
        for i in range(errors.shape[2]):
            ssim, edge = errors[0, row, i], errors[1, row, i]
            artifact = edge if edge > _ZERO else _ZERO
            loss = -edge if edge < _ZERO else _ZERO
            ssim_sum += ssim
            artifact_sum += artifact
            loss_sum += loss
            ssim_power_sum += (ssim * ssim) * (ssim * ssim)
            artifact_power_sum += (artifact * artifact) * (artifact * artifact)
            loss_power_sum += (loss * loss) * (loss * loss)
        sums[0] += ssim_sum
        sums[1] += artifact_sum
        sums[2] += loss_sum
        sums[3] += ssim_power_sum
        sums[4] += artifact_power_sum
        sums[5] += loss_power_sum


@kernel
def accumulate_error_blocks(errors: Array, weights: Array, shift: int, blocks: Array) -> None:
    """Add the six terms of `sum_errors`, times `weights`, to `blocks` of side `1 << shift`."""
    for row in range(errors.shape[1]):
        for i in range(errors.shape[2]):
            ssim, edge = errors[0, row, i], errors[1, row, i]
            artifact = edge if edge > _ZERO else _ZERO
            loss = -edge if edge < _ZERO else _ZERO
            blocks[row >> shift, i >> shift] += (
                ssim * (weights[0] + weights[3] * ssim * ssim * ssim)
                + artifact * (weights[1] + weights[4] * artifact * artifact * artifact)
                + loss * (weights[2] + weights[5] * loss * loss * loss)
            )
