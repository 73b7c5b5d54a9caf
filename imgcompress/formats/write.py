"""Conversion of a picture to what a format can represent, and dispatch to its encoder."""

from dataclasses import replace

import numpy as np

from ..errors import ImgcompressError
from ..image import color
from ..image.color_profiles import build_adobe_rgb_profile, get_profile_space
from ..image.frame_difference import iterate_patches
from ..image.picture import Picture
from ..image.pixels import get_dtype_max, join_alpha, split_alpha, to_dtype, to_rgba
from ..numeric import Array
from . import exif
from .metadata import reorient_metadata, set_dimensions
from .presets import DEFAULT_SETTINGS, EncoderSettings
from .registry import FORMATS, EncodedFile, FormatSpec
from .text_fields import move_text_to_xmp


def encode_picture(
    picture: Picture, format: str, settings: EncoderSettings = DEFAULT_SETTINGS
) -> EncodedFile:
    """Encode `picture`, or raise an error that names a format which can represent it."""
    return FORMATS[format].encoder(prepare_picture(picture, format), settings)


def prepare_picture(picture: Picture, format: str) -> Picture:
    """Check that `format` can represent `picture`, and convert it to its encoder's input."""
    spec = FORMATS[format]
    check_capabilities(picture, spec)
    # The color space comes first, so that tone mapping has the full bit depth.
    picture = _convert_samples(_convert_color_space(picture, spec), spec)
    metadata = set_dimensions(picture.metadata, picture.width, picture.height)
    return replace(picture, metadata=metadata if spec.stores_text else move_text_to_xmp(metadata))


def rewrite_metadata(picture: Picture) -> bytes | None:
    """The source file with its coded image unchanged, and the private metadata of `picture`.

    The file keeps its color space, resolution and orientation, and gets the signature of
    `picture`. Whatever `source.omissions` lists besides the coded image is removed, since it can
    contain metadata of its own. The result is None if the file cannot be rewritten.
    """
    source, metadata = picture.source, picture.metadata
    spec = FORMATS.get(source.format or "")
    if source.data is None or spec is None or not spec.is_rewritable:
        return None
    info = spec.reader.read_info(source.data)
    stored = info.metadata
    upright = reorient_metadata(stored, info.orientation)
    icc = stored.icc
    if (
        not metadata.exif
        and exif.declares_adobe_rgb(stored.exif)
        and icc == build_adobe_rgb_profile()
    ):
        # The file has no profile of its own, and the declaration is smaller than one.
        icc, metadata = None, replace(metadata, exif=exif.build_adobe_rgb_declaration())
    if metadata.exif == upright.exif:
        exif_data = stored.exif
    else:
        exif_data = exif.set_orientation(metadata.exif, exif.read_orientation(stored.exif))
    metadata = replace(
        metadata,
        icc=icc,
        png_chunks=stored.png_chunks,
        dpi=stored.dpi,
        exif=exif_data,
        xmp=stored.xmp if metadata.xmp == upright.xmp else metadata.xmp,
    )
    return spec.reader.rewrite_metadata(source.data, metadata)


def _convert_color_space(picture: Picture, spec: FormatSpec) -> Picture:
    metadata = picture.metadata
    if spec.color_space == "none":
        return color.to_srgb(picture)
    is_gray = picture.palette is None and picture.samples.shape[2] < 3
    if get_profile_space(metadata.icc) == "GRAY":
        if is_gray and spec.color_space != "rgb_profile" and not color.is_hdr(metadata):
            return picture
    elif spec.color_space == "chunks":
        return picture
    # AVIF is written in full range, so its CICP codes cannot describe narrow-range samples.
    is_full_range_cicp = metadata.png_chunks.get("cICP", b"").endswith(b"\x01")
    if is_full_range_cicp and spec.can_store_hdr(picture):
        return picture
    picture = color.with_rgb_profile(picture)
    return picture.map_colors(_expand_gray) if picture.metadata.icc and is_gray else picture


def _convert_samples(picture: Picture, spec: FormatSpec) -> Picture:
    if spec.alpha == "none" and picture.colors.shape[-1] % 2 == 0:
        picture = picture.map_colors(lambda colors: split_alpha(colors)[0])
    if picture.metadata.sample_range:
        if spec.stores_sample_range and picture.palette is None:
            return picture
        picture = replace(picture, metadata=replace(picture.metadata, sample_range=None))
    is_high_bit_depth = spec.max_bit_depth > 8 and picture.colors.dtype != np.uint8
    dtype = np.uint16 if is_high_bit_depth else np.uint8
    if picture.colors.dtype != dtype:
        picture = picture.map_colors(lambda colors: to_dtype(colors, dtype))
    if is_high_bit_depth and picture.palette is not None:  # Stored palettes have 8 bits.
        picture = picture.map_frames(
            lambda frame: replace(frame, samples=frame.pixels, palette=None)
        )
    return picture


def _expand_gray(pixels: Array) -> Array:
    return join_alpha(to_rgba(pixels)[..., :3], split_alpha(pixels)[1])


def check_capabilities(picture: Picture, spec: FormatSpec) -> None:
    name = spec.name.upper()
    if not spec.supports_animation:
        picture.check_single_frame(name)
    if max(picture.width, picture.height) > spec.max_side:
        raise ImgcompressError(f"{name} holds at most {spec.max_side} pixels a side; use PNG")
    if spec.alpha == "none" and picture.has_transparency:
        raise ImgcompressError(f"{name} cannot hold transparency; use PNG or WebP")
    if spec.palette == "none" and picture.palette is not None:
        raise ImgcompressError(f"{name} cannot keep a palette's exact colors; use PNG, WebP or GIF")
    # The frames of an animation can have palettes of their own, which the encoder checks.
    if spec.palette == "required" and picture.palette is None and not picture.animation:
        raise ImgcompressError(f"{name} holds only a palette's colors; use PNG, or quantize first")
    if spec.alpha == "binary" and _has_partial_transparency(picture):
        raise ImgcompressError(
            f"{name} cannot hold partial transparency; set `alpha_threshold`, or use PNG or WebP"
        )


def _has_partial_transparency(picture: Picture) -> bool:
    if picture.colors.shape[-1] % 2:
        return False
    if picture.animation:
        alphas = (patch.pixels[..., 3] for patch in iterate_patches(picture))
        return any(((alpha > 0) & (alpha < 255)).any() for alpha in alphas)
    alpha = picture.colors[..., -1]
    return bool(((alpha > 0) & (alpha < get_dtype_max(alpha.dtype))).any())
