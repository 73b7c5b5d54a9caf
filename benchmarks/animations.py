"""Animations: GIF against gifski, and against ffmpeg with gifsicle."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import imgcompress as ic
from imgcompress.api.animation_input import load_frames

from .measure import (
    Row,
    interpolate_size,
    make_size_ratio_row,
    make_time_ratio_row,
    map_in_processes,
    run_command,
    run_imgcompress,
)

FPS = 25
WIDTH = 400
SCORES = (70, 80)
# Ordered dithering gave ffmpeg its best curve on every clip, ahead of none and error diffusion.
PALETTE_FILTER = (
    "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=bayer:bayer_scale=4:diff_mode=rectangle"
)
GIFSICLE_LOSSY_LEVELS = (0, 20, 70)


class Clip(NamedTuple):
    name: str
    first_frame: int
    frame_count: int
    gifski_qualities: tuple[int, ...] = (55, 80, 100)


# No constant was tuned on these parts of the videos.
VIDEOS = (
    Clip("bigbuckbunny.mp4", 84, 24),
    Clip("bikes.mp4", 150, 24),
    Clip("carphone.mp4", 60, 48),
)
# The only screen video, which was also used for tuning.
SCREEN_VIDEO = Clip("desktop.gif", 0, 131, (45, 60, 80))
TIMED_VIDEO = Clip("bigbuckbunny.mp4", 0, 132)


def extract_frames(corpus, clip: Clip) -> list[Path]:
    directory = corpus.scratch_directory / "-".join(map(str, clip[:3]))
    if not directory.exists():
        directory.mkdir()
        filters = (
            f"trim=start_frame={clip.first_frame}:end_frame={clip.first_frame + clip.frame_count},"
            f"format=rgb24,scale='min({WIDTH},iw)':-2:flags=lanczos"
        )
        source = corpus.directory / "clips" / clip.name
        run_tool(
            "ffmpeg",
            "-v",
            "error",
            "-i",
            source,
            "-vf",
            filters,
            "-fps_mode",
            "passthrough",
            directory / "%04d.png",
        )
    return sorted(directory.glob("*.png"))


def run_tool(*arguments) -> bytes:
    return subprocess.run(list(map(str, arguments)), capture_output=True, check=True).stdout


def get_gifski_command(frames: list[Path], quality: int, output: Path) -> list:
    return ["gifski", "-q", "--fps", FPS, "-W", WIDTH, "-Q", quality, "-o", output, *frames]


def iterate_gifski_files(frames: list[Path], qualities):
    output = frames[0].with_name("gifski.gif")
    for quality in qualities:
        run_tool(*get_gifski_command(frames, quality, output))
        yield output.read_bytes()


def iterate_gifsicle_files(frames: list[Path]):
    pattern, output = frames[0].with_name("%04d.png"), frames[0].with_name("ffmpeg.gif")
    run_tool("ffmpeg", "-y", "-framerate", FPS, "-i", pattern, "-vf", PALETTE_FILTER, output)
    for level in GIFSICLE_LOSSY_LEVELS:
        yield run_tool("gifsicle", "-O3", f"--lossy={level}", output)


def compute_size_ratios(corpus, clip: Clip) -> list[float]:
    """For each score, our size over the smaller peer's.

    If neither peer reaches the score, ours is compared with their best file, which favors them.
    """
    frames = extract_frames(corpus, clip)
    animation = load_frames(frames, FPS, max_pixels=WIDTH**2)
    curves = []
    for peer in (
        iterate_gifski_files(frames, clip.gifski_qualities),
        iterate_gifsicle_files(frames),
    ):
        files = list(peer)
        curves.append(([ic.ssimulacra2(animation, file) for file in files], list(map(len, files))))
    max_peer_score = max(max(scores) for scores, _ in curves)
    ratios = []
    for score in SCORES:
        peer_sizes = [interpolate_size(min(score, max_peer_score), *curve) for curve in curves]
        size = len(ic.quantize(animation, format="gif", quality=score).to_bytes())
        ratios.append(size / np.fmin.reduce(peer_sizes))
    return ratios


def measure_lossy_sizes(corpus):
    ratios = map_in_processes(partial(compute_size_ratios, corpus), (SCREEN_VIDEO, *VIDEOS))
    for kind, rows in (("video", ratios[1:]), ("screen video", ratios[:1])):
        for score, column in zip(SCORES, rows.T, strict=True):
            work = f"GIF bytes of {kind} at SSIMULACRA2 {score}"
            yield make_size_ratio_row(work, column, "the smaller of gifski and ffmpeg + gifsicle")


def measure_lossy_times(corpus):
    output = corpus.scratch_directory / "output.gif"
    for clip in (TIMED_VIDEO, SCREEN_VIDEO):
        frames = extract_frames(corpus, clip)
        options = ("--fps", FPS, "--lossy", 30, "--force", "-o", output)
        ours = run_imgcompress("quantize", *frames, *options, run_count=1)
        peer = run_command(*get_gifski_command(frames, 90, output), run_count=1)
        work = f"one `--lossy` pass, {clip.frame_count} frames of {clip.name}"
        yield make_time_ratio_row(work, ours.seconds, peer.seconds, "gifski")


def measure_lossless(corpus):
    output, peer_output = (corpus.scratch_directory / name for name in ("ours.gif", "peer.gif"))
    run_quantize = partial(run_imgcompress, "quantize", "--force", "-o", output, run_count=1)
    # This first run compiles the kernels, if they are not cached yet.
    run_quantize(*extract_frames(corpus, VIDEOS[0])[:2], "--fps", FPS)
    for path in corpus.list_files("clips", pattern="*.gif"):
        ours = run_quantize(path)
        peer = run_command("gifsicle", "-O3", path, "-o", peer_output, run_count=1)
        size, peer_size = output.stat().st_size, peer_output.stat().st_size
        result = f"{size / peer_size:.3f} of the bytes"
        yield Row(f"lossless {path.name}", f"{size:,} B", f"gifsicle -O3 {peer_size:,} B", result)
        yield make_time_ratio_row("its time", ours.seconds, peer.seconds, "gifsicle -O3")
        yield Row(
            "its peak memory", f"{ours.megabytes:.0f} MB", f"gifsicle {peer.megabytes:.0f} MB"
        )


def run_suite(corpus):
    if missing := [name for name in ("gifski", "gifsicle", "ffmpeg") if not shutil.which(name)]:
        raise SystemExit(f"the animations suite needs {', '.join(missing)} on PATH")
    yield from measure_lossless(corpus)
    yield from measure_lossy_sizes(corpus)
    yield from measure_lossy_times(corpus)
