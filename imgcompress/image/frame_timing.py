"""Resampling of animations in time: for GIF's delays, and to compare two animations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .frame_difference import (
    Patch,
    Rectangle,
    apply_patches,
    get_durations,
    get_patch_source,
    iterate_patches,
    unpack_pixels,
    with_patches,
)
from .frame_spool import PatchSpool
from .picture import Picture

# A sample has this many runs of consecutive frames, and at most this fraction of all frames.
_SAMPLE_RUN_COUNT = 3
_SAMPLE_RUN_LENGTH = 6
_MAX_SAMPLE_FRACTION = 0.2


class FramePair(NamedTuple):
    """Two frames that are shown together for `duration` milliseconds.

    Outside `rectangle`, both equal the previous pair. Their arrays are reused for the next pair.
    """

    reference: Picture
    distorted: Picture
    duration: float
    rectangle: Rectangle
    is_identical: bool


def select_frames(
    picture: Picture, frame_indices: Sequence[int], durations: Sequence[float]
) -> Picture:
    """The frames at the non-decreasing `frame_indices`, with new `durations`."""
    repeat_counts = np.bincount(frame_indices).tolist()

    def open_patches() -> Iterator[Patch]:
        pending = Rectangle()
        frames = apply_patches(iterate_patches(picture))
        for repeat_count, (canvas, rectangle) in zip(repeat_counts, frames, strict=False):
            pending = pending.union(rectangle)
            for _ in range(repeat_count):
                yield Patch(pending, pending.crop(canvas).copy())
                pending = Rectangle()

    source = replace(get_patch_source(picture), open_patches=open_patches)
    return with_patches(picture, source, durations)


def sample_frames(picture: Picture) -> Picture:
    """Evenly spaced runs of frames, on which a search can start; a short `picture` itself."""
    if _MAX_SAMPLE_FRACTION * picture.frame_count < _SAMPLE_RUN_COUNT * _SAMPLE_RUN_LENGTH:
        return picture
    starts = (np.arange(_SAMPLE_RUN_COUNT) + 0.5) * picture.frame_count / _SAMPLE_RUN_COUNT
    indices = (starts.astype(int)[:, None] + np.arange(_SAMPLE_RUN_LENGTH)).ravel().tolist()
    sample = select_frames(picture, indices, np.take(get_durations(picture), indices).tolist())
    if sample.colors.dtype != np.uint8:
        return sample
    spool = PatchSpool(iterate_patches(sample))
    return with_patches(sample, replace(get_patch_source(sample), open_patches=spool.__iter__))


def align_frames(picture: Picture, durations: Sequence[float]) -> Picture:
    """`picture` on another timeline: each new frame is the one shown at its midpoint."""
    if picture.frame_count == len(durations):
        return picture
    midpoints = (np.cumsum(durations) - np.divide(durations, 2)) / sum(durations)
    end_times = np.cumsum(get_durations(picture))
    frame_indices = np.searchsorted(end_times, midpoints * end_times[-1])
    return select_frames(picture, frame_indices.tolist(), durations)


def round_durations(picture: Picture, tick: int, min_duration: int) -> Picture:
    """Make durations multiples of `tick` and at least `min_duration`, with the same total.

    A frame that would end before it can be shown is dropped, unless it is the last one.
    """
    if picture.animation is None:
        return picture
    end_times = (np.rint(np.cumsum(picture.animation.durations) / tick) * tick).tolist()
    frame_indices: list[int] = []
    times = [0.0]
    for frame_index, end_time in enumerate(end_times):
        if end_time > times[-1] or not frame_indices:
            frame_indices.append(frame_index)
            times.append(max(end_time, times[-1] + min_duration))
    if times[-1] > end_times[-1] and len(frame_indices) > 1:
        frame_indices.pop()
        times[-2:] = end_times[-1:]
    frame_indices[-1] = len(end_times) - 1
    durations = tuple(np.diff(times).tolist())
    if durations == picture.animation.durations:
        return picture
    return select_frames(picture, frame_indices, durations)


def iterate_frame_pairs(reference: Picture, distorted: Picture) -> Iterator[FramePair]:
    """The distinct pairs of frames of two animations of the same size, in order.

    Animations with equal frame counts are paired by index, and others by time.
    """
    durations = get_durations(max(reference, distorted, key=lambda picture: picture.frame_count))
    pictures = (reference, distorted)
    streams = [apply_patches(iterate_patches(align_frames(p, durations))) for p in pictures]
    pair = None
    for duration, first, second in zip(durations, *streams, strict=True):
        canvases, rectangles = zip(first, second, strict=True)
        rectangle = Rectangle.union(*rectangles)
        if pair and not rectangle.area:
            pair = pair._replace(duration=pair.duration + duration)
            continue
        if pair:
            yield pair
        frames = pair[:2] if pair else list(map(_allocate_frame, pictures))
        for frame, canvas in zip(frames, canvases, strict=True):
            pixels = unpack_pixels(rectangle.crop(canvas), frame.samples.shape[-1])
            rectangle.crop(frame.samples)[:] = pixels
        pair = FramePair(frames[0], frames[1], duration, rectangle, np.array_equal(*canvases))
    assert pair is not None
    yield pair


def _allocate_frame(picture: Picture) -> Picture:
    dtype = np.uint8 if picture.colors.dtype == np.uint8 else np.uint16
    samples = np.empty((picture.height, picture.width, picture.colors.shape[-1]), dtype)
    return Picture(samples, picture.metadata, source=picture.source)
