"""Binary alpha, as sprites and GIF need it."""

import numpy as np

from ..image.picture import Picture
from ..image.pixels import get_dtype_max, join_alpha, split_alpha
from ..numeric import Array


def apply_alpha_threshold(picture: Picture, threshold: int | None) -> Picture:
    """Make pixels with alpha below `threshold` (1..255) transparent, and the others opaque.

    `threshold=None` returns `picture` itself. The frames of an animation are converted on demand.
    """
    if threshold is None or picture.colors.shape[-1] % 2:
        return picture

    def binarize_alpha(colors: Array) -> Array:
        color_channels, alpha = split_alpha(colors)
        assert alpha is not None
        max_value = get_dtype_max(colors.dtype)
        is_opaque = alpha >= (threshold - 0.5) * max_value / 255
        return join_alpha(color_channels, is_opaque * np.array(max_value, colors.dtype))

    return picture.map_colors(binarize_alpha)
