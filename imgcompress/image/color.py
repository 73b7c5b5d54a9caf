"""Color management of pictures.

Color space metadata has the precedence that PNG defines: cICP, the ICC profile, sRGB, then gAMA
and cHRM. A picture without any is sRGB.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..numeric import Array, parallel
from . import color_profiles, tone_mapping
from .color_profiles import HDR_TRANSFERS, get_profile_space, transform_colors
from .metadata import COLOR_CHUNKS, Metadata
from .picture import Picture
from .pixels import get_dtype_max, join_alpha, split_alpha, split_row_bands, to_dtype

_UNSPECIFIED_CICP_CODE = 2
# The pixels that one tone mapping task converts: its float temporaries stay in the L2 cache.
_TONE_MAPPING_BATCH_SIZE = 1 << 15


def is_hdr(metadata: Metadata) -> bool:
    """Whether the transfer function is PQ or HLG."""
    cicp = metadata.png_chunks.get("cICP")
    return cicp is not None and cicp[1] in HDR_TRANSFERS


def has_color_space(metadata: Metadata) -> bool:
    return not is_same_color_space(metadata, Metadata())


def is_same_color_space(first: Metadata, second: Metadata) -> bool:
    return first.icc == second.icc and all(
        first.png_chunks.get(name) == second.png_chunks.get(name) for name in COLOR_CHUNKS
    )


def normalize_color_space(metadata: Metadata, allowed_spaces: tuple[str, ...]) -> Metadata:
    """Remove the color space metadata that viewers ignore, and make the remainder consistent.

    `allowed_spaces` are the profile spaces that can describe the decoded pixels.
    """
    icc, chunks = metadata.icc, dict(metadata.png_chunks)
    if icc and not (
        get_profile_space(icc) in allowed_spaces and color_profiles.is_usable_profile(icc)
    ):
        icc = None
    cicp = chunks.pop("cICP", None)
    if cicp and _UNSPECIFIED_CICP_CODE in cicp[:2] and icc:
        cicp = None
    profile_cicp = color_profiles.find_cicp_tag(icc) if icc else None
    cicp = cicp or profile_cicp
    if cicp and len(cicp) == 4:
        if cicp[1] in HDR_TRANSFERS:
            chunks["cICP"] = cicp
        elif cicp != profile_cicp:  # Otherwise the profile suffices, and has wider support.
            chunks["cICP"] = cicp
            icc = icc and color_profiles.build_cicp_profile(cicp)
    return replace(metadata, icc=icc, png_chunks=chunks)


def with_rgb_profile(picture: Picture) -> Picture:
    """Describe the colors by an RGB profile alone. HDR is tone-mapped to sRGB."""
    if is_hdr(picture.metadata):
        return to_srgb(picture)
    return _replace_color_space(picture, _build_rgb_profile(picture.metadata))


def to_srgb(picture: Picture) -> Picture:
    """Convert the colors to sRGB, and remove the color space metadata. HDR is tone-mapped."""
    metadata = picture.metadata
    if is_hdr(metadata):
        picture = picture.map_colors(
            lambda colors: _map_rgb(colors, lambda rgb: _tone_map(rgb, metadata))
        )
    elif profile := _build_rgb_profile(metadata):
        picture = picture.map_colors(
            lambda colors: _map_rgb(colors, lambda rgb: transform_colors(rgb, profile, None))
        )
    return _replace_color_space(picture, None)


def to_display_space(picture: Picture) -> Picture:
    """The picture as an sRGB display shows it, in which previews are drawn and scores computed."""
    return to_srgb(picture)


def from_srgb(colors: Array, metadata: Metadata) -> Array:
    """Convert sRGB `colors`, with 3 or 4 channels, to the SDR color space of `metadata`."""
    profile = None if is_hdr(metadata) else _build_rgb_profile(metadata)
    if profile is None:
        return colors
    return _map_rgb(colors, lambda rgb: transform_colors(rgb, None, profile))


def cmyk_to_srgb(inks: Array, icc: bytes | None) -> Array:
    """Convert H×W×4 integer ink coverage. Without a CMYK profile, the inks are ideal filters."""
    if icc and get_profile_space(icc) == "CMYK" and color_profiles.is_usable_profile(icc):
        return transform_colors(inks, icc, None, "cmyk")
    rgb = np.empty((*inks.shape[:2], 3), inks.dtype)
    for rows in split_row_bands(inks):
        transmittance = 1 - inks[rows] / np.float32(get_dtype_max(inks.dtype))
        rgb[rows] = to_dtype(transmittance[..., :3] * transmittance[..., 3:], inks.dtype)
    return rgb


def lab_to_srgb(lab: Array) -> Array:
    """Convert H×W×3 unsigned integers, of which a* and b* are in two's complement as in TIFF."""
    sign_bit = get_dtype_max(lab.dtype) // 2 + 1
    offset_binary = lab ^ np.array([0, sign_bit, sign_bit], lab.dtype)
    return transform_colors(offset_binary, color_profiles.build_lab_profile(), None, "lab")


def _build_rgb_profile(metadata: Metadata) -> bytes | None:
    """An RGB profile for the SDR color space of `metadata`; None for sRGB."""
    chunks = metadata.png_chunks
    if "cICP" in chunks:
        return color_profiles.build_cicp_profile(chunks["cICP"])
    if metadata.icc and get_profile_space(metadata.icc) == "GRAY":
        return color_profiles.expand_gray_profile(metadata.icc)
    if metadata.icc or "sRGB" in chunks:
        return metadata.icc
    return color_profiles.build_chromaticity_profile(chunks)


def _replace_color_space(picture: Picture, icc: bytes | None) -> Picture:
    metadata = picture.metadata
    chunks = {name: body for name, body in metadata.png_chunks.items() if name not in COLOR_CHUNKS}
    return replace(picture, metadata=replace(metadata, icc=icc, png_chunks=chunks))


def _map_rgb(colors: Array, transform: Callable[[Array], Array]) -> Array:
    """Apply `transform` to `colors` as a 1×N×3 array. Gray is expanded, and alpha is kept."""
    color_channels, alpha = split_alpha(colors)
    rgb = np.broadcast_to(color_channels, (*colors.shape[:-1], 3))
    return join_alpha(transform(rgb.reshape(1, -1, 3)).reshape(rgb.shape), alpha)


def _tone_map(rgb: Array, metadata: Metadata) -> Array:
    primaries, transfer, _, is_full_range = metadata.png_chunks["cICP"]
    matrix = color_profiles.compute_srgb_matrix(primaries)
    peak = tone_mapping.get_relative_peak(metadata)
    srgb = np.empty(rgb.shape, rgb.dtype)

    def convert_batch(batch: slice) -> None:
        signal = rgb[0, batch] / np.float32(get_dtype_max(rgb.dtype))
        if not is_full_range:
            signal = color_profiles.expand_narrow_range(signal)
        linear = np.einsum("ij,nj->ni", matrix, tone_mapping.decode_hdr_signal(signal, transfer))
        encoded = color_profiles.linear_to_srgb(tone_mapping.compress_highlights(linear, peak))
        srgb[0, batch] = to_dtype(np.minimum(encoded, 1), rgb.dtype)

    batches = parallel.split_range(rgb.shape[1], _TONE_MAPPING_BATCH_SIZE)
    parallel.map_parallel(convert_batch, batches)
    return srgb
