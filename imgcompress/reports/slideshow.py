"""An animation with a labeled frame for each panel."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..image.picture import Animation, Picture
from ..numeric import parallel
from .layout import Layout, tile_layouts
from .panel import Panel
from .raster import scale_to_fit

# A frame fits a slide, and is wide enough for its label.
_MAX_FRAME_SIDE = 800
_MIN_FRAME_WIDTH = 400
# Frame durations in milliseconds. Within these bounds, one loop takes `_LOOP_DURATION`.
_LOOP_DURATION = 7000
_MIN_FRAME_DURATION = 150
_MAX_FRAME_DURATION = 900
_LAST_FRAME_DURATION = 2000


def render_slideshow(panels: Sequence[Panel]) -> Picture:
    images = parallel.map_parallel(_load_scaled_image, panels)
    width = max(images[0].width, _MIN_FRAME_WIDTH)
    font_size = width // 32
    frames = []
    for panel, image in zip(panels, images, strict=True):
        lines = [panel.title, "; ".join(panel.caption_lines[:2])]
        label = Layout.from_text(lines, width - font_size, font_size)
        parts = [Layout.from_image(image), tile_layouts([label], margin=font_size // 2)]
        frames.append(Picture(np.asarray(tile_layouts(parts).to_image())))
    if len(frames) == 1:
        return frames[0]
    duration = min(max(_LOOP_DURATION / len(frames), _MIN_FRAME_DURATION), _MAX_FRAME_DURATION)
    durations = (round(duration, -1),) * (len(frames) - 1) + (_LAST_FRAME_DURATION,)
    return Picture(frames[0].samples, animation=Animation(durations, 0, frames.__iter__))


def _load_scaled_image(panel: Panel) -> Image.Image:
    image = panel.load_image()
    zoom = max(_MIN_FRAME_WIDTH // image.width, 1)
    return scale_to_fit(image, min(zoom * image.width, _MAX_FRAME_SIDE), _MAX_FRAME_SIDE)
