"""The data that the plots and the page's charts show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numeric import Array
from ..record import Record


class Series(NamedTuple):
    """One curve. Each of `records` has `bytes` and the scores."""

    name: str
    records: Sequence[Record]

    def get_column(self, field: str) -> Array:
        return np.array([record[field] for record in self.records])


class Spectrum(NamedTuple):
    """The leading singular values of an image, as channels × K, on the 0..255 scale.

    `total_energy` is the sum of all squared samples, and therefore of all squared singular values.
    """

    channel_values: Array
    total_energy: float

    @property
    def values(self) -> Array:
        """The root sum of squares over the channels, for each rank."""
        return np.linalg.norm(self.channel_values.astype(float), axis=0)

    @property
    def energy(self) -> Array:
        """The fraction of `total_energy` in the first K components, for each rank K."""
        if not self.total_energy:
            return np.ones_like(self.values)
        return np.minimum(np.cumsum(self.values**2) / self.total_energy, 1)
