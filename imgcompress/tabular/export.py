"""The output files that describe a clustered table."""

from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from ..formats.csv_writer import to_csv
from .clustering import Clusters
from .table import Table


@dataclass(frozen=True)
class ClusteredTable:
    table: Table
    clusters: Clusters

    def list_center_rows(self) -> list[list[float]]:
        """For each cluster: its label, its point count and the coordinates of its center."""
        sizes = np.bincount(self.clusters.labels, minlength=self.clusters.k).tolist()
        centers = self.clusters.centers.tolist()
        return [[label, sizes[label], *center] for label, center in enumerate(centers)]

    def encode_centers(self) -> bytes:
        return to_csv(["cluster", "points", *self.table.feature_names], self.list_center_rows())

    def encode_labels(self) -> bytes:
        """The input table as CSV, with the cluster label as a last column."""
        names, columns = zip(*self.table.list_columns(), strict=True)
        rows = zip(*columns, self.clusters.labels.tolist(), strict=True)
        label_names = chain(["cluster"], (f"cluster_{number}" for number in count(2)))
        return to_csv([*names, next(name for name in label_names if name not in names)], rows)

    def encode_plot(self, format: str = "png") -> bytes:
        from ..reports.plots import encode_figure
        from .plot import draw_clusters

        figure = draw_clusters(self.table.points, self.clusters, self.table.feature_names)
        return encode_figure(figure, format)
