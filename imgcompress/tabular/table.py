"""A table: numeric feature columns, and other columns that pass through to the output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import ImgcompressError
from ..numeric import Array


@dataclass(frozen=True, eq=False)
class Table:
    """The columns at `feature_indices` form the m×c `points`. The others are stored by index.

    `feature_cells` has the text of the feature columns whose cells are all integers, so that an
    output repeats `01234` and `3` as they were.
    """

    names: list[str]
    feature_indices: list[int]
    points: Array
    passthrough_columns: dict[int, Sequence[object]]
    feature_cells: dict[int, Sequence[object]] = field(default_factory=dict)

    @property
    def feature_names(self) -> list[str]:
        return [self.names[index] for index in self.feature_indices]

    @property
    def passthrough_names(self) -> list[str]:
        return [self.names[index] for index in sorted(self.passthrough_columns)]

    def get_feature(self, name: str) -> Array:
        check_column_names([name], self.feature_names, "numeric columns")
        return self.points[:, self.feature_names.index(name)]

    def exclude_feature(self, name: str) -> Table:
        """The same table, with the feature `name` turned into a passthrough column."""
        values, position = self.get_feature(name).tolist(), self.feature_names.index(name)
        indices = self.feature_indices.copy()
        passthrough_columns = {**self.passthrough_columns, indices.pop(position): values}
        if not indices:
            raise ImgcompressError(f"no numeric column is left besides {name!r}")
        return Table(
            self.names,
            indices,
            np.delete(self.points, position, 1),
            passthrough_columns,
            self.feature_cells,
        )

    def list_columns(self) -> list[tuple[str, Sequence[object]]]:
        """The name and the cells of each column, in their original order."""
        features = dict(zip(self.feature_indices, self.points.T.tolist(), strict=True))
        columns = self.passthrough_columns | features | self.feature_cells
        return [(self.names[index], columns[index]) for index in sorted(columns)]


def check_column_names(names: Iterable[str], available: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in available:
            raise ImgcompressError(f"{name!r} is not one of the {kind}: {', '.join(available)}")
