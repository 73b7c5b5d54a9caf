"""A picture with its title and caption, as grids, animations and the page show it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL import Image

from ..image import color
from ..image.picture import Picture
from ..metrics.registry import CIEDE2000, PSNR, SSIM, SSIMULACRA2
from ..record import Record
from ..units import format_size


@dataclass(frozen=True)
class Panel:
    """`load_picture` is called for each use, so that large pictures need not stay in memory."""

    title: str
    caption_lines: Sequence[str]
    load_picture: Callable[[], Picture]

    def load_image(self) -> Image.Image:
        """The first frame in sRGB, as RGBA if it is transparent and otherwise as RGB."""
        picture = color.to_display_space(self.load_picture().first_frame)
        image = picture.to_pil()
        mode = "RGBA" if picture.has_transparency else "RGB"
        return image if image.mode == mode else image.convert(mode)


def create_input_panel(picture: Picture, role: str = "original") -> Panel:
    """The panel of an input. Its title is the file name, or `role` for an in-memory image."""
    source = picture.source
    details = [format_size(len(source.data))] if source.data else []
    details.append(f"{picture.width}×{picture.height}")
    if source.path:
        details.append(role)
    return Panel(source.path.name if source.path else role, [", ".join(details)], lambda: picture)


def format_caption(record: Record) -> list[str]:
    """The size and the scores of a result, as lines of text."""
    lines = [_format_size_line(record)] if record.bytes else []
    if record.psnr == math.inf:
        return [*lines, "identical"]
    for metrics in ([SSIMULACRA2], [PSNR, SSIM], [CIEDE2000]):
        if metrics[0].name in record:
            lines.append(", ".join(metric.format_score(record[metric.name]) for metric in metrics))
    return lines


def _format_size_line(record: Record) -> str:
    size = format_size(record.bytes)
    if not record.file_ratio:
        return f"{size}, {record.ratio:.1f}× smaller than raw"
    if record.file_ratio < 1:
        return f"{size}, larger than the input"
    return f"{size}, {100 / record.file_ratio:.3g}% of the input"
