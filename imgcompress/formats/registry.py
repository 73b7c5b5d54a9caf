"""The standard image formats and their capabilities."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from typing import Literal, NamedTuple, cast

from ..errors import UnreadableInputError, UsageError
from ..image.picture import Picture
from .codec import Reader
from .presets import EncoderSettings


class EncodedFile(NamedTuple):
    """The bytes of a file, and the picture that they decode to."""

    data: bytes
    picture: Picture


@dataclass(frozen=True, kw_only=True)
class FormatSpec:
    """One file format. Its modules are imported on first use.

    The module of the same name has the `encode` function, and is also the `Reader` unless
    `reader_name` names another. `magic` is a regular expression for the first bytes of a file.
    The fields from `alpha` on describe our encoder: `palette` says whether it keeps the exact
    colors of an indexed picture, `color_space` how it can describe a color space, and
    `stores_text` whether the container has fields for comments and IPTC data besides XMP.
    """

    name: str
    extensions: tuple[str, ...]
    magic: bytes
    reader_name: str | None = None
    stores_indices: bool = False
    is_rewritable: bool = False
    is_web_format: bool = False
    is_writable: bool = True
    alpha: Literal["none", "binary", "full"] = "full"
    palette: Literal["none", "optional", "required"] = "optional"
    color_space: Literal["none", "rgb_profile", "any_profile", "cicp", "chunks"] = "any_profile"
    supports_animation: bool = False
    stores_sample_range: bool = False
    stores_text: bool = True
    max_bit_depth: int = 8
    max_side: float = math.inf

    @property
    def reader(self) -> Reader:
        return cast(Reader, import_module(f".{self.reader_name or self.name}", __package__))

    @property
    def encoder(self) -> Callable[[Picture, EncoderSettings], EncodedFile]:
        return import_module(f".{self.name}", __package__).encode

    def can_store_hdr(self, picture: Picture) -> bool:
        return self.color_space == "chunks" or (
            self.color_space == "cicp" and not picture.animation
        )


FORMATS = {
    spec.name: spec
    for spec in (
        FormatSpec(
            name="png",
            extensions=("png", "apng"),
            magic=rb"\x89PNG\r\n\x1a\n",
            reader_name="png_reader",
            stores_indices=True,
            is_rewritable=True,
            is_web_format=True,
            color_space="chunks",
            supports_animation=True,
            max_bit_depth=16,
        ),
        FormatSpec(
            name="webp",
            extensions=("webp",),
            magic=rb"RIFF....WEBP",
            is_rewritable=True,
            is_web_format=True,
            color_space="rgb_profile",
            supports_animation=True,
            stores_text=False,
            max_side=16383,
        ),
        FormatSpec(
            name="gif",
            extensions=("gif",),
            magic=rb"GIF8[79]a",
            reader_name="gif_info",
            stores_indices=True,
            is_rewritable=True,
            is_web_format=True,
            alpha="binary",
            palette="required",
            color_space="none",
            supports_animation=True,
            max_side=65535,
        ),
        FormatSpec(
            name="tiff",
            extensions=("tif", "tiff"),
            magic=rb"II[*+]\0|MM\0[*+]",
            reader_name="tiff_reader",
            stores_indices=True,
            stores_sample_range=True,
            max_bit_depth=16,
        ),
        FormatSpec(
            name="jpeg",
            extensions=("jpg", "jpeg", "jpe", "jfif", "mpo"),
            magic=rb"\xff\xd8\xff",
            reader_name="jpeg_reader",
            is_rewritable=True,
            is_web_format=True,
            alpha="none",
            palette="none",
            max_side=65500,
        ),
        FormatSpec(
            name="bmp",
            extensions=("bmp",),
            magic=rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
            stores_indices=True,
            color_space="none",
        ),
        # An AVIF file also has the generic HEIF brands, so it is tested first.
        FormatSpec(
            name="avif",
            extensions=("avif",),
            magic=rb"....ftyp(....)*?avi[fs]",
            reader_name="avif_reader",
            is_rewritable=True,
            is_web_format=True,
            palette="none",
            color_space="cicp",
            supports_animation=True,
            stores_text=False,
            max_bit_depth=10,
            max_side=32768,
        ),
        FormatSpec(
            name="heif",
            extensions=("heic", "heif", "hif"),
            magic=rb"....ftyp(....)*?(he[iv][cxms]|m[is]f1)",
            is_rewritable=True,
            is_writable=False,
        ),
        FormatSpec(
            name="pnm",
            extensions=("ppm", "pgm", "pbm", "pnm"),
            magic=rb"P[1-6][\s#]",
            is_writable=False,
        ),
    )
}
WRITABLE_FORMATS = tuple(name for name, spec in FORMATS.items() if spec.is_writable)

_NAMES_BY_EXTENSION = {
    extension: name for name, spec in FORMATS.items() for extension in spec.extensions
}
READABLE_SUFFIXES = frozenset(f".{extension}" for extension in _NAMES_BY_EXTENSION)

# MP4 and QuickTime, Matroska and WebM, and AVI.
_VIDEO_MAGIC = rb"....ftyp(iso.|mp4.|avc1|M4V |qt  |3gp.)|\x1aE\xdf\xa3|RIFF....AVI "
RAW_FILE_MESSAGE = "camera RAW files are not supported; export a TIFF or JPEG from a RAW converter"
# CR2, CR3, CRW, IIQ, ORF, RW2, RAF, X3F and MRW. The TIFF reader detects DNG, NEF, ARW and others.
_RAW_MAGIC = (
    rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|.{8}IIII.waR|IIR[OS]|MMOR|IIU\0"
    rb"|FUJIFILMCCD-RAW|FOVb|\0MRM"
)
_MAGIC_LENGTH = 96


def detect_format(data: bytes) -> FormatSpec:
    """The format of a file, by its contents."""
    if not data:
        raise UnreadableInputError("the file is empty")
    if name := identify_format(data):
        return FORMATS[name]
    if re.match(_RAW_MAGIC, data, re.DOTALL):
        raise UnreadableInputError(RAW_FILE_MESSAGE)
    if re.match(_VIDEO_MAGIC, data, re.DOTALL):
        raise UnreadableInputError(
            "this is a video; pipe its frames in as the input -, with `fps` set: "
            "ffmpeg -i VIDEO -r 15 -vf scale=400:-1 -f image2pipe -c:v ppm -"
        )
    raise UnreadableInputError("not an image in a known format, or its header is corrupt")


def identify_format(header: bytes) -> str | None:
    """The name of the format whose magic bytes `header` starts with."""
    header = header[:_MAGIC_LENGTH]
    if re.match(_RAW_MAGIC, header, re.DOTALL):
        return None
    matches = (name for name, spec in FORMATS.items() if re.match(spec.magic, header, re.DOTALL))
    return next(matches, None)


def find_format_name(extension: str) -> str | None:
    """The name of the readable format for an extension such as `.JPG` or `tif`."""
    return _NAMES_BY_EXTENSION.get(extension.lower().lstrip("."))


def resolve_format_name(extension: object, allowed: Collection[str] = WRITABLE_FORMATS) -> str:
    """The format name for an extension such as `.JPG` or `tif`."""
    name = find_format_name(str(extension)) or str(extension).lower().lstrip(".")
    if name not in allowed:
        raise UsageError(f"cannot write {extension!r}; `format` is one of {', '.join(allowed)}")
    return name
