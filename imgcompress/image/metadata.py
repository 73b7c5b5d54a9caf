"""The data that accompanies a picture's pixels: its metadata, and the file it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# The PNG chunks that describe a color space, and the luminance range of HDR content.
COLOR_CHUNKS = ("cICP", "sRGB", "gAMA", "cHRM", "mDCV", "cLLI")


class MetadataBlock(NamedTuple):
    """An uninterpreted chunk or segment, which only the encoder of the same `format` writes."""

    format: str
    name: str
    body: bytes


class SampleRange(NamedTuple):
    """The file stores `offset + scale * sample` in `dtype`, for each color sample in 0..1."""

    dtype: str
    offset: float
    scale: float


@dataclass(frozen=True)
class Metadata:
    """The fields from `exif` to `blocks` are private: they can identify a person or a location.

    `png_chunks` maps the names of color space and pixel aspect chunks to their bodies.
    `exif` is a TIFF structure after the prefix `Exif\\0\\0`. `extended_xmp` is the part of the XMP
    that did not fit in one JPEG segment, and `photoshop_resources` is the container of IPTC data.
    `signature` is the ASCII text that encoders write to identify the operation and its settings;
    with None they write no signature.
    """

    icc: bytes | None = None
    png_chunks: dict[str, bytes] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    extended_xmp: bytes | None = None
    photoshop_resources: bytes | None = None
    comments: tuple[bytes, ...] = ()
    blocks: tuple[MetadataBlock, ...] = ()
    sample_range: SampleRange | None = None
    signature: str | None = ""

    @property
    def has_private_fields(self) -> bool:
        private_fields = (self.exif, self.xmp, self.extended_xmp, self.photoshop_resources)
        return any((*private_fields, self.comments, self.blocks))

    def get_blocks(self, format: str) -> list[MetadataBlock]:
        return [block for block in self.blocks if block.format == format]


@dataclass(frozen=True)
class Source:
    """The file that a picture was decoded from. All fields are unset for an in-memory image.

    `size` is the upright width and height, also if the picture was decoded at a reduced size.
    `omissions` names whatever the file holds that the picture lacks or has only in converted form.
    `signature` is the one found in the file: None without one, and empty for release 0.1.0.
    """

    name: str | None = None
    path: Path | None = None
    data: bytes | None = None
    format: str | None = None
    size: tuple[int, int] | None = None
    was_reoriented: bool = False
    omissions: tuple[str, ...] = ()
    signature: str | None = None
