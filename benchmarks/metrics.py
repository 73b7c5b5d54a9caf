"""SSIMULACRA2 and SSIM."""

import io
import sys

import numpy as np
from PIL import Image

import imgcompress as ic

from . import baselines
from .corpus import read_pixels
from .measure import Row, make_speedup_row, map_in_processes, run_command, time_call

_SCORE_SCRIPT = "import sys, imgcompress; imgcompress.ssimulacra2(*sys.argv[1:])"
# The peer takes about 1.3 s and 300 MB for each megapixel.
_MAX_COMPARED_SIDE = 1000


def run_suite(corpus):
    from skimage.metrics import structural_similarity

    groups = {
        "photos": corpus.sample[:4],
        "screenshots": corpus.list_files("screens"),
        "icons, over gray": corpus.list_files("alpha"),
    }
    for name, paths in groups.items():
        difference = map_in_processes(_measure_difference, paths).max()
        yield Row(f"SSIMULACRA2, largest difference, {name}", f"{difference:.3f}", "`ssimulacra2`")

    large = read_pixels(corpus.large_photo)
    distorted = baselines.decode_pixels(baselines.encode_with_pillow(large, "JPEG", quality=60))
    ic.ssimulacra2(large[:256, :256], distorted[:256, :256])  # Loads the kernels.
    seconds = time_call(lambda: ic.ssimulacra2(large, distorted))[0]
    peer_seconds = time_call(lambda: _score_with_package(large, distorted))[0]
    yield make_speedup_row("time, SSIMULACRA2 of 12 MP", seconds, peer_seconds, "`ssimulacra2`")
    paths = corpus.large_photo, corpus.save_image(distorted, "distorted.jpg")
    usage = run_command(sys.executable, "-c", _SCORE_SCRIPT, *paths, run_count=1)
    yield Row("peak memory of that process, from files", f"{usage.megabytes:.0f} MB")
    seconds = time_call(lambda: ic.ssim(large, distorted))[0]
    peer_seconds = time_call(lambda: structural_similarity(large, distorted, channel_axis=2))[0]
    yield make_speedup_row("time, SSIM of 12 MP", seconds, peer_seconds, "scikit-image")


def _score_with_package(reference, distorted):
    from ssimulacra2 import compute_ssimulacra2

    files = (baselines.encode_with_pillow(pixels, "BMP") for pixels in (reference, distorted))
    return float(compute_ssimulacra2(*map(io.BytesIO, files)))


def _measure_difference(path):
    """The peer discards alpha, so both sides get an opaque image."""
    with Image.open(path) as image:
        flat = Image.alpha_composite(Image.new("RGBA", image.size, "gray"), image.convert("RGBA"))
    original = np.asarray(flat.convert("RGB"))[:_MAX_COMPARED_SIDE, :_MAX_COMPARED_SIDE]
    distorted = ic.quantize(original, 32).to_array()
    return abs(ic.ssimulacra2(original, distorted) - _score_with_package(original, distorted))
