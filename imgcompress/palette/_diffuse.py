"""The error diffusion kernel."""

import numpy as np

from ..numeric import Array
from ..numeric.jit import kernel, pack_cost_index, unpack_index
from .constraints import LOCKED
from .perception import MID_GRAY, OPAQUE

# The weight of the alpha axis for an opaque pixel: large enough to exclude translucent entries.
_OPAQUE_ALPHA_WEIGHT = np.float32(1e7)
# The diffusion filter, chosen for blurred PSNR on photos. Its
# negative taps move more of the noise to high frequencies than Floyd-Steinberg does.
_AHEAD = np.float32(9 / 16)
_TWO_AHEAD = np.float32(-1.5 / 16)
_BELOW_BEHIND = np.float32(4 / 16)
_BELOW = np.float32(7 / 16)
_TWO_BELOW = np.float32(-1.5 / 16)
_TWO_BELOW_AHEAD = np.float32(-1 / 16)
_MID_GRAY = np.float32(MID_GRAY)
# A power law with this offset approximates the sRGB transfer function.
_CURVE_OFFSET = np.float32(MID_GRAY + 25)


@kernel
def diffuse_error(
    rgba: Array,
    activity: Array,
    flags: Array,
    strengths: Array,
    luma_weights: Array,
    entries: Array,
    axes: Array,
    curvature: float,
    limit: float,
    indices: Array,
) -> None:
    """Serpentine error diffusion. A pixel's `activity` indexes `strengths` and `luma_weights`.

    The strength scales the diffused error, and the weight the first of the 4×4 `axes` of the color
    distance. `entries` is 4×K premultiplied RGB and alpha. A difference d from a channel value v
    counts as d + `curvature` d² / v, the second-order term of mixing in linear light. LOCKED pixels
    keep their value in `indices`, and diffuse no error.
    """
    height, width = indices.shape
    m00, m01, m02 = axes[0, 0], axes[0, 1], axes[0, 2]
    m10, m11, m12 = axes[1, 0], axes[1, 1], axes[1, 2]
    m20, m21, m22 = axes[2, 0], axes[2, 1], axes[2, 2]
    red, green, blue, c3 = entries[0], entries[1], entries[2], entries[3]
    centers = np.empty((3, len(red)), np.float32)
    c0, c1, c2 = centers[0], centers[1], centers[2]
    for k in range(len(red)):
        for axis in range(3):
            centers[axis, k] = (
                axes[axis, 0] * red[k] + axes[axis, 1] * green[k] + axes[axis, 2] * blue[k]
            )
    # The errors of the last three rows, with a border of one pixel.
    row_length = 4 * (width + 2)
    error_rows = np.zeros((3, row_length), np.float32)
    squared_limit = np.float32(limit * limit)
    zero = np.float32(0)
    for y in range(height):
        current = error_rows[y % 3]
        above, two_above = error_rows[(y + 2) % 3], error_rows[(y + 1) % 3]
        is_reversed = y % 2 == 1
        # The row above ran in the other direction, and the one above that in the same.
        shift = 8 if is_reversed else 0
        behind_above, behind_two_above = above[shift:], two_above[shift:]
        for offset in range(4 * width):
            current[offset + 4] = (
                _BELOW * above[offset + 4]
                + _BELOW_BEHIND * behind_above[offset]
                + _TWO_BELOW * two_above[offset + 4]
                + _TWO_BELOW_AHEAD * behind_two_above[offset]
            )
        last = second_last = (zero, zero, zero, zero)
        for count in range(width):
            # Unsigned indices need no test for wraparound.
            x = np.uint32(width - 1 - count if is_reversed else count)
            own = 4 * x + 4
            e0 = current[own] + _TWO_AHEAD * second_last[0] + _AHEAD * last[0]
            e1 = current[own + 1] + _TWO_AHEAD * second_last[1] + _AHEAD * last[1]
            e2 = current[own + 2] + _TWO_AHEAD * second_last[2] + _AHEAD * last[2]
            e3 = current[own + 3] + _TWO_AHEAD * second_last[3] + _AHEAD * last[3]
            second_last, last = last, (zero, zero, zero, zero)
            if flags[y, x] & LOCKED:
                current[own], current[own + 1], current[own + 2], current[own + 3] = last
                continue
            # Clamp the norm of the diffused error to `limit`; colors outside the palette's gamut
            # would accumulate unbounded error.
            scale, squared_norm = strengths[activity[y, x]], e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3
            if squared_norm > squared_limit:
                scale *= np.sqrt(squared_limit / squared_norm)
            e0, e1, e2 = scale * e0, scale * e1, scale * e2
            opacity = np.float32(rgba[y, x, 3]) / np.float32(255)
            r = (np.float32(rgba[y, x, 0]) - _MID_GRAY) * opacity
            g = (np.float32(rgba[y, x, 1]) - _MID_GRAY) * opacity
            b = (np.float32(rgba[y, x, 2]) - _MID_GRAY) * opacity
            p0, p1 = m00 * r + m01 * g + m02 * b + e0, m10 * r + m11 * g + m12 * b + e1
            p2 = m20 * r + m21 * g + m22 * b + e2
            p3, alpha_weight = OPAQUE * opacity + scale * e3, np.float32(1)
            if rgba[y, x, 3] == 255:
                p3, alpha_weight = OPAQUE, _OPAQUE_ALPHA_WEIGHT
            luma_weight = luma_weights[activity[y, x]]
            best = np.int32(0x7FFFFFFF)
            for k in range(len(c0)):
                d0, d1, d2, d3 = p0 - c0[k], p1 - c1[k], p2 - c2[k], p3 - c3[k]
                cost = luma_weight * d0 * d0 + d1 * d1 + d2 * d2 + alpha_weight * d3 * d3
                best = min(best, pack_cost_index(cost, k))
            indices[y, x] = k = unpack_index(best)
            dr, dg, db = red[k] - r, green[k] - g, blue[k] - b
            dr += np.float32(curvature) / (r + _CURVE_OFFSET) * dr * dr
            dg += np.float32(curvature) / (g + _CURVE_OFFSET) * dg * dg
            db += np.float32(curvature) / (b + _CURVE_OFFSET) * db * db
            last = (
                e0 - (m00 * dr + m01 * dg + m02 * db),
                e1 - (m10 * dr + m11 * dg + m12 * db),
                e2 - (m20 * dr + m21 * dg + m22 * db),
                p3 - c3[k],
            )
            current[own], current[own + 1], current[own + 2], current[own + 3] = last
