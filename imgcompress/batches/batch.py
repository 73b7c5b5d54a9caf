"""The public `batch` function."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..api.options import Options
from ..errors import ImgcompressError, UsageError
from ..formats.files import STANDARD_STREAM, PathLike
from ..image.picture import Picture
from ..metrics.registry import METRICS, Metric
from ..progress import ProgressCallback
from ..record import Record
from ..validation import check_choice, check_strings
from .discovery import InputEntry, InputFilter, discover_inputs, join_frames
from .job import OutputOptions
from .operations import OPERATIONS, OperationName
from .planning import Planner
from .runner import run_tasks


def batch(
    command: OperationName,
    paths: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    executor: Executor | None = None,
    *,
    recursive: bool = False,
    exclude: str | Iterable[str] = (),
    jobs: int | None = None,
    format: str | None = None,
    force: bool = False,
    in_place: bool = False,
    strip_metadata: bool = False,
    check: bool = False,
    skip_existing: bool = False,
    skip_if_larger: bool = False,
    shared_palette: bool = False,
    scores: str | Iterable[str] | None = None,
    quiet: bool = False,
    on_progress: ProgressCallback | None = None,
    **options: Any,
) -> Iterator[Record]:
    """Run one operation on files and directories.

    Parameters
    ----------
    command : {"compress", "quantize", "svd", "decode", "denoise"}
    paths : path or list of paths
    out : path, optional
        An output file or directory. By default, each output is written beside its input.
    executor : concurrent.futures.Executor, optional
        Runs the jobs in place of our own threads. Its workers must see the same paths.
    recursive : bool
        Walk subdirectories, and mirror them under `out`.
    exclude : str or list of str
        Glob patterns of paths to leave out.
    jobs : int, optional
        The number of threads; one for each core by default.
    format : str, optional
        The output format, where no file name gives it.
    force : bool
        Replace existing outputs, but never an input.
    in_place : bool
        Replace each input, and keep its metadata.
    strip_metadata : bool
        With `in_place`, drop the metadata.
    check : bool
        Write nothing, and set ``would_replace`` in the records of the files that `in_place` would
        replace.
    skip_existing : bool
        Skip inputs whose output exists.
    skip_if_larger : bool
        Write an output only if it is smaller than its input.
    shared_palette : bool
        Fit one palette to all inputs of ``"quantize"``.
    scores : str or list of str, optional
        The scores to compute besides those of the target, such as ``"psnr"``. By default, a record
        has all of its usual scores, of which SSIM takes the longest.
    quiet : bool
        Compute no scores for the records.
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the batch.
    **options
        The parameters of the function that `command` names.

    Returns
    -------
    iterator of Record
        One record for each input, in order. A failed input has an ``error`` field, and does not
        stop the others. Nothing runs before iteration starts.

    Examples
    --------
    >>> next(batch("quantize", "missing.png", colors=16)).error
    'no such file or directory'
    """
    operation = OPERATIONS[check_choice("command", command, OPERATIONS)]
    if strip_metadata and options.get("keep_metadata"):
        raise UsageError("`keep_metadata` and `strip_metadata` contradict each other; pass one")
    in_place = in_place or check
    if in_place:
        options["keep_metadata"] = not strip_metadata
    typed_options = operation.create_options(options)
    input_filter = InputFilter(
        suffixes=operation.input_suffixes,
        recursive=recursive,
        exclude=check_strings("exclude", exclude),
        output_directory=out,
        operation=operation.name,
        tag_pattern=operation.tag_pattern,
        ignores_non_images=operation.is_idempotent,
    )
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    entries = discover_inputs(paths, input_filter)
    if shared_palette:
        typed_options = _add_shared_palette(typed_options, entries)
    if typed_options.fps:
        entries = join_frames(entries)
    output_options = OutputOptions(
        force=force,
        in_place=in_place,
        check=check,
        skip_existing=skip_existing,
        skip_if_larger=skip_if_larger,
        metrics=() if quiet else _select_metrics(scores, typed_options),
    )
    other_inputs = [options.get("palette"), options.get("reference")]
    planner = Planner(
        operation=operation,
        options=typed_options,
        output_options=output_options,
        out=out,
        format=format,
    )
    tasks = planner.plan_tasks(entries, other_inputs)
    return run_tasks(tasks, jobs, executor=executor, on_progress=on_progress)


def _select_metrics(scores: object, options: Options) -> tuple[Metric, ...] | None:
    if scores is None:
        return None
    metrics = {metric.name: metric for metric in METRICS}
    names = (check_choice("scores", name, metrics) for name in check_strings("scores", scores))
    return tuple(dict.fromkeys([*map(metrics.__getitem__, names), *options.target.min_scores]))


def _add_shared_palette(options: Options, entries: list[InputEntry]) -> Options:
    from ..api.palettes import shared_palette
    from ..api.quantize import QuantizeOptions
    from ..palette.alpha import apply_alpha_threshold

    if not isinstance(options, QuantizeOptions):
        raise UsageError("`shared_palette` requires command='quantize'")
    if options.palette is not None:
        raise UsageError("`palette` and `shared_palette` both set the palette; pass one")
    if options.fps:
        raise UsageError("`fps` makes one animation, which needs no `shared_palette`")
    if any(entry.path == STANDARD_STREAM for entry in entries):
        raise UsageError("`shared_palette` reads each input twice, so it cannot read stdin")

    def load_readable_inputs() -> Iterator[Picture]:
        for entry in entries:
            if entry.is_processable:
                with suppress(ImgcompressError):  # The input's own job reports the error.
                    yield apply_alpha_threshold(
                        options.load_input(entry.path), options.alpha_threshold
                    )

    palette = shared_palette(
        load_readable_inputs(),
        options.colors,
        effort=options.effort,
        dither=options.dither_strength,
        keep_color=options.keep_color,
        seed=options.seed,
    )
    return replace(options, palette=palette)
