"""ICC profiles, and their construction from CICP codes (ITU-T H.273) and PNG color chunks."""

import struct
from collections.abc import Mapping, Sequence
from io import BytesIO

import imagecodecs
import numpy as np

from ..errors import CorruptFileError
from ..numeric import Array
from .tone_mapping import HLG_TRANSFER, PQ_TRANSFER

HDR_TRANSFERS = (PQ_TRANSFER, HLG_TRANSFER)

# Chromaticities (x, y) of white, red, green and blue.
_D65 = (0.3127, 0.3290)
_SRGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_ADOBE_RGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
_ADOBE_RGB_GAMMA = 563 / 256
# By CICP code. Other codes are displayed as sRGB.
_PRIMARIES = {
    4: (0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
_PNG_FIXED_POINT_ONE = 100_000
_RAMP = np.linspace(0, 1, 256)


def get_profile_space(icc: bytes | None) -> str | None:
    """RGB, GRAY or CMYK, from the profile's header."""
    return icc[16:20].decode("latin-1").strip() if icc else None


def is_usable_profile(icc: bytes) -> bool:
    """Whether a color management module can open the profile. Viewers ignore it otherwise."""
    from PIL import ImageCms

    try:
        ImageCms.ImageCmsProfile(BytesIO(icc))
    except OSError:
        return False
    return True


def find_cicp_tag(icc: bytes) -> bytes | None:
    """The four CICP codes that a version 4.4 profile can hold."""
    return icc.partition(b"cicp\0\0\0\0")[2][:4] or None


def build_cicp_chunks(primaries: int, transfer: int) -> dict[str, bytes]:
    """The PNG form of CICP codes; empty if they are displayed as sRGB."""
    if primaries in _PRIMARIES or transfer in (*_GAMMAS, *HDR_TRANSFERS):
        return {"cICP": bytes([primaries, transfer, 0, 1])}
    return {}


def build_cicp_profile(cicp: bytes) -> bytes | None:
    """The profile for the body of an SDR cICP chunk; None for sRGB."""
    primaries, transfer, _, is_full_range = cicp
    if is_full_range and not build_cicp_chunks(primaries, transfer):
        return None
    signal = _RAMP if is_full_range else expand_narrow_range(_RAMP)
    curve = signal ** _GAMMAS[transfer] if transfer in _GAMMAS else srgb_to_linear(signal)
    return _build_profile(_PRIMARIES.get(primaries, _SRGB_PRIMARIES), curve)


def build_chromaticity_profile(chunks: Mapping[str, bytes]) -> bytes | None:
    """The profile for the gAMA and cHRM chunks among `chunks`; None for sRGB."""
    gamma = int.from_bytes(chunks.get("gAMA", b"")) / _PNG_FIXED_POINT_ONE
    # Writers use a gamma of 1/2.2 to mean sRGB, and browsers interpret it so.
    has_srgb_curve = gamma == 0 or abs(gamma - 1 / 2.2) < 0.01
    primaries: Sequence[float] = _SRGB_PRIMARIES
    if "cHRM" in chunks and all(values := struct.unpack(">8I", chunks["cHRM"])):
        primaries = [value / _PNG_FIXED_POINT_ONE for value in values]
    if has_srgb_curve and np.allclose(primaries, _SRGB_PRIMARIES, atol=0.001):
        return None
    curve = srgb_to_linear(_RAMP) if has_srgb_curve else _RAMP ** (1 / gamma)
    return _build_profile(primaries, curve)


def build_adobe_rgb_profile() -> bytes:
    return _build_profile(_ADOBE_RGB_PRIMARIES, _ADOBE_RGB_GAMMA)


def build_lab_profile() -> bytes:
    return imagecodecs.cms_profile("lab4")


def expand_gray_profile(icc: bytes) -> bytes:
    """An RGB profile with the tone curve of a gray one."""
    ramp = np.rint(_RAMP * 65535).astype(np.uint16)[None]
    srgb_ramp = transform_colors(ramp, icc, None, "gray")[0, :, 1] / 65535
    return _build_profile(_SRGB_PRIMARIES, srgb_to_linear(srgb_ramp))


def transform_colors(
    colors: Array, source: bytes | None, destination: bytes | None, source_space: str = "rgb"
) -> Array:
    """Convert H×W×C `colors` from one profile to an RGB one. None stands for sRGB."""
    srgb = imagecodecs.cms_profile("srgb")
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(colors),
            source or srgb,
            destination or srgb,
            colorspace=source_space,
            outcolorspace="rgb",
        )
    except imagecodecs.CmsError as error:
        raise CorruptFileError("the ICC profile is invalid") from error


def compute_srgb_matrix(primaries: int) -> Array:
    """The matrix from linear RGB in the CICP `primaries` to linear sRGB. White maps to white."""
    source = _compute_xyz_matrix((*_D65, *_PRIMARIES.get(primaries, _SRGB_PRIMARIES)[2:]))
    return np.linalg.solve(_compute_xyz_matrix(_SRGB_PRIMARIES), source).astype(np.float32)


def expand_narrow_range(signal: Array) -> Array:
    return np.clip((signal * 255 - 16) / 219, 0, 1)


def srgb_to_linear(values: Array) -> Array:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: Array) -> Array:
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)


def _compute_xyz_matrix(primaries: Sequence[float]) -> Array:
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y]) / y
    return xyz[:, 1:] * np.linalg.solve(xyz[:, 1:], xyz[:, 0])


def _build_profile(primaries: Sequence[float], curve: Array | float) -> bytes:
    """`curve` is a gamma, or the linear values of an evenly spaced signal."""
    xyy = [value for index in (0, 2, 4, 6) for value in (*primaries[index : index + 2], 1.0)]
    is_gamma = isinstance(curve, float)
    try:
        profile = imagecodecs.cms_profile(
            "rgb",
            whitepoint=xyy[:3],
            primaries=xyy[3:],
            gamma=float(curve) if is_gamma else None,
            transferfunction=None if is_gamma else np.rint(curve * 65535).astype(np.uint16),
        )
    except imagecodecs.CmsError as error:
        raise CorruptFileError(f"the chromaticities {tuple(primaries)} are invalid") from error
    # A fixed creation date makes the bytes reproducible.
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]
