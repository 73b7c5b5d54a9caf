"""Inputs for the tests, and ways to read results that do not go through the code under test."""

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageCms, ImageDraw, ImageSequence
from scipy.ndimage import gaussian_filter

ROOT = Path(__file__).parent.parent


def make_photo(height=64, width=96, seed=0):
    """Smooth colors, some edges and a little texture."""
    random = np.random.default_rng(seed)

    def field(blur, channels):
        values = gaussian_filter(random.normal(size=(height, width, channels)), (blur, blur, 0))
        return values / (np.abs(values).max() + 1e-9)

    levels = 125 + 70 * field(12, 3) + 30 * np.sign(field(6, 1)) + 14 * field(1, 1)
    return np.rint(levels).astype(np.uint8)


def make_rgba_image(height=64, width=96):
    """A photo with an opaque middle, a soft edge and a clear surround."""
    y, x = np.indices((height, width))
    radius = np.hypot(y / height - 0.5, x / width - 0.5)
    return np.dstack(
        [make_photo(height, width), np.clip((0.42 - radius) * 2000, 0, 255).astype(np.uint8)]
    )


def make_screenshot(background=(255, 255, 255)):
    image = Image.new("RGB", (200, 120), background)
    image.paste(Image.fromarray(make_photo(50, 80)), (110, 60))
    for line in range(3):
        ImageDraw.Draw(image).text((6, 4 + 16 * line), "Low rank, few colors", "#334", font_size=14)
    return np.asarray(image)


def add_noise(clean, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, clean.shape)
    return np.rint(clean + noise).clip(0, 255).astype(np.uint8)


def save_image(array, name, **options):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def open_image(file):
    return Image.open(io.BytesIO(file if isinstance(file, bytes) else Path(file).read_bytes()))


def read_pixels(file, mode="RGB"):
    return np.asarray(open_image(file).convert(mode))


def read_frames(file):
    """The RGBA pixels and the duration of each frame."""
    return [
        (np.asarray(frame.convert("RGBA")), frame.info["duration"])
        for frame in ImageSequence.Iterator(open_image(file))
    ]


def make_png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def insert_png_chunks(png, *chunks):
    """After the header."""
    return png[:33] + b"".join(chunks) + png[33:]


def make_wide_gamut_profile():
    """Display P3's primaries, with a plain gamma."""
    primaries = [0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=2.2
    )


def make_cmyk_profile():
    """The least that a printer's profile may be: Lab at the 16 corners of the inks' cube."""
    c, m, y, k = np.indices((2,) * 4).reshape(4, -1)
    lab = [
        (250 - 60 * c - 80 * m - 20 * y) * (1 - 0.8 * k),
        128 - 20 * c + 40 * m,
        128 - 30 * c + 50 * y,
    ]
    ramp, identity = bytes(range(256)), (np.eye(3) * 65536).astype(">i4").tobytes()
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + 4 * ramp
    table += np.column_stack(lab).astype(np.uint8).tobytes() + 3 * ramp
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


def read_srgb_pixels(file):
    """RGB in sRGB, by Pillow's color management."""
    image = open_image(file)
    if profile := image.info.get("icc_profile"):
        source = image if image.mode in ("L", "CMYK") else image.convert("RGB")
        image = ImageCms.profileToProfile(
            source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    return np.asarray(image.convert("RGB"))


def compute_abs_difference(first, second):
    return np.abs(first.astype(float) - second)


def list_files(directory="."):
    return sorted(
        p.relative_to(directory).as_posix() for p in Path(directory).rglob("*") if p.is_file()
    )
