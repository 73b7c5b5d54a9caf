"""Quality metrics for any two images."""

from ..metrics.registry import PSNR, SSIM, SSIMULACRA2, Metric
from .load import ImageLike, load_picture


def psnr(first: ImageLike, second: ImageLike) -> float:
    """Compute the peak signal-to-noise ratio over all samples.

    Parameters
    ----------
    first, second : image
        Two images of the same size.

    Returns
    -------
    float
        The ratio in dB; infinite for identical images.

    Examples
    --------
    >>> import numpy as np
    >>> round(psnr(np.zeros((8, 8), np.uint8), np.full((8, 8), 16, np.uint8)), 2)
    24.05
    """
    return _score_images(PSNR, first, second)


def ssim(first: ImageLike, second: ImageLike) -> float:
    """Compute the structural similarity (Wang et al., 2004) in a uniform 7×7 window.

    Parameters
    ----------
    first, second : image
        Two images of the same size.

    Returns
    -------
    float
        The mean over windows and channels; 1 for identical images.

    Examples
    --------
    >>> import numpy as np
    >>> round(ssim(np.full((8, 8), 50, np.uint8), np.full((8, 8), 100, np.uint8)), 2)
    0.8
    """
    return _score_images(SSIM, first, second)


def ssimulacra2(reference: ImageLike, distorted: ImageLike) -> float:
    """Compute SSIMULACRA2 (Sneyers, version 2.1), the perceptual score behind `quality`.

    A transparent image gets the lower of its scores over a dark and a light background, and an
    animation the mean over time.

    Parameters
    ----------
    reference, distorted : image
        Two images of the same size. The score is not symmetric.

    Returns
    -------
    float
        100 for identical images; 90 is visually lossless, and 70 is good. It can be negative.

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    >>> ssimulacra2(ramp, ramp), ssimulacra2(ramp, ramp // 32 * 32) < 70
    (100.0, True)
    """
    return _score_images(SSIMULACRA2, reference, distorted)


def _score_images(metric: Metric, reference: ImageLike, distorted: ImageLike) -> float:
    return metric.bind(load_picture(reference))(load_picture(distorted))
