"""The `denoise` operation."""

import time
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..errors import UsageError, annotate_errors
from ..formats.registry import WRITABLE_FORMATS
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..image.pixels import join_alpha, split_alpha, split_row_bands
from ..metrics.registry import check_same_shape
from ..numeric import Array, parallel
from ..progress import ProgressCallback, use_progress_callback
from ..validation import Effort, check_choice, check_integer, check_number
from .denoise_result import DenoiseResult
from .denoise_samples import compute_rms_difference, get_sigma_unit, normalize_array
from .load import ImageLike, load_picture
from .options import SAME_FORMAT, Options, TargetOptions, resolve_k

type DenoiseMethod = Literal["patches", "global"]

# The noise that rounding to 8 bits leaves is about this, so weaker noise is not removed.
_MIN_SIGMA_8_BIT = 0.35
_MIN_SIGMA = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class DenoiseOptions(Options):
    allowed_formats = (*WRITABLE_FORMATS, SAME_FORMAT)

    sigma: float | None = None
    strength: float = 1.0
    chroma_strength: float = 1.0
    method: DenoiseMethod = "patches"
    rank: int | None = None
    reference: ImageLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("method", self.method, get_args(DenoiseMethod.__value__))
        check_number("strength", self.strength, 0, 10)
        check_number("chroma_strength", self.chroma_strength, 0, 10)
        if self.chroma_strength != 1 and self.method != "patches":
            raise UsageError(
                f"chroma_strength={self.chroma_strength} requires method='patches', "
                f"got method={self.method!r}"
            )
        if self.sigma is not None:
            self._normalize("sigma", check_number("sigma", self.sigma, 0, 255))
        if self.rank is not None:
            check_integer("rank", self.rank, 1)
            if self.method != "global":
                raise UsageError(
                    f"rank={self.rank} requires method='global', got method={self.method!r}"
                )

    @property
    def requests_appearance(self) -> bool:
        return True


