"""Terminal output: results go to stdout, and messages to stderr."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from ..errors import annotate_errors

# A parameter in backticks, `name=value`, or a quoted string, which is matched only to be skipped.
_PARAMETER_PATTERN = re.compile(
    r"`(?P<bare_name>\w+)`"
    r"|(?<![^\s(])(?P<name>\w+)=(?:'(?P<text>[^']*)'|(?P<value>[-+\w]+(?:\.\w+)*))"
    r"|(?<!\w)'[^']*'"
)
_SHORT_FLAGS = {"out": "-o", "k": "-k", "p": "-p"}


def print_line(line: str, *, to_stderr: bool = False) -> None:
    """Print a line without corrupting a progress bar. A failure of stderr is ignored."""
    stream = sys.stderr if to_stderr else sys.stdout
    with suppress(OSError) if to_stderr else annotate_errors("stdout"):
        if "tqdm" in sys.modules:
            sys.modules["tqdm"].tqdm.write(line, file=stream)
        else:
            print(line, file=stream)
        stream.flush()


def print_error(message: str) -> None:
    print_line(f"imgcompress: {message}", to_stderr=True)


def replace_parameters_with_flags(message: str, parameter_names: Collection[str]) -> str:
    """Rewrite a library message for the command line: `min_psnr=300` becomes `--min-psnr 300`."""

    def to_flag(match: re.Match[str]) -> str:
        name = match["bare_name"] or match["name"]
        if name not in parameter_names:
            return match[0]
        flag = _SHORT_FLAGS.get(name, f"--{name.replace('_', '-')}")
        value = match["text"] or match["value"]
        return flag if value in (None, "True") else f"{flag} {value}"

    return _PARAMETER_PATTERN.sub(to_flag, message)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns with the first aligned left, and the others right."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    first_width, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = (
        "  ".join([row[0].ljust(first_width), *map(str.rjust, row[1:], widths, strict=True)])
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)
