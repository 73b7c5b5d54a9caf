"""The result of `sweep`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from PIL import Image

from ..errors import UsageError, annotate_errors
from ..formats.files import PathLike
from ..image.picture import Picture
from ..numeric import Array
from ..record import Record
from ..reports.crop import Crop
from ..reports.grid import GridStyle, lay_out_grid
from ..reports.layout import Layout
from ..reports.panel import Panel, create_input_panel
from ..reports.series import Series, Spectrum
from ..reports.slideshow import render_slideshow
from .quantize import QuantizeOptions, run_quantize
from .result import Result
from .sweep_options import SweepOptions
from .sweep_point import SweepPoint
from .sweep_suggestion import select_suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A grid or an animation of a longer sweep shows an evenly spaced subset.
_MAX_GRID_RESULTS = 40
_MAX_ANIMATION_FRAMES = 60


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sweep(Sequence[SweepPoint]):
    """A sequence of results: the palettes by rising K, then the ranks."""

    original: Picture
    reference: Picture
    options: SweepOptions
    points: tuple[SweepPoint, ...]
    spectrum: Spectrum | None
    codec_curves: tuple[Series, ...]

    def __post_init__(self) -> None:
        """Add the record fields that depend on the whole sweep."""
        for points in self.series.values():
            suggestion = select_suggestion(points, self.quality)
            for point in points:
                record = point.record
                record["suggested"] = point is suggestion
                if self.quality is not None:
                    record["meets_quality"] = record.ssimulacra2 >= self.quality
                record["larger_than_input"] = (record.file_ratio or 1) < 1
                if self.spectrum and point.method == "svd":
                    record["singular_value"] = float(self.spectrum.values[point.k - 1])
                    record["energy"] = float(self.spectrum.energy[point.k - 1])

    @property
    def records(self) -> list[Record]:
        return [point.record for point in self]

    @property
    def quality(self) -> float | None:
        """The SSIMULACRA2 that a suggestion must reach; None in a sweep against a reference."""
        return self.options.quality if self.reference is self.original else None

    @property
    def best(self) -> SweepPoint:
        """The suggested result over all methods."""
        return select_suggestion(self, self.quality)

    @property
    def suggested(self) -> dict[str, int]:
        """The suggested K of each method."""
        methods = dict.fromkeys(point.method for point in self)
        return {method: self._select_suggestion(method).k for method in methods}

    @cached_property
    def series(self) -> dict[str, list[SweepPoint]]:
        """The results of each curve, by its label."""
        series: dict[str, list[SweepPoint]] = {}
        for point in self:
            series.setdefault(point.series_name, []).append(point)
        return series

    @property
    def codecs(self) -> dict[str, Sequence[Record]]:
        """The sizes and scores of each other codec, if the sweep measured them."""
        return dict(self.codec_curves)

    @property
    def singular_values(self) -> Array:
        """Channels × K, up to the highest rank of the sweep, on the 0..255 scale."""
        return self._get_spectrum().channel_values

    @property
    def energy(self) -> Array:
        """The fraction of the image's energy in the first K components, for K from 1."""
        return self._get_spectrum().energy

    @property
    def input_panels(self) -> list[Panel]:
        panels = [create_input_panel(self.original)]
        if self.reference is not self.original:
            panels.append(create_input_panel(self.reference, "reference"))
        return panels

    def grid(
        self, *, columns: int | None = None, crop: Crop = True, error_maps: bool = False
    ) -> Image.Image:
        """Render the original and at most 40 results, each over an enlarged crop and a caption.

        Parameters
        ----------
        columns : int, optional
        crop : bool or (x, y, width, height)
            True enlarges the region of highest perceptual error, and False enlarges none.
        error_maps : bool
            Add a heat map of each result's absolute error.
        """
        return self.lay_out_grid(GridStyle(columns, crop, error_maps)).to_image()

    def lay_out_grid(self, style: GridStyle) -> Layout:
        points = self._select_subset(self.points, _MAX_GRID_RESULTS)
        panels = [point.create_panel(marks_suggestion=True) for point in points]
        crop_subject = self._select_crop_subject().create_panel()
        with annotate_errors(self.original.source.name):
            return lay_out_grid(self.input_panels, panels, style, crop_subject)

    def plot(self) -> Figure:
        """Plot each score against the file size and against K, as a matplotlib figure."""
        from ..reports.curves import plot_curves

        series = [
            Series(name, [point.record for point in points]) for name, points in self.series.items()
        ]
        return plot_curves(series, self.codec_curves, self.quality, self[0].record.input_bytes)

    def plot_spectrum(self) -> Figure:
        """Plot the singular values and the cumulative energy, as a matplotlib figure."""
        from ..reports.curves import plot_spectrum

        return plot_spectrum(self._get_spectrum(), self.suggested["svd"])

    def curves(self) -> Image.Image:
        """The figure of `plot` as a Pillow image."""
        from ..reports.plots import to_image

        return to_image(self.plot())

    def animate(self, method: str) -> Result:
        """Encode a GIF with a labeled frame for each K of `method`, "kmeans" or "svd"."""
        if method not in self.suggested:
            raise UsageError(f"method={method!r} is not in this sweep")
        series = self.series[self._select_suggestion(method).series_name]
        points = self._select_subset(series, _MAX_ANIMATION_FRAMES)
        slideshow = render_slideshow([point.create_panel() for point in points])
        return run_quantize(slideshow, QuantizeOptions(format="gif"))

    def save(
        self,
        directory: PathLike,
        *,
        force: bool = False,
        resume: bool = False,
        columns: int | None = None,
        crop: Crop = True,
        error_maps: bool = False,
        figure_format: str = "png",
        animate: bool = False,
    ) -> Path:
        """Write each result's file, the metrics, the figures and `report.html`.

        Parameters
        ----------
        directory : str or path-like
        force : bool
            Replace existing files, and remove the other results of the previous sweep there.
        resume : bool
            Complete an interrupted save of the same sweep. No other file is replaced.
        columns, crop, error_maps
            As for `grid`.
        figure_format : {"png", "svg", "pdf"}
        animate : bool
            Add `kmeans.gif` and `svd.gif`.

        Returns
        -------
        Path
        """
        from .sweep_report import ReportOptions, write_report

        style = GridStyle(columns, crop, error_maps)
        options = ReportOptions(style, figure_format, animate, force, resume)
        return write_report(self, directory, options)

    def _get_spectrum(self) -> Spectrum:
        if self.spectrum is None:
            raise UsageError("the sweep has no singular values; they require method='svd'")
        return self.spectrum

    def _select_suggestion(self, method: str) -> SweepPoint:
        return select_suggestion((point for point in self if point.method == method), self.quality)

    def _select_crop_subject(self) -> SweepPoint:
        """The worst of the methods' suggestions, or the worst result if those are all exact."""
        suggestions = map(self._select_suggestion, self.suggested)
        inexact_points = [point for point in suggestions if point.record.psnr < np.inf]
        return min(inexact_points or self, key=lambda point: point.record.ssimulacra2)

    def _select_subset(self, points: Sequence[SweepPoint], max_count: int) -> Sequence[SweepPoint]:
        """At most `max_count` evenly spaced points, with each method's suggestion."""
        if len(points) <= max_count:
            return points
        subset = set(map(self._select_suggestion, self.suggested))
        indices = np.linspace(0, len(points) - 1, max_count - len(subset)).round().astype(int)
        subset.update(points[index] for index in indices)
        return [point for point in points if point in subset]

    @overload
    def __getitem__(self, index: int) -> SweepPoint: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[SweepPoint]: ...

    def __getitem__(self, index: int | slice) -> SweepPoint | Sequence[SweepPoint]:
        return self.points[index]

    def __len__(self) -> int:
        return len(self.points)

    def _repr_png_(self) -> bytes:
        return self.lay_out_grid(GridStyle()).encode("png")

    def __repr__(self) -> str:
        return f"<Sweep of {len(self)} results, suggested K {self.suggested}>"
