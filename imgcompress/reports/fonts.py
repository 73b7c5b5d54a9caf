"""Fonts for labels: DejaVu Sans, which matplotlib ships, or a system font for other scripts."""

import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_LAST_LATIN_1_CODE_POINT = 0xFF


def to_printable(text: str) -> str:
    """`text` in composed form, with spaces for control characters and lone surrogates."""
    characters = unicodedata.normalize("NFC", text)
    return "".join(character if character.isprintable() else " " for character in characters)


@cache
def find_font_file(text: str, is_bold: bool = False) -> str:
    """The path of the font with the best glyph coverage of `text`."""
    package_spec = find_spec("matplotlib")
    assert package_spec and package_spec.origin
    name = "DejaVuSans-Bold.ttf" if is_bold else "DejaVuSans.ttf"
    default_path = str(Path(package_spec.origin).parent / "mpl-data" / "fonts" / "ttf" / name)
    code_points = {code for code in map(ord, text) if code > _LAST_LATIN_1_CODE_POINT}
    if not code_points or not _count_missing_glyphs(default_path, code_points):
        return default_path
    from matplotlib.font_manager import findSystemFonts

    system_paths = sorted(
        findSystemFonts(), key=lambda path: ("Sans" not in path, "Regular" not in path, path)
    )
    code_points.add(ord("a"))
    return min(
        [default_path, *system_paths], key=lambda path: _count_missing_glyphs(path, code_points)
    )


def _count_missing_glyphs(path: str, code_points: set[int]) -> int:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except OSError, RuntimeError:
        return len(code_points) + 1
    return sum(not (font.scalable and font.get_char_index(code)) for code in code_points)
