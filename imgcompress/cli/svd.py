"""The `svd` command."""

from typing import Annotated

import click

from . import options as o
from .options import make_option

EXAMPLE = "photo.jpg --quality 80"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    rank: Annotated[
        int | None,
        make_option("Method", "Rank of each channel (default: 50).", "-k", "--rank", metavar="K"),
    ] = None,
    effort: o.Effort = None,
    denoise: o.Denoise = False,
    seed: o.Seed = None,
    quality: o.Quality = None,
    max_size: o.MaxSize = None,
    min_psnr: o.MinPsnr = None,
    min_ssim: o.MinSsim = None,
    out: o.Out = None,
    format: o.Format = None,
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
    """Store images as low-rank factors, in a .svdz file with a PNG preview."""
    from .reporter import run_batch

    run_batch("svd", context)
