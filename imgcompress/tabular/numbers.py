"""Numbers as spreadsheets format them: digit grouping, decimal commas, currencies and units."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ImgcompressError
from ..numeric import Array

# Empty cells, markers for missing values, and Excel's error values.
MISSING_PATTERN = re.compile(
    r"(?i)|n[/.]?a\.?|nan|null|none|[+-]?inf|[?.–—-]+|#n/a|#+|#[\w/]+[!?]|[<>]=? ?[\d.,]+"
)
# Groups of two digits are the Indian convention.
_DIGITS = r"[+-]?(?:(?:\d++|[1-9]\d?\d?(?:[{0}' ]\d\d\d?)*[{0}' ]\d\d\d)(?:[{1}]\d*)?|[{1}]\d+)"
_NUMBER_PATTERNS = {
    decimal: re.compile(_DIGITS.format(grouping, decimal) + r"(?:[eE][+-]?\d+)?")
    for decimal, grouping in (".,", ",.")
}
_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|Fr\.|zł"
_AFFIX_PATTERN = re.compile(
    rf"(?P<sign>[(+-]?) *(?:(?P<prefix>{_CURRENCY}) *(?P<inner_sign>[(+-]?) *)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?) *"
    rf"(?P<suffix>{_CURRENCY}|[%‰]|(?:°|[^\W\d_])[^\s\d()-]{{0,7}}|)(?P<end>[)-]?)"
)
_DIGIT_SHAPES = str.maketrans("23456789", "1" * 8)
_TYPOGRAPHIC_CHARACTERS = str.maketrans("−–\u2019\xa0\u202f\u2009\uff0e", "--'   .")


class Number(NamedTuple):
    """The signed `digits` of a cell, with their separators, and its currency or unit."""

    digits: str
    unit: str


def split_number(cell: str) -> Number | None:
    """None unless `cell` is a number under either decimal separator."""
    if not (match := _AFFIX_PATTERN.fullmatch(cell.translate(_TYPOGRAPHIC_CHARACTERS))):
        return None
    sign = match["sign"] + (match["inner_sign"] or "") + match["end"]
    if sign not in ("", "+", "-", "()") or not _list_valid_separators([match["digits"]]):
        return None
    digits = match["digits"] if sign in ("", "+") else f"-{match['digits']}"
    return Number(digits, (match["prefix"] or "") + match["suffix"])


class NumericColumn(NamedTuple):
    """The `digits` of each cell, and the decimal `separators` under which all of them are valid."""

    name: str
    digits: Sequence[str]
    separators: list[str]

    @classmethod
    def from_cells(cls, name: str, cells: Sequence[str], lines: list[int]) -> NumericColumn | None:
        """None for a column of text. `lines` has the line number of each cell."""
        if separators := _list_valid_separators(cells):
            return cls(name, cells, separators)
        numbers = [split_number(cell) for cell in cells]
        units = Counter(number.unit for number in numbers if number)
        text_count = numbers.count(None) - sum(map(bool, map(MISSING_PATTERN.fullmatch, cells)))
        if text_count > len(cells) / 2 or not (units or any(cell[:2] == "##" for cell in cells)):
            return None
        unit = max(units, key=units.__getitem__, default="")
        for line, cell, number in zip(lines, cells, numbers, strict=True):
            if not number or (number.unit != unit and number.digits != "0"):
                expected = f"a number in {unit}" if unit else "a number"
                raise ImgcompressError(
                    f"line {line}: the cell in column {name} is "
                    f"{repr(cell[:40]) if cell else 'missing'}; expected {expected}. "
                    f"Correct it, or leave the column out with ignore={name!r}"
                )
        digits = [number.digits for number in numbers if number]
        return cls(name, digits, _list_valid_separators(digits))

    def parse(self, decimal: str | None, lines: list[int]) -> Array:
        """The values. `decimal` is None if the rest of the table does not determine it."""
        if decimal not in self.separators:
            for line, digits in zip(lines, self.digits, strict=True):
                location = f"{digits} in column {self.name}"
                if decimal and not _NUMBER_PATTERNS[decimal].fullmatch(digits):
                    raise ImgcompressError(
                        f"line {line}: {location} is not a number with decimal={decimal!r}"
                    )
                if not decimal and re.search("[.,]", digits):
                    raise ImgcompressError(
                        f"line {line} is ambiguous: {location} may have a decimal or a thousands "
                        "separator; pass decimal='.' or decimal=','"
                    )
        grouping = "." if decimal == "," else ","
        text = "\n".join(self.digits).translate(str.maketrans(",", ".", f"{grouping}' "))
        return np.array(text.split("\n"), float)


def infer_decimal_separators(columns: list[NumericColumn], delimiter: str) -> list[str | None]:
    """For each column: the separator that its cells, the other columns or the delimiter imply."""
    known = {column.separators[0] for column in columns if len(column.separators) == 1}
    if not known:
        # Every cell is an integer, or looks like 1.250 or 1,250.
        cells = [cell for column in columns for cell in column.digits]
        if delimiter == ";":
            known = set() if "." in "".join(cells) else {","}
        elif "," not in "".join(cells) and (delimiter in ", " or all("." in c for c in cells)):
            known = {"."}
    default = known.pop() if len(known) == 1 else None
    return [column.separators[0] if len(column.separators) == 1 else default for column in columns]


def _list_valid_separators(cells: Sequence[str]) -> list[str]:
    # Validity does not depend on which nonzero digit is where, so few distinct shapes remain.
    shapes = set("\0".join(cells).translate(_DIGIT_SHAPES).split("\0"))
    return [key for key, pattern in _NUMBER_PATTERNS.items() if all(map(pattern.fullmatch, shapes))]
