"""An animation as a stream of changed rectangles, so that work follows the changed area.

Pixels are packed: one unsigned integer holds the four RGBA samples, and every fully transparent
pixel is 0. Equal integers therefore mean equal appearance.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..numeric import Array
from ..progress import poll_progress
from .picture import Animation, Picture
from .pixels import to_dtype, to_rgba

# The RGBA channels that a frame of each channel count has.
_CHANNEL_SLICES = {1: slice(0, 1), 2: slice(0, 4, 3), 3: slice(0, 3), 4: slice(0, 4)}


class Rectangle(NamedTuple):
    """Rows `top`..`bottom` and columns `left`..`right`, without the end of either range."""

    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0

    @property
    def rows(self) -> slice:
        return slice(self.top, self.bottom)

    @property
    def columns(self) -> slice:
        return slice(self.left, self.right)

    @property
    def area(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    def union(self, other: Rectangle) -> Rectangle:
        """The bounding box of both. An empty rectangle contributes nothing."""
        if not (self.area and other.area):
            return self if self.area else other
        top, left, bottom, right = zip(self, other, strict=True)
        return Rectangle(min(top), min(left), max(bottom), max(right))

    def translate(self, rows: int, columns: int) -> Rectangle:
        return Rectangle(
            self.top + rows, self.left + columns, self.bottom + rows, self.right + columns
        )

    def crop(self, array: Array, extent: Rectangle | None = None) -> Array:
        """A view of this rectangle in `array`, which covers `extent` or else the whole canvas."""
        local = self.translate(-extent.top, -extent.left) if extent and self.area else self
        return array[local.rows, local.columns]


class Patch(NamedTuple):
    """The packed pixels of a frame in `rectangle`. Elsewhere the frame equals the previous one."""

    rectangle: Rectangle
    packed: Array

    @property
    def pixels(self) -> Array:
        """H×W×4 samples."""
        return unpack_pixels(self.packed)


@dataclass(frozen=True, eq=False)
class PatchSource:
    """An `Animation.open_frames` that also streams one patch a frame. The first is the whole frame.

    `Picture.map_frames` replaces this object, so patches never describe transformed frames.
    With a `palette`, which must hold every color, the frames are indexed.
    """

    open_patches: Callable[[], Iterable[Patch]]
    channel_count: int
    palette: Array | None = None

    def __call__(self) -> Iterator[Picture]:
        patches = self.open_patches()
        if self.palette is None:
            for canvas, _ in apply_patches(patches):
                yield Picture(unpack_pixels(canvas, self.channel_count).copy())
            return
        colors = pack_pixels(self.palette)
        index_patches = (Patch(area, find_indices(packed, colors)) for area, packed in patches)
        for canvas, _ in apply_patches(index_patches):
            yield Picture(canvas.copy(), palette=self.palette)


def pack_pixels(pixels: Array) -> Array:
    """Pack the last axis: 8-bit samples into uint32, and all others into uint64."""
    rgba = to_rgba(pixels if pixels.dtype == np.uint8 else to_dtype(pixels, np.uint16))
    packed = rgba.view(f"u{4 * rgba.itemsize}")[..., 0]
    if pixels.shape[-1] % 2 == 0:
        packed *= rgba[..., 3] > 0
    return packed


def unpack_pixels(packed: Array, channel_count: int = 4) -> Array:
    """A view of the samples on a new last axis."""
    return packed[..., None].view(f"u{packed.itemsize // 4}")[..., _CHANNEL_SLICES[channel_count]]


def find_indices(packed: Array, colors: Array) -> Array:
    """The first index of each pixel in the packed `colors`, which must hold them all."""
    order = np.argsort(colors, kind="stable").astype(np.min_scalar_type(len(colors) - 1))
    return order.take(np.searchsorted(colors[order], packed))


def find_colors(picture: Picture, max_count: float = math.inf) -> Array:
    """The sorted, packed colors of all frames. The search stops once it exceeds `max_count`."""
    patches = iterate_patches(picture)
    canvas = next(patches).packed.copy()
    colors = np.unique(canvas)
    while len(colors) <= max_count and (patch := next(patches, None)):
        region = patch.rectangle.crop(canvas)
        colors = np.union1d(colors, patch.packed[patch.packed != region])
        region[:] = patch.packed
    return colors


def find_dirty_rectangle(is_changed: Array, extent: Rectangle | None = None) -> Rectangle:
    """The bounding box of a mask that covers `extent`, or else the whole canvas."""
    rows = np.flatnonzero(is_changed.any(axis=1)).tolist()
    if not rows:
        return Rectangle()
    columns = np.flatnonzero(is_changed[rows[0] : rows[-1] + 1].any(axis=0)).tolist()
    rectangle = Rectangle(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)
    return rectangle.translate(extent.top, extent.left) if extent else rectangle


def open_mask(mask: Array, size: int) -> Array:
    """The morphological opening by a square of `size`, which may extend beyond the edges."""
    mask = np.pad(mask, size - 1, constant_values=True)
    for combine in (np.logical_and, np.logical_or):
        for _ in range(size - 1):
            mask = combine(mask[:-1], mask[1:])
            mask = combine(mask[:, :-1], mask[:, 1:])
    return mask


def compute_patches(frames: Iterable[Array]) -> Iterator[Patch]:
    """The patches of a sequence of packed frames."""
    previous = None
    for frame in frames:
        if previous is None:
            yield Patch(Rectangle(0, 0, *frame.shape), frame)
        else:
            rectangle = find_dirty_rectangle(frame != previous)
            yield Patch(rectangle, rectangle.crop(frame).copy())
        previous = frame


def iterate_patches(picture: Picture) -> Iterator[Patch]:
    """One patch for each frame of any picture. A patch may include unchanged pixels."""
    for patch in get_patch_source(picture).open_patches():
        poll_progress()
        yield patch


def apply_patches(patches: Iterable[Patch]) -> Iterator[tuple[Array, Rectangle]]:
    """Each packed frame, in one reused array, with the bounding box of its changed pixels."""
    canvas = None
    for rectangle, packed in patches:
        if canvas is None:
            canvas = packed.copy()
            yield canvas, rectangle
        else:
            dirty_rectangle = find_dirty_rectangle(rectangle.crop(canvas) != packed, rectangle)
            rectangle.crop(canvas)[:] = packed
            yield canvas, dirty_rectangle


def create_animation(source: PatchSource, durations: Sequence[float], loop_count: int) -> Picture:
    """A picture without metadata. It is a still if there is one duration."""
    animation = Animation(tuple(durations), loop_count, source) if len(durations) > 1 else None
    return replace(next(source()), animation=animation)


def with_patches(
    picture: Picture, source: PatchSource, durations: Sequence[float] | None = None
) -> Picture:
    """`picture` with the frames of `source`, and by default with its own durations."""
    loop_count = picture.animation.loop_count if picture.animation else 1
    new = create_animation(source, durations or get_durations(picture), loop_count)
    return replace(picture, samples=new.samples, palette=new.palette, animation=new.animation)


def get_patch_source(picture: Picture) -> PatchSource:
    """The picture's own patch source, or one that compares its frames."""
    if picture.animation and isinstance(picture.animation.open_frames, PatchSource):
        return picture.animation.open_frames
    return PatchSource(
        lambda: compute_patches(map(_pack_frame, picture.iterate_frames())),
        picture.colors.shape[-1],
    )


def get_durations(picture: Picture) -> tuple[float, ...]:
    """The frame durations in milliseconds. A still has one frame of duration 0."""
    return picture.animation.durations if picture.animation else (0.0,)


def _pack_frame(frame: Picture) -> Array:
    if frame.palette is None:
        return pack_pixels(frame.samples)
    return pack_pixels(frame.palette).take(frame.samples)
