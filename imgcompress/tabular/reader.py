"""Reading tables as people save them: delimited text, and .npy arrays."""

import csv
import io
import re
from collections.abc import Sequence
from functools import reduce
from itertools import takewhile, zip_longest

import numpy as np

from ..errors import CorruptFileError, ImgcompressError, InputTooLargeError, UsageError
from ..formats.text import decode_text
from .numbers import MISSING_PATTERN, NumericColumn, infer_decimal_separators, split_number
from .table import Table, check_column_names

# Text takes about twelve times its size in memory while it is read.
_MAX_TEXT_BYTES = 250_000_000
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
_SAMPLE_LINE_COUNT = 1000
_DECIMAL_COMMA_PATTERN = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_INTEGER_PATTERN = re.compile(r"-?[0-9]+")
_YEAR_PATTERN = re.compile(r"(19|20)\d\d")
_TOTAL_PATTERN = re.compile(
    r"(?i)(\w+ )?(sub-?)?(totals?|totale|totaal)( \(.*\)| général)?:?"
    r"|(sum|summe|somme|suma|gesamt\w*|insgesamt|итого|всего|合計|合计|总计):?"
)
# These can also be categories, so they count only once in a column, and in its last rows.
_STATISTIC_PATTERN = re.compile(
    r"(?i)((class|column|overall|grand|group|sample|weighted) )?"
    r"(average|avg|mean|median|mittelwert|moyenne|promedio)( \(.*\))?[.:]?"
)
_MAX_STATISTIC_ROWS = 5


def read_table(
    data: bytes,
    ignore: Sequence[str] = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    """The columns in `ignore` pass through, as text does. Options that are None are detected."""
    delimiter = _DELIMITER_NAMES.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"delimiter={delimiter!r} must be one character, tab or space")
    if decimal not in (None, ".", ","):
        raise UsageError(f"decimal={decimal!r} must be '.' or ','")
    if data.startswith(b"\x93NUMPY"):
        return reduce(Table.exclude_feature, ignore, _read_npy(data))
    if len(data) > _MAX_TEXT_BYTES:
        raise InputTooLargeError(f"a text table is limited to {_MAX_TEXT_BYTES:,} bytes; use .npy")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ImgcompressError("this is a spreadsheet or an archive; export the table as CSV")
    lines, columns, titles, delimiter = _split_table(decode_text(data), delimiter, decimal, header)
    names = [title or f"x{index + 1}" for index, title in enumerate(titles)]
    check_column_names(ignore, names, "columns")
    # pandas and R write the row index as a first column without a name.
    has_index = any(titles) and not titles[0] and all(map(str.isdecimal, columns[0]))
    features, passthrough = {}, {}
    for index, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name in ignore or (index == 0 and has_index):
            passthrough[index] = cells
        elif column := NumericColumn.from_cells(name, cells, lines):
            features[index] = column
        elif titles[index] or any(cells):
            _check_summary_rows(name, cells, lines)
            passthrough[index] = cells
    if not features:
        raise ImgcompressError(f"no column holds numbers with delimiter={delimiter!r}")
    inferred = infer_decimal_separators(list(features.values()), delimiter)
    values = [
        c.parse(decimal or d, lines) for c, d in zip(features.values(), inferred, strict=True)
    ]
    integer_cells: dict[int, Sequence[object]] = {
        index: columns[index]
        for index in features
        if all(map(_INTEGER_PATTERN.fullmatch, columns[index]))
    }
    return Table(names, list(features), np.column_stack(values), dict(passthrough), integer_cells)


def _read_npy(data: bytes) -> Table:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise CorruptFileError(f"invalid .npy array ({error})") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise ImgcompressError(f"the array must be m×c numbers, got {array.dtype} {array.shape}")
    points = array.reshape(len(array), -1)
    indices = list(range(points.shape[1]))
    return Table([f"x{index + 1}" for index in indices], indices, points, {})


