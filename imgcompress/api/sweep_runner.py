"""Runs `quantize` and `svd` at each K of a sweep."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from ..image.picture import Picture
from ..image.pixels import split_alpha, to_float255
from ..metrics.registry import PSNR, SSIM, SSIMULACRA2
from ..numeric import Array, parallel
from ..numeric.svd import compute_energy
from ..palette.quantizer import MAX_COLORS
from ..progress import report_progress, track_progress
from ..record import Record
from ..reports.series import Spectrum
from .quantize import QuantizeOptions, create_quantizer, run_quantize
from .result import Result
from .svd import SvdOptions, run_svd
from .sweep_options import DEFAULT_COLOR_COUNTS, DEFAULT_RANKS, SweepOptions
from .sweep_point import SweepPoint

# Above this size a point takes seconds, so the default lists have wider steps.
_LARGE_PIXEL_COUNT = 4_000_000
_LARGE_IMAGE_COLOR_COUNTS = (4, 16, 64, 256)
_LARGE_IMAGE_RANKS = (20, 100, 150, 200, 300, 400, 600, 800, 1200)
# A higher rank of a large image takes longer than the rest of the sweep, so it runs only if no
# palette reaches `quality`.
_MAX_INEXPENSIVE_RANK = 400
# The typical gain in SSIMULACRA2 from doubling the rank of a large photo.
_SCORE_GAIN_PER_OCTAVE = 40
# The default ranks up to this one always run. Higher ones run until one is good enough.
_MAX_UNCONDITIONAL_RANK = 100
# The memory for decoded results: enough for the default sweep of a 13 MP photo.
_MAX_DECODED_BYTES = 400_000_000


class SweepRunner:
    """`original` is the loaded input, and `reference` is what the scores compare with."""

    def __init__(self, original: Picture, reference: Picture, options: SweepOptions) -> None:
        self._original = original
        self._reference = reference
        self._options = options
        self._scorers = {
            metric.name: metric.bind(reference) for metric in (PSNR, SSIM, SSIMULACRA2)
        }
        self._lock = threading.Lock()
        self._decoded_bytes = 0
        self._singular_values: Array = np.zeros((0, 0))

    def run_points(self) -> list[SweepPoint]:
        """The palettes by `lossy` and K, then the ranks."""
        ranks, conditional_ranks = self._list_ranks()
        color_counts = self._list_color_counts()
        tasks: list[Callable[[], SweepPoint]] = [
            partial(self._run_palette, color_count, lossy)
            for lossy in self._options.lossy_values
            for color_count in color_counts
        ]
        tasks += [partial(self._run_rank, rank) for rank in ranks]
        results = parallel.imap_parallel(lambda task: task(), tasks)
        points = list(track_progress(results, len(tasks), "sweep"))
        best_score = max(point.record.ssimulacra2 for point in points)
        if self._is_large and best_score >= self._options.quality:
            conditional_ranks = [k for k in conditional_ranks if k <= _MAX_INEXPENSIVE_RANK]
        for rank in conditional_ranks:
            if self._is_last_rank(points):
                break
            if rank < conditional_ranks[-1] and self._should_skip_rank(rank, points[-1]):
                continue
            report_progress(f"rank {rank}")
            points.append(self._run_rank(rank))
        # An image with few colors gives the same palette for every larger K.
        return [next(equal) for _, equal in groupby(points, lambda point: point.title)]

    def compute_spectrum(self) -> Spectrum | None:
        """The singular values up to the highest rank that has run."""
        if not self._singular_values.size:
            return None
        channels = np.moveaxis(split_alpha(self._original.pixels)[0], 2, 0)
        total_energy = sum(compute_energy(to_float255(channel)) for channel in channels)
        return Spectrum(self._singular_values, total_energy)

    def compute_scores(self, picture: Picture) -> dict[str, float]:
        return {name: score(picture) for name, score in self._scorers.items()}

    @property
    def _is_large(self) -> bool:
        return self._original.pixel_count > _LARGE_PIXEL_COUNT

    def _list_color_counts(self) -> list[int]:
        if self._options.method == "svd":
            return []
        defaults = _LARGE_IMAGE_COLOR_COUNTS if self._is_large else DEFAULT_COLOR_COUNTS
        color_counts = [k for k in self._options.k_values or defaults if k <= MAX_COLORS]
        if not self._original.has_transparency:
            return color_counts
        min_count = create_quantizer(self._original.first_frame, QuantizeOptions()).min_colors
        # If no count is feasible, the last one runs and reports the cause.
        return [k for k in color_counts if k >= min_count] or color_counts[-1:]

    def _list_ranks(self) -> tuple[list[int], list[int]]:
        """The ranks that always run, and those that run only while the picture is not good."""
        method, k_values = self._options.method, self._options.k_values
        if method == "kmeans" or (method == "both" and self._original.animation):
            return [], []
        full_rank = min(self._original.width, self._original.height)
        defaults = _LARGE_IMAGE_RANKS if self._is_large else DEFAULT_RANKS
        ranks = sorted({min(rank, full_rank) for rank in k_values or defaults})
        count = sum(bool(k_values) or rank <= _MAX_UNCONDITIONAL_RANK for rank in ranks)
        return ranks[:count], ranks[count:]

    def _is_last_rank(self, points: Sequence[SweepPoint]) -> bool:
        """Whether the last rank reaches `quality`, or is past the PSNR peak of a reference."""
        if self._reference is self._original:
            return points[-1].record.ssimulacra2 >= self._options.quality
        return points[-1].record.psnr <= points[-2].record.psnr

    def _should_skip_rank(self, rank: int, previous: SweepPoint) -> bool:
        """Whether `rank` is expensive, and too close to the previous one to reach `quality`."""
        if not self._is_large or self._reference is not self._original:
            return False
        expected_gain = _SCORE_GAIN_PER_OCTAVE * math.log2(rank / previous.k)
        return previous.record.ssimulacra2 + expected_gain < self._options.quality

    def _run_palette(self, color_count: int, lossy: int) -> SweepPoint:
        start_time = time.perf_counter()
        options = self._options
        point_options = QuantizeOptions(
            colors=color_count,
            dither=options.dither or None,
            lossy=lossy or None,
            format="png" if options.format == "svdz" else options.format,
            **options.shared_arguments,
        )
        result = run_quantize(self._original, point_options)
        tag = f"k{color_count}.lossy{lossy}" if len(options.lossy_values) > 1 else f"k{color_count}"
        return self._create_point(result, tag, start_time, result.palette)

    def _run_rank(self, rank: int) -> SweepPoint:
        """Each rank has its own factorization: a truncated one differs from that of `svd`."""
        start_time = time.perf_counter()
        result = run_svd(self._original, SvdOptions(rank=rank, **self._options.shared_arguments))
        with self._lock:
            if result.rank > self._singular_values.shape[1]:
                self._singular_values = result.singular_values
        return self._create_point(result, f"r{rank}", start_time)

    def _create_point(
        self, result: Result, tag: str, start_time: float, palette: Array | None = None
    ) -> SweepPoint:
        data, picture = result.encode()
        seconds = time.perf_counter() - start_time
        fields = list(result.build_record(()).items())
        # The scores precede the fields of the method, as in the record of the operation itself.
        score_index = [name for name, _ in fields].index("textbook_ratio") + 1
        fields[score_index:score_index] = self.compute_scores(picture).items()
        record = Record(fields, seconds=round(seconds, 4))
        with self._lock:
            self._decoded_bytes += picture.samples.nbytes * picture.frame_count
            keeps_picture = self._decoded_bytes <= _MAX_DECODED_BYTES
        return SweepPoint(
            original=self._original,
            reference=self._reference,
            options=result.options,
            seconds=seconds,
            tag=tag,
            data=data,
            decoded_picture=picture if keeps_picture else None,
            palette=palette,
            stored_record=record,
        )
