"""The lossy coding of one APNG or WebP frame: areas keep the canvas, and the rest is remapped."""

from dataclasses import dataclass, replace

import numpy as np

from ...image.frame_difference import find_dirty_rectangle, open_mask, pack_pixels, unpack_pixels
from ...numeric import Array
from ..fit import Palette
from ..histogram import MIN_OPAQUE_PACKED
from ..lossy.deflate import LossyRemap
from ..lossy.lambda_scale import MIN_LAMBDA
from ..lossy.lzw_model import to_point_planes
from ..lossy.presets import LossyPreset
from ..lossy.weights import DistortionModel, blur
from ..quantizer import MAX_COLORS, Quantizer
from .lookahead import AnalyzedFrame

# An area is kept if its distortion is worth fewer bits a pixel than this, and no single pixel's is
# worth more than the second. They minimize the size at equal SSIMULACRA2 on parts of two videos.
_MAX_AREA_BITS = 3.0
_MAX_PIXEL_BITS = 24
_BLUR_PASS_COUNT = 3
# Kept areas are unions of squares of this size, since scattered ones would break LZ77 matches.
_KEPT_SQUARE_SIZE = 4


@dataclass
class DeflateCoder:
    """`target_model` is that of the frames' targets, and `remap_model` that of the remap."""

    quantizer: Quantizer
    palette: Palette
    target_model: DistortionModel
    remap_model: DistortionModel
    preset: LossyPreset
    dither: float
    can_erase: bool = True

    def code_frame(
        self, frame: AnalyzedFrame, base: Array, previous: Array, rd_lambda: float
    ) -> tuple[None, Array]:
        is_coded = ~self._select_kept_pixels(frame, base, rd_lambda)
        pixels, rectangle = base.copy(), find_dirty_rectangle(is_coded)
        if rectangle.area:
            # The remap leaves transparent pixels alone, and prices them as the file will hold them.
            source = rectangle.crop(frame.plan.packed * is_coded)
            mean_weight = float(frame.targets.luma_weights[is_coded].mean())
            remapped = self._remap_pixels(source, max(rd_lambda / mean_weight, MIN_LAMBDA))
            np.copyto(rectangle.crop(pixels), remapped, where=rectangle.crop(is_coded))
        return None, pixels

    def _select_kept_pixels(self, frame: AnalyzedFrame, base: Array, rd_lambda: float) -> Array:
        source = frame.plan.packed
        differences = to_point_planes(base, self.target_model) - frame.targets.points
        bits = frame.targets.weight_errors(differences) * ~frame.is_static / rd_lambda
        is_kept = (blur(bits, _BLUR_PASS_COUNT) < _MAX_AREA_BITS) & (bits < _MAX_PIXEL_BITS)
        is_kept &= (source >= MIN_OPAQUE_PACKED) & (base >= MIN_OPAQUE_PACKED)
        is_exact = np.isin(source, pack_pixels(self.quantizer.pinned_colors))
        is_exact |= frame.targets.is_flat & np.isin(source, pack_pixels(self.palette.colors))
        is_kept &= ~is_exact | (source == base)
        return frame.is_static | open_mask(is_kept | frame.is_static, _KEPT_SQUARE_SIZE)

    def _remap_pixels(self, source: Array, rd_lambda: float) -> Array:
        colors = self.palette.colors
        if len(colors) == MAX_COLORS and pack_pixels(colors).all():
            # With no index for kept pixels, they take any color and are ignored.
            source = np.where(source == 0, pack_pixels(colors)[0], source)
        pixels = np.ascontiguousarray(unpack_pixels(source))
        quantizer = replace(
            self.quantizer, pixels=pixels, fixed_palette=colors, max_colors=MAX_COLORS
        )
        remap = LossyRemap(quantizer.fit(MAX_COLORS), self.remap_model, self.dither)
        for candidate_count in self.preset.large_match_candidate_counts:
            remap.refine(rd_lambda, candidate_count)
        return pack_pixels(remap.colors).take(remap.get_indices())
