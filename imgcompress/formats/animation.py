"""Decoding of animations in every format, and the encoding of WebP and AVIF through Pillow."""

import math
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageSequence

from ..image.frame_difference import PatchSource, compute_patches, create_animation, pack_pixels
from ..image.picture import Picture
from ..image.pixels import has_transparency, to_dtype
from ..numeric import Array
from ..progress import poll_progress
from . import apng_reader, gif_container, gif_reader, isobmff
from .animation_layers import check_animation_size, to_displayed_duration

_MAX_LOOP_COUNT = 0xFFFF


def decode_frames(data: bytes, format: str, max_pixels: int) -> Picture | None:
    """The frames that browsers show, streamed and without metadata; None to decode a still.

    `format` is a name in the registry. Every GIF is decoded here, whatever its frame count.
    """
    if format == "gif":
        return gif_reader.decode_frames(gif_container.parse_file(data), max_pixels)
    if format == "png":
        return apng_reader.decode_frames(data, max_pixels)
    if format not in ("webp", "avif"):
        return None
    from PIL.AvifImagePlugin import AvifImageFile
    from PIL.WebPImagePlugin import WebPImageFile

    def open_image() -> Image.Image:
        return (WebPImageFile if format == "webp" else AvifImageFile)(BytesIO(data))

    loop_count = _read_avif_loop_count(data) if format == "avif" else None
    return _decode_with_pillow(open_image, max_pixels, loop_count)


def decode_animation(image: Image.Image, data: bytes | None, max_pixels: int) -> Picture | None:
    """`decode_frames` for an opened `image`. `data` is None if the caller opened it."""
    format = str(image.format).lower()
    if data is not None:
        return decode_frames(data, format, max_pixels)
    if format not in ("gif", "png", "webp", "avif") or getattr(image, "n_frames", 1) < 2:
        return None
    # Pillow composites GIF and APNG wrongly. It keeps their files open, as `_fp`, until `close`.
    if format in ("gif", "png"):
        file = image._fp  # type: ignore[attr-defined]
        offset = file.tell()
        file.seek(0)
        data = file.read()
        file.seek(offset)
        return decode_frames(data, format, max_pixels)
    # The caller may close or seek its image, so the frames are copied now.
    picture = _decode_with_pillow(lambda: image, max_pixels, None)
    return picture and picture.with_frames(list(picture.iterate_frames()))


def build_pillow_options(picture: Picture) -> dict[str, Any]:
    """The arguments of Pillow's `save` that add the frames after the first; none for a still."""
    if picture.animation is None:
        return {}
    # Rounding the running total keeps the total duration.
    end_times = np.rint(np.cumsum((0, *picture.animation.durations))).astype(int)
    return {
        "save_all": True,
        "append_images": [_LaterFrames(picture)],
        "duration": np.diff(end_times).tolist(),
        "loop": min(picture.animation.loop_count, _MAX_LOOP_COUNT),
    }


def set_avif_loop_count(data: bytes, loop_count: int) -> bytes:
    """Pillow writes endless sequences. A finite track duration limits the plays."""
    file = bytearray(data)
    for duration, segment_duration, _ in _iterate_avif_tracks(memoryview(file)):
        if loop_count:
            max_duration = 256 ** len(duration) - 1
            duration[:] = min(loop_count * segment_duration, max_duration).to_bytes(len(duration))
    return bytes(file)


class _LaterFrames(Image.Image):
    """The frames after the first as a multi-frame image, of which Pillow reads one at a time."""

    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self.n_frames = picture.frame_count - 1
        self._picture = picture
        self._rewind()
        self.seek(0)

    def tell(self) -> int:
        return self._frame_index

    def seek(self, frame: int) -> None:
        if frame >= self.n_frames:
            raise EOFError
        if frame < self._frame_index:
            self._rewind()
        while self._frame_index < frame:
            poll_progress()
            still = Picture(to_dtype(next(self._frames).pixels, np.uint8))
            image = still.to_pil()
            self.im, self._mode, self._size = image.im, image.mode, image.size
            self._frame_index += 1

    def _rewind(self) -> None:
        self._frames, self._frame_index = self._picture.iterate_frames(), -1
        next(self._frames)


def _decode_with_pillow(
    open_image: Callable[[], Image.Image], max_pixels: int, loop_count: int | None
) -> Picture | None:
    """Durations and transparency are known only after decoding, which takes one extra pass."""
    image = open_image()
    if (frame_count := getattr(image, "n_frames", 1)) < 2:
        return None
    check_animation_size(frame_count, image.width * image.height, max_pixels)
    durations, has_alpha = [], False
    for frame in ImageSequence.Iterator(image):
        poll_progress()
        frame.load()
        durations.append(to_displayed_duration(frame.info["duration"]))
        has_alpha = has_alpha or (frame.mode == "RGBA" and has_transparency(np.asarray(frame)))

    def iterate_frames() -> Iterator[Array]:
        for frame in ImageSequence.Iterator(open_image()):
            yield pack_pixels(np.atleast_3d(np.asarray(frame)))

    source = PatchSource(lambda: compute_patches(iterate_frames()), 3 + has_alpha)
    return create_animation(source, durations, loop_count or image.info.get("loop", 0))


def _read_avif_loop_count(data: bytes) -> int:
    """The plays that the first track's edit list specifies. Without one, browsers loop."""
    for duration, segment_duration, is_repeated in _iterate_avif_tracks(memoryview(data)):
        if not is_repeated:
            return 1
        # A duration with all bits set is indefinite.
        if segment_duration and bytes(duration).strip(b"\xff"):
            return min(math.ceil(int.from_bytes(duration) / segment_duration), _MAX_LOOP_COUNT)
        break
    return 0


def _iterate_avif_tracks(data: memoryview) -> Iterator[tuple[memoryview, int, bool]]:
    """For each track with an edit list: its duration field, the edit's duration and repeat flag."""
    for box in isobmff.iterate_boxes(isobmff.find_box(data, b"moov")):
        if box.type == b"trak" and (edits := isobmff.find_box(box.body, b"edts", b"elst")):
            header = isobmff.find_box(box.body, b"tkhd")
            # Version 1 of both boxes has 64-bit times, and version 0 has 32-bit ones.
            duration = header[28:36] if header[0] else header[20:24]
            segment_duration = int.from_bytes(edits[8:16] if edits[0] else edits[8:12])
            yield duration, segment_duration, bool(edits[3] & 1)
