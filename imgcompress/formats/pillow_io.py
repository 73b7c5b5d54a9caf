"""The use of Pillow as an encoder, and the metadata of its images."""

from io import BytesIO
from typing import Any

from PIL import Image

from ..errors import ImgcompressError
from ..image.color_profiles import build_adobe_rgb_profile
from ..image.metadata import Metadata
from ..image.picture import Picture
from . import exif, tiff_tags
from .codec import FileInfo


def save_with_pillow(picture: Picture, format: str, **options: Any) -> bytes:
    """Encode the pixels of `picture`. Metadata is written only if it is among `options`."""
    return save_image(picture.to_pil(), format, **options)


def save_image(image: Image.Image, format: str, **options: Any) -> bytes:
    file = BytesIO()
    try:
        image.save(file, format, **options)
    except (ValueError, OSError, RuntimeError) as error:
        raise ImgcompressError(f"{format} cannot hold this picture ({error}); use PNG") from error
    return file.getvalue()


def read_pillow_info(image: Image.Image) -> FileInfo:
    """The metadata of a loaded image. Pillow has applied the orientation of a TIFF already."""
    fields = {name: value for name, value in image.info.items() if isinstance(value, bytes)}
    exif_data = exif.normalize_exif(
        _serialize_tiff_tags(image) if image.format == "TIFF" else fields.get("exif")
    )
    icc = fields.get("icc_profile")
    if not icc and exif.declares_adobe_rgb(exif_data):
        icc = build_adobe_rgb_profile()
    x_dpi, y_dpi = map(float, image.info.get("dpi", (0, 0)))
    metadata = Metadata(
        icc=icc,
        # Pillow reports 1 for a TIFF that has no resolution.
        dpi=(x_dpi, y_dpi) if x_dpi > 1 and y_dpi > 1 else None,
        exif=exif_data,
        xmp=fields.get("xmp"),
        comments=(fields["comment"],) if "comment" in fields else (),
    )
    return FileInfo(
        size=image.size, metadata=metadata, orientation=exif.read_orientation(exif_data)
    )


def _serialize_tiff_tags(image: Image.Image) -> bytes | None:
    tags = image.getexif()
    descriptive_tags = Image.Exif()
    for tag in tags.keys() & tiff_tags.DESCRIPTIVE_TAGS - {exif.Tag.ORIENTATION}:
        is_pointer = tag in (exif.Tag.EXIF_IFD, exif.Tag.GPS_IFD)
        descriptive_tags[tag] = dict(tags.get_ifd(tag)) if is_pointer else tags[tag]
    descriptive_tags.get(exif.Tag.EXIF_IFD, {}).pop(exif.Tag.INTEROPERABILITY_IFD, None)
    return descriptive_tags.tobytes() if descriptive_tags else None
