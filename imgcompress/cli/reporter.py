"""Runs a command over its inputs, and prints the outcomes, the summary and the exit status."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache, partial
from typing import NamedTuple

import click

from ..batches.batch import batch
from ..batches.discovery import InputEntry
from ..batches.operations import OperationName
from ..batches.runner import create_task, run_tasks
from ..errors import UsageError
from ..numeric import compile_callbacks
from ..record import Record
from ..units import format_count, format_size
from .formatting import format_pending_replacement, format_record, format_skip
from .options import drop_unset_options
from .output import print_error, print_line, replace_parameters_with_flags
from .progress_bar import ProgressBar


class Outcome(NamedTuple):
    """The success of one input: `records` for `--json`, and `text` otherwise."""

    records: Sequence[Record]
    text: str


class Reporter:
    """Prints outcomes as the `json`, `quiet` and `out` options of the command require."""

    def __init__(self, context: click.Context, *, defaults_to_stdout: bool = False) -> None:
        self._parameters = parameters = context.params
        self._is_json, self._is_quiet = parameters["json"], parameters["quiet"]
        out = parameters["out"]
        is_stdout_binary = defaults_to_stdout if out is None else out in ("-", "/dev/stdout")
        if self._is_json and is_stdout_binary:
            raise UsageError("`json` and a file cannot share stdout; pass a path as `out`")
        compile_callbacks[:] = [] if self._is_quiet else [_print_compile_notice]
        self._is_stdout_binary = is_stdout_binary
        self.progress_bar = ProgressBar(not self._is_quiet)
        self._status_counts: Counter[str] = Counter()
        self._exclusion_counts: Counter[str] = Counter()
        self._input_size = self._output_size = self._gps_count = 0

    def run_each(
        self, entries: Iterable[InputEntry], process: Callable[[str], Outcome | Record]
    ) -> None:
        """Call `process` with each input path in turn, and report its outcome."""
        tasks = [create_task(entry, lambda path: partial(process, path)) for entry in entries]
        jobs = self._parameters.get("jobs")
        self.report_all(run_tasks(tasks, jobs, is_sequential=True, on_progress=self.progress_bar))

    def report_all(self, outcomes: Iterable[Outcome | Record]) -> None:
        with closing(self.progress_bar):
            for outcome in outcomes:
                if isinstance(outcome, Outcome):
                    self._status_counts["done"] += 1
                    self._print_outcome(outcome)
                else:
                    self._report_record(outcome)

    def finish(self) -> None:
        """Print the summary if it adds anything, and exit with 1 on a failure or a failed check."""
        path_count = self._status_counts.total() + self._exclusion_counts.total()
        if not self._is_quiet and (path_count > 1 or self._gps_count or self._exclusion_counts):
            print_line(self._format_summary(), to_stderr=True)
        if self._status_counts["failed"] or self._status_counts["to replace"]:
            sys.exit(1)

    def _report_record(self, record: Record) -> None:
        if "passed_over" in record:
            self._exclusion_counts[record.passed_over] += 1
            return
        if "error" in record:
            record["error"] = replace_parameters_with_flags(record.error, self._parameters)
            print_error(f"{record.input}: {record.error}")
            status, text = "failed", ""
        elif "would_replace" in record:
            status, text = "to replace", format_pending_replacement(record)
        elif "skipped" in record:
            record["skipped"] = replace_parameters_with_flags(record.skipped, self._parameters)
            status, text = "skipped", format_skip(record)
        else:
            if record.input_bytes:
                self._input_size += record.input_bytes
                self._output_size += record.bytes
            status, text = "done", format_record(record)
        self._status_counts[status] += 1
        self._gps_count += record.get("gps", False)
        self._print_outcome(Outcome([record], text))

    def _print_outcome(self, outcome: Outcome) -> None:
        if self._is_json:
            print_line("\n".join(record.to_json() for record in outcome.records))
        elif outcome.text and not self._is_quiet:
            print_line(outcome.text, to_stderr=self._is_stdout_binary)

    def _format_summary(self) -> str:
        counts, exclusions = self._status_counts, self._exclusion_counts
        statuses = ("to replace" if self._parameters.get("check") else "done", "skipped", "failed")
        summary = ", ".join(f"{counts[status]} {status}" for status in statuses)
        if exclusions:
            reasons = ", ".join(f"{reason}: {count}" for reason, count in exclusions.items())
            summary += f", {exclusions.total()} passed over ({reasons})"
        if self._output_size:
            saved_size = self._input_size - self._output_size
            change = f"{format_size(abs(saved_size))} {'saved' if saved_size >= 0 else 'larger'}"
            sizes = f"{format_size(self._input_size)} -> {format_size(self._output_size)}"
            summary += f"; {sizes}, {change}"
        if self._gps_count:
            files = format_count(self._gps_count, "file")
            summary += f"; GPS coordinates remain in {files}"
            if not self._parameters.get("strip_metadata"):
                summary += ", which --strip-metadata removes"
        return summary


@cache
def _print_compile_notice() -> None:
    print_error("compiling kernels for this machine, once; this takes some seconds")


def run_batch(command: OperationName, context: click.Context, printed_score: str = "psnr") -> None:
    """Pass the parsed parameters of a command to `batch`, whose parameters have the same names.

    Only `--json` computes the scores that the printed line does not show.
    """
    arguments = drop_unset_options(**context.params)
    if not arguments.pop("json"):
        arguments["scores"] = printed_score
    paths = list(arguments.pop("inputs"))
    reporter = Reporter(context, defaults_to_stdout=paths == ["-"])
    reporter.report_all(batch(command, paths, on_progress=reporter.progress_bar, **arguments))
    reporter.finish()
