"""The result of a sweep at one K."""

import shlex
from dataclasses import dataclass, fields
from pathlib import Path

from ..formats.registry import WRITABLE_FORMATS, EncodedFile
from ..image.picture import Picture
from ..numeric import Array
from ..record import Record
from ..reports.panel import Panel, format_caption
from ..units import format_count
from .load import load_picture
from .result import Result

_COMMAND_NAMES = {"kmeans": "quantize", "svd": "svd"}
_SHORT_FLAGS = {"colors": "-k", "rank": "-k"}
# The options that a command needs besides those of the signature.
_OUTPUT_FIELDS = ("format", "keep_metadata", "max_pixels")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SweepPoint(Result):
    """The file that `quantize` or `svd` makes from `options`, and its record.

    `decoded_picture` is None if the sweep has no memory left for it; `data` is then decoded for
    each use. `tag` distinguishes the file names of a sweep, as `k16` or `r20`.
    """

    tag: str
    data: bytes
    decoded_picture: Picture | None
    palette: Array | None
    stored_record: Record

    @property
    def picture(self) -> Picture:
        pixel_count = self.original.pixel_count
        return self.decoded_picture or load_picture(self.data, pixel_count, keep_metadata=True)

    @property
    def record(self) -> Record:
        return self.stored_record

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def k(self) -> int:
        return self.record["k"]

    @property
    def series_name(self) -> str:
        return "SVD rank K" if self.method == "svd" else f"k-means{self._lossy_suffix}"

    @property
    def title(self) -> str:
        if self.method == "svd":
            return f"rank {self.k}"
        return format_count(self.k, "color") + self._lossy_suffix

    @property
    def command(self) -> str:
        """The shell command that writes the same bytes. It contains no absolute path."""
        defaults = {field.name: field.default for field in fields(self.options)}
        words = ["imgcompress", _COMMAND_NAMES[self.method], self._relative_input_name]
        settings = {name: getattr(self.options, name) for name in _OUTPUT_FIELDS}
        for name, value in (self.options.explicit_settings | settings).items():
            if value != defaults[name]:
                words.append(_SHORT_FLAGS.get(name, f"--{name.replace('_', '-')}"))
                if not isinstance(value, bool):
                    words.append(str(value).removesuffix(".0"))
        return shlex.join(words)

    def create_panel(self, *, marks_suggestion: bool = False) -> Panel:
        title = self.title
        if marks_suggestion and self.record.suggested:
            falls_short = self.record.get("meets_quality") is False
            title += " (best, but falls short)" if falls_short else " (suggested)"
        return Panel(title, format_caption(self.record), lambda: self.picture)

    @property
    def _lossy_suffix(self) -> str:
        lossy = self.options.explicit_settings.get("lossy")
        return f", lossy {lossy:g}" if lossy else ""

    @property
    def _relative_input_name(self) -> str:
        name = self.original.source.name
        if self.original.source.path is None or name is None:
            return "IMAGE"
        path = Path(name)
        if path.is_absolute():
            is_below = path.is_relative_to(Path.cwd())
            name = path.relative_to(Path.cwd()).as_posix() if is_below else path.name
        return f"./{name}" if name.startswith("-") else name

    @property
    def _allowed_formats(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.format, *WRITABLE_FORMATS]))

    def _encode_file(self, format: str) -> EncodedFile:
        if format == self.format:
            return EncodedFile(self.data, self.picture)
        return super()._encode_file(format)
