"""Alpha compositing for metrics, so that the color under a transparent pixel has no effect."""

from collections.abc import Iterator

import numpy as np

from ..image.pixels import to_float255
from ..numeric import Array


def composite_pairs(reference: Array, distorted: Array) -> Iterator[tuple[Array, Array]]:
    """The pair on the 0..255 scale over black and, if either is transparent, over white."""
    pair = to_float255(reference), to_float255(distorted)
    is_transparent = any(image.shape[2] % 2 == 0 and image[..., -1].min() < 255 for image in pair)
    for background in (0, 255) if is_transparent else (0,):
        first, second = np.broadcast_arrays(*(_composite_over(background, image) for image in pair))
        yield first, second


def _composite_over(background: int, samples: Array) -> Array:
    if samples.shape[2] % 2:
        return samples
    return (samples[..., :-1] - background) * (samples[..., -1:] / 255) + background
