"""The budgets of palette fitting for each effort."""

from dataclasses import dataclass
from typing import Literal, get_args

from ..validation import Effort

type DitherMethod = Literal["diffusion", "ordered", "blue-noise"]

DITHER_METHODS: tuple[DitherMethod, ...] = get_args(DitherMethod.__value__)


@dataclass(frozen=True, kw_only=True)
class PalettePreset:
    """K-means runs on `bins_per_color` × K merged histogram bins, and at least `min_bin_count`.

    `perceptual_strengths` pairs a maximum K with the strength of the perceptual model up to it.
    """

    bins_per_color: int
    min_bin_count: int
    iteration_count: int
    split_merge_count: int
    restart_count: int
    exact_iteration_count: int
    dither_iteration_count: int
    adds_distinct_colors: bool = True
    perceptual_strengths: tuple[tuple[int, float], ...] = ((256, 1.0),)

    def get_perceptual_strength(self, color_count: int) -> float:
        return next(value for limit, value in self.perceptual_strengths if color_count <= limit)


PALETTE_PRESETS: dict[Effort, PalettePreset] = {
    "fast": PalettePreset(
        bins_per_color=16,
        min_bin_count=1500,
        iteration_count=4,
        split_merge_count=0,
        restart_count=0,
        exact_iteration_count=0,
        dither_iteration_count=10,
    ),
    "default": PalettePreset(
        bins_per_color=18,
        min_bin_count=1200,
        iteration_count=3,
        split_merge_count=1,
        restart_count=0,
        exact_iteration_count=0,
        dither_iteration_count=32,
        # The PSNR margin of a large palette is wider, and buys a better SSIMULACRA2.
        perceptual_strengths=((128, 1.0), (256, 1.25)),
    ),
    "best": PalettePreset(
        bins_per_color=200,
        min_bin_count=20000,
        iteration_count=10,
        split_merge_count=16,
        restart_count=8,
        exact_iteration_count=24,
        dither_iteration_count=120,
        # This effort must match the squared error of plain k-means, which leaves no margin for
        # perceptual weights at small K.
        perceptual_strengths=((32, 0.0), (128, 0.3), (256, 0.6)),
    ),
}
