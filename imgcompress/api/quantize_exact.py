"""Inputs that `quantize` keeps as they are, because their indices or values carry meaning."""

import numpy as np
from PIL import Image

from ..formats.read import decode_indexed
from ..image.picture import Picture
from ..image.pixels import to_dtype, to_rgba
from ..palette.histogram import pack_colors
from ..palette.quantizer import IndexedImage
from .quantize_options import QuantizeOptions

# A sample of this many pixels rejects most images before all their colors are sorted.
_SAMPLE_SIZE = 4096


def find_exact_image(
    image: object, picture: Picture, options: QuantizeOptions
) -> IndexedImage | None:
    """`picture` as an indexed image, if it needs no fit. It was loaded from `image`."""
    if picture.animation or options.despeckle > 1 or options.max_size is not None:
        return None
    if picture.colors.dtype == np.uint16 and not options.requires_palette_entries:
        return _index_high_bit_depth(picture, options.max_colors)
    stored = image if isinstance(image, Image.Image) else picture.source.data
    if stored is None or options.target or options.lossy or picture.source.format == "svdz":
        return None
    return _keep_stored_indices(decode_indexed(stored), picture, options)


def _keep_stored_indices(
    stored: Picture | None, picture: Picture, options: QuantizeOptions
) -> IndexedImage | None:
    """Palette swaps, color cycling and label maps depend on the index of each pixel."""
    if stored is None or stored.samples.max() >= options.max_colors:
        return None
    colors = to_rgba(stored.colors)[: options.max_colors]
    if options.fixed_palette is not None and not np.array_equal(colors, options.fixed_palette):
        return None
    packed = pack_colors(colors[None])[0]
    if not np.isin(pack_colors(options.pinned_colors[None]), packed).all():
        return None
    # Resizing, denoising or a color conversion may have changed the pixels.
    if not np.array_equal(packed.take(stored.samples), pack_colors(picture.pixels)):
        return None
    return IndexedImage(colors, stored.samples)


def _index_high_bit_depth(picture: Picture, max_colors: int) -> IndexedImage | None:
    """A 16-bit palette, if the image has few colors and 8 bits would merge some of them."""
    pixels = picture.pixels.reshape(-1, picture.colors.shape[-1])
    sample = pixels[:: max(len(pixels) // _SAMPLE_SIZE, 1)]
    if len(np.unique(sample, axis=0)) > max_colors:
        return None
    packed, indices = np.unique(to_rgba(pixels).view(np.uint64), return_inverse=True)
    colors = packed[:, None].view(np.uint16)
    if not len(np.unique(to_dtype(colors, np.uint8), axis=0)) < len(colors) <= max_colors:
        return None
    return IndexedImage(colors, indices.astype(np.uint8).reshape(picture.height, picture.width))
