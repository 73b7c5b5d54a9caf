"""The edits to metadata that are the same for every format."""

from dataclasses import replace

from ..image.metadata import Metadata
from ..image.orientation import is_transposed
from ..image.picture import Picture
from . import exif, xmp


def strip_private_metadata(picture: Picture) -> Picture:
    """Keep only the metadata that determines how the pixels are displayed, and the signature."""
    metadata = picture.metadata
    public_metadata = Metadata(
        metadata.icc,
        metadata.png_chunks,
        metadata.dpi,
        sample_range=metadata.sample_range,
        signature=metadata.signature,
    )
    return replace(picture, metadata=public_metadata)


def has_gps(metadata: Metadata) -> bool:
    """Whether the EXIF or XMP data give a geographic position."""
    # ImageMagick copies EXIF tags into PNG text chunks, with keywords such as exif:GPSLatitude.
    return (
        exif.has_gps_position(metadata.exif)
        or xmp.has_gps_position(xmp.merge_packets(metadata))
        or any(block.body.startswith(b"exif:GPSLatitude\0") for block in metadata.blocks)
    )


def reorient_metadata(metadata: Metadata, orientation: int) -> Metadata:
    """The metadata for the image after `orientation` has been applied to its pixels."""
    if is_transposed(orientation):
        chunks = dict(metadata.png_chunks)
        if density := chunks.get("pHYs"):
            chunks["pHYs"] = density[4:8] + density[:4] + density[8:]
        metadata = replace(metadata, png_chunks=chunks, dpi=metadata.dpi and metadata.dpi[::-1])
    return replace(
        metadata,
        exif=metadata.exif and exif.reorient_exif(metadata.exif, orientation),
        xmp=metadata.xmp and xmp.set_numbers(metadata.xmp, {"tiff:Orientation": 1}),
    )


def set_dimensions(metadata: Metadata, width: int, height: int) -> Metadata:
    """Update the copies of the image size in the EXIF and XMP data."""
    properties = {
        "tiff:ImageWidth": width,
        "tiff:ImageLength": height,
        "exif:PixelXDimension": width,
        "exif:PixelYDimension": height,
    }
    return replace(
        metadata,
        exif=metadata.exif and exif.set_dimensions(metadata.exif, width, height),
        xmp=metadata.xmp and xmp.set_numbers(metadata.xmp, properties),
    )
