"""The interactive before/after page: one HTML file that works offline."""

import base64
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from ..formats.metadata import strip_private_metadata
from ..formats.presets import FAST_SETTINGS, EncoderSettings
from ..formats.write import encode_picture
from ..image import color
from ..image.picture import Picture
from ..metrics.registry import CIEDE2000, PSNR, SSIM, SSIMULACRA2
from ..numeric import parallel
from ..record import Record
from ..units import format_size
from .panel import Panel
from .series import Series, Spectrum

# The formats that browsers display, and in which our files have exactly the result's pixels.
VIEWABLE_FORMATS = ("png", "webp", "gif")

# Up to this total over all pictures, the page embeds its files: about 20 MB for photos. Above it,
# the page embeds previews, and loads the files from its own directory.
_MAX_EMBEDDED_PIXELS = 16_000_000
_MAX_PREVIEW_PIXELS = 1_000_000
_MAX_PREVIEW_SIDE = 4096
_PREVIEW_SETTINGS = EncoderSettings(FAST_SETTINGS.preset, quality=85, subsample_chroma=True)
# DEFLATE level 1 is 2.5 times as fast as level 4 on a photo, for 4% more bytes.
_VIEW_SETTINGS = EncoderSettings(replace(FAST_SETTINGS.preset, deflate_levels=((math.inf, 1),)))

_METRICS = (SSIMULACRA2, PSNR, SSIM, CIEDE2000)
# The page gets no other field, since `input` and `output` can be absolute paths.
_RECORD_FIELDS = {"bytes", "file_ratio", "suggested", "meets_quality", "singular_value", "energy"}
_RECORD_FIELDS |= {"k", *(metric.name for metric in _METRICS)}


class OutputFile(NamedTuple):
    """A file whose `name` is a POSIX path relative to the page."""

    name: str
    get_data: Callable[[], bytes]


@dataclass(frozen=True)
class PageItem:
    """A picture of the page.

    `view` has its exact pixels in a viewable format, and `downloads` are offered to the reader.
    """

    panel: Panel
    view: OutputFile
    record: Record = field(default_factory=Record)
    downloads: Sequence[OutputFile] = ()
    command: str | None = None
    palette: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Page:
    """`inputs` is the original, then the reference if there is one. `groups` are the methods.

    `quality` is the threshold that the suggestions had to reach, if one applied.
    """

    inputs: Sequence[PageItem]
    groups: dict[str, list[PageItem]]
    initial_item: PageItem
    quality: float | None = None
    codecs: Sequence[Series] = ()
    spectrum: Spectrum | None = None

    @cached_property
    def items(self) -> list[PageItem]:
        return [*self.inputs, *(item for group in self.groups.values() for item in group)]

    @property
    def original(self) -> Picture:
        return self.inputs[0].panel.load_picture()

    @property
    def embeds_files(self) -> bool:
        return self.original.pixel_count * len(self.items) <= _MAX_EMBEDDED_PIXELS

    def render(self, read_file: Callable[[OutputFile], bytes]) -> bytes:
        """The HTML. `read_file` lets the caller supply the files that it has already encoded."""
        from jinja2 import Environment, PackageLoader

        serialized_items = iter(
            parallel.map_parallel(lambda item: self._serialize_item(item, read_file), self.items)
        )
        source_data = self.original.source.data
        report = {
            "width": self.original.width,
            "height": self.original.height,
            "isAnimated": self.original.animation is not None,
            "inputBytes": source_data and len(source_data),
            "quality": self.quality,
            "metrics": [
                {"name": m.name, "label": m.label, "unit": m.unit, "digits": m.decimal_count}
                for m in _METRICS
                if m.name in self.initial_item.record
            ],
            "inputs": [next(serialized_items) for _ in self.inputs],
            "groups": [
                {"name": name, "items": [next(serialized_items) for _ in group]}
                for name, group in self.groups.items()
            ],
            "codecs": [
                {"name": codec.name, "items": list(map(_serialize_record, codec.records))}
                for codec in self.codecs
            ],
            "spectrum": self.spectrum
            and {
                "values": _round_all(self.spectrum.values),
                "energy": _round_all(self.spectrum.energy),
            },
        }
        templates = Environment(loader=PackageLoader(__package__), autoescape=True)
        html = templates.get_template("page.html").render(
            report=report, inputs=[item.panel for item in self.inputs], original=self.original
        )
        return html.encode(errors="replace")

    def _serialize_item(
        self, item: PageItem, read_file: Callable[[OutputFile], bytes]
    ) -> dict[str, Any]:
        files = {}
        for file in {file.name: file for file in (item.view, *item.downloads)}.values():
            path = PurePosixPath(file.name)
            data = read_file(file)
            if self.embeds_files:
                url = _to_data_url(data, path.suffix[1:])
            else:
                url = quote(file.name, errors="surrogateescape")
            files[file.name] = {"name": path.name, "url": url, "size": format_size(len(data))}
        return {
            **_serialize_record(item.record),
            "title": item.panel.title,
            "isInitial": item is self.initial_item,
            "files": files,
            "view": item.view.name,
            "downloads": [file.name for file in item.downloads],
            "preview": None if self.embeds_files else self._encode_preview(item.panel),
            "command": item.command,
            "palette": item.palette,
        }

    def _encode_preview(self, panel: Panel) -> str:
        image = panel.load_image()
        pixel_count = min(_MAX_PREVIEW_PIXELS, 2 * _MAX_EMBEDDED_PIXELS / len(self.items))
        scale = math.sqrt(pixel_count / (image.width * image.height))
        scale = min(scale, _MAX_PREVIEW_SIDE / max(image.size), 1)
        size = math.ceil(image.width * scale), math.ceil(image.height * scale)
        preview = Picture(np.asarray(image.resize(size, reducing_gap=1)))
        format = "webp" if image.mode == "RGBA" else "jpeg"
        return _to_data_url(encode_picture(preview, format, _PREVIEW_SETTINGS).data, format)


def create_view_file(name: str, panel: Panel, signature: str) -> OutputFile:
    """The exact pixels of `panel` as a PNG without camera data, which is encoded on demand."""

    def encode_view() -> bytes:
        picture = strip_private_metadata(panel.load_picture())
        if color.is_hdr(picture.metadata):
            # A browser's tone mapping would differ from that of the palettes and the scores.
            picture = color.to_display_space(picture)
        picture = replace(picture, metadata=replace(picture.metadata, signature=signature))
        return encode_picture(picture, "png", _VIEW_SETTINGS).data

    return OutputFile(name, encode_view)


def _serialize_record(record: Record) -> dict[str, Any]:
    fields = {key: value for key, value in record.to_json_dict().items() if key in _RECORD_FIELDS}
    return {**fields, "size": format_size(record.bytes) if record.get("bytes") else None}


def _round_all(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def _to_data_url(data: bytes, format: str) -> str:
    media_type = "application/octet-stream" if format == "svdz" else f"image/{format}"
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
