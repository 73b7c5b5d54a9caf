"""The jobs of a batch, their output paths, and the conflicts between those."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..api.options import SAME_FORMAT, Options
from ..errors import UsageError
from ..formats.files import STANDARD_STREAM, PathLike, get_file_id, is_stream
from ..formats.read import is_measurement_tiff
from ..formats.registry import find_format_name, resolve_format_name
from ..record import Record
from . import naming
from .discovery import InputEntry
from .job import AUTO_SUFFIX, CopyJob, InPlaceJob, Job, OutputOptions
from .operations import Operation
from .runner import Task, create_task


@dataclass(frozen=True, kw_only=True)
class Planner:
    """`out` and `format` are the arguments of `batch`."""

    operation: Operation
    options: Options
    output_options: OutputOptions
    out: PathLike | None
    format: str | None

    def plan_tasks(
        self, entries: Sequence[InputEntry], other_inputs: Iterable[object]
    ) -> list[Task[Record] | Record]:
        """A task or a final record for each entry. No output may replace one of `other_inputs`."""
        inputs = [entry for entry in entries if entry.is_processable]
        jobs = (
            self._plan_in_place(inputs)
            if self.output_options.in_place
            else self._plan_copies(inputs)
        )
        paths = [entry.path for entry in inputs]
        paths += [os.fspath(path) for path in other_inputs if isinstance(path, str | os.PathLike)]
        input_ids = {file_id for path in paths if (file_id := get_file_id(path))}
        claimed_paths: set[str] = set()
        conflicts = {
            entry.path: _find_conflict(job, entry, input_ids, claimed_paths)
            for entry, job in zip(inputs, jobs, strict=True)
        }
        jobs_by_path = {job.input: job for job in jobs}
        return [
            conflicts.get(entry.path) or create_task(entry, jobs_by_path.__getitem__)
            for entry in entries
        ]

    def _plan_in_place(self, inputs: list[InputEntry]) -> Sequence[Job]:
        if not self.operation.supports_in_place:
            raise UsageError(f"{self.operation.name} does not support `in_place`")
        out = self.out
        out_is_input = out and len(inputs) == 1 and get_file_id(out) == get_file_id(inputs[0].path)
        has_other_output = (out and not out_is_input) or self.format not in (None, SAME_FORMAT)
        if has_other_output or self.options.fps or any(is_stream(entry.path) for entry in inputs):
            name = "check" if self.output_options.check else "in_place"
            raise UsageError(
                f"`{name}` keeps each file's name and format, so it excludes `out`, `format`, "
                "`fps` and stdin"
            )
        return [
            InPlaceJob(
                operation=self.operation,
                input=entry.path,
                options=self.options,
                output_options=self.output_options,
            )
            for entry in inputs
        ]

    def _plan_copies(self, inputs: list[InputEntry]) -> Sequence[Job]:
        return [
            CopyJob(
                operation=self.operation,
                input=entry.path,
                options=self.options,
                output_options=self.output_options,
                outputs=outputs,
                existing_paths=frozenset(filter(os.path.exists, outputs.values())),
                frame_paths=entry.frame_paths,
            )
            for entry, outputs in zip(inputs, self._build_outputs(inputs), strict=True)
        ]

    def _build_outputs(self, inputs: list[InputEntry]) -> list[dict[str, str]]:
        """For each input, the output path for each format."""
        out = self.out
        if out is None and [entry.path for entry in inputs] == [STANDARD_STREAM]:
            out = STANDARD_STREAM
        naming.check_input_count(out, len(inputs))
        if out is not None and naming.is_file_path(out):
            return [{self._resolve_file_format(out): os.fspath(out)} for _ in inputs]
        extensions = [self._list_extensions(entry) for entry in inputs]
        name_parts = [
            self.operation.get_name_parts(
                entry.path, naming.get_input_path(entry).stem, self.options
            )
            for entry in inputs
        ]
        if all(by_format.get(SAME_FORMAT, AUTO_SUFFIX) != AUTO_SUFFIX for by_format in extensions):
            # Inputs that share a stem are told apart by the extensions that their outputs keep.
            name_parts = [
                (stem, tag + by_format[SAME_FORMAT])
                for (stem, tag), by_format in zip(name_parts, extensions, strict=True)
            ]
            extensions = [{SAME_FORMAT: ""}] * len(inputs)
        paths = naming.build_default_paths(inputs, out, name_parts)
        return [
            {format: f"{path}{extension}" for format, extension in by_format.items()}
            for path, by_format in zip(paths, extensions, strict=True)
        ]

    def _resolve_file_format(self, out: PathLike) -> str:
        allowed = self.options.allowed_formats
        requested = resolve_format_name(self.format or self.options.format, allowed)
        if not Path(out).suffix:
            return requested
        out_format = resolve_format_name(Path(out).suffix, allowed)
        if self.format and requested not in (out_format, SAME_FORMAT):
            raise UsageError(f"format={self.format!r} does not match the extension of {out}")
        return out_format

    def _list_extensions(self, entry: InputEntry) -> dict[str, str]:
        """The extension, with its dot, for each output format of `entry`."""
        allowed = self.options.allowed_formats
        requested = [self.format] if self.format else self._list_default_formats(entry)
        extensions = {
            resolve_format_name(name, allowed): f".{name.lower().lstrip('.')}" for name in requested
        }
        if SAME_FORMAT not in extensions:
            return extensions
        suffix = "" if self.options.fps else Path(entry.path).suffix
        format = self.options.select_same_format(find_format_name(suffix))
        return {SAME_FORMAT: suffix if format == find_format_name(suffix) else f".{format}"}

    def _list_default_formats(self, entry: InputEntry) -> list[str]:
        if self.operation.keeps_sample_type and is_measurement_tiff(entry.path):
            return [SAME_FORMAT]
        return [self.options.format, *self.operation.preview_formats]


def _find_conflict(
    job: Job, entry: InputEntry, input_ids: set[tuple[int, int]], claimed_paths: set[str]
) -> Record | None:
    """The record that replaces `job` if it must not write its outputs; otherwise claims them."""
    is_in_place = job.output_options.in_place
    for path in job.output_paths:
        real_path = os.path.realpath(path)
        if entry.is_link_to_outside(path):
            if is_in_place:
                return Record(input=job.input, passed_over="link to outside the directory")
            return Record(input=job.input, error=f"{path} is a link to outside the directory")
        if real_path in claimed_paths:
            if is_in_place:
                return Record(input=job.input, passed_over="link to another input")
            return Record(input=job.input, error=f"{path} is already the output of another input")
        claimed_paths.add(real_path)
        if not (is_in_place or job.output_options.skip_existing) and get_file_id(path) in input_ids:
            hint = "; `in_place` replaces an input" if job.operation.supports_in_place else ""
            return Record(input=job.input, error=f"the output {path} is an input{hint}")
    return None
