"""The `palette` command."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

from . import options as o
from .options import drop_unset_options, make_option

if TYPE_CHECKING:
    from ..api.palettes import Swatches

EXAMPLE = "photo.jpg -k 6 -o colors.gpl"

_SHARED_NAME = "shared"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    colors: Annotated[
        int | None,
        make_option("Method", "Color count (default: 8).", "-k", "--colors", metavar="1..256"),
    ] = None,
    shared_palette: Annotated[
        bool, make_option("Method", "One palette for all the inputs.", "--shared-palette")
    ] = False,
    effort: o.Effort = None,
    seed: o.Seed = None,
    out: Annotated[
        str | None,
        make_option(
            "Output",
            "A .png, .gpl, .hex, .css or .json file, or a directory.",
            "-o",
            "--output",
            metavar="PATH",
        ),
    ] = None,
    format: o.Format = None,
    force: o.Force = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
    recursive: o.Recursive = False,
    exclude: o.Exclude = None,
    jobs: o.Jobs = None,
    skip_existing: o.SkipExisting = False,
    max_pixels: o.MaxPixels = None,
) -> None:
    """Show the main colors of images, and the fraction of the pixels in each."""
    from ..api.palettes import main_colors
    from ..batches import naming
    from ..batches.discovery import InputEntry, InputFilter, discover_inputs
    from ..formats import palette_files
    from ..formats.files import check_writable, write_bytes
    from ..formats.registry import resolve_format_name
    from ..record import Record
    from .reporter import Outcome, Reporter

    reporter = Reporter(context)
    input_filter = InputFilter(
        recursive=recursive, output_directory=out, operation="palette", exclude=exclude or ()
    )
    entries = discover_inputs(inputs, input_filter)
    paths = [entry.path for entry in entries if entry.is_processable]
    if shared_palette and paths:
        # One entry stands for all the images, and names their output.
        entries = [entry for entry in entries if not entry.is_processable]
        entries.append(InputEntry(_SHARED_NAME))
    processable_entries = [entry for entry in entries if entry.is_processable]
    naming.check_input_count(out, len(processable_entries))
    output_file = out if naming.is_file_path(out) else None
    extension = Path(output_file or "").suffix or format or "png"
    output_format = resolve_format_name(extension, palette_files.FORMATS)
    default_paths = naming.map_default_paths(processable_entries, out, f".palette.{output_format}")
    options = drop_unset_options(effort=effort, seed=seed, max_pixels=max_pixels)

    def process(name: str) -> Outcome | Record:
        output = output_file or (str(default_paths[name]) if out or format else None)
        if output and skip_existing and os.path.isfile(output):
            return Record(input=name, output=output, skipped="output exists")
        if output:
            check_writable(output, force=force, inputs=paths)
        sources = paths if shared_palette else [name]
        swatches = main_colors(sources, colors, **options)
        if output:
            write_bytes(output, swatches.to_bytes(output_format), force=force, inputs=sources)
        descriptions = palette_files.describe_colors(swatches.colors, swatches.shares)
        record = Record(input=name, output=output, k=len(descriptions), colors=descriptions)
        heading = name
        if shared_palette:
            record.update(input=None, inputs=paths)
            heading = f"shared by {len(paths)} images" if paths[1:] else paths[0]
        heading += f" -> {output}" if output else ""
        return Outcome([record], "\n".join([heading, *_format_swatches(swatches)]))

    reporter.run_each(entries, process)
    reporter.finish()


def _format_swatches(swatches: Swatches) -> list[str]:
    uses_color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    lines = []
    for rgba, name, share in zip(swatches.colors, swatches.hex, swatches.shares, strict=True):
        sample = click.style(" " * 6, bg=tuple(rgba[:3].tolist())) if uses_color else ""
        lines.append(f"{sample}  {name:9} {share:6.1%}")
    return lines
