"""The `decode` command."""

from typing import Annotated

import click

from . import options as o
from .options import make_option

EXAMPLE = "photo.r50.svdz -k 20"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    rank: Annotated[
        int | None, make_option("Method", "Decode at a lower rank.", "-k", "--rank", metavar="K")
    ] = None,
    out: o.Out = None,
    format: o.Format = None,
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
    """Decode .svdz files to standard image files."""
    from .reporter import run_batch

    run_batch("decode", context)
