"""The decoded result of a lossy encoder."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ..image.picture import Picture
from .codec import DecodeRequest
from .registry import EncodedFile, detect_format


def decode_lossy_file(data: bytes, picture: Picture) -> EncodedFile:
    """Pair a lossy encoding of `picture` with the pixels that it decodes to."""
    reader = detect_format(data).reader
    decoded = reader.decode(data, DecodeRequest(reader.read_info(data), picture.pixel_count))
    animation = picture.animation
    if animation:
        frame_indices = _match_frames(animation.durations, decoded)
        animation = replace(animation, open_frames=lambda: _repeat_frames(decoded, frame_indices))
    return EncodedFile(
        data,
        replace(picture, samples=decoded.samples, palette=decoded.palette, animation=animation),
    )


def _match_frames(durations: tuple[float, ...], decoded: Picture) -> list[int]:
    """The frame of `decoded` that is displayed during each duration. WebP merges equal frames."""
    if decoded.frame_count == len(durations):
        return list(range(len(durations)))
    decoded_ends = list(accumulate(decoded.animation.durations)) if decoded.animation else []
    # Durations are rounded in the file, so both timelines are scaled to the same length.
    scale = decoded_ends[-1] / sum(durations) if decoded_ends and any(durations) else 1
    midpoints = scale * (np.cumsum(durations) - np.divide(durations, 2))
    return [0, *np.searchsorted(decoded_ends[:-1], midpoints[1:], side="right").tolist()]


def _repeat_frames(decoded: Picture, frame_indices: list[int]) -> Iterator[Picture]:
    repeat_counts = np.bincount(frame_indices, minlength=decoded.frame_count)
    for frame, repeat_count in zip(decoded.iterate_frames(), repeat_counts, strict=True):
        yield from [frame] * repeat_count