def _split_table(
    text: str, delimiter: str | None, decimal: str | None, header: bool | None
) -> tuple[list[int], list[tuple[str, ...]], list[str], str]:
    """The line number of each data row, the columns, their titles, and the delimiter."""
    if "\0" in text:
        raise CorruptFileError("the text has NUL characters; save the table as UTF-8")
    lines = list(io.StringIO(text, newline=None))
    preamble = list(takewhile(re.compile(r"\s*$|# |sep=").match, lines))
    lines[: len(preamble)] = ["\n"] * len(preamble)
    delimiter = delimiter or _detect_delimiter(lines, len(preamble), decimal)
    numbers, rows = _split_rows(lines, delimiter)
    # A title is a single text cell above a wider table.
    while rows[2:] and not any(rows[0][1:]) and any(rows[-1][1:]) and not split_number(rows[0][0]):
        del numbers[0], rows[0]
    if not rows:
        raise ImgcompressError("the table is empty")
    if delimiter == " " and rows[0][1:] and {len(row) for row in rows[1:]} == {len(rows[0]) + 1}:
        rows[0].insert(0, "")  # R gives its row names no title.
    for number, row in zip(numbers, rows, strict=True):
        if any(row[len(rows[0]) :]):
            raise ImgcompressError(
                f"line {number} has {len(row)} cells, but line {numbers[0]} has {len(rows[0])}"
            )
    # The last comment is the header if it fits, as with "# of rooms" or from numpy.savetxt.
    comments = [line.removeprefix("#") if delimiter == " " else line for line in preamble[-1:]]
    titles = next((r for r in _split_rows(comments, delimiter)[1] if len(r) == len(rows[0])), [])
    if header is not False and ((header and not titles) or _is_header(rows, numbers[0], header)):
        titles = rows.pop(0)
        del numbers[0]
    if not rows:
        raise ImgcompressError("the table has a header but no rows")
    columns = list(zip_longest(*rows, fillvalue=""))
    columns += [("",) * len(rows)] * (len(titles) - len(columns))
    return numbers, columns, titles + [""] * (len(columns) - len(titles)), delimiter


def _split_rows(lines: list[str], delimiter: str) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the cells of the rows that are not blank."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    numbers, rows = [], []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                numbers.append(reader.line_num)
                rows.append(cells)
    except csv.Error as error:
        raise CorruptFileError(f"line {reader.line_num} is not valid CSV ({error})") from error
    return numbers, rows


def _detect_delimiter(lines: list[str], start: int, decimal: str | None) -> str:
    unquoted = re.sub(r'"[^"]*"', "_", "".join(lines[start : start + _SAMPLE_LINE_COUNT]))
    sample = [line for line in unquoted.split("\n") if line.strip()]
    for delimiter in "\t;|":
        if sum(delimiter in line for line in sample) > len(sample) / 2:
            return delimiter
    cells = [line.split() for line in sample[1:] or sample]
    if not any("," in line for line in sample):
        return " "
    if decimal == "." or not all(all(map(_DECIMAL_COMMA_PATTERN.fullmatch, row)) for row in cells):
        return ","
    # The commas are decimal separators if spaces separate the numbers, or the header has no comma.
    if decimal == "," or all(len(row) > 1 for row in cells) or "," not in sample[0]:
        return " "
    if _DECIMAL_COMMA_PATTERN.fullmatch(first_line := sample[0].strip()):
        raise ImgcompressError(
            f"line {start + 1} is ambiguous: {first_line} may be two numbers, or one with a "
            "decimal comma; pass delimiter=',' or decimal=','"
        )
    return ","


def _is_header(rows: list[list[str]], line: int, header: bool | None) -> bool:
    """Whether the first row differs in kind from the numbers below it."""
    titles, words, cells_below = [], [], []
    for title, *cells in zip_longest(*rows[:20], fillvalue=""):
        if units := {number.unit for number in map(split_number, cells) if number}:
            number = split_number(title)
            if not MISSING_PATTERN.fullmatch(title) and not (number and number.unit in units):
                words.append(title)
            elif title:
                titles.append(title)
                cells_below += cells
    if not header and len(words) == 1 and len(titles) > 1 and re.match(r"[+-]?\d", words[0]):
        raise ImgcompressError(
            f"line {line} is ambiguous: a header, or a row in which {words[0]!r} is mistyped; "
            "correct it, or pass header=True"
        )
    if words or len(titles) < 2 or not all(map(str.isdecimal, titles)):
        return bool(words)
    # Ascending integers may be years, wavelengths or the default column names of pandas.
    values = list(map(int, titles))
    if values != sorted(set(values)):
        return False
    if all(map(_YEAR_PATTERN.fullmatch, titles)):
        return not any(map(_YEAR_PATTERN.fullmatch, cells_below))
    is_count = values == list(range(len(values)))
    if is_count and not rows[0][0]:
        return True
    has_integers = any(cell.lstrip("-").isdecimal() for cell in cells_below)
    return len(rows) > 3 and not has_integers and (is_count or len(rows[0]) > 2)


def _check_summary_rows(name: str, cells: Sequence[str], lines: list[int]) -> None:
    statistics = filter(_STATISTIC_PATTERN.fullmatch, cells[-_MAX_STATISTIC_ROWS:])
    labels = [cell for cell in statistics if cells.count(cell) == 1]
    for label in [*filter(_TOTAL_PATTERN.fullmatch, cells), *labels]:
        raise ImgcompressError(
            f"line {lines[cells.index(label)]} is the total or summary row {label!r}; remove it, "
            f"or pass ignore={name!r} if it is an ordinary row"
        )
