"""Parsing and formatting of byte sizes and integer lists."""

import re
from collections.abc import Iterable

from .errors import UsageError
from .validation import check_integer

_SIZE_PATTERN = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmg])(i?))?b?", re.IGNORECASE)
_MAX_LIST_LENGTH = 1000


def parse_size(size: int | str) -> int:
    """A byte count, from `80000`, `80kB` or `1.5MiB`."""
    if not isinstance(size, str):
        return check_integer("max_size", size, 1)
    if not (match := _SIZE_PATTERN.fullmatch(size.strip())):
        raise UsageError(f"max_size={size!r} must be a size such as 80kB, 1.5MB or 64KiB")
    number, prefix, binary_marker = match.groups()
    unit = (1024 if binary_marker else 1000) ** " kmg".index((prefix or " ").lower())
    return check_integer("max_size", int(round(float(number) * unit, 3)), 1)


def format_size(size: float) -> str:
    if abs(size) < 1000:
        return f"{size:.0f} B"
    return f"{size / 1e3:.1f} kB" if abs(size) < 999_950 else f"{size / 1e6:.2f} MB"


def format_count(count: int, noun: str) -> str:
    """Such as `1 color` or `16 colors`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def parse_integer_list(
    name: str, values: str | int | Iterable[int], minimum: int, maximum: int | None = None
) -> list[int]:
    """Sorted distinct values, from integers or from `2,4,8`, `1:50` or `5:100:5` (inclusive)."""
    if isinstance(values, str):
        values = (value for part in values.split(",") for value in _parse_range(name, part))
    distinct_values = set()
    for value in values if isinstance(values, Iterable) else [values]:
        distinct_values.add(check_integer(name, value, minimum, maximum))
        if len(distinct_values) > _MAX_LIST_LENGTH:
            raise UsageError(f"`{name}` has more than {_MAX_LIST_LENGTH} values")
    if not distinct_values:
        raise UsageError(f"`{name}` is an empty list")
    return sorted(distinct_values)


def _parse_range(name: str, text: str) -> range:
    try:
        start, *rest = map(int, text.split(":"))
        values = range(start, (rest or [start])[0] + 1, *rest[1:])
    except ValueError, TypeError:
        values = range(0)
    if not values:
        raise UsageError(f"{name}={text!r} must be a list such as 2,4,8 or 1:50 or 5:100:5")
    return values
