"""The region that a grid enlarges."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np
from PIL import Image

from ..errors import UsageError

# True or "auto", False or "none", or x, y, width and height as integers or in one string.
type Crop = bool | str | Sequence[int]
# Left, top, right, bottom.
type Box = tuple[int, int, int, int]


def parse_crop(crop: object) -> Box | bool:
    """The box of `crop`; True for an automatic box, and False for none."""
    if isinstance(crop, bool):
        return crop
    values: list[object] = []
    if isinstance(crop, str):
        if crop in ("auto", "none"):
            return crop == "auto"
        values += [int(part) if part.strip().isdecimal() else None for part in crop.split(",")]
    elif isinstance(crop, Iterable):
        values.extend(crop)
    integers = [int(value) for value in values if isinstance(value, Integral)]
    if len(values) == len(integers) == 4:
        x, y, width, height = integers
        if min(x, y) >= 0 and min(width, height) > 0:
            return x, y, x + width, y + height
    raise UsageError(f"crop={crop!r} must be auto, none, or four integers x,y,width,height")


def find_max_error_box(
    reference: Image.Image, distorted: Image.Image, width: int, height: int
) -> Box:
    """The box of at most `width` × `height` pixels with the largest SSIMULACRA2 error."""
    from ..metrics.ssimulacra2 import ERROR_MAP_BLOCK_SIZE, Ssimulacra2Scorer

    width, height = min(width, reference.width), min(height, reference.height)
    errors = Ssimulacra2Scorer(np.asarray(reference)).compute_error_map(np.asarray(distorted))
    # A Hann window centers the box on a small error, which a uniform window may leave at its edge.
    for axis, length in enumerate((height, width)):
        window = np.hanning(max(length // ERROR_MAP_BLOCK_SIZE, 1) + 2)[1:-1]
        errors = np.lib.stride_tricks.sliding_window_view(errors, len(window), axis) @ window
    row, column = divmod(int(errors.argmax()), errors.shape[1])
    left = min(column * ERROR_MAP_BLOCK_SIZE, reference.width - width)
    top = min(row * ERROR_MAP_BLOCK_SIZE, reference.height - height)
    return left, top, left + width, top + height
