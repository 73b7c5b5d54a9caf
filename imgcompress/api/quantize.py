"""The `quantize` operation."""

import time
from collections.abc import Iterable

import numpy as np

from ..errors import annotate_errors
from ..formats.registry import EncodedFile
from ..image import color
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..image.pixels import to_dtype
from ..palette.alpha import apply_alpha_threshold
from ..palette.lossy.presets import LOSSY_PRESETS
from ..palette.presets import PALETTE_PRESETS, DitherMethod
from ..palette.quantizer import IndexedImage, Quantizer
from ..palette.rate_control import RemapSettings, select_remap
from ..progress import ProgressCallback, report_progress, use_progress_callback
from ..validation import Effort
from .denoise import denoise_input
from .load import FramesLike, ImageLike
from .options import resolve_k
from .palette_arguments import Color, PaletteLike
from .quantize_exact import find_exact_image
from .quantize_options import QuantizeOptions as QuantizeOptions
from .quantize_result import QuantizeResult


def quantize(
    image: ImageLike | FramesLike,
    colors: int | None = None,
    *,
    k: int | None = None,
    effort: Effort = "default",
    dither: float | None = None,
    dither_method: DitherMethod | None = None,
    despeckle: int = 0,
    alpha_threshold: int | None = None,
    lossy: float | None = None,
    palette: PaletteLike | None = None,
    keep_color: Color | Iterable[Color] = (),
    quality: float | None = None,
    max_size: int | str | None = None,
    min_psnr: float | None = None,
    min_ssim: float | None = None,
    denoise: bool = False,
    resize: str | None = None,
    fps: float | None = None,
    format: str = "png",
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> QuantizeResult:
    """Reduce an image to a palette by weighted k-means.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image, array or result
        With `fps`, a list of them.
    colors, k : int, optional
        The maximum color count, from 1 to 256 (the default).
    effort : {"fast", "default", "best"}
    dither : float, optional
        The dithering strength, from 0 to 1. The default is 0, or 1 with a `dither_method`.
    dither_method : {"diffusion", "ordered", "blue-noise"}, optional
        The default is error diffusion.
    despeckle : int
        Merge regions of fewer pixels than this into a neighbor.
    alpha_threshold : int, optional
        From 1 to 255: pixels with less alpha become transparent, and the others opaque.
    lossy : float, optional
        From 0 to 100: how far indices may deviate from the nearest color to save bytes.
    palette : path, image or list of colors, optional
        A fixed palette, in place of a fitted one.
    keep_color : color or list of colors
        Colors that the palette must contain, as hex strings or tuples.
    quality : float, optional
        Search for the smallest file with this SSIMULACRA2 score, from 0 to 100.
    max_size : int or str, optional
        Search for the best image within this file size, such as ``"80kB"``.
    min_psnr, min_ssim : float, optional
        Search for the smallest file that reaches this score.
    denoise : bool
        Denoise first. Scores and targets then compare with the denoised image.
    resize : str, optional
        Fit within ``"1600x"``, ``"x900"``, ``"1600x900"`` or ``"50%"`` first.
    fps : float, optional
        Take `image` as the frames of an animation, at this many a second.
    format : str
        The format that a target and the record apply to. ``"same"`` is that of the input.
    keep_metadata : bool
        Keep EXIF and XMP, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    QuantizeResult

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.arange(256, dtype=np.uint8), (4, 1))
    >>> result = quantize(ramp, 4)
    >>> result.palette.shape, result.indices.shape
    ((4, 1), (4, 256))
    """
    options = QuantizeOptions(
        colors=resolve_k("colors", colors, k),
        effort=effort,
        dither=dither,
        dither_method=dither_method,
        despeckle=despeckle,
        alpha_threshold=alpha_threshold,
        lossy=lossy,
        palette=palette,
        keep_color=keep_color,
        quality=quality,
        max_size=max_size,
        min_psnr=min_psnr,
        min_ssim=min_ssim,
        denoise=denoise,
        resize=resize,
        fps=fps,
        format=format,
        keep_metadata=keep_metadata,
        max_pixels=max_pixels,
        seed=seed,
    )
    with use_progress_callback(on_progress):
        return run_quantize(image, options)


def run_quantize(image: ImageLike | FramesLike, options: QuantizeOptions) -> QuantizeResult:
    start_time = time.perf_counter()
    original = options.load_input(image)
    options = options.resolve_format(original)
    with annotate_errors(original.source.name):
        original = convert_input(original, options)
        encoder_input = denoise_input(original, options)
        report_progress("quantize")
        is_lossy_gif = options.format == "gif" and (options.lossy or options.target)
        if encoder_input.animation or is_lossy_gif:
            from .animation import quantize_frames

            return quantize_frames(original, encoder_input, options, create_quantizer, start_time)
        indexed_image, file = find_exact_image(image, encoder_input, options), None
        if indexed_image is None:
            indexed_image, file = _fit_and_remap(original, encoder_input, options)
    return QuantizeResult(
        original=original,
        reference=encoder_input,
        options=options,
        seconds=time.perf_counter() - start_time,
        encoded_files={options.format: file} if file else {},
        indexed_image=indexed_image,
    )


def _fit_and_remap(
    original: Picture, encoder_input: Picture, options: QuantizeOptions
) -> tuple[IndexedImage, EncodedFile | None]:
    settings = RemapSettings(
        target=options.target,
        dither=options.dither_strength,
        lossy=options.lossy if options.allows_lossy_remap else 0,
        format=options.format,
        preset=LOSSY_PRESETS[options.effort],
        encoder_preset=options.encoder_settings.preset,
    )
    quantizer = create_quantizer(encoder_input, options)
    return select_remap(options.get_output_template(original), encoder_input, quantizer, settings)


def convert_input(picture: Picture, options: QuantizeOptions) -> Picture:
    """Apply `alpha_threshold`, and convert to sRGB where the palette requires it."""
    requires_srgb = options.fixed_palette is not None or color.is_hdr(picture.metadata)
    if requires_srgb and color.has_color_space(picture.metadata):
        picture = color.to_srgb(picture)
    return apply_alpha_threshold(picture, options.alpha_threshold)


def create_quantizer(picture: Picture, options: QuantizeOptions) -> Quantizer:
    """The quantizer for a still `picture`."""
    pinned_colors = options.pinned_colors
    if len(pinned_colors):
        pinned_colors = color.from_srgb(pinned_colors, picture.metadata)
    return Quantizer(
        to_dtype(picture.pixels, np.uint8),
        PALETTE_PRESETS[options.effort],
        pinned_colors,
        options.fixed_palette,
        options.seed,
        options.max_colors,
        keeps_distinct_colors=bool(options.target),
        dither_method=options.dither_method or "diffusion",
        min_region_area=options.despeckle,
    )