def denoise(
    image: ImageLike,
    sigma: float | None = None,
    *,
    strength: float = 1.0,
    chroma_strength: float = 1.0,
    method: DenoiseMethod = "patches",
    rank: int | None = None,
    k: int | None = None,
    effort: Effort = "default",
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Array:
    """Remove noise from an image, and return its pixels.

    Parameters
    ----------
    image, sigma, strength, chroma_strength, method, rank, k, effort, max_pixels, seed, on_progress
        As in `denoise_image`.

    Returns
    -------
    ndarray
        The pixels, with the shape and dtype of `image`.

    Examples
    --------
    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(128, 10, (64, 64)).round().astype(np.uint8)
    >>> bool(denoise(noisy, 10, method="global").std() < 2)
    True
    """
    pixels = denoise_image(
        image,
        sigma,
        strength=strength,
        chroma_strength=chroma_strength,
        method=method,
        rank=rank,
        k=k,
        effort=effort,
        max_pixels=max_pixels,
        seed=seed,
        on_progress=on_progress,
    ).to_array()
    return pixels.reshape(image.shape) if isinstance(image, np.ndarray) else pixels


def denoise_image(
    image: ImageLike,
    sigma: float | None = None,
    *,
    strength: float = 1.0,
    chroma_strength: float = 1.0,
    method: DenoiseMethod = "patches",
    rank: int | None = None,
    k: int | None = None,
    effort: Effort = "default",
    reference: ImageLike | None = None,
    format: str = "png",
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> DenoiseResult:
    """Remove noise from an image by low-rank filtering. Alpha is unchanged.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image, array or result
    sigma : float, optional
        The standard deviation of white noise, on the 0..255 scale for every dtype. By default the
        noise is estimated, which includes the correlated noise of cameras. For signed or 32-bit
        integers, and floats that span 4 or more, it is in the unit of the samples.
    strength : float
        Scales the noise level.
    chroma_strength : float
        Scales the noise level of the chroma channels alone, on top of `strength`.
    method : {"patches", "global"}
        Shrink the singular values of groups of similar patches, or truncate each channel's SVD.
    rank, k : int, optional
        The rank for ``method="global"``. By default it follows from the noise level.
    effort : {"fast", "default", "best"}
    reference : image, optional
        A clean image for the record's scores, which otherwise compare with the input.
    format : str
        The format that the record describes, or "same" for that of the input. A JPEG output of a
        JPEG input gets the quality of that input.
    keep_metadata : bool
        Keep EXIF and XMP, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    DenoiseResult

    Examples
    --------
    >>> import numpy as np
    >>> noisy = np.random.default_rng(0).normal(128, 10, (64, 64)).round().astype(np.uint8)
    >>> denoise_image(noisy, 10, method="global").record.sigma
    10.0
    """
    options = DenoiseOptions(
        sigma=sigma,
        strength=strength,
        chroma_strength=chroma_strength,
        method=method,
        rank=resolve_k("rank", rank, k),
        effort=effort,
        reference=reference,
        format=format,
        keep_metadata=keep_metadata,
        max_pixels=max_pixels,
        seed=seed,
    )
    with use_progress_callback(on_progress):
        return run_denoise(image, options)


def run_denoise(image: ImageLike, options: DenoiseOptions) -> DenoiseResult:
    start_time = time.perf_counter()
    original = reference = options.load_input(normalize_array(image))
    options = options.resolve_format(original)
    if options.reference is not None:
        reference = load_picture(normalize_array(options.reference), options.max_pixels)
        check_same_shape(original, reference)
    sigma_unit = get_sigma_unit(original.metadata.sample_range)
    with annotate_errors(original.source.name):
        picture, sigma, rank = _denoise_picture(original, options)
    return DenoiseResult(
        original=original,
        reference=reference,
        options=options,
        seconds=time.perf_counter() - start_time,
        denoised_picture=picture,
        sigma=sigma / sigma_unit,
        noise_removed=compute_rms_difference(original.pixels, picture.pixels) / sigma_unit,
        rank=rank,
    )


def denoise_input(original: Picture, options: TargetOptions) -> Picture:
    """The picture that an encoder receives: denoised if `options.denoise`, else `original`."""
    if not options.denoise:
        return original
    return _denoise_picture(original, DenoiseOptions(effort=options.effort))[0]


def _denoise_picture(
    picture: Picture, options: DenoiseOptions
) -> tuple[Picture, float, int | None]:
    """The denoised picture, the noise level, and the rank of the global method."""
    from ..denoising import estimation, global_svd
    from ..denoising.noise_model import NoiseModel

    picture.check_single_frame("denoise")
    colors, alpha = split_alpha(picture.pixels)
    sigma, rank = options.sigma, options.rank
    sigma_unit = get_sigma_unit(picture.metadata.sample_range)
    if sigma and sigma < 1 and colors.dtype.kind == "f" and picture.metadata.sample_range is None:
        raise UsageError(
            f"sigma={sigma} is on the 0..255 scale, even for floats: try {255 * sigma:.3g}"
        )
    with parallel.serial_blas:
        # Gray that is stored as RGB has the same noise in all three channels.
        is_gray_rgb = colors.shape[2] > 1 and all(
            (colors[rows] == colors[rows, :, :1]).all() for rows in split_row_bands(colors)
        )
        noisy = colors[..., :1] if is_gray_rgb else colors
        if sigma is None:
            noise = estimation.estimate_noise(noisy, alpha)
        else:
            noise = NoiseModel.from_sigma(sigma * sigma_unit, noisy.shape[2])
        channel_factors = np.array([[1], [options.chroma_strength], [options.chroma_strength]])
        strengths = options.strength * channel_factors[: noisy.shape[2]]
        scaled_sigma = noise.scale(strengths).sigma
        min_sigma = _MIN_SIGMA_8_BIT if colors.dtype == np.uint8 else _MIN_SIGMA
        if not rank and scaled_sigma <= min_sigma:
            clean = noisy.copy()
        elif options.method == "global":
            clean, rank = global_svd.denoise(noisy, scaled_sigma, rank, options.seed)
        else:
            from ..denoising.pipeline import denoise_pixels

            clean = denoise_pixels(noisy, noise, strengths, options.effort)
    clean = clean.repeat(3, axis=2) if is_gray_rgb else clean
    return replace(picture, samples=join_alpha(clean, alpha), palette=None), noise.sigma, rank
