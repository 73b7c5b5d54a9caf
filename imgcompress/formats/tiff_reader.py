"""The `Reader` for TIFF. It decodes the one full-size page, and refuses files that have more."""

from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

from ..errors import CorruptFileError, UnreadableInputError
from ..image import color
from ..image.metadata import Metadata
from ..image.orientation import apply_orientation
from ..image.picture import Picture
from ..image.pixels import get_dtype_max, join_alpha
from ..image.samples import expand_samples, normalize_samples, unpremultiply_alpha
from ..numeric import Array, parallel
from . import ifd, tiff_tags
from .arrays import build_indexed_picture
from .codec import DecodeRequest, FileInfo
from .exif import Tag
from .tiff_checks import check_complete, check_not_raw

_COLOR_CHANNEL_COUNTS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_CONVERTED_SPACES: dict[int, str] = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "CIELAB"}
# CMYK with alpha.
_MAX_BAND_COUNT = 5
_COLOR_MAP = 320


def read_info(data: bytes) -> FileInfo:
    check_not_raw(data)
    page, other_pages = _select_page(data)
    directory = ifd.read_directory(data, page.offset)
    # Descriptive tags are in the first directory, even if that is a thumbnail's.
    first = ifd.read_directory(data)
    shared_tags = first.fields.keys() & (tiff_tags.DESCRIPTIVE_TAGS | tiff_tags.INTERPRETED_TAGS)
    fields = {tag: first.fields[tag] for tag in shared_tags} | directory.fields
    directory = ifd.Directory(directory.byte_order, fields)
    omissions = tiff_tags.list_omissions(data, directory) + _list_conversions(page)
    if any(other.is_mask for other in other_pages):
        omissions.append("a transparency mask")
    elif len(other_pages) > 1:
        omissions.append("reduced-resolution pages")
    orientation = directory.get_number(Tag.ORIENTATION)
    return FileInfo(
        size=(int(page.imagewidth), int(page.imagelength)),
        metadata=tiff_tags.read_metadata(data, directory),
        orientation=orientation if orientation in range(1, 9) else 1,
        omissions=tuple(omissions),
        signature=tiff_tags.find_signature(directory),
    )


def decode(data: bytes, request: DecodeRequest) -> Picture:
    page = _select_page(data)[0]
    if page.photometric not in _COLOR_CHANNEL_COUNTS:
        name = getattr(page.photometric, "name", page.photometric)
        raise UnreadableInputError(f"the TIFF photometric interpretation {name} is not supported")
    check_complete(page, data)
    is_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg:
        return Picture(_decode_ycbcr(data, page))
    samples = _decode_samples(page)
    channel_count = _COLOR_CHANNEL_COUNTS[page.photometric]
    colors, alpha = samples[..., :channel_count], _select_alpha(page, samples[..., channel_count:])
    if page.photometric == PHOTOMETRIC.PALETTE:
        alpha = None if alpha is None else expand_samples(alpha, (1 << page.bitspersample) - 1)
        return Picture(join_alpha(_read_palette(page)[colors[..., 0]], alpha))
    pixels, sample_range = join_alpha(colors, alpha), None
    if _is_displayable(pixels.dtype):
        pixels = expand_samples(pixels, (1 << page.bitspersample) - 1)
    elif space := _CONVERTED_SPACES.get(page.photometric):
        raise UnreadableInputError(f"{space} with {pixels.dtype} samples is not supported")
    else:
        pixels, sample_range = normalize_samples(pixels)
    if alpha is not None and page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        pixels = unpremultiply_alpha(pixels)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = get_dtype_max(pixels.dtype) - pixels[..., 0]
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        rgb = color.cmyk_to_srgb(pixels[..., :4], request.info.metadata.icc)
        pixels = join_alpha(rgb, None if alpha is None else pixels[..., 4:])
    elif page.photometric == PHOTOMETRIC.CIELAB:
        pixels[..., :3] = color.lab_to_srgb(pixels[..., :3])
    return Picture(np.ascontiguousarray(pixels), Metadata(sample_range=sample_range))


def decode_indexed(data: bytes) -> Picture | None:
    page = _select_page(data)[0]
    if (
        page.photometric != PHOTOMETRIC.PALETTE
        or page.samplesperpixel > 1
        or page.bitspersample > 8
    ):
        return None
    check_complete(page, data)
    return build_indexed_picture(_decode_samples(page)[..., 0], _read_palette(page))


def has_measurement_samples(path: str) -> bool:
    """Whether the file has float, signed or 32-bit samples. Only its directories are read."""
    with tifffile.TiffFile(path) as file:
        return not all(_is_displayable(np.dtype(page.dtype)) for page in file.pages)


