"""Public test images, from the directory that IMGCOMPRESS_CORPUS names."""

import os
import shutil
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

import imgcompress as ic
from imgcompress.api.load import load_picture
from imgcompress.formats.presets import FAST_SETTINGS
from imgcompress.formats.write import encode_picture

from .helpers import compute_abs_difference, open_image, read_srgb_pixels

CORPUS = Path(os.environ.get("IMGCOMPRESS_CORPUS", "")).absolute()
pytestmark = pytest.mark.skipif(
    not os.environ.get("IMGCOMPRESS_CORPUS"), reason="IMGCOMPRESS_CORPUS is not set"
)


def list_corpus_files():
    directories = (
        ("pngsuite", "wild", "orientation") if os.environ.get("IMGCOMPRESS_CORPUS") else ()
    )
    return [path for directory in directories for path in sorted((CORPUS / directory).iterdir())]


def decode_reference(path):
    """The upright first frame in 8-bit RGBA, by another decoder; None where that is wrong."""
    if path.suffix == ".heic":
        image = pillow_heif.open_heif(path).to_pillow()
    else:
        image = ImageOps.exif_transpose(open_image(path))
    if image.mode == "CMYK":
        image = Image.fromarray(read_srgb_pixels(path))
    elif image.mode.startswith("I;16") and "transparency" not in image.info:
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    elif "transparency" in image.info and path.name.endswith(("g04.png", "16.png")):
        return None  # Pillow misreads tRNS at bit depths other than 8.
    return np.asarray(image.convert("RGBA"))


@pytest.mark.parametrize("path", list_corpus_files(), ids=lambda path: path.name)
def test_decoding_and_lossless_encoding_are_exact(path):
    picture = load_picture(path).first_frame
    if (expected := decode_reference(path)) is not None:
        # Pillow truncates 16-bit samples, and rounds CMYK differently.
        is_converted = picture.samples.dtype != np.uint8 or "CMYK" in picture.source.omissions
        difference = compute_abs_difference(np.asarray(picture.to_pil().convert("RGBA")), expected)
        assert difference[expected[..., 3] > 0].max() <= int(is_converted)
        assert difference[..., 3].max() <= int(is_converted)
    data = encode_picture(picture, "png", FAST_SETTINGS).data
    assert np.array_equal(imagecodecs.png_decode(data), picture.to_array())
    assert open_image(data).info.get("icc_profile") == picture.metadata.icc
    if picture.source.format != "heif" and "CMYK" not in picture.source.omissions:
        assert picture.metadata.icc == open_image(path).info.get("icc_profile")


@pytest.mark.skipif(not shutil.which("pngcheck"), reason="pngcheck is not installed")
def test_quantized_pngsuite_files_are_valid_and_exact_if_their_colors_fit():
    records = list(ic.batch("quantize", CORPUS / "pngsuite", "out"))
    assert len(records) == len(list((CORPUS / "pngsuite").iterdir()))
    for record in records:
        source = load_picture(record.input).pixels
        if (
            source.dtype == np.uint8
            and len(np.unique(source.reshape(-1, source.shape[2]), axis=0)) <= 256
        ):
            assert ic.psnr(record.input, record.output) == np.inf, record
    process = subprocess.run(["pngcheck", "-q", *Path("out").glob("*.png")], capture_output=True)
    assert process.returncode == 0, process.stdout


def test_four_clusters():
    result = ic.kmeans(np.loadtxt(CORPUS / "points" / "four-clusters.txt"))
    assert (result.k, round(result.inertia, 3)) == (4, 149.954)
