"""The plots of a sweep. Importing this loads matplotlib."""

from collections.abc import Sequence
from itertools import cycle
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from ..metrics.registry import PSNR, SSIM, SSIMULACRA2
from ..numeric import Array
from .plots import COLORS, create_figure
from .series import Series, Spectrum

_METRICS = (SSIMULACRA2, PSNR, SSIM)
_GUIDE_COLOR = "#6b7280"
# The color and the dash pattern of each codec. The patterns distinguish them in grayscale print.
_CODEC_STYLES = (
    ("#555a64", (5, 2)),
    ("#b08900", (1.2, 1.2)),
    ("#8e6bd6", (6, 1.5, 1.2, 1.5)),
    ("#2aa198", (2.5, 1.2)),
)
_MAX_LEGEND_SERIES = 12
_CHANNEL_STYLES = {
    1: [("gray", "#333333")],
    3: [("red", COLORS[1]), ("green", COLORS[2]), ("blue", COLORS[0])],
}
# Smaller singular values are rounding noise, which would stretch a logarithmic axis.
_MIN_SINGULAR_VALUE = 0.1


def plot_curves(
    series: Sequence[Series],
    codecs: Sequence[Series],
    quality: float | None,
    input_size: int | None,
) -> Figure:
    """Each score against the file size in the first row, and against K in the second."""
    figure, all_axes = create_figure(2, len(_METRICS), 4.4, 3.4)
    size_axes, k_axes = all_axes[: len(_METRICS)], all_axes[len(_METRICS) :]
    for metric, by_size, by_k in zip(_METRICS, size_axes, k_axes, strict=True):
        for curve, color in zip(series, cycle(COLORS)):
            _plot_series(by_size, curve, curve.get_column("bytes") / 1000, metric.name, color)
            _plot_series(by_k, curve, curve.get_column("k"), metric.name, color)
        for curve, (color, dashes) in zip(codecs, cycle(_CODEC_STYLES)):
            sizes, scores = curve.get_column("bytes") / 1000, curve.get_column(metric.name)
            by_size.plot(sizes, scores, color=color, lw=1.3, dashes=dashes, label=curve.name)
        if input_size:
            by_size.axvline(input_size / 1000, color=_GUIDE_COLOR, lw=0.8)
            by_size.annotate(
                "input file",
                (input_size / 1000, 0.03),
                (-11, 0),
                xycoords=by_size.get_xaxis_transform(),
                textcoords="offset points",
                rotation=90,
                color=_GUIDE_COLOR,
            )
        label = f"{metric.label} ({metric.unit.strip()})" if metric.unit else metric.label
        by_size.set(xlabel="file size (kB)", ylabel=label)
        by_k.set(xlabel="K (colors or rank)", ylabel=label)
        by_k.xaxis.set_major_locator(MaxNLocator(integer=True))
        _use_log_scale_if_wide(by_size, "x", 10)
        _use_log_scale_if_wide(by_k, "x", 50)
    for axes in (size_axes[0], k_axes[0]):
        _compress_negative_scores(axes)
        if quality is not None:
            axes.axhline(quality, color=_GUIDE_COLOR, lw=0.8)
            transform = axes.get_yaxis_transform()
            text = f" quality {quality:g}"
            axes.text(0, quality, text, transform=transform, va="bottom", color=_GUIDE_COLOR)
    handles = size_axes[0].get_legend_handles_labels()[0]
    del handles[_MAX_LEGEND_SERIES : len(series)]
    handles.append(Line2D([], [], color=_GUIDE_COLOR, marker="o", ms=10, ls="", fillstyle="none"))
    handles[-1].set_label("suggested")
    figure.legend(handles=handles, loc="outside upper center", ncols=8, frameon=False)
    return figure


def plot_spectrum(spectrum: Spectrum, suggested_rank: int) -> Figure:
    """The singular values of each channel, and the cumulative energy of all channels."""
    figure, (value_axes, energy_axes) = create_figure(1, 2, 5.2, 3.8)
    ranks = np.arange(1, len(spectrum.values) + 1)
    marker = "." if len(ranks) <= 50 else ""
    styles = _CHANNEL_STYLES[len(spectrum.channel_values)]
    for values, (name, color) in zip(spectrum.channel_values, styles, strict=True):
        clamped_values = np.maximum(values, _MIN_SINGULAR_VALUE)
        value_axes.plot(ranks, clamped_values, marker=marker, color=color, label=name)
    value_axes.set(title="Singular values", xlabel="index i", ylabel="σᵢ")
    value_axes.legend(frameon=False)
    _use_log_scale_if_wide(value_axes, "y", 10)

    percentages = 100 * spectrum.energy
    energy_axes.plot(ranks, percentages, marker=marker, color=COLORS[0])
    percentage = percentages[suggested_rank - 1]
    label = f"suggested rank {suggested_rank}: {percentage:.2f}%"
    energy_axes.plot(suggested_rank, percentage, "o", ms=10, fillstyle="none", label=label)
    energy_axes.set(title="Cumulative energy", xlabel="rank K", ylabel="% of the sum of all σᵢ²")
    energy_axes.ticklabel_format(axis="y", useOffset=False)
    energy_axes.legend(frameon=False, loc="lower right")
    for axes in (value_axes, energy_axes):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _plot_series(axes: Axes, series: Series, x: Array, field: str, color: str) -> None:
    y, is_suggested = series.get_column(field), series.get_column("suggested")
    axes.plot(x, y, "o-", color=color, markersize=3, label=series.name)
    axes.plot(x[is_suggested], y[is_suggested], "o", color=color, markersize=11, fillstyle="none")


def _compress_negative_scores(axes: Axes) -> None:
    """Give negative SSIMULACRA2 scores, which are all very poor, a fifth of the space."""
    low, high = axes.dataLim.intervaly
    if low < -50 and high > 30:
        functions = (lambda y: np.maximum(y, y / 5), lambda y: np.minimum(y, y * 5))
        axes.set_yscale("function", functions=functions)
        axes.yaxis.set_major_locator(FixedLocator([-100, 0, 25, 50, 75, 100]))


def _use_log_scale_if_wide(axes: Axes, direction: Literal["x", "y"], min_ratio: float) -> None:
    """Use a logarithmic axis with plain labels if the data spans more than `min_ratio`."""
    low, high = getattr(axes.dataLim, f"interval{direction}")
    if high > min_ratio * low > 0:
        axes.set(**{f"{direction}scale": "log"})
        axis = getattr(axes, f"{direction}axis")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter("{x:g}")
