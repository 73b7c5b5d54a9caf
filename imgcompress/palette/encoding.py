"""Encoding of an indexed image as a file with the metadata of the original picture."""

from dataclasses import replace

import numpy as np

from ..formats.presets import EncoderPreset, EncoderSettings
from ..formats.registry import EncodedFile
from ..formats.write import encode_picture, rewrite_metadata
from ..image.picture import Picture
from ..image.pixels import has_transparency, join_alpha, split_alpha
from ..metrics.registry import PSNR
from ..numeric import Array
from .quantizer import IndexedImage


def to_indexed_picture(original: Picture, indexed: IndexedImage) -> Picture:
    """`indexed`, with the metadata and the channels of `original`."""
    palette = match_input_channels(indexed.colors, original.colors.shape[-1])
    return replace(original, samples=indexed.indices, palette=palette)


def encode_indexed(
    original: Picture, indexed: IndexedImage, format: str, preset: EncoderPreset
) -> EncodedFile:
    picture = to_indexed_picture(original, indexed)
    file = encode_picture(picture, format, EncoderSettings(preset, is_parsed=indexed.is_parsed))
    return _select_smaller_file(original, file) if format == original.source.format else file


def has_same_pixels(original: Picture, picture: Picture) -> bool:
    """Whether `picture` looks exactly like the file that `original` was decoded from."""
    if original.was_resized:
        return False
    return PSNR.bind(original)(replace(picture, metadata=original.metadata)) == np.inf


def _select_smaller_file(original: Picture, file: EncodedFile) -> EncodedFile:
    """If the pixels are unchanged and the input file is smaller, keep the input's image data."""
    source = original.source
    if source.data is None or len(file.data) <= len(source.data):
        return file
    if not has_same_pixels(original, file.picture):
        return file
    # A signature would make the file larger than the input.
    data = rewrite_metadata(replace(original, metadata=replace(original.metadata, signature=None)))
    return EncodedFile(data, file.picture) if data and len(data) < len(file.data) else file


def match_input_channels(rgba: Array, channel_count: int) -> Array:
    """A palette with the input's channels, or with more if one of its colors needs them."""
    colors, alpha = split_alpha(rgba)
    if channel_count < 3 and (colors == colors[:, :1]).all():
        colors = colors[:, :1]
    return join_alpha(colors, alpha if channel_count % 2 == 0 or has_transparency(rgba) else None)
