"""The nearest-color or dithered remap of each frame's changed pixels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...image.frame_difference import (
    Patch,
    Rectangle,
    apply_patches,
    iterate_patches,
    open_mask,
    pack_pixels,
    unpack_pixels,
)
from ...image.picture import Picture
from ...numeric import Array
from ..fit import Palette
from ..quantizer import MAX_COLORS, Quantizer
from .local_palettes import LocalPaletteSelector, sample_pixels

# The squared error that one bit of a local color table must remove. This is the slope of a photo's
# rate-distortion curve at 256 colors.
_TABLE_LAMBDA = 20
# A diffused pattern has the right tone only as a whole, so it is kept in squares of this size.
_KEPT_SQUARE_SIZE = 16


def remap_frames(
    picture: Picture, quantizer: Quantizer, palette: Palette, dither: float, allows_local: bool
) -> Iterator[Patch]:
    """One patch for each frame. Areas that the source does not change are kept."""
    model = quantizer.histogram.model
    selector = LocalPaletteSelector(palette, model) if allows_local else None
    # A dither pattern and the regions of despeckling depend on pixels outside the changed area.
    needs_whole_frame = dither > 0 or quantizer.min_region_area > 1
    diffuses_error = dither > 0 and quantizer.dither_method == "diffusion"
    screen = Rectangle(0, 0, picture.height, picture.width)
    previous, output = None, np.zeros((picture.height, picture.width), np.uint32)
    for frame, rectangle in apply_patches(iterate_patches(picture)):
        previous = ~frame if previous is None else previous
        if rectangle.area:
            source = rectangle.crop(frame)
            is_changed = source != rectangle.crop(previous)
            rectangle.crop(previous)[:] = source
            if diffuses_error:
                is_changed = ~open_mask(~is_changed, _KEPT_SQUARE_SIZE)
            colors = palette.colors
            if selector:
                positions, step = sample_pixels(is_changed)
                points = model.to_points(unpack_pixels(source[positions]), 3)
                weights = np.full(len(points), step / _TABLE_LAMBDA)
                local_palette = selector.select_palette(points, weights, np.ones(3, np.float32))
                colors = colors if local_palette is None else unpack_pixels(local_palette)
            extent = screen if needs_whole_frame else rectangle
            remapped = remap_pixels(extent.crop(frame), quantizer, colors, dither)
            np.copyto(rectangle.crop(output), rectangle.crop(remapped, extent), where=is_changed)
        yield Patch(rectangle, rectangle.crop(output).copy())


def remap_pixels(packed: Array, quantizer: Quantizer, colors: Array, dither: float) -> Array:
    """`packed` pixels in the K×4 `colors`, remapped with the settings of `quantizer`."""
    pixels = np.ascontiguousarray(unpack_pixels(packed))
    quantizer = replace(quantizer, pixels=pixels, fixed_palette=colors, max_colors=MAX_COLORS)
    indexed = quantizer.fit(MAX_COLORS).remap(dither)
    return pack_pixels(indexed.colors).take(indexed.indices)
