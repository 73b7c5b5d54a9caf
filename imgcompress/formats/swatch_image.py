"""A palette as an indexed PNG of labeled swatches, whose own palette has the colors in order."""

import math
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..image.metadata import Metadata
from ..image.picture import Picture
from ..numeric import Array
from . import png

_SWATCH_SIZE = 128
_FONT_SIZE = 21
# Labels use the palette's own entries wherever one differs from the swatch by this much luma.
_MIN_LABEL_CONTRAST = 80
_BLACK_AND_WHITE = np.array([[0, 0, 0, 255], [255, 255, 255, 255]], np.uint8)


def encode_swatches(colors: Array, labels: Sequence[str]) -> bytes:
    """Swatches are in reading order, and the last one extends to the end of its row."""
    palette, color_count = colors, len(colors)
    if _compute_contrasts(colors, colors).max(axis=1).min() < _MIN_LABEL_CONTRAST:
        palette = np.vstack([colors, _BLACK_AND_WHITE])[:256]
    label_indices = _compute_contrasts(colors, palette).argmax(axis=1).tolist()
    row_count = math.ceil(color_count / (8 if color_count <= 64 else 16))
    column_count = math.ceil(color_count / row_count)
    image = Image.new("L", (column_count * _SWATCH_SIZE, row_count * _SWATCH_SIZE), color_count - 1)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(_FONT_SIZE)
    draw.fontmode = "1"  # The samples are indices, which antialiasing must not blend.
    for index, label in enumerate(labels):
        top, left = (_SWATCH_SIZE * position for position in divmod(index, column_count))
        draw.rectangle((left, top, left + _SWATCH_SIZE - 1, top + _SWATCH_SIZE - 1), index)
        anchor_point = (left + _SWATCH_SIZE // 2, top + _SWATCH_SIZE - _FONT_SIZE // 2)
        draw.multiline_text(anchor_point, label, label_indices[index], font, "md", align="center")
    metadata = Metadata(signature=f"palette colors={color_count}")
    return png.encode(Picture(np.asarray(image), metadata, palette=palette)).data


def get_swatch_count(signature: str | None) -> int | None:
    """The number of palette entries that are swatches, or None for any other image."""
    match = re.fullmatch(r"palette colors=(\d{1,3})", signature or "")
    return int(match[1]) if match else None


def _compute_contrasts(first: Array, second: Array) -> Array:
    """The luma difference of each pair of colors: the lower of those over black and over white."""

    def compute_lumas(colors: Array) -> Array:
        opacity = colors[:, 3:] / 255
        return colors[:, :3] @ [[0.3], [0.6], [0.1]] * opacity + (1 - opacity) * [0, 255]

    return np.abs(compute_lumas(first)[:, None] - compute_lumas(second)).min(axis=2)
