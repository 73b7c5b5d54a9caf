"""One pass of the lossy remap over a strip of rows, and the state that it leaves for the next."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...numeric import Array
from ..histogram import pack_colors, unpack_colors
from . import bit_costs
from ._parse import parse_strip
from ._reference_trees import propagate_weights, reassign_roots
from .layouts import BLOCK_WEIGHTS, FEATURE_COUNT, LITERAL, POINT, TARGET, TOKEN, TREE, States
from .weights import BlockWeights, DistortionModel, blur, downsample, upsample

# The next pass will choose other matches, so each generation of copies counts less. Runs pass on
# no weight, because the parse of a row already accounts for them.
_PROPAGATION_DECAY = 0.75
# The first pass has no propagated weights, and multiplies the pixels' own by this.
_FIRST_PASS_WEIGHT = 2.0
# The number of open tokens. Twice as many gain 0.5% of the size, in a quarter more time.
_BEAM_SIZE = 4
# The part of the luma's low-pass fraction that the filter along a row applies.
_ROW_LOWPASS_FACTOR = 0.9
# A pass subtracts these fractions of the last one's low-frequency error, by axis, from its bias,
# and keeps the second fraction of that bias. Together they save 4% of the size.
_BIAS_CORRECTIONS = np.array([0.42, 0.22, 0.22, 0], np.float32)
_BIAS_DECAY = 0.8
# The feature value of columns outside the image, which no match may use.
_PADDING_VALUE = 1e5
_CACHE_LINE_FLOATS = 16


class PassSettings(NamedTuple):
    """`weight_scale` converts distortion to bits, and `palette` is K×4 points of `model`.

    A row passes `luma_diffusion` of its low-frequency luma error and `chroma_diffusion` of its
    chroma error to the next. `offset_codes` is from `bit_costs.create_offset_codes`.
    """

    model: DistortionModel
    palette: Array
    offset_codes: Array
    weight_scale: float
    luma_diffusion: float
    chroma_diffusion: float


@dataclass(frozen=True)
class Strip:
    """Rows that are parsed independently of the others. `dither_strengths` is per 2×2 block.

    `entry_sums` is 2×K×4: for each palette entry and axis, the weighted sum of the target colors
    of its pixels, and their total weight. It is None before the first pass. `bias` is what the
    last pass added to the colors of each 2×2 block.
    """

    pixels: Array
    flags: Array
    weights: BlockWeights
    dither_strengths: Array | float
    indices: Array
    distances: Array
    bit_costs: Array
    entry_sums: Array | None = None
    bias: Array | float = 0.0

    def parse(self, settings: PassSettings) -> Strip:
        """The state after one more pass, which uses the matches and bit costs of the last one."""
        points, bias = self._compute_points(settings)
        points = points.reshape(-1, 4).view(POINT)[:, 0]
        block_weights = self._compute_block_weights(settings)
        height, width = self.indices.shape
        color_count = len(settings.palette)
        has_alpha = bool(np.ptp(settings.palette[:, 3]))
        runs = _allocate_states(color_count, color_count, 0)
        runs.features[:4] = settings.palette.T
        state_count = settings.offset_codes.size
        history_length = state_count + width * settings.offset_codes.shape[1]
        targets, nodes = np.zeros(width, TARGET), np.zeros(width + 1, TOKEN)
        nodes["index"][0] = -1
        indices, flags = self.indices.flatten(), self.flags.flatten()
        distances, lengths = np.zeros((2, height * width), np.uint16)

        def build_trees(distances: Array, match_decay: float, run_decay: float) -> Array:
            trees, decays = (
                np.zeros(len(points), TREE),
                np.array([match_decay, run_decay], np.float32),
            )
            propagate_weights(points, block_weights, distances, width, decays[0], decays[1], trees)
            return trees

        parse_strip(
            points,
            build_trees(self.distances, _PROPAGATION_DECAY, 0),
            block_weights,
            flags,
            settings.palette.view(POINT)[:, 0],
            self.bit_costs,
            settings.offset_codes,
            runs,
            _allocate_states(state_count, history_length, _PADDING_VALUE),
            targets,
            np.zeros(width, POINT),
            np.zeros(_BEAM_SIZE, TOKEN),
            nodes,
            indices,
            distances,
            lengths,
            has_alpha,
        )
        trees, mean_bits = build_trees(distances, 1, 1), self.bit_costs.mean(axis=0)
        reassign_roots(
            trees, flags, distances, runs.features, mean_bits, targets, indices, has_alpha
        )
        roots = np.flatnonzero(distances == LITERAL)
        sums = _sum_trees(trees.take(roots), indices.take(roots), color_count)
        parse = (array.reshape(height, width) for array in (indices, distances, lengths))
        return replace(
            self,
            indices=indices.reshape(height, width),
            distances=distances,
            bit_costs=bit_costs.estimate_bit_costs(*parse),
            entry_sums=sums / settings.weight_scale,
            bias=bias,
        )

    def _compute_points(self, settings: PassSettings) -> tuple[Array, Array | float]:
        """The H×W×4 colors that the pass aims at, and the new `bias` that they include."""
        colors = unpack_colors(pack_colors(self.pixels)).reshape(-1, 4)
        points = np.ascontiguousarray(settings.model.to_points(colors, 4))
        points = points.reshape(*self.indices.shape, 4)
        if not settings.model.shapes_noise or self.entry_sums is None:
            return points, self.bias
        bias = update_bias(self.bias, settings.palette.take(self.indices, axis=0) - points)
        points += upsample(bias, 2, points.shape)
        return points, bias

    def _compute_block_weights(self, settings: PassSettings) -> Array:
        luma, chroma, lowpass_fraction = self.weights
        scale = settings.weight_scale * (_FIRST_PASS_WEIGHT if self.entry_sums is None else 1)
        blocks = np.empty(luma.shape, BLOCK_WEIGHTS)
        blocks["luma"], blocks["chroma"] = luma * scale, chroma * scale
        blocks["lowpass_fraction"] = _ROW_LOWPASS_FACTOR * lowpass_fraction
        luma_gains = settings.luma_diffusion * lowpass_fraction
        blocks["luma_gain"] = np.maximum(luma_gains, self.dither_strengths)
        blocks["chroma_gain"] = np.maximum(settings.chroma_diffusion, self.dither_strengths)
        return blocks


def update_bias(bias: Array | float, errors: Array) -> Array:
    """The offset of each 2×2 block's target color, after a pass with H×W×3 or H×W×4 `errors`.

    Each pass loses the same low contrasts, so the next one aims beyond them.
    """
    return _BIAS_DECAY * bias - _BIAS_CORRECTIONS[: errors.shape[2]] * blur(downsample(errors))


def _sum_trees(trees: Array, indices: Array, color_count: int) -> Array:
    """`Strip.entry_sums` for the TREE and the palette index of each literal."""
    weight_names = ["luma_weight", "chroma_weight", "chroma_weight", "luma_weight"]
    indices, sums = indices.astype(np.intp), np.empty((2, color_count, 4))
    for axis, (name, weight_name) in enumerate(zip(POINT.names or (), weight_names, strict=True)):
        sums[0, :, axis] = np.bincount(indices, trees[name] * trees[weight_name], color_count)
        sums[1, :, axis] = np.bincount(indices, trees[weight_name], color_count)
    return sums


def _allocate_states(state_count: int, column_count: int, feature_value: float) -> States:
    features = _allocate_aligned(FEATURE_COUNT * column_count, feature_value)
    costs, start_costs = (_allocate_aligned(state_count, 0) for _ in range(2))
    return States(costs, start_costs, features.reshape(FEATURE_COUNT, column_count))


def _allocate_aligned(length: int, value: float) -> Array:
    """A float32 array that starts on a cache line; a vector load across two takes twice as long."""
    buffer = np.full(length + _CACHE_LINE_FLOATS, value, np.float32)
    offset = -(buffer.ctypes.data // buffer.itemsize) % _CACHE_LINE_FLOATS
    return buffer[offset : offset + length]
