"""The budgets of the low-rank pipeline for each effort."""

from dataclasses import dataclass

from ..validation import Effort


@dataclass(frozen=True)
class SvdPreset:
    """`tolerance` ends subspace iteration; see `numeric.svd.truncated_svd`.

    The patch encoder runs `cluster_iteration_count` iterations of its basis clustering. It
    compares patch sizes if `selects_patch_size`, and otherwise uses 8.
    """

    tolerance: float
    cluster_iteration_count: int
    selects_patch_size: bool


SVD_PRESETS: dict[Effort, SvdPreset] = {
    "fast": SvdPreset(tolerance=3e-2, cluster_iteration_count=0, selects_patch_size=False),
    "default": SvdPreset(tolerance=2e-3, cluster_iteration_count=2, selects_patch_size=True),
    "best": SvdPreset(tolerance=1e-5, cluster_iteration_count=8, selects_patch_size=True),
}
