"""Parsing of hex color notation."""

import re
from collections.abc import Sequence

_HEX_PATTERN = re.compile(r"(?i)(?:#|0x)?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")


def parse_hex(text: str) -> list[int] | None:
    """RGBA from `#rgb`, `#rgba`, `#rrggbb` or `#rrggbbaa`. The `#` is optional."""
    if not (match := _HEX_PATTERN.fullmatch(text.strip())):
        return None
    digits = match[1] if len(match[1]) > 4 else "".join(2 * digit for digit in match[1])
    return list(bytes.fromhex(digits).ljust(4, b"\xff"))


def looks_decimal(tokens: Sequence[str]) -> bool:
    """Whether `tokens` are more likely decimal numbers, such as 255 and 128, than short hex."""
    are_short_numbers = all(re.fullmatch(r"\s*\d{1,4}\s*", token) for token in tokens)
    return are_short_numbers and any(len(set(token.strip())) > 1 for token in tokens)
