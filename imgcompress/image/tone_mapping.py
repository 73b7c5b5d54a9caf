"""Conversion of HDR signals (ITU-R BT.2100 PQ and HLG) to linear light in the SDR range."""

import math

import numpy as np

from ..numeric import Array
from .metadata import Metadata

# Transfer characteristics codes of ITU-T H.273.
PQ_TRANSFER = 16
HLG_TRANSFER = 18

# The luminance of diffuse white in HDR content (ITU-R BT.2408).
_REFERENCE_WHITE_NITS = 203
# The nominal peak of an HLG display, and the assumed peak of PQ content that declares none.
_DEFAULT_PEAK_NITS = 1000
# The SDR level of diffuse white in content that reaches the default peak, as in Chromium. Content
# with less headroom is darkened less.
_MIN_DIFFUSE_WHITE = 0.5
_MIN_RELATIVE_PEAK = 1.01
_BT2020_LUMINANCE_WEIGHTS = np.array([0.2627, 0.6780, 0.0593], np.float32)


def decode_hdr_signal(signal: Array, transfer: int) -> Array:
    """Linear RGB, with diffuse white at 1, for a PQ or HLG `signal` in 0..1."""
    nits = _decode_pq(signal) if transfer == PQ_TRANSFER else _decode_hlg(signal)
    return nits / _REFERENCE_WHITE_NITS


def get_relative_peak(metadata: Metadata) -> float:
    """The content's peak luminance as a multiple of diffuse white."""
    chunks = metadata.png_chunks
    if chunks["cICP"][1] == HLG_TRANSFER:
        return _DEFAULT_PEAK_NITS / _REFERENCE_WHITE_NITS
    # MaxCLL, else the mastering display's maximum. Both are in 0.0001 nit, and 0 is unknown.
    content_peak = int.from_bytes(chunks.get("cLLI", b"")[:4])
    display_peak = int.from_bytes(chunks.get("mDCV", b"")[16:20])
    return ((content_peak or display_peak) / 10_000 or _DEFAULT_PEAK_NITS) / _REFERENCE_WHITE_NITS


def compress_highlights(linear_rgb: Array, peak: float) -> Array:
    """Map 0..`peak` to 0..1: linearly up to diffuse white, then by an extended Reinhard curve.

    The curve applies to the largest channel, and scales all three alike to preserve the hue.
    """
    peak = max(peak, _MIN_RELATIVE_PEAK)
    headroom_fraction = min(math.log(peak, _DEFAULT_PEAK_NITS / _REFERENCE_WHITE_NITS), 1)
    white = 1 - (1 - _MIN_DIFFUSE_WHITE) * headroom_fraction
    linear_rgb = np.maximum(linear_rgb, 0)
    maximum = np.maximum(linear_rgb.max(axis=-1, keepdims=True), 1)
    # In these units the curve's slope is continuous at diffuse white.
    excess = (maximum - 1) * (white / (1 - white))
    peak_excess = (peak - 1) * white / (1 - white)
    compressed = np.minimum(excess * (1 + excess / peak_excess**2) / (1 + excess), 1)
    return linear_rgb * ((white + (1 - white) * compressed) / maximum)


def _decode_pq(signal: Array) -> Array:
    power = signal ** (32 / 2523)
    ratio = np.maximum(power - 3424 / 4096, 0) / (2413 / 128 - 2392 / 128 * power)
    return 10_000 * ratio ** (16384 / 2610)


def _decode_hlg(signal: Array) -> Array:
    """The inverse OETF, then the OOTF with a system gamma of 1.2."""
    logarithmic = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, logarithmic)
    luminance = (scene * _BT2020_LUMINANCE_WEIGHTS).sum(axis=-1, keepdims=True)
    return _DEFAULT_PEAK_NITS * luminance**0.2 * scene
