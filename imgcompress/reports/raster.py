"""Operations on the 8-bit sRGB Pillow images that figures are made of."""

import numpy as np
from PIL import Image, ImageChops, ImageOps

from ..formats.registry import resolve_format_name
from ..formats.write import encode_picture
from ..image.picture import Picture

# The page's error map has the same gain.
_ERROR_GAIN = 8
_CHECKER_SIZE = 10


def encode_image(image: Image.Image, format: str = "png") -> bytes:
    picture = Picture(np.asarray(image.convert("RGB")))
    return encode_picture(picture, resolve_format_name(format)).data


def scale_to_fit(image: Image.Image, max_width: int, max_height: int) -> Image.Image:
    """An RGB copy: Lanczos down or nearest neighbor up, and over a checkerboard if transparent."""
    scale = min(max_width / image.width, max_height / image.height)
    width, height = (max(round(side * scale), 1) for side in image.size)
    resampling = Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.LANCZOS
    image = image.resize((width, height), resampling, reducing_gap=2)
    if image.mode != "RGBA":
        return image
    is_dark = (np.arange(height)[:, None] // _CHECKER_SIZE + np.arange(width) // _CHECKER_SIZE) % 2
    checkerboard = Image.fromarray((250 - 40 * is_dark).astype(np.uint8)).convert("RGBA")
    return Image.alpha_composite(checkerboard, image).convert("RGB")


def render_error_map(reference: Image.Image, distorted: Image.Image) -> Image.Image:
    """A heat map of each pixel's largest absolute channel error, with premultiplied alpha."""
    pair = [reference, distorted]
    if "RGBA" in (reference.mode, distorted.mode):
        pair = [image.convert("RGBA").convert("RGBa") for image in pair]
    max_error, *other_channels = ImageChops.difference(*pair).split()
    for channel in other_channels:
        max_error = ImageChops.lighter(max_error, channel)
    amplified = max_error.point(lambda error: error * _ERROR_GAIN)
    return ImageOps.colorize(amplified, "#000004", "#fcffa4", mid="#bc3754")
