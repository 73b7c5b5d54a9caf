"""The transform pyramid of the patch layout.

The DC coefficients of one level form a smaller image, which the next level transforms in the same
way, down to a single pixel. A level is processed in strips of patch rows, which bounds temporary
memory and uses all cores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...numeric import Array, parallel
from . import lapped
from .bases import Bases

# The format fixes the patch size of all levels but the finest.
_DC_PATCH_SIZE = 4
# A strip has about this many pixels, but enough patch rows to keep the cost of its halo low.
_STRIP_PIXEL_COUNT = 3 << 16
_MIN_STRIP_PATCH_ROW_COUNT = 8


class LevelGeometry(NamedTuple):
    image_shape: tuple[int, int]
    patch_size: int
    grid_shape: tuple[int, int]


def compute_pyramid_geometry(height: int, width: int, patch_size: int) -> list[LevelGeometry]:
    """The geometry of each level, finest first."""
    grid_shape = -(-height // patch_size), -(-width // patch_size)
    geometry = LevelGeometry((height, width), patch_size, grid_shape)
    if grid_shape == (1, 1):
        return [geometry]
    return [geometry, *compute_pyramid_geometry(*grid_shape, _DC_PATCH_SIZE)]


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The subbands×patches AC `coefficients` of an image of `image_shape`."""

    image_shape: tuple[int, int]
    bases: Bases
    coefficients: Array

    @cached_property
    def max_magnitudes(self) -> Array:
        """The largest magnitude in each subband."""
        return np.maximum(self.coefficients.max(axis=1), -self.coefficients.min(axis=1))

    def split_strips(self) -> list[slice]:
        """Ranges of patch rows."""
        row_count, column_count = self.bases.labels.shape
        strip_size = _STRIP_PIXEL_COUNT // (column_count * self.bases.patch_size**2)
        return parallel.split_range(row_count, max(strip_size, _MIN_STRIP_PATCH_ROW_COUNT))

    def to_pixel_rows(self, patch_rows: slice) -> slice:
        size = self.bases.patch_size
        return slice(patch_rows.start * size, min(patch_rows.stop * size, self.image_shape[0]))

    def to_patch_indices(self, patch_rows: slice) -> slice:
        column_count = self.bases.labels.shape[1]
        return slice(patch_rows.start * column_count, patch_rows.stop * column_count)

    def add_halo(self, patch_rows: slice) -> slice:
        """`patch_rows` and the adjacent ones, whose basis functions overlap them."""
        return slice(max(patch_rows.start - 1, 0), min(patch_rows.stop + 1, len(self.bases.labels)))

    def reconstruct_rows(
        self, dc_planes: Array, reconstruction_offset: float, patch_rows: slice, margin: int = 0
    ) -> list[Array]:
        """The planes in `patch_rows`, with up to `margin` more rows of the image on each side."""
        halo_rows = self.add_halo(patch_rows)
        subbands = self._reconstructed_subbands
        values = self.coefficients[subbands, self.to_patch_indices(halo_rows)].astype(np.float32)
        offsets = values.clip(-1, 1)
        offsets *= reconstruction_offset
        values += offsets
        self.bases.rotate_coefficients(
            values[: len(self.bases.rotated_subbands)], halo_rows, inverse=True
        )
        channels, frequencies = np.hsplit(self.bases.scan_order[subbands], [1])
        rows = self.to_pixel_rows(patch_rows)
        top = self.to_pixel_rows(halo_rows).start
        height, width = self.image_shape
        crop_rows = slice(max(rows.start - margin, 0) - top, min(rows.stop + margin, height) - top)
        planes = []
        for channel, dc_plane in enumerate(dc_planes[:, halo_rows]):
            members = np.flatnonzero(channels == channel)
            extent = frequencies[members].max(axis=0, initial=0) + 1
            patches = np.zeros((*extent, dc_plane.size), np.float32)
            patches[0, 0] = dc_plane.ravel()
            patches[*frequencies[members].T] = values[members]
            patches = patches.reshape(*patches.shape[:2], *dc_plane.shape)
            planes.append(
                lapped.inverse_transform(patches, self.bases.patch_size)[crop_rows, :width]
            )
        return planes

    @cached_property
    def _reconstructed_subbands(self) -> Array:
        """The rotated subbands, followed by the other nonzero ones."""
        is_nonzero = self.max_magnitudes > 0
        is_nonzero[self.bases.rotated_subbands] = False
        return np.concatenate([self.bases.rotated_subbands, np.flatnonzero(is_nonzero)])


def transform_level(
    get_planes: Callable[[slice], Array], geometry: LevelGeometry, channel_count: int
) -> tuple[PyramidLevel, Array]:
    """A level in the DCT basis, and its DC planes. `get_planes` returns C×R×W for R pixel rows."""
    image_shape, patch_size, grid_shape = geometry
    bases = Bases.create_dct(patch_size, channel_count, grid_shape)
    coefficients = np.empty((len(bases.scan_order), bases.labels.size), np.float32)
    level = PyramidLevel(image_shape, bases, coefficients)
    dc_planes = np.empty((channel_count, *grid_shape), np.float32)

    def transform_strip(patch_rows: slice) -> None:
        halo_rows = level.add_halo(patch_rows)
        interior = slice(patch_rows.start - halo_rows.start, patch_rows.stop - halo_rows.start)
        for channel, plane in enumerate(get_planes(level.to_pixel_rows(halo_rows))):
            patches = lapped.forward_transform(plane, patch_size)[:, :, interior]
            subbands = np.flatnonzero(bases.scan_order[:, 0] == channel)
            values = patches[*bases.scan_order[subbands, 1:].T].reshape(len(subbands), -1)
            coefficients[subbands, level.to_patch_indices(patch_rows)] = values
            dc_planes[channel, patch_rows] = patches[0, 0]

    parallel.map_parallel(transform_strip, level.split_strips())
    return level, dc_planes
