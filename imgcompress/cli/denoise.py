"""The `denoise` command."""

from typing import Annotated

import click

from . import options as o
from .options import make_option

EXAMPLE = "night.jpg --strength 0.8"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    sigma: Annotated[
        float | None,
        make_option(
            "Method", "White noise of this level (default: estimate it).", metavar="0..255"
        ),
    ] = None,
    strength: Annotated[
        float | None, make_option("Method", "Scale the noise level (default: 1).", metavar="X")
    ] = None,
    chroma_strength: Annotated[
        float | None,
        make_option("Method", "Scale the chroma noise level alone (default: 1).", metavar="X"),
    ] = None,
    method: Annotated[
        str | None, make_option("Method", "patches (default) or global.", metavar="NAME")
    ] = None,
    rank: Annotated[
        int | None,
        make_option(
            "Method", "Rank for global (default: from the noise).", "-k", "--rank", metavar="K"
        ),
    ] = None,
    effort: o.Effort = None,
    reference: o.Reference = None,
    seed: o.Seed = None,
    out: o.Out = None,
    format: o.Format = None,
    force: o.Force = False,
    in_place: o.InPlace = False,
    keep_metadata: o.KeepMetadata = False,
    strip_metadata: o.StripMetadata = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
    recursive: o.Recursive = False,
    exclude: o.Exclude = None,
    jobs: o.Jobs = None,
    skip_existing: o.SkipExisting = False,
    max_pixels: o.MaxPixels = None,
) -> None:
    """Remove noise, by low-rank filtering of similar patches."""
    from .reporter import run_batch

    run_batch("denoise", context)
