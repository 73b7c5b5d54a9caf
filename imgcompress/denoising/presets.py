"""The passes of the non-local denoiser for each effort.

The values were chosen for PSNR per CPU second, on white noise of sigma 25 and on camera noise.
"""

from dataclasses import dataclass, replace

from ..validation import Effort

# On a large image with weaker noise, further passes gain about 0.3 dB for 8 times the time.
_MAX_LIGHT_SIGMA = 12
_MIN_LIGHT_PIXEL_COUNT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class FilterPass:
    """Groups of `group_size` patches, matched in a search window at every `stride`th pixel.

    `channel_sets` are the leading channels, which are matched and filtered; those in one set share
    a covariance matrix.

    The input keeps `residual_noise_fraction` of the noise that the pilot lacks,
    and is filtered as if it kept `assumed_noise_fraction`. With `is_threshold`, the singular values
    of the noisy groups are thresholded, and the pilot does not determine the gains.
    """

    patch_size: int
    group_size: int
    stride: int
    window_size: int
    channel_sets: tuple[slice, ...] = (slice(0, 1), slice(1, 2), slice(2, 3))
    residual_noise_fraction: float = 1.0
    assumed_noise_fraction: float = 1.0
    is_threshold: bool = False


@dataclass(frozen=True, kw_only=True)
class DenoisePreset:
    """`passes` follow DCT thresholding at full size, and `coarse_passes` on the smaller levels."""

    dct_stride: int
    passes: tuple[FilterPass, ...]
    coarse_passes: tuple[FilterPass, ...]


def _derive_pass(base: FilterPass, stride: int, residual: float, assumed: float) -> FilterPass:
    return replace(
        base, stride=stride, residual_noise_fraction=residual, assumed_noise_fraction=assumed
    )


_QUICK = FilterPass(patch_size=6, group_size=32, stride=6, window_size=24)
# Its stride leaves gaps, which only the low-pass filter between the levels hides.
_SPARSE = FilterPass(patch_size=6, group_size=40, stride=8, window_size=28)
_THRESHOLD = FilterPass(patch_size=6, group_size=32, stride=5, window_size=40, is_threshold=True)
_LARGE_THRESHOLD = replace(_THRESHOLD, patch_size=8, stride=6, window_size=56)
_LARGE = FilterPass(patch_size=8, group_size=44, stride=8, window_size=64)
_MEDIUM = FilterPass(patch_size=6, group_size=40, stride=6, window_size=56)
_JOINT = FilterPass(
    patch_size=4, group_size=44, stride=4, window_size=44, channel_sets=(slice(0, 3),)
)

_LIGHT_PRESET = DenoisePreset(
    dct_stride=4, passes=(replace(_QUICK, channel_sets=(slice(0, 1),)),), coarse_passes=(_SPARSE,)
)
_PRESETS: dict[Effort, DenoisePreset] = {
    "fast": DenoisePreset(dct_stride=4, passes=(_QUICK,), coarse_passes=(_SPARSE,)),
    "default": DenoisePreset(
        dct_stride=3,
        passes=(
            _LARGE_THRESHOLD,
            _derive_pass(_LARGE, 7, 0.72, 0.74),
            _derive_pass(_JOINT, 4, 0.5, 0.57),
            _derive_pass(_MEDIUM, 6, 0.28, 0.39),
        ),
        coarse_passes=(_THRESHOLD, _derive_pass(_JOINT, 5, 0.7, 0.72)),
    ),
    "best": DenoisePreset(
        dct_stride=2,
        passes=(
            replace(_LARGE_THRESHOLD, stride=4),
            _derive_pass(replace(_LARGE, window_size=80), 4, 0.75, 0.78),
            _derive_pass(_JOINT, 3, 0.6, 0.65),
            _derive_pass(replace(_LARGE, window_size=80), 5, 0.42, 0.5),
            _derive_pass(_JOINT, 3, 0.27, 0.36),
            _derive_pass(replace(_MEDIUM, window_size=72), 3, 0.14, 0.22),
        ),
        coarse_passes=(_THRESHOLD, _derive_pass(_JOINT, 3, 0.7, 0.72)),
    ),
}


def select_preset(effort: Effort, sigma: float, pixel_count: int) -> DenoisePreset:
    """Below the best effort, a large image with weak noise gets a single pass."""
    is_light = sigma < _MAX_LIGHT_SIGMA and pixel_count >= _MIN_LIGHT_PIXEL_COUNT
    return _LIGHT_PRESET if is_light and effort != "best" else _PRESETS[effort]
