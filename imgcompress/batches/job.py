"""The processing of one input, from reading to writing."""

import os
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

from ..api.load import load_picture
from ..api.options import AUTO_FORMAT, SAME_FORMAT, Options
from ..api.replacement import check_precision, check_replaceable, copy_source, strip_source
from ..api.result import Result
from ..errors import OutputExistsError, ReplacementRefusedError, annotate_errors
from ..formats.files import STANDARD_STREAM, check_writable, is_stream, replace_input, write_bytes
from ..formats.metadata import has_gps
from ..formats.permissions import check_not_read_only
from ..formats.registry import FORMATS, find_format_name
from ..image.picture import Picture
from ..metrics.registry import Metric
from ..progress import report_progress
from ..record import Record
from .operations import Operation

# The extension of a planned output whose format is not known yet.
AUTO_SUFFIX = f".{AUTO_FORMAT}"


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """`metrics` are the scores in each record; None selects the operation's own."""

    force: bool = False
    in_place: bool = False
    check: bool = False
    skip_existing: bool = False
    skip_if_larger: bool = False
    metrics: tuple[Metric, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """A picklable job. It may run twice, or beside another process that does the same work."""

    operation: Operation
    input: str
    options: Options
    output_options: OutputOptions

    def __call__(self) -> Record:
        start_time = time.perf_counter()
        record = self._run()
        if "seconds" in record:
            record["seconds"] = round(time.perf_counter() - start_time, 4)
        return record

    @property
    @abstractmethod
    def output_paths(self) -> list[str]:
        """Every path that the job may write."""

    @abstractmethod
    def _run(self) -> Record: ...

    def _build_record(self, result: Result) -> Record:
        record = result.build_record(self.output_options.metrics)
        return Record(record, input=self.input)


@dataclass(frozen=True, kw_only=True)
class CopyJob(Job):
    """Writes new files. `outputs` maps formats to paths; those after the first are previews.

    `existing_paths` are the outputs that existed when the batch was planned. `frame_paths` replace
    `input` for an animation.
    """

    outputs: dict[str, str]
    existing_paths: frozenset[str] = frozenset()
    frame_paths: tuple[str, ...] = ()

    @property
    def output_paths(self) -> list[str]:
        return [candidate for path in self.outputs.values() for candidate in _expand_suffix(path)]

    def _run(self) -> Record:
        (format, path), *previews = self.outputs.items()
        if self.output_options.skip_existing:
            existing_paths = list(filter(os.path.isfile, self.output_paths))
            if len(existing_paths) >= len(self.outputs):
                return Record(input=self.input, output=existing_paths[0], skipped="output exists")
        elif not self.operation.is_idempotent:
            if self.input != STANDARD_STREAM:
                os.stat(self.input)  # A missing input is reported before an existing output.
            for existing_path in sorted(self.existing_paths):
                check_writable(existing_path, force=self.output_options.force)

        result = self.operation.run(
            self.frame_paths or self.input, replace(self.options, format=format)
        )
        record, data = self._build_record(result), result.to_bytes()
        if format in (SAME_FORMAT, AUTO_FORMAT):
            path = _correct_suffix(path, result.format)
        if self.output_options.skip_if_larger and not _is_smaller(record):
            if is_stream(path):  # The next program in a pipeline still needs an image.
                self._write_output(path, _select_smaller_stream_data(result))
            return Record(record, skipped="not smaller")
        record["output"] = path
        if not self._write_output(path, data) and not previews:
            return Record(record, skipped="output exists")
        for preview_format, record["preview"] in previews:
            self._write_output(record.preview, result.encode_preview(preview_format))
        return record

    def _write_output(self, path: str, data: bytes) -> bool:
        """Returns False if the output exists, and that is no error."""
        report_progress("write")
        force = self.output_options.force and not self.output_options.skip_existing
        inputs = [] if self.output_options.skip_existing and os.path.isfile(path) else self._inputs
        try:
            write_bytes(path, data, force=force, inputs=inputs)
        except OutputExistsError:
            with annotate_errors(path):
                if self.output_options.skip_existing or Path(path).read_bytes() == data:
                    return False
            raise
        return True

    @property
    def _inputs(self) -> list[str]:
        return [path for path in self.frame_paths or [self.input] if path != STANDARD_STREAM]


@dataclass(frozen=True, kw_only=True)
class InPlaceJob(Job):
    """Replaces the input if the result is new, loses nothing else, and is smaller or requested."""

    @property
    def output_paths(self) -> list[str]:
        return [self.input]

    def _run(self) -> Record:
        picture = load_picture(self.input, self.options.max_pixels, keep_metadata=True)
        try:
            if self._is_already_done(picture):
                return self._keep_input(picture, Record(input=self.input, skipped="already done"))
            return self._process_picture(picture)
        except ReplacementRefusedError as error:
            holds_gps = has_gps(picture.metadata)
            # A check passes a file that would stay, unless it should have lost its coordinates.
            is_skipped = self.output_options.check and (self.options.keep_metadata or not holds_gps)
            status = "skipped" if is_skipped else "error"
            return Record({status: error.cause}, input=self.input, gps=holds_gps)

    def _process_picture(self, picture: Picture) -> Record:
        check_replaceable(picture.source, self.options.allowed_formats)
        check_not_read_only(self.input)
        result = self.operation.run(picture, replace(self.options, format=SAME_FORMAT))
        record = self._build_record(result)
        if reason := self._get_skip_reason(result, record):
            return self._keep_input(picture, Record(record, skipped=reason))
        file = result.encode()
        check_precision(picture, file.picture)
        return self._replace_input(picture, file.data, record, has_gps(result.original.metadata))

    def _is_already_done(self, picture: Picture) -> bool:
        # The signature of release 0.1.0 is empty, and so may stand for any operation.
        is_resumed = self.output_options.skip_existing and picture.source.signature == ""
        return is_resumed or self.options.is_already_applied(picture)

    def _get_skip_reason(self, result: Result, record: Record) -> str | None:
        if result.is_unchanged:
            return "unchanged"
        is_requested = self.options.requests_appearance or result.original.was_resized
        may_grow = is_requested and not self.output_options.skip_if_larger
        return None if may_grow or _is_smaller(record) else "not smaller"

    def _keep_input(self, picture: Picture, record: Record) -> Record:
        """Leave the coded image alone. A request to strip the metadata still applies."""
        data = picture.source.data if self.options.keep_metadata else strip_source(picture)
        if data == picture.source.data:
            return Record(record, output=self.input, gps=has_gps(picture.metadata))
        assert data is not None
        check_replaceable(picture.source)
        record = Record(input=self.input, skipped=f"{record.skipped}; metadata removed")
        return self._replace_input(picture, data, record, holds_gps=False)

    def _replace_input(
        self, picture: Picture, data: bytes, record: Record, holds_gps: bool
    ) -> Record:
        if self.output_options.check:
            return Record(record, would_replace=True)
        assert picture.source.data is not None
        report_progress("write")
        replace_input(self.input, data, picture.source.data)
        return Record(record, output=self.input, gps=holds_gps)


def _is_smaller(record: Record) -> bool:
    return record.input_bytes is None or record.bytes < record.input_bytes


def _expand_suffix(path: str) -> list[str]:
    """The paths that a planned path may become."""
    if Path(path).suffix != AUTO_SUFFIX:
        return [path]
    return [_correct_suffix(path, format) for format in FORMATS]


def _correct_suffix(path: str, format: str) -> str:
    """Replace an extension that does not name `format`, as that of a misnamed input does not."""
    stem, suffix = os.path.splitext(path)
    if not suffix or find_format_name(suffix) == format:
        return path
    return f"{stem}.{FORMATS[format].extensions[0]}"


def _select_smaller_stream_data(result: Result) -> bytes:
    """The input in place of a larger result, if it has the format that was asked for."""
    original = result.original
    is_same_format = original.source.format == result.format
    return (is_same_format and copy_source(original)) or result.to_bytes()
