"""The `quantize` command."""

from typing import Annotated

import click

from . import options as o
from .options import make_option

EXAMPLE = "photo.jpg --max-size 80kB"


def run_command(
    context: click.Context,
    inputs: o.Inputs,
    colors: Annotated[
        int | None,
        make_option(
            "Method", "Maximum color count (default: 256).", "-k", "--colors", metavar="1..256"
        ),
    ] = None,
    dither: o.Dither = None,
    dither_method: Annotated[
        str | None,
        make_option("Method", "diffusion (default), ordered or blue-noise.", metavar="NAME"),
    ] = None,
    despeckle: Annotated[
        int | None, make_option("Method", "Merge regions of fewer than N pixels.", metavar="N")
    ] = None,
    alpha_threshold: o.AlphaThreshold = None,
    lossy: Annotated[
        float | None,
        make_option(
            "Method", "Trade exact nearest colors for bytes (default: 0).", metavar="0..100"
        ),
    ] = None,
    effort: o.Effort = None,
    denoise: o.Denoise = False,
    seed: o.Seed = None,
    quality: o.Quality = None,
    max_size: o.MaxSize = None,
    min_psnr: o.MinPsnr = None,
    min_ssim: o.MinSsim = None,
    palette: Annotated[
        str | None,
        make_option(
            "Palette", "Use the colors of an image, .gpl or hex list.", "--palette", metavar="FILE"
        ),
    ] = None,
    keep_color: Annotated[
        list[str] | None, make_option("Palette", "Pin a color; may be repeated.", metavar="HEX")
    ] = None,
    shared_palette: Annotated[
        bool, make_option("Palette", "One palette for all inputs.", "--shared-palette")
    ] = False,
    out: o.Out = None,
    format: o.Format = None,
    resize: o.Resize = None,
    force: o.Force = False,
    in_place: o.InPlace = False,
    skip_if_larger: Annotated[
        bool, make_option("Output", "Write nothing unless it is smaller.", "--skip-if-larger")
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
    """Reduce images to N colors, as indexed PNG."""
    from .reporter import run_batch

    run_batch("quantize", context)
