"""The budgets of the lossy remap and of its rate control for each effort."""

from dataclasses import dataclass

from ...validation import Effort


@dataclass(frozen=True, kw_only=True)
class LossyPreset:
    """Each doubling of the match offsets saves about 0.7% of the size, as does a further pass.

    `match_candidate_counts` has the number of offsets for each pass at a fixed lossiness. A search
    runs at least `warmup_pass_count` approximate passes, and then uses
    `search_match_candidate_count` offsets. The first `reweighted_pass_count` passes adapt the
    pixel weights to the SSIMULACRA2 error map.

    From `min_large_pixel_count` on, a fixed lossiness uses
    `large_match_candidate_counts`, and a search calibrates on a sample and steers its last pass.
    `maximizes_compression` gives graphics and small images the best encoder preset.
    """

    match_candidate_counts: tuple[int, ...]
    large_match_candidate_counts: tuple[int, ...]
    search_match_candidate_count: int
    warmup_pass_count: int
    reweighted_pass_count: int
    min_large_pixel_count: int
    maximizes_compression: bool


LOSSY_PRESETS: dict[Effort, LossyPreset] = {
    "fast": LossyPreset(
        match_candidate_counts=(64, 128),
        large_match_candidate_counts=(64, 64),
        search_match_candidate_count=256,
        warmup_pass_count=2,
        reweighted_pass_count=0,
        min_large_pixel_count=3_000_000,
        maximizes_compression=False,
    ),
    "default": LossyPreset(
        match_candidate_counts=(128, 128, 1024),
        large_match_candidate_counts=(64, 128),
        search_match_candidate_count=4096,
        warmup_pass_count=5,
        reweighted_pass_count=2,
        min_large_pixel_count=3_000_000,
        maximizes_compression=True,
    ),
    "best": LossyPreset(
        match_candidate_counts=(256, 256, 1024, 1024, 4096, 16384),
        large_match_candidate_counts=(256, 256, 1024, 4096),
        search_match_candidate_count=16384,
        warmup_pass_count=12,
        reweighted_pass_count=3,
        min_large_pixel_count=30_000_000,
        maximizes_compression=True,
    ),
}
