"""The output directory of a sweep, and which of its existing files may be replaced or removed."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from ..errors import UsageError, annotate_errors
from ..formats.files import PathLike, check_writable, get_file_id, read_bytes, write_bytes
from ..formats.read import read_signature
from ..formats.registry import READABLE_SUFFIXES, WRITABLE_FORMATS
from ..reports.page import OutputFile
from .sweep_options import SIGNATURE

PAGE_NAME = "report.html"
METRICS_CSV = "metrics.csv"
METRICS_JSON = "metrics.json"

_FILE_SUFFIXES = READABLE_SUFFIXES | {".svdz", ".svg", ".pdf", ".html", ".csv", ".json"}
# The first fields of every record, by which a sweep's metrics differ from a user's.
_LEADING_FIELDS = ["input", "output", "method", "k", "width", "height", "seconds"]


def check_directory_path(path: object) -> Path:
    """Reject a path that names a file, such as `anim.gif`."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"directory={path!r} must be a path")
    name = os.fspath(path)
    has_file_suffix = Path(name).suffix.lower() in _FILE_SUFFIXES and not name.endswith(
        ("/", os.sep)
    )
    if not os.path.isdir(name) and (name == "-" or has_file_suffix or os.path.exists(name)):
        raise UsageError(
            f"a sweep writes a directory, and {name!r} names a file; "
            "`animate` adds GIFs to the directory, and `figure_format` selects SVG or PDF"
        )
    return Path(name)


class SweepDirectory:
    """Never replaces or removes one of `inputs`. `force` and `resume` are as in `Sweep.save`."""

    def __init__(
        self, path: PathLike, inputs: Sequence[Path | None], *, force: bool, resume: bool
    ) -> None:
        self.path = check_directory_path(path)
        self._inputs = inputs
        self._force = force
        self._resume = resume

    def check_files(self, files: Iterable[OutputFile]) -> None:
        """Raise if one of `files` would replace a file that must be kept."""
        for file in files:
            force = self._force or (self._resume and self._is_from_same_sweep(file))
            check_writable(self.path / file.name, force=force, inputs=self._inputs)
        check_writable(self.path / PAGE_NAME, force=self._force, inputs=self._inputs)

    def remove_previous_sweep(self, kept_names: Collection[str]) -> None:
        """Remove the previous page, and the results of its sweep that are not in `kept_names`."""
        if not (self._force or self._resume):
            return
        input_ids = {get_file_id(path) for path in self._inputs if path}
        for path in list(self._find_previous_results()):
            if path.name not in kept_names and get_file_id(path) not in input_ids:
                with annotate_errors(path):
                    path.unlink(missing_ok=True)
        if self._force:
            with annotate_errors(self.path / PAGE_NAME):
                (self.path / PAGE_NAME).unlink(missing_ok=True)

    def write(self, name: str, data: bytes) -> None:
        """Write a file that has passed `check_files`."""
        write_bytes(self.path / name, data, force=self._force or self._resume, inputs=self._inputs)

    def _is_from_same_sweep(self, file: OutputFile) -> bool:
        """Files are reproducible, except for the timings in the metrics."""
        path = self.path / file.name
        if not path.is_file():
            return False
        if file.name == METRICS_JSON:
            return bool(self._read_previous_sizes())
        if file.name == METRICS_CSV:
            return read_bytes(path).startswith(",".join(_LEADING_FIELDS).encode())
        return read_bytes(path) == file.get_data()

    def _read_previous_sizes(self) -> dict[str, int]:
        """The size of each result file that the directory's `metrics.json` lists, by name."""
        try:
            records = json.loads((self.path / METRICS_JSON).read_bytes())
            return {
                Path(record["output"]).name: record["bytes"]
                for record in records
                if list(record)[: len(_LEADING_FIELDS)] == _LEADING_FIELDS and "suggested" in record
            }
        except OSError, ValueError, TypeError, KeyError:
            return {}

    def _find_previous_results(self) -> Iterator[Path]:
        """The copies of the inputs, the listed results of unchanged size, and their copies."""
        for path in (*self.path.glob("*.original.png"), *self.path.glob("*.reference.png")):
            if _read_file_signature(path) == SIGNATURE:
                yield path
        for name, size in self._read_previous_sizes().items():
            path = self.path / name
            if path.is_file() and path.stat().st_size == size:
                yield path
                for copy in (path.with_suffix(f".{format}") for format in WRITABLE_FORMATS):
                    # The signature of release 0.1.0 is empty.
                    if copy != path and _read_file_signature(copy) in (SIGNATURE, ""):
                        yield copy


def _read_file_signature(path: Path) -> str | None:
    return read_signature(read_bytes(path)) if path.is_file() else None
