"""Images and lines of text at fixed positions, rendered as a raster or as a vector figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .fonts import find_font_file, to_printable
from .raster import encode_image

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VECTOR_FORMATS = ("svg", "pdf")

_TITLE_COLOR = "#16181d"
_CAPTION_COLOR = "#4a505c"
_LINE_SPACING = 1.35
# At 72 dots an inch, a pixel of the layout is a point of the vector figure.
_VECTOR_DPI = 72


class TextLine(NamedTuple):
    text: str
    font_size: int
    is_title: bool

    @property
    def color(self) -> str:
        return _TITLE_COLOR if self.is_title else _CAPTION_COLOR

    def load_font(self) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(find_font_file(self.text, self.is_title), self.font_size)


class Element(NamedTuple):
    """(x, y) is the top left corner of an image, or the start of a line's baseline."""

    x: int
    y: int
    content: Image.Image | TextLine


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    elements: list[Element] = field(repr=False)

    @staticmethod
    def from_image(image: Image.Image) -> Layout:
        return Layout(image.width, image.height, [Element(0, 0, image)])

    @staticmethod
    def from_text(lines: Sequence[str], width: int, font_size: int) -> Layout:
        """A title and the lines under it, each shortened to `width`."""
        pitch = round(_LINE_SPACING * font_size)
        elements = []
        for index, text in enumerate(lines):
            line = TextLine(to_printable(text), font_size, is_title=index == 0)
            elements.append(Element(0, pitch * index + font_size, _elide_line(line, width)))
        return Layout(width, pitch * len(lines), elements)

    def to_image(self) -> Image.Image:
        canvas = Image.new("RGB", (self.width, self.height), "white")
        draw = ImageDraw.Draw(canvas)
        for x, y, content in self.elements:
            if isinstance(content, TextLine):
                draw.text((x, y), content.text, content.color, content.load_font(), anchor="ls")
            else:
                canvas.paste(content, (x, y))
        return canvas

    def encode(self, format: str) -> bytes:
        if format not in VECTOR_FORMATS:
            return encode_image(self.to_image(), format)
        from .plots import encode_figure

        return encode_figure(self._to_figure(), format)

    def _to_figure(self) -> Figure:
        from matplotlib.figure import Figure
        from matplotlib.font_manager import FontProperties

        size = self.width / _VECTOR_DPI, self.height / _VECTOR_DPI
        figure = Figure(figsize=size, dpi=_VECTOR_DPI)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(self.height, 0))
        axes.set_axis_off()
        for x, y, content in self.elements:
            if isinstance(content, TextLine):
                font = FontProperties(
                    fname=find_font_file(content.text, content.is_title),
                    size=content.font_size,
                    weight="bold" if content.is_title else "normal",
                )
                axes.text(x, y, content.text, color=content.color, font=font, parse_math=False)
            else:
                extent = x, x + content.width, y + content.height, y
                axes.imshow(np.asarray(content), extent=extent, interpolation="none")
        return figure


def tile_layouts(
    cells: Sequence[Layout], column_count: int = 1, gap: int = 0, margin: int = 0
) -> Layout:
    """`cells` in row-major order, `gap` pixels apart."""
    column_pitch = max(cell.width for cell in cells) + gap
    elements = []
    top = margin
    for row in batched(cells, column_count, strict=False):
        for column, cell in enumerate(row):
            left = margin + column * column_pitch
            elements += [Element(left + x, top + y, content) for x, y, content in cell.elements]
        top += max(cell.height for cell in row) + gap
    return Layout(column_count * column_pitch - gap + 2 * margin, top - gap + margin, elements)


def _elide_line(line: TextLine, width: int) -> TextLine:
    """Remove the middle of a long line, since the end of a file name distinguishes results."""
    font, text = line.load_font(), line.text
    while font.getlength(text) > width:
        middle = len(text) // 2
        text = text[: middle - 1] + "…" + text[middle + 1 :]
    return line._replace(text=text)
