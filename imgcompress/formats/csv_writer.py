"""CSV output that spreadsheets open safely."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[.,]?\d[\d.,]*([eE][+-]?\d+)?%?")


def to_csv(names: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    """A UTF-8 CSV file in which no text cell can run as a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escape_formula, names))
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _escape_formula(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES)
    return f"'{cell}" if is_formula and not _SIGNED_NUMBER.fullmatch(str(cell)) else cell