def _is_displayable(dtype: np.dtype) -> bool:
    """Whether `dtype` defines black and white, so that every format can hold its values."""
    return dtype.kind in "bu" and dtype.itemsize <= 2


def _select_page(data: bytes) -> tuple[TiffPage, list[TiffPage]]:
    """The full-size page, and the thumbnails, pyramid levels and masks that accompany it."""
    file = tifffile.TiffFile(BytesIO(data))
    pages = [page.aspage() for page in file.pages]
    if not pages:
        raise CorruptFileError("the TIFF file is truncated or corrupt: it has no image directory")
    pages += [subpage.aspage() for page in pages for subpage in page.pages or ()]
    images = [page for page in pages if not page.is_mask] or pages
    page = max(images, key=lambda page: page.imagewidth * page.imagelength)
    page_count = sum(other is page or not other.is_reduced for other in images)
    if page_count > 1:
        raise UnreadableInputError(f"it has {page_count} pages, and all but one would be lost")
    # ImageJ, MetaMorph and tifffile can store a whole stack after a single directory.
    plane_count = page.imagedepth
    if page.is_imagej or page.is_stk or page.is_shaped:
        plane_count *= max(series.size for series in file.series) // page.size
    if plane_count > 1:
        raise UnreadableInputError(f"it has {plane_count} planes, and all but one would be lost")
    return page, [other for other in pages if other is not page]


def _list_conversions(page: TiffPage) -> list[str]:
    conversions = []
    if page.photometric in _CONVERTED_SPACES:
        conversions.append(_CONVERTED_SPACES[page.photometric])
    if page.sampleformat == SAMPLEFORMAT.IEEEFP:
        conversions.append("float samples")
    elif page.sampleformat == SAMPLEFORMAT.INT:
        conversions.append("signed samples")
    elif np.max(page.bitspersample) > 16:
        conversions.append(f"{page.bitspersample}-bit samples")
    elif page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample > 8:
        conversions.append(f"{page.bitspersample}-bit palette indices")
    return conversions


def _decode_samples(page: TiffPage) -> Array:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise UnreadableInputError(f"the TIFF compression {name} is not supported")
    if page.sampleformat > SAMPLEFORMAT.VOID:
        raise UnreadableInputError("complex samples are not supported")
    if page.samplesperpixel > _MAX_BAND_COUNT:
        raise UnreadableInputError(_describe_extra_bands(page))
    plane_count, _, height, width, _ = page.shaped
    planes = page.asarray(maxworkers=parallel.get_thread_count())
    planes = planes.reshape(plane_count, height, width, -1)
    samples = np.moveaxis(planes, 0, -1).reshape(height, width, -1)
    return samples.astype(np.uint8) if samples.dtype == bool else samples


def _select_alpha(page: TiffPage, extra_samples: Array) -> Array | None:
    """The alpha channel. Other bands are refused, unless they are constant padding."""
    if page.extrasamples:
        has_alpha = page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
    else:  # Some writers omit the ExtraSamples tag of RGBA.
        has_alpha = page.photometric == PHOTOMETRIC.RGB
    has_alpha = has_alpha and extra_samples.size > 0
    bands = extra_samples[..., int(has_alpha) :]
    if bands.size and not any((bands == value).all() for value in (0, get_dtype_max(bands.dtype))):
        raise UnreadableInputError(_describe_extra_bands(page))
    return extra_samples[..., :1] if has_alpha else None


def _describe_extra_bands(page: TiffPage) -> str:
    color_count = _COLOR_CHANNEL_COUNTS[page.photometric]
    return (
        f"it has {page.samplesperpixel} bands, and those after band {color_count} are neither "
        "color nor alpha and would be lost"
    )


def _read_palette(page: TiffPage) -> Array:
    colormap = np.transpose(page.tags.valueof(_COLOR_MAP))
    # The entries should have 16 bits, but some writers store 8-bit values.
    return (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)


def _decode_ycbcr(data: bytes, page: TiffPage) -> Array:
    """tifffile neither converts YCbCr to RGB nor upsamples its chroma, so libtiff decodes it."""
    if page.samplesperpixel != 3 or not isinstance(page.index, int):
        raise UnreadableInputError(_describe_extra_bands(page))
    rgb = imagecodecs.tiff_decode(data, page.index, asrgb=True)[..., :3]
    # libtiff applies the mirroring of the orientation, but not the transposition. Undo that.
    mirroring = (int(page.tags.valueof(Tag.ORIENTATION, 1)) - 1) % 4 + 1
    return np.ascontiguousarray(apply_orientation(rgb, mirroring))
