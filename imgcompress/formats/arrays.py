"""Conversion of NumPy arrays and Pillow images to pixels."""

import numpy as np
from PIL import Image

from ..errors import ImgcompressError
from ..image import color
from ..image.picture import Picture
from ..numeric import Array


def from_array(array: Array) -> Picture:
    """Validate an H×W or H×W×C array. Its dtype determines its range, which is never guessed."""
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise ImgcompressError(
            f"an image array must be H×W, or H×W×C with 1 to 4 channels, got shape {array.shape}"
        )
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    if pixels.dtype == bool:
        return Picture(pixels * np.uint8(255))
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        if np.isnan(low):
            raise ImgcompressError("the image contains NaN")
        if low < 0 or high > 1:
            raise ImgcompressError(
                f"float pixels must lie in 0..1, but these span {low:g}..{high:g}; "
                "divide by the value of white, or clip"
            )
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise ImgcompressError(
            f"pixels must be uint8, uint16 or float in 0..1, got {pixels.dtype}; use astype"
        )
    return Picture(pixels)


def extract_pixels(image: Image.Image) -> Array:
    """The H×W×C pixels of the current frame of `image`."""
    if image.mode == "CMYK":
        return color.cmyk_to_srgb(np.asarray(image), image.info.get("icc_profile"))
    if image.mode.startswith(("I", "F")):
        samples = np.array(image)
        if image.mode == "I" and 0 <= samples.min() <= samples.max() <= 0xFFFF:
            samples = samples.astype(np.uint16)
        return from_array(samples).pixels
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))


def extract_indexed(image: Image.Image) -> Picture | None:
    """The indices and the whole palette of `image`; None unless its mode is P."""
    if image.mode != "P":
        return None
    image = image.copy()
    image.apply_transparency()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    palette = np.array(image.getpalette(mode), np.uint8).reshape(-1, len(mode))
    return build_indexed_picture(np.array(image), palette)


def build_indexed_picture(indices: Array, palette: Array) -> Picture:
    """Entries that `indices` refer to and `palette` lacks are opaque black, as in browsers."""
    missing_entries = np.zeros((max(int(indices.max()) + 1 - len(palette), 0), 4), np.uint8)
    missing_entries[:, 3] = 255
    return Picture(indices, palette=np.vstack([palette, missing_entries[:, : palette.shape[1]]]))
