"""The compositing model that GIF and APNG share, and the limits of every animation."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..errors import CorruptFileError, InputTooLargeError
from ..image.frame_difference import (
    Patch,
    PatchSource,
    Rectangle,
    create_animation,
    pack_pixels,
    unpack_pixels,
)
from ..image.picture import Picture, check_pixel_count
from ..image.pixels import get_dtype_max, has_transparency
from ..numeric import Array

# About an hour at 30 frames a second, and slightly more than an 8K screen.
MAX_FRAME_COUNT = 100_000
MAX_FRAME_PIXEL_COUNT = 36_000_000

# Browsers show a frame whose delay is at most the first value for the second, in milliseconds.
MAX_IGNORED_DELAY = 10
_DEFAULT_DURATION = 100.0


class Disposal(IntEnum):
    """What happens to a layer's rectangle before the next layer is drawn. The values are APNG's."""

    NONE = 0
    BACKGROUND = 1
    PREVIOUS = 2


class Layer(NamedTuple):
    """One coded frame. `decode` returns the packed pixels of its whole `rectangle`.

    `is_blended` draws it over the canvas; otherwise it replaces the canvas, alpha included.
    """

    rectangle: Rectangle
    delay: float
    disposal: Disposal
    is_blended: bool
    decode: Callable[[], Array]


def check_animation_size(frame_count: int, frame_pixel_count: int, max_pixels: int) -> None:
    """Reject an oversized animation before it is decoded. `max_pixels` applies to one frame."""
    check_pixel_count(frame_pixel_count, max_pixels)
    if frame_count > MAX_FRAME_COUNT:
        raise InputTooLargeError(f"the animation has more than {MAX_FRAME_COUNT:,} frames")
    if frame_count > 1 and frame_pixel_count > MAX_FRAME_PIXEL_COUNT:
        raise InputTooLargeError(
            f"each frame has {frame_pixel_count:,} pixels, "
            f"over the limit of {MAX_FRAME_PIXEL_COUNT:,} for an animation"
        )


def to_displayed_duration(delay: float) -> float:
    """How long browsers show a frame, in milliseconds."""
    return _DEFAULT_DURATION if delay <= MAX_IGNORED_DELAY else float(delay)


def composite_layers(layers: Sequence[Layer], height: int, width: int, loop_count: int) -> Picture:
    """The picture that browsers show. It has an alpha channel only if some frame needs one."""

    def open_patches() -> Iterator[Patch]:
        return _iterate_patches(layers, Rectangle(0, 0, height, width))

    # Over an opaque first frame, only these operations can produce transparency.
    can_clear = layers[0].disposal == Disposal.PREVIOUS or any(
        layer.disposal == Disposal.BACKGROUND or not layer.is_blended for layer in layers
    )
    patches = open_patches() if can_clear else [next(open_patches())]
    has_alpha = any(patch.packed.size and has_transparency(patch.pixels) for patch in patches)
    durations = [to_displayed_duration(layer.delay) for layer in layers]
    return create_animation(PatchSource(open_patches, 3 + has_alpha), durations, loop_count)


def _iterate_patches(layers: Sequence[Layer], screen: Rectangle) -> Iterator[Patch]:
    canvas, disposed_rectangle = None, screen
    for frame_index, layer in enumerate(layers):
        try:
            packed = layer.decode()
        except (ValueError, RuntimeError) as error:
            raise CorruptFileError(
                f"frame {frame_index + 1} is truncated or damaged ({error})"
            ) from error
        if canvas is None:
            canvas = np.zeros(screen[2:], packed.dtype)
        # The part of a layer beyond the canvas is not shown.
        rectangle = Rectangle(*map(min, layer.rectangle, 2 * screen[2:], strict=True))
        region = rectangle.crop(canvas)
        packed = packed[: region.shape[0], : region.shape[1]]
        restored = region.copy() if layer.disposal == Disposal.PREVIOUS else 0
        if layer.is_blended:
            _blend_over(packed, region)
        else:
            region[:] = packed
        dirty_rectangle = disposed_rectangle.union(rectangle)
        yield Patch(dirty_rectangle, dirty_rectangle.crop(canvas).copy())
        disposed_rectangle = Rectangle()
        if layer.disposal != Disposal.NONE:
            region[:] = restored
            disposed_rectangle = rectangle


def _blend_over(source: Array, destination: Array) -> None:
    """Porter and Duff's `over`, in place, on packed pixels with straight alpha."""
    dtype = unpack_pixels(source).dtype
    maximum = get_dtype_max(dtype)
    is_opaque = source >= maximum << (24 * dtype.itemsize)
    is_partial = (source != 0) & ~is_opaque
    # Multiplying by a mask selects several times faster than np.where.
    destination += (source - destination) * is_opaque
    if not is_partial.any():
        return
    top, bottom = (unpack_pixels(p[is_partial]).astype(float) for p in (source, destination))
    bottom[:, 3] *= 1 - top[:, 3] / maximum
    alpha = top[:, 3:] + bottom[:, 3:]
    colors = (top[:, :3] * top[:, 3:] + bottom[:, :3] * bottom[:, 3:]) / alpha
    blended = np.rint(np.hstack([colors, alpha])).astype(dtype)
    destination[is_partial] = pack_pixels(blended)
