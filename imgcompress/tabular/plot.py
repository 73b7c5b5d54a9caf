"""A scatter plot of clusters. Importing this loads matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from ..numeric import Array
from ..numeric.kmeans.distances import AngularDistance
from ..reports import plots
from ..reports.fonts import find_font_file
from .clustering import Clusters
from .decomposition import pca

_MAX_PLOTTED_POINTS = 20_000
_MAX_LABELED_CENTERS = 40


def draw_clusters(points: Array, clusters: Clusters, names: Sequence[str]) -> Figure:
    """A scatter plot by cluster and, if k was suggested, a plot of the scores of each k."""
    figure, axes = plots.create_figure(1, 2 if clusters.choices else 1, 6.4, 5.2)
    _draw_scatter(axes[0], points, clusters, list(names))
    if clusters.choices:
        _draw_k_scores(axes[1], clusters)
    return figure


def _draw_scatter(axes: Axes, points: Array, clusters: Clusters, names: list[str]) -> None:
    points, centers, names = _project_to_plane(points, clusters, names)
    sample = np.random.default_rng(0).permutation(len(points))[:_MAX_PLOTTED_POINTS]
    # tab20 alternates dark and light variants of each hue; the dark ones come first here.
    tab20 = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    palette = np.array(plots.COLORS if clusters.k <= len(plots.COLORS) else tab20)
    colors = palette[clusters.labels[sample] % len(palette)]
    marker_area = np.clip(8000 / len(sample), 2, 28)
    axes.scatter(points[sample, 0], points[sample, 1], marker_area, colors, linewidths=0)
    if clusters.k <= _MAX_LABELED_CENTERS:
        axes.scatter(centers[:, 0], centers[:, 1], 240, "white", edgecolors="black")
        for label, (x, y) in enumerate(centers):
            axes.text(x, y, str(label), ha="center", va="center_baseline", fontsize=9)
    else:
        center_area = np.clip(6000 / clusters.k, 1, 30)
        axes.scatter(centers[:, 0], centers[:, 1], center_area, "black", linewidths=0)
    axes.set_title(f"k = {clusters.k}, inertia {clusters.inertia:.6g}; circles are centers")
    for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=True):
        axis.set_label_text(name, font=FontProperties(fname=find_font_file(name)), parse_math=False)


def _draw_k_scores(axes: Axes, clusters: Clusters) -> None:
    k_values, inertias, silhouettes = np.array(clusters.choices).T
    relative_inertias = inertias / (inertias[0] or 1)
    axes.plot(k_values, relative_inertias, "o-", color=plots.COLORS[0], label="relative inertia")
    axes.plot(k_values[1:], silhouettes[1:], "o-", color=plots.COLORS[1], label="silhouette")
    axes.axvline(clusters.k, color="#444444", linestyle="--", label="suggested")
    axes.set(xlabel="k", xticks=k_values)
    axes.legend(frameon=False)


def _project_to_plane(
    points: Array, clusters: Clusters, names: list[str]
) -> tuple[Array, Array, list[str]]:
    """The points and the centers in two dimensions, and the axis labels."""
    scaling, centers = clusters.scaling, clusters.centers
    if isinstance(clusters.distance, AngularDistance):
        # The centers are unit vectors, so the points are normalized too.
        points = scaling.inverse_transform(clusters.distance.embed(scaling.transform(points)))
        names = [f"{name} (normalized)" for name in names]
    if points.shape[1] == 1:
        return np.c_[points, clusters.labels], np.c_[centers, : clusters.k], [*names, "cluster"]
    if points.shape[1] == 2 or len(points) == 1:
        return points[:, :2], centers[:, :2], names[:2]
    points, centers = scaling.transform(points), scaling.transform(centers)
    components = pca(points, 2)
    names = [
        f"principal component {number} ({fraction:.0%} of variance)"
        for number, fraction in enumerate(components.explained_variance_ratio, 1)
    ]
    return components.transform(points), components.transform(centers), names
