"""The choice of each frame's rectangle and disposal, for the GIF and APNG writers."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..image.frame_difference import (
    Patch,
    Rectangle,
    find_dirty_rectangle,
    get_durations,
    iterate_patches,
)
from ..image.picture import Picture
from ..numeric import Array
from .animation_layers import Disposal

# Repeated frames are merged up to this many milliseconds, which every format can store.
MAX_MERGED_DURATION = 65_000
# An unchanged pixel inside a rectangle costs about this fraction of a changed one.
_UNCHANGED_PIXEL_COST = 1 / 32
_BATCH_PIXEL_COUNT = 1 << 21
# One index of a color table is for the pixels that a frame keeps.
_MAX_GIF_COLOR_COUNT = 255


class FramePlan(NamedTuple):
    """One frame to code: the `packed` pixels to show in `rectangle`, where `base` is the canvas."""

    rectangle: Rectangle
    packed: Array
    base: Array
    duration: float
    disposal: Disposal = Disposal.NONE


def plan_frames(
    picture: Picture, disposals: Collection[Disposal], can_erase: bool
) -> Iterator[FramePlan]:
    """Crop each frame to its changes, merge repeated frames, and choose among `disposals`.

    `can_erase` says that a frame can make a visible pixel transparent. GIF frames cannot, so the
    previous frame is extended over such pixels and disposed to the background.
    """
    frames = zip(iterate_patches(picture), get_durations(picture), strict=True)
    (screen, packed), duration = next(frames)
    canvas = packed.copy()
    plan = FramePlan(screen, packed, np.zeros_like(packed), duration)
    is_first = True
    for frame_index, (patch, duration) in enumerate(frames, 1):
        is_repeat = np.array_equal(patch.rectangle.crop(canvas), patch.packed)
        # A file with a single frame would not be an animation.
        is_required = is_first and frame_index == picture.frame_count - 1
        if is_repeat and not is_required and plan.duration + duration <= MAX_MERGED_DURATION:
            plan = plan._replace(duration=plan.duration + duration)
            continue
        # Decoders disagree on restoring the canvas from before the first frame.
        allowed = set(disposals) - {Disposal.PREVIOUS} if is_first else disposals
        plan, next_plan = _select_disposal(canvas, plan, patch, allowed, can_erase)
        yield plan
        patch.rectangle.crop(canvas)[:] = patch.packed
        plan, is_first = next_plan._replace(duration=duration), False
    yield plan


def batch_plans(plans: Iterable[FramePlan]) -> Iterator[list[FramePlan]]:
    """Consecutive plans in lists that give all cores work, and that bound the memory in use."""
    batch, total = [], 0
    for plan in plans:
        batch.append(plan)
        total += plan.rectangle.area
        if total >= _BATCH_PIXEL_COUNT:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _select_disposal(
    canvas: Array, plan: FramePlan, patch: Patch, disposals: Collection[Disposal], can_erase: bool
) -> tuple[FramePlan, FramePlan]:
    """`plan` with the disposal that leaves the least to code for `patch`, and the next plan."""
    extent = plan.rectangle.union(patch.rectangle)
    current = extent.crop(canvas)
    target = current.copy()
    patch.rectangle.crop(target, extent)[:] = patch.packed
    is_transparent = target == 0
    candidates = [(plan, current)]
    if Disposal.PREVIOUS in disposals:
        base = current.copy()
        plan.rectangle.crop(base, extent)[:] = plan.base
        candidates.append((plan._replace(disposal=Disposal.PREVIOUS), base))
    if Disposal.BACKGROUND in disposals and is_transparent.any():
        extended_plan = plan
        if not can_erase:
            erased_rectangle = find_dirty_rectangle(is_transparent & (current != 0), extent)
            extended_plan = _extend_plan(plan, canvas, plan.rectangle.union(erased_rectangle))
        base = current.copy()
        extended_plan.rectangle.crop(base, extent)[:] = 0
        candidates.append((extended_plan._replace(disposal=Disposal.BACKGROUND), base))
    choices = []
    for candidate, base in candidates:
        is_changed = base != target
        if not can_erase and (is_changed & is_transparent).any():
            continue
        rectangle = find_dirty_rectangle(is_changed, extent)
        cost = np.count_nonzero(is_changed) + _UNCHANGED_PIXEL_COST * rectangle.area
        choices.append((cost, candidate, base, rectangle))
    _, plan, base, rectangle = min(choices, key=lambda choice: choice[0])
    # Restoring an older canvas can require the colors of two local palettes in one GIF frame.
    is_restored = plan.disposal == Disposal.PREVIOUS and not can_erase
    if is_restored and len(np.unique(target[base != target])) > _MAX_GIF_COLOR_COUNT:
        _, plan, base, rectangle = choices[0]
    if not rectangle.area:
        rectangle = Rectangle(0, 0, 1, 1).translate(extent.top, extent.left)
    packed, base = (rectangle.crop(array, extent).copy() for array in (target, base))
    return plan, FramePlan(rectangle, packed, base, 0)


def _extend_plan(plan: FramePlan, canvas: Array, rectangle: Rectangle) -> FramePlan:
    base = rectangle.crop(canvas).copy()
    plan.rectangle.crop(base, rectangle)[:] = plan.base
    return plan._replace(rectangle=rectangle, packed=rectangle.crop(canvas).copy(), base=base)
