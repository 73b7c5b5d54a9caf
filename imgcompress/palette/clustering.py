"""K-means on colors, under the constraint that opaque pixels stay opaque."""

from dataclasses import dataclass

import numpy as np

from ..numeric import Array
from ..numeric.kmeans.nearest import find_nearest_centers
from ..numeric.kmeans.problem import KMeansProblem
from .bins import Bins
from .histogram import Histogram
from .perception import MIN_OPAQUE, OPAQUE


@dataclass
class ColorKMeans(KMeansProblem):
    """The points from index `first_opaque` on are opaque, and only get opaque centers."""

    first_opaque: int = 0

    @classmethod
    def from_colors(cls, colors: Histogram | Bins, fixed_count: int = 0) -> ColorKMeans:
        return cls(colors.points, colors.weights, fixed_count, colors.first_opaque)

    def assign_labels(self, centers: Array) -> Array:
        if centers.shape[1] == 3 or self.first_opaque == len(self.points):
            return find_nearest_centers(self.points, centers)
        opaque_indices = np.flatnonzero(centers[:, 3] > MIN_OPAQUE)
        translucent_points, opaque_points = np.split(self.points, [self.first_opaque])
        return np.concatenate(
            [
                find_nearest_centers(translucent_points, centers),
                opaque_indices[find_nearest_centers(opaque_points, centers[opaque_indices])],
            ]
        )

    def update_centers(self, labels: Array, centers: Array) -> Array:
        updated = super().update_centers(labels, centers)
        if centers.shape[1] == 4:
            opaque_indices = np.flatnonzero(np.bincount(labels[self.first_opaque :]))
            updated[opaque_indices[opaque_indices >= self.fixed_count], 3] = OPAQUE
        return updated
