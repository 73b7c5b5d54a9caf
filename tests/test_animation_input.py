import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import imgcompress as ic
from imgcompress.api.animation_input import load_frames
from imgcompress.image import frame_spool

from .animation_helpers import make_moving_square, make_panning_video, save_animation
from .helpers import make_png_chunk, save_image

MAX_PIXELS = 100_000


@pytest.fixture
def pipe_frames(monkeypatch):
    def pipe(frames, format, length=None):
        file = io.BytesIO()
        for frame in frames:
            single_file = io.BytesIO()
            Image.fromarray(frame).save(single_file, format)
            file.write(single_file.getvalue())
        stream = io.BytesIO(file.getvalue()[:length])
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=stream))

    return pipe


def test_paths_are_taken_in_natural_order():
    frames = make_moving_square(3)
    paths = [save_image(f, f"shot{n}.png") for f, n in zip(frames, (2, 10, 100), strict=True)]
    picture = load_frames(reversed(paths), 12.5, MAX_PIXELS)
    assert np.array_equal(picture.to_array(), frames)
    assert (picture.animation.durations, picture.animation.loop_count) == ((80, 80, 80), 0)


@pytest.mark.parametrize("wrap", [np.asarray, list, iter])
def test_arrays_are_taken_as_they_come(wrap, monkeypatch):
    monkeypatch.setattr(frame_spool, "_MAX_MEMORY_BYTES", 1000)
    frames = make_panning_video()
    assert np.array_equal(load_frames(wrap(frames), 25, MAX_PIXELS).to_array(), frames)


@pytest.mark.parametrize("format", ["png", "ppm"])
def test_frames_are_read_from_standard_input(pipe_frames, format):
    frames = make_panning_video()
    pipe_frames(frames, format)
    assert np.array_equal(load_frames("-", 25, MAX_PIXELS).to_array(), frames)
    pipe_frames(frames, format, length=-20)
    with pytest.raises(ic.UnreadableInputError, match="truncated"):
        load_frames("-", 25, MAX_PIXELS)


def test_other_data_on_standard_input_names_ffmpeg(pipe_frames):
    pipe_frames(make_panning_video(), "jpeg")
    with pytest.raises(ic.UnreadableInputError, match="ffmpeg"):
        load_frames("-", 25, MAX_PIXELS)


def test_a_frame_of_another_size_is_named():
    frame = make_moving_square(1)[0]
    paths = [save_image(frame, "1.png"), save_image(frame[:-1], "2.png")]
    with pytest.raises(ic.ImgcompressError, match=r"frame 2 \(2\.png\) is 96x63"):
        load_frames(paths, 25, MAX_PIXELS)


def test_invalid_arguments_are_refused():
    with pytest.raises(ic.UsageError, match="fps=0"):
        load_frames(make_moving_square(), 0, MAX_PIXELS)
    with pytest.raises(ic.ImgcompressError, match="at least one frame"):
        load_frames([], 25, MAX_PIXELS)


def test_a_video_file_names_ffmpeg():
    with pytest.raises(ic.UnreadableInputError, match="ffmpeg"):
        ic.quantize(b"\0\0\0\x14ftypisom\0\0\2\0mp41")


def test_an_apng_from_a_pipe_has_no_frame_count():
    data = save_animation(make_moving_square(3), "png")
    offset = data.index(b"acTL") - 4
    control = make_png_chunk(b"acTL", b"\xff" * 4 + bytes(4))
    piped = data[:offset] + control + data[offset + len(control) :]
    assert ic.quantize(piped).to_array().shape == (3, 64, 96, 3)
