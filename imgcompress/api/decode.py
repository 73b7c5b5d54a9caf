"""The `decode` operation."""

import time
from dataclasses import dataclass, replace

from ..errors import annotate_errors
from ..image.picture import DEFAULT_MAX_PIXELS
from ..lowrank.svdz.codec import SvdzFile
from ..numeric import parallel
from ..progress import ProgressCallback, report_progress, use_progress_callback
from ..validation import check_integer
from .load import FileLike, read_source
from .options import Options, resolve_k
from .svd_result import SvdResult, SvdzResult


@dataclass(frozen=True, kw_only=True, eq=False)
class DecodeOptions(Options):
    rank: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rank is not None:
            check_integer("rank", self.rank, 1)


def decode(
    file: FileLike,
    rank: int | None = None,
    *,
    k: int | None = None,
    keep_metadata: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    on_progress: ProgressCallback | None = None,
) -> SvdResult:
    """Decode a .svdz file.

    Parameters
    ----------
    file : path, bytes or binary file
    rank, k : int, optional
        A rank below the file's own. The record's scores compare the two.
    keep_metadata : bool
        Keep EXIF and XMP, including GPS coordinates.
    max_pixels : int
        Larger images are rejected before they are decoded.
    on_progress : callable, optional
        Called with a stage name and a fraction. An exception from it cancels the call.

    Returns
    -------
    SvdResult

    Examples
    --------
    >>> import numpy as np
    >>> from imgcompress import svd
    >>> data = svd(np.eye(16, dtype=np.uint8) * 255, 8).to_bytes()
    >>> decode(data, 3).rank
    3
    """
    options = DecodeOptions(
        rank=resolve_k("rank", rank, k), keep_metadata=keep_metadata, max_pixels=max_pixels
    )
    with use_progress_callback(on_progress):
        return run_decode(file, options)


def run_decode(file: FileLike, options: DecodeOptions) -> SvdResult:
    start_time = time.perf_counter()
    source = read_source(file)
    report_progress("decode")
    with annotate_errors(source.name), parallel.serial_blas:
        contents = SvdzFile.from_bytes(source.data or b"", options.max_pixels)
        picture = options.load_input(replace(contents.picture(), source=source))
    side_information = replace(contents.side_information, metadata=picture.metadata)
    result = SvdzResult(
        original=picture,
        reference=picture,
        options=options,
        seconds=time.perf_counter() - start_time,
        contents=replace(contents, side_information=side_information),
        decoded_picture=picture,
    )
    return result.truncate(options.rank) if options.rank and options.rank < result.rank else result
