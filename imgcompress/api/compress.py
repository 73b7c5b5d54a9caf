"""The `compress` operation."""

import time
from dataclasses import dataclass, replace

from ..errors import annotate_errors
from ..formats.registry import EncodedFile
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..metrics.registry import DEFAULT_METRICS, SSIMULACRA2, Metric
from ..palette.alpha import apply_alpha_threshold
from ..progress import ProgressCallback, use_progress_callback
from ..validation import Effort
from .compress_candidates import Encoding
from .compress_options import WEB_FORMATS, CompressOptions
from .compress_selection import select_file
from .denoise import denoise_input
from .load import FramesLike, ImageLike
from .options import SAME_FORMAT
from .result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CompressResult(Result):
    """The smallest file that was found. Asking for another format searches again."""

    encoding: Encoding
    keeps_input: bool

    @property
    def picture(self) -> Picture:
        return self.encoded_files[self.format].picture

    @property
    def method(self) -> str:
        return self.encoding.method

    @property
    def k(self) -> int | None:
        return self.encoding.k

    @property
    def format(self) -> str:
        return self.encoding.format

    @property
    def is_unchanged(self) -> bool:
        return self.keeps_input

    @property
    def _allowed_formats(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*WEB_FORMATS, self.format]))

    @property
    def _record_metrics(self) -> tuple[Metric, ...]:
        return *DEFAULT_METRICS, SSIMULACRA2

    @property
    def _record_details(self) -> dict[str, object]:
        return {"format": self.format, "unchanged": self.keeps_input}

    def _encode_file(self, format: str) -> EncodedFile:
        options = replace(self.options, format=format)
        assert isinstance(options, CompressOptions)
        return select_file(self.original, self.reference, options)[0].file


def compress(
    image: ImageLike | FramesLike,
    *,
    quality: float | None = None,
    format: str = SAME_FORMAT,
    max_size: int | str | None = None,
    resize: str | None = None,
    effort: Effort = "default",
    denoise: bool = False,
    alpha_threshold: int | None = None,
    fps: float | None = None,
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> CompressResult:
    """Find the smallest file that shows an image at a perceptual quality.

    If no file is 2% smaller than an input that has a suitable format and size, the result keeps
    the input's coded image.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image, array or result
        With `fps`, a list of them.
    quality : float, optional
        The minimum SSIMULACRA2: 80 by default, and 100 for lossless.
    format : {"same", "auto", "jpeg", "png", "gif", "webp", "avif"}
        ``"same"`` keeps one of those five formats, and treats any other input as ``"auto"``, which
        selects the smallest format.
    max_size : int or str, optional
        A size limit, such as ``"80kB"``. Without `quality`, the result is the best image within it.
    resize : str, optional
        Fit within ``"1600x"``, ``"x900"``, ``"1600x900"`` or ``"50%"``. It never enlarges.
    effort : {"fast", "default", "best"}
    denoise : bool
        Denoise first. Scores then compare with the denoised image.
    alpha_threshold : int, optional
        From 1 to 255: make alpha binary, as GIF requires.
    fps : float, optional
        Treat `image` as the frames of an animation with this frame rate.
    keep_metadata : bool
        Keep EXIF, XMP and text, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    seed : int
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    CompressResult
        Its ``format`` is the one that was selected.

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    >>> result = compress(ramp, format="jpeg")
    >>> result.format, result.record.ssimulacra2 >= 80
    ('jpeg', True)
    """
    options = CompressOptions(
        quality=quality,
        format=format,
        max_size=max_size,
        resize=resize,
        effort=effort,
        denoise=denoise,
        alpha_threshold=alpha_threshold,
        fps=fps,
        keep_metadata=keep_metadata,
        max_pixels=max_pixels,
        seed=seed,
    )
    with use_progress_callback(on_progress):
        return run_compress(image, options)


def run_compress(image: ImageLike | FramesLike, options: CompressOptions) -> CompressResult:
    start_time = time.perf_counter()
    original = options.load_input(image)
    with annotate_errors(original.source.name):
        encoder_input = apply_alpha_threshold(
            denoise_input(original, options), options.alpha_threshold
        )
        (encoding, file), keeps_input = select_file(original, encoder_input, options)
    return CompressResult(
        original=original,
        reference=original if keeps_input else encoder_input,
        options=options,
        seconds=time.perf_counter() - start_time,
        encoded_files={encoding.format: file},
        encoding=encoding,
        keeps_input=keeps_input,
    )
