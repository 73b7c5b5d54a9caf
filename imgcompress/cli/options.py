"""Arguments and options that several commands share. The library checks their values."""

from typing import Annotated, Any

from .command import Parameter


def make_option(panel: str, help: str, *flags: str, metavar: str = "") -> Parameter:
    """Without `flags`, the option is named after its parameter."""
    return Parameter(panel, help, flags, metavar)


def make_argument(metavar: str, help: str) -> Parameter:
    return Parameter(None, help, (), metavar)


Inputs = Annotated[list[str], make_argument("IN", "Files or directories; - is stdin.")]

Out = Annotated[
    str | None,
    make_option("Output", "A file or a directory; - is stdout.", "-o", "--output", metavar="PATH"),
]
Format = Annotated[
    str | None,
    make_option("Output", "The format, where no file name gives it.", "--format", metavar="EXT"),
]
Force = Annotated[bool, make_option("Output", "Replace an existing output.", "-f", "--force")]
InPlace = Annotated[bool, make_option("Output", "Replace the input.", "--in-place")]
StripMetadata = Annotated[
    bool, make_option("Output", "With --in-place, drop EXIF, XMP and text.", "--strip-metadata")
]
Resize = Annotated[
    str | None,
    make_option("Output", "Fit within 1600x, x900, 1600x900 or 50%.", "--resize", metavar="SIZE"),
]
KeepMetadata = Annotated[
    bool, make_option("Output", "Keep EXIF and XMP, GPS included.", "--keep-metadata")
]
Json = Annotated[bool, make_option("Output", "Print one JSON object a line.", "--json")]
Quiet = Annotated[bool, make_option("Output", "Print errors only.", "-q", "--quiet")]

Recursive = Annotated[
    bool, make_option("Inputs", "Walk directories, and mirror them under -o.", "-r", "--recursive")
]
Exclude = Annotated[
    list[str] | None,
    make_option(
        "Inputs", "Leave matching paths out; may be repeated.", "--exclude", metavar="GLOB"
    ),
]
Fps = Annotated[
    float | None,
    make_option("Inputs", "Take the inputs as the frames of one animation.", "--fps", metavar="N"),
]
Jobs = Annotated[
    int | None, make_option("Inputs", "Cores to use (default: all).", "-j", "--jobs", metavar="N")
]
SkipExisting = Annotated[bool, make_option("Inputs", "Resume a run.", "--skip-existing")]
MaxPixels = Annotated[
    int | None,
    make_option(
        "Inputs", "Refuse larger images (default: 250 million).", "--max-pixels", metavar="N"
    ),
]

Effort = Annotated[
    str | None, make_option("Method", "fast, default or best.", "--effort", metavar="LEVEL")
]
Seed = Annotated[
    int | None, make_option("Method", "Seed for random starts (default: 0).", "--seed", metavar="N")
]
Dither = Annotated[
    float | None, make_option("Method", "Break up bands (default: 0).", "--dither", metavar="0..1")
]
AlphaThreshold = Annotated[
    int | None,
    make_option(
        "Method",
        "Make alpha binary: opaque from this value on.",
        "--alpha-threshold",
        metavar="1..255",
    ),
]
Denoise = Annotated[bool, make_option("Method", "Remove noise first.", "--denoise")]
Reference = Annotated[
    str | None, make_option("Method", "Score against this picture.", "--reference", metavar="CLEAN")
]

Quality = Annotated[
    float | None,
    make_option(
        "Target",
        "The smallest file with this SSIMULACRA2: 90 is visually lossless, 70 is good.",
        "--quality",
        metavar="0..100",
    ),
]
MaxSize = Annotated[
    str | None,
    make_option(
        "Target", "The best picture within a size, such as 80kB.", "--max-size", metavar="SIZE"
    ),
]
MinPsnr = Annotated[
    float | None,
    make_option("Target", "The smallest file with this PSNR.", "--min-psnr", metavar="DB"),
]
MinSsim = Annotated[
    float | None,
    make_option("Target", "The smallest file with this SSIM.", "--min-ssim", metavar="X"),
]

Columns = Annotated[int | None, make_option("Grid", "Pictures in a row.", "--columns", metavar="N")]
Crop = Annotated[
    str,
    make_option(
        "Grid",
        "The region to enlarge, or none (default: the worst perceptual error).",
        "--crop",
        metavar="X,Y,W,H",
    ),
]
ErrorMaps = Annotated[bool, make_option("Grid", "Add a map of the error, times 8.", "--error-maps")]


def drop_unset_options(**options: Any) -> dict[str, Any]:
    """The options that were set, so that each default lives in the library alone."""
    return {name: value for name, value in options.items() if value not in (None, ())}
