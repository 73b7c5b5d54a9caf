"""The `sweep` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import click

from . import options as o
from .options import drop_unset_options, make_option

EXAMPLE = "photo.jpg --method svd -k 5:100:5"

# The grid of several inputs has a row for each, up to these limits.
_MAX_COMBINED_INPUTS = 24
_MAX_COMBINED_COLUMNS = 12


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    method: Annotated[
        str | None, make_option("Method", "kmeans, svd or both (default).", metavar="NAME")
    ] = None,
    k: Annotated[
        str | None, make_option("Method", "Such as 2,4,8 or 1:50 or 5:100:5.", "-k", metavar="LIST")
    ] = None,
    quality: Annotated[
        float | None,
        make_option(
            "Method",
            "The SSIMULACRA2 that the suggested K reaches (default: 70).",
            metavar="0..100",
        ),
    ] = None,
    lossy: Annotated[
        str | None,
        make_option("Method", "A palette curve for each, such as 0,30,60.", metavar="LIST"),
    ] = None,
    dither: o.Dither = None,
    effort: o.Effort = None,
    reference: o.Reference = None,
    codecs: Annotated[
        bool, make_option("Method", "Also plot JPEG, WebP, AVIF and .svdz patches.", "--codecs")
    ] = False,
    seed: o.Seed = None,
    columns: o.Columns = None,
    crop: o.Crop = "auto",
    error_maps: o.ErrorMaps = False,
    out: Annotated[
        str | None,
        make_option("Output", "The directory to write.", "-o", "--output", metavar="DIR"),
    ] = None,
    format: Annotated[
        str | None,
        make_option("Output", "For palettes and viewable ranks (default: png).", metavar="EXT"),
    ] = None,
    figure_format: Annotated[
        str, make_option("Output", "For the grid and plots: png, svg or pdf.", metavar="EXT")
    ] = "png",
    animate: Annotated[
        bool, make_option("Output", "Add GIFs with a labeled frame for each K.", "--animate")
    ] = False,
    resize: o.Resize = None,
    force: o.Force = False,
    keep_metadata: o.KeepMetadata = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
    recursive: o.Recursive = False,
    exclude: o.Exclude = None,
    jobs: o.Jobs = None,
    skip_existing: o.SkipExisting = False,
    max_pixels: o.MaxPixels = None,
) -> None:
    """Try a list of K and suggest one, with a table, figures and an interactive page."""
    from ..api.sweep import run_sweep
    from ..api.sweep_directory import PAGE_NAME, check_directory_path
    from ..api.sweep_options import SweepOptions
    from ..api.sweep_report import ReportOptions, write_report
    from ..batches import naming
    from ..batches.discovery import InputFilter, discover_inputs
    from ..formats.files import check_writable, write_bytes
    from ..record import Record
    from ..reports.grid import GridStyle
    from ..reports.layout import Layout, tile_layouts
    from .reporter import Outcome, Reporter
    from .sweep_table import format_sweep

    if out is not None:
        check_directory_path(out)
    style = GridStyle(columns, crop, error_maps)
    report_options = ReportOptions(style, figure_format, animate, force, skip_existing)
    options = SweepOptions(
        **drop_unset_options(
            method=method,
            k=k,
            quality=quality,
            lossy=lossy,
            dither=dither,
            effort=effort,
            codecs=codecs,
            seed=seed,
            format=format,
            resize=resize,
            keep_metadata=keep_metadata,
            max_pixels=max_pixels,
        )
    )
    reporter = Reporter(context)
    input_filter = InputFilter(recursive=recursive, output_directory=out, exclude=exclude or ())
    entries = discover_inputs(inputs, input_filter)
    processable_entries = [entry for entry in entries if entry.is_processable]
    directories = naming.map_default_paths(processable_entries, out, ".sweep")
    if out and len(inputs) == 1 and inputs[0] in directories:
        directories = {inputs[0]: Path(out)}
    grid_name = f"grid.{figure_format}"
    grid_rows: list[Layout] = []

    def sweep_input(path: str) -> Outcome | Record:
        page_path = directories[path] / PAGE_NAME
        if skip_existing and page_path.exists():
            return Record(input=path, output=str(page_path.parent), skipped="output exists")
        check_writable(page_path, force=force)
        sweep = run_sweep(path, options, reference)
        write_report(sweep, page_path.parent, report_options)
        if out and 1 < len(directories) <= _MAX_COMBINED_INPUTS:
            row_style = replace(style, columns=columns or _MAX_COMBINED_COLUMNS)
            grid_rows.append(sweep.lay_out_grid(row_style))
        text = f"{format_sweep(sweep)}\n{path} -> {page_path} and {grid_name}"
        return Outcome(sweep.records, text)

    reporter.run_each(entries, sweep_input)
    if out and len(grid_rows) > 1 and not (skip_existing and Path(out, grid_name).exists()):
        data = tile_layouts(grid_rows).encode(figure_format)
        write_bytes(Path(out, grid_name), data, force=force, inputs=directories)
    reporter.finish()
