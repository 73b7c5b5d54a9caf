"""The CIEDE2000 color difference."""

import numpy as np

from ..numeric import Array
from .psnr import average_pixel_error


def compute_ciede2000(reference: Array, distorted: Array) -> float:
    """The mean color difference of two sRGB images."""
    from skimage.color import deltaE_ciede2000, rgb2lab

    def compute_band_difference(*pair: Array) -> float:
        # The product broadcasts gray to three channels.
        return float(deltaE_ciede2000(*(rgb2lab(rgb * np.ones(3) / 255) for rgb in pair)).mean())

    return average_pixel_error(reference, distorted, compute_band_difference)
