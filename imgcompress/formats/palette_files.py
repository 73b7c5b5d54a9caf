"""Palette files. All colors are sRGB, as N×4 RGBA arrays in the order of the file."""

import json
import re

import numpy as np

from ..errors import CorruptFileError, UnreadableInputError
from ..image.pixels import to_rgba
from ..numeric import Array
from .hex_colors import looks_decimal, parse_hex
from .text import decode_text

FORMATS = ("png", "gpl", "hex", "css", "json")

# Three or four samples, optionally in brackets or followed by a name.
_DECIMAL_PATTERN = re.compile(
    r"""(?i)(?:rgb)?["(\[ ]*(\d{1,3}(?:["\s,;]+\d{1,3}){2,3})[")\],;]*(?:[\s,;]+[^\d\s,;].*)?"""
)
# Comments, and the parts of a CSS rule around its colors.
_COMMENT_PATTERN = re.compile(
    r"^(;|sep=).*|(^|\s)(//|#\s|#$).*|/\*.*?(\*/|$)|:root\s*\{|(?<![\w-])--[\w-]+:|\}"
)
_CSV_HEADER_PATTERN = re.compile(r"(?i)\W*(r\W+g\W+b|red\W+green\W+blue|(\w+\W+)?hex)\b[^#\d]*")
_BARE_8_DIGITS = re.compile(r"(?i)(0x)?[0-9a-f]{8}")
_GPL_MAGIC = "GIMP Palette"
# Aseprite's extension of the GIMP format, which adds a fourth column.
_GPL_ALPHA_HEADER = "Channels: RGBA"
_ACT_TABLE_SIZE = 3 * 256

type _NumberedLines = list[tuple[int, str]]


def to_hex(rgba: Array) -> str:
    return "#" + bytes(rgba[: 3 if rgba[3] == 255 else 4].tolist()).hex()


def decode_palette(data: bytes, suffix: str) -> Array:
    """The entries of any palette file but an image. Only ACT and JSON are told by `suffix`."""
    if suffix == ".act":
        return _decode_act(data)
    if data.startswith(b"RIFF") and data[8:16] == b"PAL data":
        return _decode_riff(data)
    if suffix in (".ase", ".aco", ".aseprite"):
        raise UnreadableInputError(f"{suffix} is unsupported; export .gpl, .act, .pal or .png")
    text = _flatten_json(decode_text(data)) if suffix == ".json" else decode_text(data)
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line]
    first_line = lines[0][1] if lines else ""
    if first_line == _GPL_MAGIC:
        colors = _parse_gpl(lines[1:], 4 if _GPL_ALPHA_HEADER in text else 3)
    elif first_line == "JASC-PAL":
        colors = _parse_jasc(lines)
    else:
        colors = _parse_color_list(lines)
    return np.array(colors, np.uint8).reshape(-1, 4)


def encode_palette(colors: Array, shares: Array, format: str) -> bytes:
    """A file of `colors`, annotated with the fraction of the pixels that each covers."""
    names = [to_hex(color) for color in colors]
    entries = list(zip(colors, names, shares.tolist(), strict=True))
    match format:
        case "png":
            from .swatch_image import encode_swatches

            return encode_swatches(colors, [f"{name}\n{share:.1%}" for _, name, share in entries])
        case "json":
            lines = [json.dumps(describe_colors(colors, shares), indent=2)]
        case "css":
            lines = [":root {"]
            for number, (_, name, share) in enumerate(entries, 1):
                lines.append(f"  --color-{number}: {name}; /* {share:.1%} */")
            lines.append("}")
        case "hex":
            # Lospec's format has no "#", but without one, the position of alpha is ambiguous.
            lines = names if colors[:, 3].min() < 255 else [name[1:] for name in names]
        case _:
            has_alpha = colors[:, 3].min() < 255
            lines = [_GPL_MAGIC, _GPL_ALPHA_HEADER] if has_alpha else [_GPL_MAGIC]
            lines += ["Name: imgcompress", "#"]
            for color, name, share in entries:
                values = " ".join(f"{value:3}" for value in color[: 4 if has_alpha else 3])
                lines.append(f"{values}\t{name} {share:.1%}")
    return "\n".join([*lines, ""]).encode()


def describe_colors(colors: Array, shares: Array) -> list[dict[str, object]]:
    return [
        {"hex": to_hex(color), "rgba": color.tolist(), "share": share}
        for color, share in zip(colors, shares.tolist(), strict=True)
    ]


def _decode_act(data: bytes) -> Array:
    """An Adobe Color Table: 256 RGB entries, then optionally a count and a transparent index."""
    if len(data) not in (_ACT_TABLE_SIZE, _ACT_TABLE_SIZE + 4):
        raise CorruptFileError(f"an .act file has 768 or 772 bytes, got {len(data)}")
    colors = np.array(to_rgba(np.frombuffer(data, np.uint8, _ACT_TABLE_SIZE).reshape(-1, 3)))
    count, transparent_index = np.frombuffer(data[_ACT_TABLE_SIZE:] or b"\xff" * 4, ">u2").tolist()
    colors[transparent_index : transparent_index + 1, 3] = 0
    return colors[: count or None]


