"""The `svd` operation."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from ..errors import UsageError, annotate_errors
from ..formats.registry import EncodedFile
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..image.pixels import split_alpha
from ..lowrank.factors import factorize
from ..lowrank.presets import SVD_PRESETS
from ..lowrank.svdz.codec import SideInformation
from ..numeric import parallel
from ..progress import ProgressCallback, report_progress, use_progress_callback
from ..search.parameter_search import Candidate
from ..validation import Effort, check_integer
from .denoise import denoise_input
from .load import ImageLike
from .options import TargetOptions, resolve_k
from .svd_result import SVD_FORMATS, FactorizedResult, SvdResult, SvdzResult

_DEFAULT_RANK = 50
_LOSSY_FORMATS = ("jpeg", "avif")


@dataclass(frozen=True, kw_only=True, eq=False)
class SvdOptions(TargetOptions):
    allowed_formats = SVD_FORMATS

    format: str = "svdz"
    rank: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rank is not None:
            check_integer("rank", self.rank, 1)
        if self.target and self.format in _LOSSY_FORMATS:
            raise UsageError(
                f"svd would meet a target for {self.format.upper()} by lowering the rank, which "
                "blurs the image; use the compress command for that format, or write .svdz"
            )

    @property
    def max_rank(self) -> int:
        return self.rank or _DEFAULT_RANK


def svd(
    image: ImageLike,
    rank: int | None = None,
    *,
    k: int | None = None,
    effort: Effort = "default",
    quality: float | None = None,
    max_size: int | str | None = None,
    min_psnr: float | None = None,
    min_ssim: float | None = None,
    denoise: bool = False,
    resize: str | None = None,
    format: str = "svdz",
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> SvdResult:
    """Approximate each color channel of an image at a low rank. Alpha stays exact.

    With a target and no rank, the file uses the patch layout instead: a lapped DCT codec, which is
    several times smaller at the same quality.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image, array or result
    rank, k : int, optional
        The rank of each channel; 50 by default. With a target, an upper bound.
    effort : {"fast", "default", "best"}
    quality : float, optional
        Search for the smallest file whose SSIMULACRA2 is at least this, from 0 to 100.
    max_size : int or str, optional
        Search for the best SSIMULACRA2 within this file size, such as ``"80kB"``.
    min_psnr, min_ssim : float, optional
        Search for the smallest file that reaches this score.
    denoise : bool
        Denoise first. Scores and targets then compare with the denoised image.
    resize : str, optional
        Fit within ``"1600x"``, ``"x900"``, ``"1600x900"`` or ``"50%"``. Never enlarges.
    format : str
        The format that a target and the record apply to. A target needs a lossless one or .svdz.
    keep_metadata : bool
        Keep EXIF and XMP, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    SvdResult

    Examples
    --------
    >>> import numpy as np
    >>> plaid = np.outer(np.arange(16), np.arange(16)).astype(np.uint8)
    >>> bool((svd(plaid, 1).to_array() == plaid).all())
    True
    """
    options = SvdOptions(
        rank=resolve_k("rank", rank, k),
        effort=effort,
        quality=quality,
        max_size=max_size,
        min_psnr=min_psnr,
        min_ssim=min_ssim,
        denoise=denoise,
        resize=resize,
        format=format,
        keep_metadata=keep_metadata,
        max_pixels=max_pixels,
        seed=seed,
    )
    with use_progress_callback(on_progress):
        return run_svd(image, options)


def run_svd(image: ImageLike, options: SvdOptions) -> SvdResult:
    start_time = time.perf_counter()
    original = options.load_input(image)
    with annotate_errors(original.source.name), parallel.serial_blas:
        original.check_single_frame("svd")
        encoder_input = denoise_input(original, options)
        result: SvdResult
        if not options.target:
            result = _factorize_picture(original, encoder_input, options.max_rank, options)
        elif options.format == "svdz":
            result = _search_step(original, encoder_input, options)
        else:
            result = _search_rank(original, encoder_input, options)
    return replace(result, seconds=time.perf_counter() - start_time)


def encode_patch_curve(
    picture: Picture, nominal_psnrs: Iterable[float], is_perceptual: bool = False
) -> Iterator[EncodedFile]:
    """A file in the patch layout for each nominal PSNR, without a search."""
    from ..lowrank.svdz.patch_session import create_session
    from ..lowrank.svdz.tuning import PERCEPTUAL_TUNING, PSNR_TUNING

    tuning = PERCEPTUAL_TUNING if is_perceptual else PSNR_TUNING
    session = create_session(picture, SVD_PRESETS["fast"], tuning)
    for nominal_psnr in nominal_psnrs:
        with parallel.serial_blas:
            file = session.encode(nominal_psnr).file
        yield file


def _factorize_picture(
    original: Picture, encoder_input: Picture, rank: int, options: SvdOptions
) -> FactorizedResult:
    colors = split_alpha(encoder_input.pixels)[0]
    return FactorizedResult(
        original=original,
        reference=encoder_input,
        options=options,
        encoder_input=encoder_input,
        factors=factorize(colors, rank, SVD_PRESETS[options.effort], options.seed),
        side_information=SideInformation.from_picture(encoder_input),
    )


def _search_step(original: Picture, encoder_input: Picture, options: SvdOptions) -> SvdzResult:
    """Search the quantizer step of a .svdz file."""
    from ..lowrank.svdz import patch_search, rate_control

    if options.rank is None:
        report_progress("search")
        preset = SVD_PRESETS[options.effort]
        contents, file = patch_search.search_patch_layout(encoder_input, preset, options.target)
    else:
        factorized = _factorize_picture(original, encoder_input, options.rank, options)
        space = rate_control.create_plane_space(factorized.factors, factorized.side_information)
        contents, file = rate_control.search_with_color_constraint(
            options.target, encoder_input, space
        )
    return SvdzResult(
        original=original,
        reference=encoder_input,
        options=options,
        encoded_files={"svdz": file},
        contents=contents,
        decoded_picture=file.picture,
    )


def _search_rank(original: Picture, encoder_input: Picture, options: SvdOptions) -> SvdResult:
    """Search the rank of a standard image file, which has no quantizer step."""
    from ..lowrank.svdz import rate_control

    max_rank = options.rank or encoder_input.height
    factorized = _factorize_picture(original, encoder_input, max_rank, options)

    @cache
    def encode_rank(rank: int) -> Candidate[SvdResult]:
        result = factorized.truncate(rank)
        return Candidate(result, result.encode())

    space = rate_control.create_rank_space(encode_rank, factorized.rank)
    candidate = rate_control.search_with_color_constraint(options.target, encoder_input, space)
    return replace(candidate.value, options=options)
