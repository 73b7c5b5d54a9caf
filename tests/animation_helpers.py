"""Builders of animations, and decoders that do not use the code under test."""

import base64
import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from imgcompress.image.picture import Animation, Picture

from .helpers import make_photo, make_png_chunk, read_frames

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

DECODE_SCRIPT = """async ([text, type]) => {
    const decoder = new ImageDecoder({data: Uint8Array.fromBase64(text), type});
    await decoder.tracks.ready;
    await decoder.completed;
    const track = decoder.tracks.selectedTrack, frames = [];
    for (let frameIndex = 0; frameIndex < track.frameCount; frameIndex++) {
        const {image} = await decoder.decode({frameIndex});
        const [width, height] = [image.displayWidth, image.displayHeight];
        const context = new OffscreenCanvas(width, height).getContext("2d");
        context.drawImage(image, 0, 0);
        const pixels = new Uint8Array(context.getImageData(0, 0, width, height).data.buffer);
        frames.push([pixels.toBase64(), height, (image.duration ?? 0) / 1000]);
        image.close();
    }
    return [frames, track.repetitionCount === Infinity ? 0 : track.repetitionCount + 1];
}"""


@pytest.fixture(scope="module")
def decode_in_chromium(tmp_path_factory):
    """A function from a file to its RGBA frames, their durations and the number of plays."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not installed, so animations are not compared with it")
    # ImageDecoder needs a secure context, which a local file is and about:blank is not.
    path = tmp_path_factory.mktemp("chromium") / "blank.html"
    path.write_text("<!doctype html>")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        page = browser.new_context(offline=True).new_page()
        page.goto(path.as_uri())

        def decode(data, format):
            arguments = [base64.b64encode(data).decode(), f"image/{format}"]
            frames, loop_count = page.evaluate(DECODE_SCRIPT, arguments)
            pixels = [
                np.frombuffer(base64.b64decode(text), np.uint8).reshape(height, -1, 4)
                for text, height, _ in frames
            ]
            return np.array(pixels), [duration for *_, duration in frames], loop_count

        yield decode


def make_animation(frames, durations=None, loop_count=0):
    stills = [Picture(np.ascontiguousarray(frame)) for frame in frames]
    durations = tuple(durations or [40] * len(frames))
    return Picture(stills[0].samples, animation=Animation(durations, loop_count, stills.__iter__))


def save_animation(frames, format, duration=40, **options):
    images, file = [Image.fromarray(frame) for frame in frames], io.BytesIO()
    images[0].save(
        file, format, save_all=True, append_images=images[1:], duration=duration, **options
    )
    return file.getvalue()


def make_moving_square(frame_count=5, background=None):
    """A red square that crosses the top of a still background."""
    background = make_photo() if background is None else background
    frames = np.repeat(background[None], frame_count, axis=0)
    for index, frame in enumerate(frames):
        frame[4:16, 14 * index : 14 * index + 12] = (255, 0, 0, 255)[: frames.shape[-1]]
    return frames


def make_panning_video(frame_count=6, height=64, width=96, seed=0):
    photo = make_photo(height, width + 2 * frame_count, seed)
    return np.array([photo[:, 2 * index : 2 * index + width] for index in range(frame_count)])


def expand_timeline(frames, durations, tick=10):
    """One RGBA frame for each `tick`, with no color under transparent pixels."""
    frames = np.asarray(frames)
    if frames.shape[-1] == 3:
        frames = np.concatenate([frames, np.full_like(frames[..., :1], 255)], axis=-1)
    counts = np.rint(np.divide(durations, tick)).astype(int)
    return np.repeat(frames * (frames[..., 3:] > 0), counts, axis=0)


def read_timeline(data, tick=10):
    """`expand_timeline` of a file, as Pillow decodes it."""
    return expand_timeline(*zip(*read_frames(data), strict=True), tick)


def make_gif_frame(indices, left=0, top=0, disposal=1, transparent=None, delay=5, table=b""):
    """Each pixel is coded as a literal after a clear code, so that all codes have 9 bits."""
    indices = np.asarray(indices)
    codes = [*(code for index in indices.ravel().tolist() for code in (256, index)), 257]
    bits = sum(code << 9 * position for position, code in enumerate(codes))
    stream = bits.to_bytes(-(-9 * len(codes) // 8), "little")
    blocks = [stream[offset : offset + 255] for offset in range(0, len(stream), 255)]
    flags = disposal << 2 | (transparent is not None)
    return b"".join(
        [
            struct.pack("<3sBHBB", b"!\xf9\4", flags, delay, transparent or 0, 0),
            struct.pack("<c4HB", b",", left, top, *indices.shape[::-1], 0x81 if table else 0),
            table,
            b"\x08",
            *(bytes([len(block)]) + block for block in blocks),
            b"\0",
        ]
    )


def make_gif(width, height, blocks, table=b"\xff\0\0\0\xff\0\0\0\xff\xff\xff\xff"):
    """`table` has four colors."""
    return (
        b"GIF89a"
        + struct.pack("<HH3B", width, height, 0x81, 1, 0)
        + table
        + b"".join(blocks)
        + b";"
    )


def make_apng(size, color_type, frames, chunks=b"", default_image=None, loop_count=0):
    """Each frame is (samples, left, top, disposal, blending)."""

    def compress(samples):
        rows = samples.astype(samples.dtype.newbyteorder(">"))
        return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))

    header = struct.pack(">II5B", *size, 8 * frames[0][0].itemsize, color_type, 0, 0, 0)
    parts = [b"\x89PNG\r\n\x1a\n", make_png_chunk(b"IHDR", header), chunks]
    parts.append(make_png_chunk(b"acTL", struct.pack(">II", len(frames), loop_count)))
    if default_image is not None:
        parts.append(make_png_chunk(b"IDAT", compress(default_image)))
    sequence = iter(range(2 * len(frames)))
    for index, (samples, left, top, disposal, blending) in enumerate(frames):
        control = next(sequence), *samples.shape[1::-1], left, top, 1, 20, disposal, blending
        parts.append(make_png_chunk(b"fcTL", struct.pack(">5I2H2B", *control)))
        if index == 0 and default_image is None:
            parts.append(make_png_chunk(b"IDAT", compress(samples)))
        else:
            parts.append(make_png_chunk(b"fdAT", next(sequence).to_bytes(4) + compress(samples)))
    return b"".join([*parts, make_png_chunk(b"IEND", b"")])