def _decode_riff(data: bytes) -> Array:
    """A Microsoft palette: a 16-bit count at offset 22, then red, green, blue and flag bytes."""
    count = int.from_bytes(data[22:24], "little")
    if len(data) < 24 + 4 * count:
        raise CorruptFileError(f"the palette is truncated; expected {count} entries")
    return to_rgba(np.frombuffer(data, np.uint8, 4 * count, 24).reshape(-1, 4)[:, :3])


def _flatten_json(text: str) -> str:
    """One color per line, from a list of colors, our own output, or an object with `colors`."""
    try:
        document = json.loads(text)
        items = document["colors"] if isinstance(document, dict) else document
        return "\n".join(str(item["hex"] if isinstance(item, dict) else item) for item in items)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CorruptFileError(f"not a JSON list of colors ({error})") from error


def _parse_gpl(lines: _NumberedLines, channel_count: int) -> list[list[int]]:
    return [
        _parse_samples(line.split()[:channel_count], number, line)
        for number, line in lines
        if not line.startswith(("#", "Name:", "Columns:", "Channels:"))
    ]


def _parse_jasc(lines: _NumberedLines) -> list[list[int]]:
    """The three header lines are the magic string, the version and the entry count."""
    colors = [_parse_samples(line.split(), number, line) for number, line in lines[3:]]
    if len(lines) < 3 or lines[2][1].lstrip("0") != str(len(colors)):
        raise CorruptFileError(f"the JASC-PAL header does not give the {len(colors)} entries found")
    return colors


def _parse_color_list(lines: _NumberedLines) -> list[list[int]]:
    """Decimal samples with one color per line, or any number of hex colors per line."""
    has_argb_header = any(line[0] == ";" and "paint.net" in line.lower() for _, line in lines)
    lines = [(number, _COMMENT_PATTERN.sub("", line).strip()) for number, line in lines]
    lines = [(number, line) for number, line in lines if re.search(r"\w", line)]
    if lines and _CSV_HEADER_PATTERN.fullmatch(lines[0][1]):
        del lines[0]
    if sum(bool(_DECIMAL_PATTERN.fullmatch(line)) for _, line in lines) <= len(lines) / 3:
        return _parse_hex_list(lines, has_argb_header)
    colors = []
    for number, line in lines:
        match = _DECIMAL_PATTERN.fullmatch(line)
        colors.append(_parse_samples(re.findall(r"\d+", match[1]) if match else [], number, line))
    steps = np.diff(colors, axis=0)[:, 0]
    if len(steps) and (steps == 1).all() and colors[0][0] <= 1 and np.min(colors, 0)[3] < 255:
        raise CorruptFileError("the first of the four columns looks like an index; remove it")
    return colors


def _parse_hex_list(lines: _NumberedLines, has_argb_header: bool) -> list[list[int]]:
    tokens, colors = [], []
    for number, line in lines:
        words = re.findall(r"""[^\s,;:="'\[\]]+""", line)
        if "#" in line:  # Then other words are names, unless they are colors too.
            words = [word for word in words if "#" in word or (len(word) > 5 and parse_hex(word))]
        for word in words:
            if not (color := parse_hex(word)):
                raise CorruptFileError(f"line {number}: {word[:40]!r} is not a hex color or R G B")
            tokens.append(word)
            colors.append(color)
    if tokens and looks_decimal(tokens):
        raise CorruptFileError("the numbers are ambiguous; write R G B on each line, or #rgb")
    # With a "#", eight digits are RRGGBBAA as in CSS. Without, most entries are taken to be opaque.
    bare = [c for c, t in zip(colors, tokens, strict=True) if _BARE_8_DIGITS.fullmatch(t)]
    first_count, last_count = (sum(color[index] == 255 for color in bare) for index in (0, 3))
    if has_argb_header or first_count > max(last_count, len(bare) / 2):
        for color in bare:
            color.append(color.pop(0))
    elif bare and last_count <= max(first_count, len(bare) / 2):
        raise CorruptFileError(
            "eight hex digits may be AARRGGBB or RRGGBBAA; write #RRGGBBAA, or begin the file "
            "with the line ';paint.net' for AARRGGBB"
        )
    return colors


def _parse_samples(words: list[str], number: int, line: str) -> list[int]:
    if len(words) not in (3, 4) or not all(
        w.isdecimal() and len(w) < 4 and int(w) < 256 for w in words
    ):
        raise CorruptFileError(f"line {number}: {line[:40]!r} is not R G B from 0 to 255")
    return [*map(int, words), 255][:4]
