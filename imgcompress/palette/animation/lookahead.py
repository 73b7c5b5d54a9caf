"""The temporal model of the lossy coder: static areas, and how long each coded pixel will stay.

A pixel that later frames can keep is worth more, and its best color is their mean. This is the
idea of x264's macroblock tree, for a codec whose only prediction is the same position.
"""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from ...formats.animation_plan import FramePlan
from ...image.frame_difference import Rectangle, open_mask
from ...numeric import Array, parallel
from ..lossy.lzw_model import LzwSettings, PixelTargets, get_context_rectangle
from ..lossy.weights import blur

# The lookahead holds at most this many pixels or frames. Half of it is coded at a time.
_WINDOW_PIXEL_COUNT = 1_200_000
_WINDOW_FRAME_COUNT = 256
# Frames with this many pixels in all are analyzed in parallel.
_BATCH_PIXEL_COUNT = 400_000
# An unchanged pixel in no unchanged square of this size is so by chance.
_STATIC_SQUARE_SIZE = 2
# A pixel is kept with probability exp(-_KEEP_RATE × distortion / λ). This constant and the next
# two minimize the size at equal SSIMULACRA2 on parts of two videos and of a screen recording.
_KEEP_RATE = 0.4
_LIFETIME_EXPONENT = 0.8
_MAX_LIFETIME = 40


class AnalyzedFrame(NamedTuple):
    """Pixels that are `is_static` lie in an area that equals the previous source frame."""

    plan: FramePlan
    targets: PixelTargets
    is_static: Array


def analyze_frames(
    plans: Iterable[FramePlan], shape: tuple[int, int], settings: LzwSettings, rd_lambda: float
) -> Iterator[AnalyzedFrame]:
    """The spatial analysis of each frame, on a canvas of `shape`."""

    def analyze_frame(job: tuple[FramePlan, Array, Array]) -> AnalyzedFrame:
        plan, context, is_unchanged = job
        targets = settings.compute_targets(context, plan.rectangle, rd_lambda)
        return AnalyzedFrame(plan, targets, open_mask(is_unchanged, _STATIC_SQUARE_SIZE))

    batch_size = max(_BATCH_PIXEL_COUNT // (shape[0] * shape[1]), 1)
    for batch in batched(_iterate_contexts(plans), batch_size, strict=False):
        yield from parallel.map_parallel(analyze_frame, batch)


def _iterate_contexts(plans: Iterable[FramePlan]) -> Iterator[tuple[FramePlan, Array, Array]]:
    """Each plan, the frame around it, and which of its pixels equal the previous frame."""
    frame, disposed_rectangle = None, Rectangle()
    for plan in plans:
        frame = np.zeros_like(plan.packed) if frame is None else frame
        is_unchanged = plan.packed == plan.rectangle.crop(frame)
        disposed_rectangle.crop(frame)[:] = 0
        plan.rectangle.crop(frame)[:] = plan.packed
        disposed_rectangle = plan.rectangle if plan.disposal else Rectangle()
        yield plan, get_context_rectangle(plan.rectangle).crop(frame).copy(), is_unchanged


def weight_by_lifetime(
    frames: Iterable[AnalyzedFrame], shape: tuple[int, int], rd_lambda: float, time_unit: float
) -> Iterator[AnalyzedFrame]:
    """Adjust the targets of each frame to the frames that follow it.

    `shape` is that of the canvas. A pixel that stays for `time_unit` milliseconds keeps its weight.
    """
    window: list[AnalyzedFrame] = []
    for frame in frames:
        window.append(frame)
        is_full = sum(frame.is_static.size for frame in window) > _WINDOW_PIXEL_COUNT
        if (is_full and len(window) > 2) or len(window) == _WINDOW_FRAME_COUNT:
            count = len(window) // 2
            _propagate_lifetimes(window, count, shape, rd_lambda, time_unit)
            yield from (window.pop(0) for _ in range(count))
    _propagate_lifetimes(window, len(window), shape, rd_lambda, time_unit)
    yield from window


def _propagate_lifetimes(
    window: list[AnalyzedFrame],
    count: int,
    shape: tuple[int, int],
    rd_lambda: float,
    time_unit: float,
) -> None:
    """Update the first `count` frames of `window`, in a pass from its end, where the time is 0."""
    # For each pixel: when it is next coded, how long that value stays, and its mean until then.
    next_times, lifetimes = np.zeros((2, *shape), np.float32)
    means = np.zeros((3, *shape), np.float32)
    time = np.float32(0)
    for index in reversed(range(len(window))):
        plan, targets, is_static = window[index]
        time -= np.float32(plan.duration / time_unit)
        next_time, lifetime = plan.rectangle.crop(next_times), plan.rectangle.crop(lifetimes)
        mean = means[:, plan.rectangle.rows, plan.rectangle.columns]
        differences = mean - targets.points
        distortion = blur(targets.weight_errors(differences))
        inherited = lifetime * np.exp(np.maximum(distortion * (-_KEEP_RATE / rd_lambda), -20))
        new_lifetime = np.maximum(next_time - time, 1e-3) + inherited
        points = targets.points + differences * (inherited / new_lifetime)
        is_coded = ~is_static
        np.copyto(mean, points, where=is_coded)
        np.copyto(lifetime, new_lifetime, where=is_coded)
        np.copyto(next_time, time, where=is_coded)
        if index < count:
            gains = np.clip(new_lifetime, 1, _MAX_LIFETIME) ** _LIFETIME_EXPONENT
            targets = targets._replace(
                points=points,
                luma_weights=gains * targets.luma_weights,
                chroma_weights=gains * targets.chroma_weights,
            )
            window[index] = AnalyzedFrame(plan, targets, is_static)
