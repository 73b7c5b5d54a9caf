"""The `compare` command."""

from pathlib import Path
from typing import Annotated

import click

from . import options as o
from .options import drop_unset_options, make_option

EXAMPLE = "photo.jpg photo.k16.png -o grid.png"


def run_command(
    context: click.Context,
    original: Annotated[str, o.make_argument("ORIGINAL", "The image to score against.")],
    others: Annotated[list[str], o.make_argument("OTHER", "Images or .svdz files.")],
    ciede2000: Annotated[
        bool, make_option("Method", "Add the mean color difference.", "--ciede2000")
    ] = False,
    columns: o.Columns = None,
    crop: o.Crop = "auto",
    error_maps: o.ErrorMaps = False,
    out: Annotated[
        str | None,
        make_option(
            "Output",
            "A grid (.png, .svg, .pdf) or a page (.html).",
            "-o",
            "--output",
            metavar="PATH",
        ),
    ] = None,
    force: o.Force = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
    recursive: o.Recursive = False,
    exclude: o.Exclude = None,
    jobs: o.Jobs = None,
    max_pixels: o.MaxPixels = None,
) -> None:
    """Score images against an original, and draw them side by side."""
    from ..api.compare import compare, resolve_output_format
    from ..batches import naming
    from ..batches.discovery import InputFilter, discover_inputs
    from ..formats.files import check_writable
    from ..formats.registry import READABLE_SUFFIXES
    from ..record import Record
    from ..reports.grid import GridStyle
    from .formatting import format_metrics
    from .reporter import Outcome, Reporter

    style = vars(GridStyle(columns, crop, error_maps))
    reporter = Reporter(context)
    if out is not None:
        if not naming.is_file_path(out):
            out = str(Path(out, f"{Path(original).stem}.compare.png"))
        resolve_output_format(out)
        check_writable(out, force=force, inputs=[original, *others])
    comparison = compare(
        original, [], ciede2000=ciede2000, **drop_unset_options(max_pixels=max_pixels)
    )

    def score_input(path: str) -> Outcome | Record:
        record = comparison.add(path)
        return Outcome([record], f"{path}: {format_metrics(record)}")

    input_filter = InputFilter(
        suffixes=READABLE_SUFFIXES | {".svdz"}, recursive=recursive, exclude=exclude or ()
    )
    reporter.run_each(discover_inputs(others, input_filter), score_input)
    if out is not None and comparison.records:
        comparison.save(out, force=force, **style)
    reporter.finish()
