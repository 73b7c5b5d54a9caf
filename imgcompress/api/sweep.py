"""The `sweep` operation."""

from ..errors import annotate_errors
from ..image.picture import DEFAULT_MAX_PIXELS
from ..metrics.registry import check_same_shape
from ..progress import ProgressCallback, use_progress_callback
from ..validation import Effort
from .load import ImageLike
from .sweep_options import DEFAULT_QUALITY, IntegerList, SweepMethod, SweepOptions
from .sweep_result import Sweep
from .sweep_runner import SweepRunner

__all__ = ["Sweep", "run_sweep", "sweep"]


def sweep(
    image: ImageLike,
    method: SweepMethod = "both",
    k: IntegerList | None = None,
    *,
    quality: float = DEFAULT_QUALITY,
    effort: Effort = "default",
    dither: float = 0.0,
    lossy: IntegerList = 0,
    resize: str | None = None,
    reference: ImageLike | None = None,
    codecs: bool = False,
    format: str | None = None,
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> Sweep:
    """Run `quantize` and `svd` at each K, score the files, and suggest a K.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image, array or result
    method : {"both", "kmeans", "svd"}
        For an animation, "both" runs k-means only.
    k : int, iterable of int or str, optional
        Such as ``"2,4,8"`` or ``"5:100:5"``. By default the ranks rise until one reaches
        `quality`. A sweep has at most 1000 results.
    quality : float
        The suggestion is the smallest file with at least this SSIMULACRA2.
    effort : {"fast", "default", "best"}
    dither : float
        The dithering strength of the palettes, from 0 to 1.
    lossy : int, iterable of int or str
        A series of palettes for each of these values, from 0 to 100.
    resize : str, optional
        Fit the image and `reference` within ``"1600x"``, ``"x900"``, ``"1600x900"`` or ``"50%"``.
    reference : image, optional
        A clean image to score against. The suggestion is then the highest PSNR.
    codecs : bool
        Also measure JPEG, WebP, AVIF and the .svdz patch layout.
    format : str, optional
        The format of the palettes and of each rank's viewable copy; PNG by default.
    keep_metadata : bool
        Keep EXIF and XMP, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
    >>> [result.k for result in sweep(ramp, "kmeans", "2,4")]
    [2, 4]
    """
    options = SweepOptions(
        method=method,
        k=k,
        quality=quality,
        effort=effort,
        dither=dither,
        lossy=lossy,
        resize=resize,
        codecs=codecs,
        format="svdz" if format is None else format,
        keep_metadata=keep_metadata,
        max_pixels=max_pixels,
        seed=seed,
    )
    with use_progress_callback(on_progress):
        return run_sweep(image, options, reference)


def run_sweep(image: ImageLike, options: SweepOptions, reference: ImageLike | None) -> Sweep:
    original = options.load_input(image)
    reference_picture = original if reference is None else options.load_input(reference)
    check_same_shape(original, reference_picture)
    with annotate_errors(original.source.name):
        if options.codecs:
            original.check_single_frame("`codecs`", "sweep it without that option")
        runner = SweepRunner(original, reference_picture, options)
        points = runner.run_points()
        codec_curves = []
        if options.codecs:
            from .sweep_codecs import measure_codecs

            codec_curves = measure_codecs(original, options, runner.compute_scores)
        return Sweep(
            original=original,
            reference=reference_picture,
            options=options,
            points=tuple(points),
            spectrum=runner.compute_spectrum(),
            codec_curves=tuple(codec_curves),
        )
