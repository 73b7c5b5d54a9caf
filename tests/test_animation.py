"""`quantize` on animations, and the lossy GIF coder."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import imgcompress as ic
from imgcompress.api.load import load_picture
from imgcompress.formats import animation_plan, gif_container
from imgcompress.image.frame_timing import sample_frames
from imgcompress.metrics.registry import SSIMULACRA2
from imgcompress.numeric import parallel
from imgcompress.palette.animation import lookahead, rate_control
from imgcompress.palette.animation.encoding import pack_coded_frames, store_coded_frames
from imgcompress.palette.animation.local_palettes import LocalPaletteSelector
from imgcompress.palette.animation.lossy import code_frames
from imgcompress.palette.animation.lzw_coder import LzwCoder
from imgcompress.palette.lossy import lzw
from imgcompress.palette.lossy.lzw_model import LZW_PRESETS, LzwModel, LzwSettings
from imgcompress.palette.quantizer import Quantizer

from .animation_helpers import (
    decode_in_chromium,  # noqa: F401
    expand_timeline,
    make_animation,
    make_gif,
    make_gif_frame,
    make_moving_square,
    make_panning_video,
    read_timeline,
    save_animation,
)
from .helpers import (
    compute_abs_difference,
    make_photo,
    make_rgba_image,
    make_screenshot,
    open_image,
    read_frames,
    read_pixels,
)

REMAPS = [{}, {"dither": 1}, {"dither_method": "ordered"}, {"lossy": 60}]


def count_colors(frames):
    return len(np.unique(frames.reshape(-1, frames.shape[-1]), axis=0))


def make_scene_cuts():
    """Three scenes with different colors."""
    scenes = [make_panning_video(2, 96, 128, seed) for seed in range(3)]
    offsets = [(-70, 0, 60), (60, -70, 0), (0, 60, -70)]
    frames = [scene + np.array(offset) for scene, offset in zip(scenes, offsets, strict=True)]
    return np.concatenate(frames).clip(0, 255).astype(np.uint8)


def make_sticker():
    """An opaque disc on transparency, and a square that moves beside it."""
    background = make_rgba_image()
    background[..., 3] = 255 * (background[..., 3] > 127)
    background[:20] = 0
    return make_moving_square(5, background)


@pytest.mark.parametrize("remap", REMAPS, ids=str)
@pytest.mark.parametrize(("source", "format"), [("png", "gif"), ("gif", "webp"), ("webp", "png")])
def test_timing_is_kept_and_still_areas_do_not_change(source, format, remap):
    # GIF counts repeats, and the others count plays.
    loop_counts = {"gif": 2, "png": 3, "webp": 3}
    frames = make_moving_square(3, ic.quantize(make_photo(), 200).to_array())
    data = save_animation(frames, source, [50, 120, 80], loop=loop_counts[source], lossless=True)
    result = ic.quantize(data, 16, format=format, **remap)
    pictures, durations = zip(*read_frames(result.to_bytes()), strict=True)
    pictures = np.array(pictures)[..., :3]
    assert durations == (50, 120, 80)
    assert open_image(result.to_bytes()).info["loop"] == loop_counts[format]
    assert np.array_equal(pictures, result.to_array())
    assert np.array_equal(pictures, result.palette[result.indices])
    assert count_colors(pictures) <= result.k <= 16
    is_still = (frames[1:] == frames[:-1]).all(axis=-1)
    if remap == {"dither": 1}:
        # The narrow gap between two positions of the square is dithered again with them.
        is_still[0, 4:16, 12:14] = is_still[1, 4:16, 26:28] = False
    assert np.array_equal(pictures[1:][is_still], pictures[:-1][is_still])
    is_red = (frames == (255, 0, 0)).all(axis=-1)
    assert compute_abs_difference(pictures[is_red], (255, 0, 0)).max() < 30


@pytest.mark.parametrize("format", ["gif", "png", "webp"])
def test_a_gif_with_local_palettes_loses_nothing(format):
    data = save_animation(make_scene_cuts(), "gif")
    result = ic.quantize(data, format=format)
    assert np.array_equal(read_timeline(result.to_bytes()), read_timeline(data))
    assert result.k == count_colors(result.to_array()) > 256
    assert np.array_equal(result.palette[result.indices], result.to_array())
    assert result.record.psnr == np.inf
    assert ic.quantize(data, 256, format=format).k <= 256


@pytest.mark.parametrize("options", [{}, {"lossy": 1}, {"quality": 95}], ids=str)
def test_an_optimized_gif_does_not_grow(options):
    data = save_animation(make_moving_square(), "gif")
    optimized = ic.quantize(data, format="gif").to_bytes()
    assert len(optimized) < len(data)
    unsigned = optimized[: optimized.rindex(b"!\xfe")] + b";"
    assert len(ic.quantize(unsigned, format="gif", **options).to_bytes()) <= len(unsigned)


def test_diffusion_keeps_the_tone_of_noisy_frames():
    noise = np.random.default_rng(0).integers(2, size=(3, 64, 96, 1), dtype=np.uint8)
    frames = (make_photo()[..., :1] + noise).repeat(3, axis=-1)
    result = ic.quantize(make_animation(frames), palette=["#000000", "#ffffff"], dither=1)
    tones = gaussian_filter(result.to_array().astype(float), (0, 1.5, 1.5, 0))
    assert compute_abs_difference(tones[2], tones[0]).mean() < 4


def test_repeated_frames_are_merged_in_the_file_only():
    frames = make_moving_square(2).repeat(3, axis=0)
    result = ic.quantize(make_animation(frames), format="gif", lossy=20)
    assert [duration for _, duration in read_frames(result.to_bytes())] == [120, 120]
    assert result.to_array().shape == frames.shape
    assert ic.psnr(make_animation(frames), result.to_bytes()) == result.record.psnr


def test_60_fps_becomes_a_gif_of_the_same_duration():
    animation = make_animation(make_panning_video(12, 32, 32), [1000 / 60] * 12)
    result = ic.quantize(animation, format="gif", quality=70)
    durations = [duration for _, duration in read_frames(result.to_bytes())]
    assert durations == [20] * 10


@pytest.mark.parametrize("lossy", [None, 30])
def test_local_palettes_are_used_where_they_pay(lossy):
    animation = make_animation(make_scene_cuts().repeat(2, axis=2))
    local, shared = (ic.quantize(animation, k, format="gif", lossy=lossy) for k in (None, 256))
    assert local.record.psnr > shared.record.psnr + 0.5
    assert not any(f.color_table for f in gif_container.parse_file(shared.to_bytes()).frames)
    small_changes = ic.quantize(make_animation(make_moving_square()), format="gif", lossy=lossy)
    frames = gif_container.parse_file(small_changes.to_bytes()).frames
    assert not any(len(frame.color_table) > 100 for frame in frames[1:])


@pytest.mark.parametrize("remap", REMAPS, ids=str)
@pytest.mark.parametrize("format", ["gif", "png"])
def test_fixed_and_pinned_colors_hold(format, remap):
    palette = ["#ffffff", "#ff0000", "#00ff00", "#000000"]
    frames = make_moving_square(3)
    result = ic.quantize(make_animation(frames), palette=palette, format=format, **remap)
    expected = [255, 255, 255, 255, 0, 0, 0, 255, 0, 0, 0, 0]
    assert (
        result.palette.ravel().tolist()
        == open_image(result.to_bytes()).getpalette()[:12]
        == expected
    )
    frames[:, 40:43, 10:13] = (120, 130, 140)
    result = ic.quantize(make_animation(frames), 8, keep_color="#78828c", format=format, **remap)
    assert (read_timeline(result.to_bytes())[:, 40:43, 10:13, :3] == (120, 130, 140)).all()


@pytest.mark.parametrize("lossy", [None, 50])
@pytest.mark.parametrize("format", ["gif", "png"])
def test_transparency_is_exact_and_leaves_no_trail(decode_in_chromium, format, lossy):  # noqa: F811
    frames = make_sticker()
    result = ic.quantize(make_animation(frames), format=format, lossy=lossy)
    shown = decode_in_chromium(result.to_bytes(), format)[0]
    assert np.array_equal(shown, result.to_array())
    assert np.array_equal(shown[..., 3], frames[..., 3])
    assert (shown[:, 20:] == shown[0, 20:]).all()


def test_partial_alpha_needs_a_threshold_only_for_gif():
    frames = make_moving_square(3, make_rgba_image())
    result = ic.quantize(make_animation(frames), lossy=30)
    assert compute_abs_difference(result.to_array()[..., 3], frames[..., 3]).max() < 40
    for image in (make_animation(frames), frames[0]):
        with pytest.raises(ic.ImgcompressError, match="alpha_threshold"):
            ic.quantize(image, format="gif", lossy=30)
    result = ic.quantize(make_animation(frames), format="gif", alpha_threshold=128)
    assert np.array_equal(result.to_array()[..., 3] > 0, frames[..., 3] >= 128)


@pytest.mark.parametrize(("effort", "color_count"), [("fast", 255), ("best", 200), ("default", 3)])
def test_lossy_codes_decode_to_the_coders_pixels(decode_in_chromium, effort, color_count):  # noqa: F811
    """The frames fill several dictionaries."""
    noise = np.random.default_rng(0).integers(60, size=(3, 160, 200, 3), dtype=np.uint8)
    frames = make_panning_video(3, 160, 200) // 2 + noise
    frames[2, 40:90] = frames[1, 40:90]
    animation, settings = make_animation(frames), LzwSettings(LzwModel(), LZW_PRESETS[effort])
    palette = Quantizer(frames[0]).fit(color_count).palette
    selector = LocalPaletteSelector(palette, settings.model)
    coder = LzwCoder(palette, settings, selector, palette.colors[:0], is_still=False)
    coded_frames = list(code_frames(animation, coder, settings, 3, None))
    data = pack_coded_frames(animation, palette.colors, coded_frames).data
    expected = expand_timeline(store_coded_frames(animation, coded_frames).to_array(), [40] * 3)
    assert np.array_equal(expand_timeline(*decode_in_chromium(data, "gif")[:2]), expected)
    assert np.array_equal(read_timeline(data), expected)


def test_lossy_coding_beats_fewer_colors():
    animation = make_animation(make_panning_video())
    lossy = ic.quantize(animation, format="gif", lossy=60).to_bytes()
    plain = ic.quantize(animation, 32, format="gif").to_bytes()
    assert len(lossy) < len(plain)
    assert ic.ssimulacra2(animation, lossy) > ic.ssimulacra2(animation, plain)


def test_a_small_pointer_far_from_other_changes_is_drawn():
    frames = np.full((4, 200, 300, 3), 90, np.uint8)
    frames[:, :64, :96] = make_panning_video(4)
    for index, frame in enumerate(frames):
        frame[180:188, 270 + 5 * index] = 200
    shown = ic.quantize(make_animation(frames), format="gif", lossy=100).to_array()
    assert compute_abs_difference(shown[:, 170:], frames[:, 170:]).max() < 30


def test_a_moving_object_leaves_a_flat_background_exact():
    frames = make_moving_square(6, make_screenshot())
    frames[1::2, 100:108, 20:28] = 247
    shown = ic.quantize(make_animation(frames), format="gif", lossy=100).to_array()
    assert (shown[:, 60:, :100][frames[:, 60:, :100] == 255] == 255).all()


@pytest.mark.parametrize("format", ["gif", "png"])
def test_no_frame_is_far_below_the_quality_target(monkeypatch, format):
    monkeypatch.setattr(rate_control, "_SMALL_FILE_SIZE", 0)
    video = make_panning_video(3)[..., :1].repeat(3, axis=-1)
    still = np.full_like(video[0], 250)
    animation = make_animation([still, *video, still], [5000, 20, 20, 20, 5000])
    data = ic.quantize(animation, format=format, quality=75).to_bytes()
    assert 65 <= SSIMULACRA2.bind(animation).score_frames(load_picture(data)).minimum < 75


def test_targets_are_met_closely(monkeypatch):
    monkeypatch.setattr(rate_control, "_SMALL_FILE_SIZE", 0)
    animation = make_animation(make_panning_video())
    assert 70 <= ic.quantize(animation, format="gif", quality=70).record.ssimulacra2 < 72
    assert 33 <= ic.quantize(animation, format="gif", min_psnr=33).record.psnr < 33.5
    assert 5400 < len(ic.quantize(animation, format="gif", max_size=6000).to_bytes()) <= 6000
    assert len(ic.quantize(animation, format="gif", max_size=9000, lossy=0).to_bytes()) <= 9000
    with pytest.raises(ic.TargetMissed):
        ic.quantize(animation, format="gif", max_size=50)


def test_a_long_animation_is_calibrated_on_a_sample():
    animation = make_animation(make_panning_video(90, 32, 48))
    assert sample_frames(animation).frame_count == 18
    assert (
        36_000 < len(ic.quantize(animation, 32, format="gif", max_size=40_000).to_bytes()) <= 40_000
    )


@pytest.mark.parametrize("channels", [slice(3), 0])
def test_a_still_gif_is_coded_lossily(channels):
    photo = make_photo(120, 160)[..., channels]
    result = ic.quantize(photo, format="gif", quality=70)
    assert np.array_equal(read_pixels(result.to_bytes())[..., channels], result.to_array())
    assert 70 <= ic.ssimulacra2(photo, result.to_bytes()) < 72
    plain = ic.quantize(photo, format="gif", quality=70, lossy=0)
    assert len(result.to_bytes()) < 0.9 * len(plain.to_bytes())


def test_strips_give_the_same_bytes_on_any_core_count(monkeypatch):
    monkeypatch.setattr(lzw, "_STRIP_CODE_COUNT", 200)
    animation, files = make_animation(make_panning_video(3)), []
    for thread_count in (1, 3):
        with parallel.limit_threads(thread_count):
            files.append(ic.quantize(animation, format="gif", lossy=30).to_bytes())
    assert files[0] == files[1]
    assert ic.psnr(animation, files[0]) > 33


@pytest.mark.parametrize("options", [{}, {"k": 2}, {"k": 3, "lossy": 30}], ids=str)
def test_memory_does_not_grow_with_the_frame_count(monkeypatch, options):
    monkeypatch.setattr(animation_plan, "_BATCH_PIXEL_COUNT", 10_000)
    monkeypatch.setattr(lookahead, "_WINDOW_PIXEL_COUNT", 10_000)

    def measure_peak(frame_count):
        blocks = [make_gif_frame([[n % 4]], n, n) for n in range(frame_count)]
        tracemalloc.start()
        ic.quantize(make_gif(400, 400, blocks), format="gif", **options).to_bytes()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    measure_peak(4)
    # The additional frames have 26 MB of pixels.
    assert measure_peak(44) < measure_peak(4) + 3_000_000


def test_the_command_builds_a_gif_from_frames(cli):
    for index, frame in enumerate(make_moving_square(3)):
        Path(f"{index + 9}.png").write_bytes(ic.quantize(frame).to_bytes())
    cli("compress", "10.png", "11.png", "9.png", "--fps", 10, "-o", "out.gif")
    frames, durations = zip(*read_frames("out.gif"), strict=True)
    assert durations == (100, 100, 100)
    assert [frame[8, :, 1].argmin() for frame in frames] == [0, 14, 28]


def test_a_disposal_never_needs_the_colors_of_two_local_palettes():
    """The third frame mostly equals the first, and keeps a row that the second one drew."""
    frames = np.zeros((3, 40, 200, 3), np.uint8)
    frames[1:, 0, :, 0] = frames[2, 1, :, 1] = np.arange(1, 201)
    frames[1, 2:] = 255
    data = ic.quantize(make_animation(list(frames)), format="gif").to_bytes()
    assert (load_picture(data).to_array() == frames).all()


def test_a_still_gif_that_keeps_its_pixels_does_not_grow():
    data = make_gif(2, 2, [make_gif_frame([[0, 1], [2, 3]])])
    assert ic.quantize(data, format="gif").record.bytes <= len(data)
