"""The `compress` command."""

from typing import Annotated

import click

from . import options as o
from .options import make_option

EXAMPLE = "photos/ -r --resize 1600x -o web/"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    quality: Annotated[
        float | None,
        make_option(
            "Target",
            "The minimum SSIMULACRA2: 70 is good, 90 is visually lossless, 100 is lossless "
            "(default: 80).",
            metavar="0..100",
        ),
    ] = None,
    max_size: o.MaxSize = None,
    effort: o.Effort = None,
    denoise: o.Denoise = False,
    alpha_threshold: o.AlphaThreshold = None,
    seed: o.Seed = None,
    out: o.Out = None,
    format: Annotated[
        str | None,
        make_option(
            "Output", "same (default), auto, jpeg, png, gif, webp or avif.", metavar="NAME"
        ),
    ] = None,
    resize: o.Resize = None,
    force: o.Force = False,
    in_place: o.InPlace = False,
    check: Annotated[
        bool,
        make_option("Output", "Write nothing; fail if --in-place would replace a file.", "--check"),
    ] = False,
    keep_metadata: o.KeepMetadata = False,
    strip_metadata: o.StripMetadata = False,
    json: o.Json = False,
    quiet: o.Quiet = False,
    recursive: o.Recursive = False,
    exclude: o.Exclude = None,
    fps: o.Fps = None,
    jobs: o.Jobs = None,
    skip_existing: o.SkipExisting = False,
    max_pixels: o.MaxPixels = None,
) -> None:
    """Make images smaller, with no visible loss."""
    from .reporter import run_batch

    run_batch("compress", context, printed_score="ssimulacra2")
