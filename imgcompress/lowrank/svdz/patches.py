"""The patch layout: a lapped DCT codec with optional learned rotations of the coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ...errors import CorruptFileError
from ...image.pixels import from_float255
from ...numeric import Array, parallel
from . import restoration_filter
from .bases import Bases
from .container import Header
from .entropy_coder import EntropyDecoder, EntropyEncoder
from .entropy_model import AdaptiveModel
from .pyramid import PyramidLevel, compute_pyramid_geometry

# The format fixes these four.
PATCH_SIZES = (8, 16)
LEVEL_SHIFT = 128
# The fixed-point units of the color axes and of the reconstruction offset.
COLOR_AXIS_ONE = 512
RECONSTRUCTION_OFFSET_ONE = 128


@dataclass(frozen=True, eq=False)
class PatchLayout:
    """The quantized pyramid, finest level first, and the DC of its coarsest level.

    Each column of `color_axes` is the color of one coded channel. `reconstruction_offset` moves
    nonzero coefficients away from zero. `filter_weights` has a row for each channel.
    """

    step: float
    color_axes: Array
    dc_values: Array
    levels: list[PyramidLevel]
    reconstruction_offset: int
    filter_weights: Array

    name = "patches"

    @property
    def rank(self) -> int:
        """The number of subbands of the finest level, up to the last nonzero one."""
        return int(np.flatnonzero(self.levels[0].max_magnitudes).max(initial=0)) + 1

    def truncate(self, rank: int) -> PatchLayout:
        finest, *coarser = self.levels
        coefficients = finest.coefficients.copy()
        coefficients[rank:] = 0
        return replace(self, levels=[replace(finest, coefficients=coefficients), *coarser])

    def reconstruct_unfiltered(self, patch_rows: slice, margin: int = 0) -> list[Array]:
        """The image along each color axis in quantizer steps, before the restoration filter."""
        offset = self.reconstruction_offset / RECONSTRUCTION_OFFSET_ONE
        return self.levels[0].reconstruct_rows(self._finest_dc_planes, offset, patch_rows, margin)

    def reconstruct_colors(self, dtype: DTypeLike) -> Array:
        finest = self.levels[0]
        colors = np.empty((*finest.image_shape, len(self.dc_values)), dtype)
        color_matrix = (self.color_axes.T * (self.step / COLOR_AXIS_ONE)).astype(np.float32)

        def reconstruct_strip(patch_rows: slice) -> None:
            rows = finest.to_pixel_rows(patch_rows)
            top = min(rows.start, restoration_filter.RADIUS)
            planes = self.reconstruct_unfiltered(patch_rows, restoration_filter.RADIUS)
            filtered = np.empty((len(planes), *planes[0].shape), np.float32)
            for plane, weights, output in zip(planes, self.filter_weights, filtered, strict=True):
                restoration_filter.apply_filter(plane, weights, output)
            cropped = filtered[:, top : top + rows.stop - rows.start]
            samples = cropped.reshape(len(planes), -1).T @ color_matrix
            samples += LEVEL_SHIFT
            colors[rows] = from_float255(samples, dtype).reshape(colors[rows].shape)

        parallel.map_parallel(reconstruct_strip, finest.split_strips())
        return colors

    @cached_property
    def _finest_dc_planes(self) -> Array:
        offset = self.reconstruction_offset / RECONSTRUCTION_OFFSET_ONE
        planes = self.dc_values.astype(np.float32).reshape(-1, 1, 1)
        for level in reversed(self.levels[1:]):
            planes = np.array(level.reconstruct_rows(planes, offset, slice(0, planes.shape[1])))
        return planes

    def write(self, encoder: EntropyEncoder) -> None:
        encoder.write_bits(PATCH_SIZES.index(self.levels[0].bases.patch_size), 1)
        encoder.write_int_array(self.color_axes)
        encoder.write_int_array(self.dc_values)
        encoder.write_int_array(np.append(self.filter_weights, self.reconstruction_offset))
        model = AdaptiveModel()
        for level in reversed(self.levels):
            level.bases.write(encoder)
            level.bases.context_model.write_subbands(encoder, level.coefficients, model)

    @classmethod
    def read(cls, decoder: EntropyDecoder, header: Header) -> PatchLayout:
        channel_count = header.channels
        finest_patch_size = PATCH_SIZES[decoder.read_bits(1, 1)[0]]
        color_axes = decoder.read_int_array(channel_count**2).reshape(channel_count, -1)
        dc_values = decoder.read_int_array(channel_count)
        values = decoder.read_int_array(channel_count * restoration_filter.TAP_COUNT + 1)
        filter_weights = values[:-1].reshape(channel_count, -1)
        model = AdaptiveModel()
        levels: list[PyramidLevel] = []
        geometry = compute_pyramid_geometry(header.height, header.width, finest_patch_size)
        for image_shape, patch_size, grid_shape in reversed(geometry):
            bases = Bases.read(decoder, patch_size, channel_count, grid_shape)
            parameters = bases.context_model.read_parameters(decoder)
            coefficients = bases.context_model.read_coefficients(decoder, parameters, model)
            levels.insert(0, PyramidLevel(image_shape, bases, coefficients))
        layout = cls(header.step, color_axes, dc_values, levels, int(values[-1]), filter_weights)
        if layout.rank != header.rank:
            raise CorruptFileError(
                f"invalid .svdz header: header.rank={header.rank}, "
                f"but the data has {layout.rank} subbands"
            )
        return layout
