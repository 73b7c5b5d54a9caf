"""Conversion of color and palette arguments to N×4 RGBA arrays in sRGB."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from ..errors import ImgcompressError, UsageError, annotate_errors
from ..formats import read
from ..formats.hex_colors import looks_decimal, parse_hex
from ..formats.registry import READABLE_SUFFIXES, identify_format
from ..image.color import to_display_space
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..image.pixels import to_dtype, to_rgba
from ..numeric import Array
from ..palette.histogram import pack_colors, unpack_colors
from ..palette.quantizer import MAX_COLORS
from .load import BinaryReader, ImageLike, SupportsPicture, load_picture, read_source

type Color = str | Sequence[int]


@runtime_checkable
class SupportsSwatches(Protocol):
    """The result of `main_colors`."""

    @property
    def colors(self) -> Array: ...

    @property
    def shares(self) -> Array: ...


type PaletteLike = ImageLike | Iterable[Color] | SupportsSwatches


def to_colors(colors: Color | Iterable[Color], name: str = "keep_color") -> Array:
    """The parameter `name`: comma-separated hex strings, or sequences of 1 to 4 samples."""
    is_collection = np.iterable(colors) and not isinstance(colors, str | bytes)
    items: list[Any] = list(colors) if is_collection else [colors]
    if is_collection and items and not isinstance(items[0], Iterable):
        items = [items]
    rows = []
    for item in items:
        if isinstance(item, str) and not looks_decimal(item.split(",")):
            rows += [_to_color(token, name) for token in item.split(",")]
        else:
            rows.append(_to_color(item, name, allows_hex=False))
    return np.array(rows, np.uint8).reshape(-1, 4)


def to_palette(palette: PaletteLike) -> Array:
    """Each entry of a list, a palette file or an indexed image, at its own index.

    For any other image, its distinct colors in the order of their first pixels.
    """
    name = os.fspath(palette) if isinstance(palette, str | os.PathLike) else None
    with annotate_errors(name):
        colors = _load_palette(palette, name)
        if not 1 <= len(colors) <= MAX_COLORS:
            hint = "; `imgcompress palette` makes one from a photo" if len(colors) else ""
            raise ImgcompressError(
                f"a palette must have 1 to {MAX_COLORS} colors, got {len(colors):,}{hint}"
            )
    return colors


def _load_palette(palette: Any, name: str | None) -> Array:
    if isinstance(palette, str) and not os.path.exists(palette):
        if palette.isdecimal() and len(palette) < 6:
            raise UsageError(
                f"palette={palette!r} must be a file or hex colors; "
                f"for a number of colors, pass colors={palette}"
            )
        # A short word such as "face" is more likely a missing file than a one-color palette.
        if palette.startswith("#") or (
            len(palette) > 4 and all(map(_is_color, palette.split(",")))
        ):
            return to_colors(palette, "palette")
    if isinstance(palette, SupportsSwatches):
        return palette.colors
    if isinstance(palette, SupportsPicture):
        return _extract_colors(palette.picture)
    if isinstance(palette, Image.Image):
        return _extract_colors(read.decode_indexed(palette) or load_picture(palette))
    if name or isinstance(palette, bytes | bytearray | memoryview | BinaryReader):
        source = read_source(palette)
        assert source.data is not None
        return _decode_file(source.data, Path(source.name or "").suffix.lower())
    if isinstance(palette, Picture) or getattr(palette, "ndim", 0) > 2:
        return _extract_colors(load_picture(palette))
    return to_colors(palette, "palette")


def _decode_file(data: bytes, suffix: str) -> Array:
    # An ACT file has no magic number, and may begin with that of an image format.
    if suffix == ".act" or not (suffix in READABLE_SUFFIXES or identify_format(data)):
        from ..formats.palette_files import decode_palette

        return decode_palette(data, suffix)
    return _extract_colors(read.decode_indexed(data, DEFAULT_MAX_PIXELS) or load_picture(data))


def _extract_colors(picture: Picture) -> Array:
    converted = to_display_space(picture.first_frame)
    colors = to_dtype(converted.colors, np.uint8)
    if converted.palette is None:
        packed = pack_colors(colors).ravel()
        return unpack_colors(packed[np.sort(np.unique(packed, return_index=True)[1])])
    from ..formats.swatch_image import get_swatch_count

    colors = to_rgba(colors)[: get_swatch_count(picture.source.signature)]
    used_count = int(picture.samples.max()) + 1
    # Writers of GIF, BMP and TIFF pad the color table with black.
    is_padded = (
        picture.source.format in ("gif", "bmp", "tiff") and not colors[used_count:, :3].any()
    )
    return colors[:used_count] if is_padded else colors


def _is_color(token: str) -> bool:
    return token.strip().isdecimal() or parse_hex(token) is not None


def _to_color(color: Any, name: str, *, allows_hex: bool = True) -> Sequence[int] | Array:
    if isinstance(color, str):
        if allows_hex and (rgba := parse_hex(color)):
            return rgba
    elif isinstance(color, list | tuple) or getattr(color, "ndim", 0) == 1:
        are_samples = all(isinstance(v, int | np.integer) and 0 <= v <= 255 for v in color)
        if are_samples and 1 <= len(color) <= 4:
            return to_rgba(np.array(color, np.uint8))
    raise UsageError(f"{name}={color!r} must be a color such as '#ff8800' or (255, 136, 0)")
