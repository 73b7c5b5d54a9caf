"""The readers and the lossless writers, against Chromium and Pillow."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import imgcompress as ic
from imgcompress.api.load import load_picture
from imgcompress.formats import apng, gif, gif_container, gif_info
from imgcompress.formats.animation import set_avif_loop_count
from imgcompress.formats.animation_layers import MAX_FRAME_COUNT, Disposal
from imgcompress.formats.presets import DEFAULT_SETTINGS
from imgcompress.image.frame_difference import Rectangle, iterate_patches
from imgcompress.image.frame_timing import iterate_frame_pairs, round_durations
from imgcompress.image.metadata import Metadata

from .animation_helpers import (
    decode_in_chromium,  # noqa: F401
    expand_timeline,
    make_animation,
    make_apng,
    make_gif,
    make_gif_frame,
    make_moving_square,
    read_timeline,
    save_animation,
)
from .helpers import make_png_chunk, open_image

ENCODERS = {"gif": gif.encode, "png": apng.encode}


@pytest.fixture
def assert_reads_like_chromium(decode_in_chromium):  # noqa: F811
    def compare(data, format, tolerance=0):
        frames, durations, loop_count = decode_in_chromium(data, format)
        # ImageDecoder reports the stored delays, and playback lengthens the shortest ones.
        durations = [100 if duration <= 10 else duration for duration in durations]
        picture = load_picture(data)
        assert picture.animation.durations == pytest.approx(durations, abs=1)
        assert picture.animation.loop_count == loop_count
        pixels = picture.to_array()
        actual = expand_timeline(pixels // (1 + 256 * (pixels.itemsize - 1)), [10] * len(frames))
        # A canvas stores premultiplied colors.
        errors = np.abs(actual.astype(int) - frames) * (frames[..., 3:] / 255)
        assert errors.max() <= tolerance
        assert np.abs(actual[..., 3].astype(int) - frames[..., 3]).max() <= tolerance

    return compare


@pytest.fixture
def assert_round_trip(decode_in_chromium):  # noqa: F811
    def check(frames, format):
        data = ENCODERS[format](make_animation(frames), DEFAULT_SETTINGS).data
        expected = expand_timeline(frames, [40] * len(frames))
        assert np.array_equal(expand_timeline(*decode_in_chromium(data, format)[:2]), expected)
        assert np.array_equal(read_timeline(data), expected)
        return data

    return check


def draw_rectangle(rng, size):
    left, top = rng.integers(size, size=2)
    return left, top, rng.integers(1, size - top + 1), rng.integers(1, size - left + 1)


@pytest.mark.parametrize("seed", range(24))
def test_gif_compositing_matches_chromium(assert_reads_like_chromium, seed):
    rng, blocks = np.random.default_rng(seed), []
    for _ in range(6):
        left, top, height, width = draw_rectangle(rng, 10)
        options = {
            "disposal": int(rng.integers(5)),
            "transparent": rng.choice([None, 0, 3]),
            "delay": rng.choice([0, 1, 2, 30]),
            "table": rng.bytes(12 * rng.integers(2)),
        }
        blocks.append(make_gif_frame(rng.integers(4, size=(height, width)), left, top, **options))
    if seed % 3:
        blocks.insert(0, b"!\xff\x0bNETSCAPE2.0\3\1" + struct.pack("<HB", seed % 4, 0))
    # Frames can extend beyond this screen.
    assert_reads_like_chromium(make_gif(8, 8, blocks), "gif")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("layout", ["palette", "gray16", "gray_alpha", "rgb", "rgba"])
def test_apng_compositing_matches_chromium(assert_reads_like_chromium, layout, seed):
    rng = np.random.default_rng(seed)
    color_type, channel_count, values, chunks = {
        "palette": (3, 1, np.uint8([0, 1, 2, 3]), make_png_chunk(b"PLTE", rng.bytes(12))),
        "gray16": (0, 1, np.uint16([0, 100 * 257, 65535]), b""),
        "gray_alpha": (4, 2, np.uint8([0, 140, 255]), b""),
        "rgb": (2, 3, np.uint8([0, 255]), make_png_chunk(b"tRNS", bytes(6)) * (seed % 2)),
        "rgba": (6, 4, np.uint8([0, 140, 255]), b""),
    }[layout]
    if layout == "palette":
        chunks += make_png_chunk(b"tRNS", b"\xff\0\x80")
    frames = []
    for left, top, *shape in [(0, 0, 8, 8), *(draw_rectangle(rng, 8) for _ in range(5))]:
        samples = rng.choice(values, (*shape, channel_count))
        frames.append((samples, left, top, rng.integers(3), rng.integers(2)))
    default_image = frames[0][0][::-1] if seed < 2 else None
    data = make_apng((8, 8), color_type, frames, chunks, default_image, loop_count=seed)
    assert_reads_like_chromium(data, "png", tolerance=3)


@pytest.mark.parametrize("loop_count", [0, 1, 3])
@pytest.mark.parametrize("format", ["webp", "avif"])
def test_loop_counts_match_chromium(decode_in_chromium, format, loop_count):  # noqa: F811
    data = save_animation(make_moving_square(3), format, [30, 50, 70], loop=loop_count)
    if format == "avif":
        data = set_avif_loop_count(data, loop_count)
    animation = load_picture(data).animation
    assert animation.loop_count == loop_count == decode_in_chromium(data, format)[2]
    assert animation.durations == (30, 50, 70)


def test_a_pillow_image_is_composited_like_its_file():
    blocks = [make_gif_frame(np.zeros((4, 4), int), disposal=2), make_gif_frame([[1]])]
    data = make_gif(4, 4, blocks)
    frames = load_picture(open_image(data)).to_array()
    assert frames[1, 0, 0].tolist() == [0, 255, 0, 255]
    assert not frames[1, 1:].any()


def test_an_interlaced_gif_is_read():
    pixels = np.random.default_rng(0).integers(256, size=(40, 30), dtype=np.uint8)
    Image.fromarray(pixels).save("x.gif", interlace=True)
    assert (np.atleast_3d(load_picture("x.gif").to_array())[..., 0] == pixels).all()


def test_patches_cover_only_the_coded_rectangles():
    blocks = [make_gif_frame(np.zeros((20, 30), int)), make_gif_frame([[1, 2]], left=7, top=5)]
    patches = iterate_patches(load_picture(make_gif(30, 20, blocks)))
    assert [p.rectangle for p in patches] == [Rectangle(0, 0, 20, 30), Rectangle(5, 7, 6, 9)]


@pytest.mark.parametrize("format", ["gif", "png"])
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.97])
def test_a_truncated_animation_is_refused(format, fraction):
    data = save_animation(make_moving_square(), format)
    with pytest.raises(ic.ImgcompressError, match="truncated"):
        load_picture(data[: int(fraction * len(data))]).to_array()


def test_limits_apply_to_the_frame_count_and_to_one_frame():
    frame = make_gif_frame([[0]])
    assert load_picture(make_gif(100, 100, [frame] * 50), max_pixels=10_000).frame_count == 50
    with pytest.raises(ic.InputTooLargeError, match="max_pixels"):
        load_picture(make_gif(100, 101, [frame] * 2), max_pixels=10_000)
    with pytest.raises(ic.InputTooLargeError, match="36,000,000"):
        load_picture(make_gif(8000, 8000, [frame] * 2))
    with pytest.raises(ic.InputTooLargeError, match="100,000 frames"):
        load_picture(make_gif(1, 1, [frame] * (MAX_FRAME_COUNT + 1)))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("format", ["gif", "png"])
def test_random_edits_are_written_exactly(assert_round_trip, format, seed):
    rng = np.random.default_rng(seed)
    colors = rng.integers(256, size=(rng.choice([2, 4, 16, 200]), 4), dtype=np.uint8)
    colors[:, 3] = 255
    colors[0, 3] = 255 * (seed % 2)
    frames = [colors[rng.integers(len(colors), size=(24, 24))]]
    for _ in range(8):
        frame = frames[rng.choice([-1, -1, 0])].copy()
        left, top, height, width = draw_rectangle(rng, 24)
        shape = [(1, 1), (height, width), (height, width)][rng.integers(3)]
        if rng.integers(5):
            indices = rng.integers(rng.choice([1, len(colors)]), size=shape)
            frame[top : top + height, left : left + width] = colors[indices]
        frames.append(frame)
    assert_round_trip(frames, format)


@pytest.mark.parametrize("color_count", [2, 40, 255, 256])
@pytest.mark.parametrize("format", ["gif", "png"])
def test_large_frames_with_their_own_palettes_are_written_exactly(
    assert_round_trip, format, color_count
):
    rng = np.random.default_rng(0)
    palettes = rng.integers(256, size=(3, color_count, 3), dtype=np.uint8)
    indices = rng.integers(color_count, size=(3, 200, 160)).repeat(2, axis=2)
    assert_round_trip([p[i] for p, i in zip(palettes, indices, strict=True)], format)


def test_a_moving_sprite_is_cropped_and_disposed(assert_round_trip):
    background = np.random.default_rng(0).integers(4, size=(64, 96, 3), dtype=np.uint8) * 60
    frames = np.array([background, *make_moving_square(4, background)])
    file = gif_container.parse_file(assert_round_trip(frames, "gif"))
    assert [frame.rectangle.area for frame in file.frames[1:]] == [12 * 12] * 4
    assert file.frames[1].control.disposal == Disposal.PREVIOUS


def test_apng_keeps_16_bits_and_partial_alpha():
    frames = np.random.default_rng(0).integers(1, 65536, size=(3, 9, 7, 4), dtype=np.uint16)
    frames[2, :5] = frames[1, :5]
    data = apng.encode(make_animation(frames), DEFAULT_SETTINGS).data
    assert np.array_equal(load_picture(data).to_array(), frames)


@pytest.mark.parametrize("frame_count", [2, 3, 7, 60, 61])
@pytest.mark.parametrize("fps", [24, 50, 60, 90])
def test_gif_delays_are_20_ms_or_more_with_the_same_total(fps, frame_count):
    frames = np.arange(frame_count, dtype=np.uint8).reshape(-1, 1, 1, 1)
    picture = round_durations(make_animation(frames, [1000 / fps] * frame_count), 10, 20)
    durations = picture.animation.durations if picture.animation else [20]
    if picture.animation:
        assert sum(durations) == pytest.approx(1000 * frame_count / fps, abs=5)
    assert min(durations) >= 20
    assert all(duration % 10 == 0 for duration in durations)
    assert picture.frame_count >= frame_count * min(50 / fps, 1) - 1
    assert picture.to_array().ravel()[-1] == frame_count - 1


def test_frame_pairs_are_aligned_in_time():
    first, second, third = make_moving_square(3)
    reference = make_animation([first, first, second, second], [10, 20, 30, 40])
    distorted = make_animation([first, third], [30, 70])
    pairs = [pair[2:] for pair in iterate_frame_pairs(reference, distorted)]
    assert pairs == [(30, Rectangle(0, 0, 64, 96), True), (70, Rectangle(4, 0, 16, 40), False)]


def test_gif_metadata_is_rewritten_around_unchanged_frames(assert_reads_like_chromium):
    frames = [make_gif_frame([[0, 1]]), make_gif_frame([[2, 3]])]
    data = make_gif(
        2, 1, [b"!\xfe\x06secret\0", frames[0], b"!\xff\x0bOTHERAPP1.0\1x\0", frames[1]]
    )
    metadata = replace(gif_info.read_info(data).metadata, xmp=b"<x/>", signature="quantize k=2")
    assert metadata.comments == (b"secret",)
    rewritten = gif_info.rewrite_metadata(data, metadata)
    info = gif_info.read_info(rewritten)
    assert (replace(info.metadata, signature=info.signature), info.omissions) == (metadata, ())
    assert_reads_like_chromium(rewritten, "gif")
    assert gif_info.rewrite_metadata(rewritten, Metadata(signature=None)) == make_gif(2, 1, frames)
    assert gif_info.read_info(data + b"archive").omissions == ("data after the image",)


@pytest.mark.parametrize("quality", [60, 100])
def test_webp_keeps_the_transparency_around_opaque_rectangles(quality):
    frames = np.zeros((2, 16, 16, 4), np.uint8)
    frames[0], frames[1, :2, :2] = (255, 0, 0, 255), (0, 0, 255, 255)
    data = ic.compress(frames, fps=10, format="webp", quality=quality).to_bytes()
    assert np.array_equal(load_picture(data, 256).to_array()[..., 3], frames[..., 3])
