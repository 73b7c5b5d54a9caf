"""Before/after grids: each picture, an enlarged crop, an optional error map, and a caption."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from ..errors import ImgcompressError, UsageError
from ..numeric import parallel
from ..validation import check_integer
from .crop import Box, Crop, find_max_error_box, parse_crop
from .layout import Layout, tile_layouts
from .panel import Panel
from .raster import render_error_map, scale_to_fit

# Cells shrink to keep the grid near the target width, but stay wide enough for their captions.
_MIN_CELL_WIDTH = 340
_MAX_CELL_WIDTH = 768
_TARGET_GRID_WIDTH = 2400
_MAX_CELL_ASPECT_RATIO = 1.5
_MIN_CROP_ZOOM = 3
# An image of this many cell widths is cropped at 100%, since a smaller box would lack context.
_LARGE_IMAGE_CELL_COUNT = 6
_OUTLINE_COLOR = "#ff2d55"


@dataclass(frozen=True)
class GridStyle:
    """Each field is the parameter of the same name of `Sweep.grid` and `Comparison.grid`."""

    columns: int | None = None
    crop: Crop = True
    error_maps: bool = False

    def __post_init__(self) -> None:
        if self.columns is not None:
            check_integer("columns", self.columns, 1)
        if not isinstance(self.error_maps, bool):
            raise UsageError(f"error_maps={self.error_maps!r} must be True or False")
        parse_crop(self.crop)


def lay_out_grid(
    inputs: Sequence[Panel], results: Sequence[Panel], style: GridStyle, crop_subject: Panel
) -> Layout:
    """The grid of `inputs` and `results`.

    Errors are relative to the last of `inputs`. An automatic crop shows the worst region of
    `crop_subject`.
    """
    panels = [*inputs, *results]
    reference = inputs[-1].load_image()
    column_count = min(style.columns or _select_column_count(len(panels), reference), len(panels))
    width = min(reference.width, _MAX_CELL_WIDTH, _TARGET_GRID_WIDTH // column_count)
    width = max(width, _MIN_CELL_WIDTH)
    box = _resolve_crop(style.crop, reference, crop_subject, width)

    def render_views(panel: Panel) -> list[Image.Image]:
        image = reference if panel is inputs[-1] else panel.load_image()
        views = [image, image.crop(box)] if box else [image]
        if style.error_maps:
            views.append(render_error_map(reference, image))
        views = [scale_to_fit(view, width, round(_MAX_CELL_ASPECT_RATIO * width)) for view in views]
        if box and panel is inputs[0]:
            corners = [edge * views[0].width / image.width for edge in box]
            ImageDraw.Draw(views[0]).rectangle(corners, outline=_OUTLINE_COLOR, width=2)
        return views

    gap = width // 28
    cells = []
    for panel, views in zip(panels, parallel.map_parallel(render_views, panels), strict=True):
        caption = Layout.from_text([panel.title, *panel.caption_lines], width, width // 22)
        cells.append(tile_layouts([*map(Layout.from_image, views), caption], gap=gap // 3))
    return tile_layouts(cells, column_count, gap, margin=gap)


def _resolve_crop(
    crop: Crop, reference: Image.Image, subject: Panel, cell_width: int
) -> Box | None:
    box = parse_crop(crop)
    if box is True:
        zoom = max(_MIN_CROP_ZOOM, math.ceil(2 * cell_width / reference.width))
        if reference.width >= _LARGE_IMAGE_CELL_COUNT * cell_width:
            zoom = 1
        width = max(cell_width // zoom, 1)
        return find_max_error_box(reference, subject.load_image(), width, max(width * 3 // 5, 1))
    if box and (box[2] > reference.width or box[3] > reference.height):
        raise ImgcompressError(
            f"`crop` extends outside the {reference.width}x{reference.height} image"
        )
    return box or None


def _select_column_count(panel_count: int, image: Image.Image) -> int:
    """The column count for a grid that is slightly wider than tall, with few empty cells."""
    if panel_count <= 4:
        return panel_count
    # The crop and the caption add about 0.8 of a cell's width to its height.
    cell_aspect_ratio = min(image.height / image.width, _MAX_CELL_ASPECT_RATIO) + 0.8
    ideal_count = math.sqrt(1.3 * panel_count * cell_aspect_ratio)
    return math.ceil(panel_count / math.ceil(panel_count / ideal_count))
