"""Compression ratios: of real files, and the textbook formulas."""

import math
from typing import Any

from ..image.picture import Picture


def compute_size_fields(original: Picture, size: int | None) -> dict[str, Any]:
    """The record fields that compare a file of `size` bytes with `original`."""
    input_size = None if original.source.data is None else len(original.source.data)
    return {
        "bytes": size,
        "input_bytes": input_size,
        "bpp": 8 * size / original.pixel_count if size else None,
        "ratio": original.raw_bytes / size if size else None,
        "file_ratio": input_size / size if size and input_size else None,
    }


def compute_svd_ratio(height: int, width: int, rank: int) -> float:
    """The samples in a channel over the values in its rank-K factors."""
    return height * width / (rank * (height + width + 1))


def compute_palette_ratio(original: Picture, color_count: int, channel_count: int) -> float:
    """Raw bits over the bits of uncompressed indices and their palette."""
    index_bits = original.pixel_count * math.ceil(math.log2(color_count))
    return 8 * original.raw_bytes / (index_bits + 8 * color_count * channel_count)
