"""The frame loop of the lossy coders, which keeps the canvas that a decoder will have."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ...formats.animation_layers import Disposal
from ...formats.animation_plan import plan_frames
from ...image.frame_difference import (
    Patch,
    Rectangle,
    find_dirty_rectangle,
    get_durations,
    unpack_pixels,
)
from ...image.picture import Picture
from ...metrics.registry import SSIMULACRA2
from ...numeric import Array, parallel
from ...progress import track_progress
from ..lossy.lzw_model import LzwSettings, to_point_planes
from .lookahead import AnalyzedFrame, analyze_frames, weight_by_lifetime

# A frame below `min_score` is coded again with λ divided by this, down to the given fraction.
_RETRY_FACTOR = 2.0
_MIN_LAMBDA_SCALE = 1 / 64
# The next frame starts from that λ times this, since it is likely to be as difficult.
_RECOVERY_FACTOR = 1.5
# A smaller change than this fraction of the canvas barely moves the score. It is scored only if
# the last score was within the second value of `min_score`.
_MIN_SCORED_AREA = 0.02
_SAFE_SCORE_MARGIN = 5
# A larger change leaves this margin, because the small changes after it cannot repair its area.
_LARGE_CHANGE_MARGIN = 1.5
# Frames with this many pixels in all are analyzed while earlier ones are coded. It covers the
# frames that the lookahead releases at once.
_PREFETCH_PIXEL_COUNT = 800_000


class FrameCoder[Coding](Protocol):
    """`can_erase` says that the format lets a frame make a visible pixel transparent."""

    can_erase: bool

    def code_frame(
        self, frame: AnalyzedFrame, base: Array, previous: Array, rd_lambda: float
    ) -> tuple[Coding, Array]:
        """The coding of a frame, and the pixels that it leaves in the plan's rectangle.

        `base` is the canvas there, and `previous` what was displayed before any disposal.
        """


class CodedFrame[Coding](NamedTuple):
    """`patch` is what the frame changes in the displayed image."""

    coding: Coding
    patch: Patch
    duration: float


def code_frames[Coding](
    picture: Picture,
    coder: FrameCoder[Coding],
    settings: LzwSettings,
    rd_lambda: float,
    min_score: float | None,
) -> Iterator[CodedFrame[Coding]]:
    """Code an animation, or a still as its one frame. Repeated frames are merged.

    `rd_lambda` is the squared error that one bit is worth. It is lowered for a frame whose
    SSIMULACRA2 score would be below `min_score`.
    """
    shape = (picture.height, picture.width)
    disposals = {Disposal.NONE} if coder.can_erase else {Disposal.NONE, Disposal.BACKGROUND}
    plans = plan_frames(picture, disposals, coder.can_erase)
    frames = analyze_frames(plans, shape, settings, rd_lambda)
    if picture.animation:
        time_unit = max(statistics.median(get_durations(picture)), 1)
        frames = weight_by_lifetime(frames, shape, rd_lambda, time_unit)
        prefetch_count = min(_PREFETCH_PIXEL_COUNT // math.prod(shape) + 1, picture.frame_count)
        frames = parallel.prefetch_items(frames, prefetch_count)
    source, canvas, displayed = np.zeros((3, *shape), np.uint32)

    margin = 0.0

    def is_acceptable(rectangle: Rectangle) -> bool:
        nonlocal margin
        is_large = rectangle.area >= _MIN_SCORED_AREA * canvas.size
        if min_score is None or not (is_large or margin < _SAFE_SCORE_MARGIN):
            return True
        margin = SSIMULACRA2.bind_pixels(unpack_pixels(source))(unpack_pixels(canvas)) - min_score
        return margin >= is_large * _LARGE_CHANGE_MARGIN

    disposed_rectangle, lambda_scale = Rectangle(), 1.0
    for frame_index, frame in enumerate(track_progress(frames, picture.frame_count, "quantize")):
        rectangle = frame.plan.rectangle
        rectangle.crop(source)[:] = frame.plan.packed
        base, previous = rectangle.crop(canvas).copy(), rectangle.crop(displayed)
        while True:
            coding, pixels = coder.code_frame(frame, base, previous, lambda_scale * rd_lambda)
            rectangle.crop(canvas)[:] = pixels
            if is_acceptable(rectangle) or lambda_scale <= _MIN_LAMBDA_SCALE:
                break
            lambda_scale /= _RETRY_FACTOR
            # The lookahead moved the targets toward later frames, at the expense of this one.
            points = to_point_planes(frame.plan.packed, settings.model)
            frame = frame._replace(targets=frame.targets._replace(points=points))
        lambda_scale = min(lambda_scale * _RECOVERY_FACTOR, 1)
        extent = disposed_rectangle.union(rectangle)
        if frame_index:
            extent = find_dirty_rectangle(extent.crop(canvas) != extent.crop(displayed), extent)
        patch = Patch(extent, extent.crop(canvas).copy())
        extent.crop(displayed)[:] = patch.packed
        yield CodedFrame(coding, patch, frame.plan.duration)
        disposed_rectangle = rectangle if frame.plan.disposal else Rectangle()
        disposed_rectangle.crop(source)[:] = disposed_rectangle.crop(canvas)[:] = 0
