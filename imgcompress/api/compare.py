"""The `compare` operation."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from PIL import Image

from ..errors import UsageError, annotate_errors
from ..formats.files import PathLike, check_writable, write_bytes
from ..formats.registry import FORMATS, WRITABLE_FORMATS, resolve_format_name
from ..image.picture import DEFAULT_MAX_PIXELS, Picture
from ..metrics.ratios import compute_size_fields
from ..metrics.registry import CIEDE2000, DEFAULT_METRICS, SSIMULACRA2, Scorer
from ..numeric import parallel
from ..record import Record
from ..reports.crop import Crop
from ..reports.grid import GridStyle, lay_out_grid
from ..reports.layout import VECTOR_FORMATS, Layout
from ..reports.panel import Panel, create_input_panel, format_caption
from .load import ImageLike, load_picture, to_image_list
from .result import Result


@dataclass(frozen=True, eq=False)
class Comparison:
    """One record for each image that was compared with `original`."""

    original: Picture = field(repr=False)
    ciede2000: bool = False
    max_pixels: int = DEFAULT_MAX_PIXELS
    records: list[Record] = field(default_factory=list)
    _panels: list[Panel] = field(default_factory=list, repr=False)

    def add(self, image: ImageLike) -> Record:
        """Score one more image, and return its record."""
        size: int | None
        if isinstance(image, Result):
            data, picture = image.encode()
            title = image.method if image.k is None else f"{image.method}, K = {image.k}"
            size, name, path = len(data), None, None
        else:
            picture = load_picture(image, self.max_pixels)
            source = picture.source
            title = source.path.name if source.path else f"image {len(self.records) + 1}"
            size, name, path = len(source.data or b"") or None, source.name, source.path
        record = Record(
            input=self.original.source.name,
            output=name,
            width=self.original.width,
            height=self.original.height,
            **compute_size_fields(self.original, size),
            **{metric_name: score(picture) for metric_name, score in self._scorers.items()},
        )
        # A file is decoded again for each use, so that many large ones need not stay in memory.
        image_source = path if path and path.is_file() else picture
        self._panels.append(
            Panel(
                title, format_caption(record), lambda: load_picture(image_source, self.max_pixels)
            )
        )
        self.records.append(record)
        return record

    def grid(
        self, *, columns: int | None = None, crop: Crop = True, error_maps: bool = False
    ) -> Image.Image:
        """Render the original and each image. The parameters are those of `Sweep.grid`."""
        return self._lay_out_grid(GridStyle(columns, crop, error_maps)).to_image()

    def save(
        self,
        path: PathLike,
        *,
        force: bool = False,
        columns: int | None = None,
        crop: Crop = True,
        error_maps: bool = False,
    ) -> Path:
        """Write the grid, or the interactive page if `path` ends in `.html`.

        Parameters
        ----------
        path : str or path-like
            The extension selects a raster format, SVG, PDF or HTML. A page of large images gets
            its pictures in a directory beside it, as `x_files` for `x.html`.
        force : bool
            Replace an existing file, other than an input.
        columns, crop, error_maps
            As for `grid`.

        Returns
        -------
        Path
        """
        format = resolve_output_format(path)
        style = GridStyle(columns, crop, error_maps)
        with annotate_errors(self.original.source.name):
            if format == "html":
                files = self._render_page_files(Path(path))
            else:
                files = {Path(path): self._lay_out_grid(style).encode(format)}
        inputs = [self.original.source.path, *(record.output for record in self.records)]
        for file_path in files:
            check_writable(file_path, force=force, inputs=inputs)
        for file_path, data in files.items():
            write_bytes(file_path, data, force=force, inputs=inputs)
        return Path(path)

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        metrics = [*DEFAULT_METRICS, SSIMULACRA2, *([CIEDE2000] if self.ciede2000 else [])]
        return {metric.name: metric.bind(self.original) for metric in metrics}

    def _lay_out_grid(self, style: GridStyle) -> Layout:
        original_panel = create_input_panel(self.original)
        scores = [record.ssimulacra2 for record in self.records]
        worst_panel = self._panels[scores.index(min(scores))] if scores else original_panel
        return lay_out_grid([original_panel], self._panels, style, worst_panel)

    def _render_page_files(self, path: Path) -> dict[Path, bytes]:

        from ..reports.page import Page, PageItem, create_view_file

        if not self.records:
            raise UsageError("a page requires at least one image in `others`")
        panels = [create_input_panel(self.original), *self._panels]
        items = []
        for index, (panel, record) in enumerate(
            zip(panels, [Record(), *self.records], strict=True)
        ):
            name = f"{path.stem}_files/{index}.compare.png"
            items.append(PageItem(panel, create_view_file(name, panel, "compare"), record))
        page = Page(inputs=items[:1], groups={"images": items[1:]}, initial_item=items[1])
        views = [item.view for item in items]
        contents = dict(
            zip(views, parallel.map_parallel(lambda view: view.get_data(), views), strict=True)
        )
        linked_views = [] if page.embeds_files else views
        files = {path.parent / view.name: contents[view] for view in linked_views}
        return {**files, path: page.render(contents.__getitem__)}

    def _repr_png_(self) -> bytes:
        return self._lay_out_grid(GridStyle()).encode("png")


def resolve_output_format(path: PathLike) -> str:
    """The format of a comparison's file, from the extension of `path`; PNG without one."""
    raster_formats = [name for name in WRITABLE_FORMATS if FORMATS[name].palette != "required"]
    return resolve_format_name(
        Path(path).suffix or "png", [*raster_formats, *VECTOR_FORMATS, "html"]
    )


def compare(
    original: ImageLike,
    others: ImageLike | Iterable[ImageLike],
    *,
    ciede2000: bool = False,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Comparison:
    """Score images against an original by PSNR, SSIM and SSIMULACRA2.

    Parameters
    ----------
    original : path, bytes, binary file, Pillow image, array or result
    others : image or list of images
        Each has the size of `original`.
    ciede2000 : bool
        Add the mean CIEDE2000 color difference.
    max_pixels : int
        Larger images are rejected before they are decoded.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> gray = np.full((16, 16), 100, np.uint8)
    >>> round(compare(gray, [gray + 16]).records[0].psnr, 2)
    24.05
    """
    comparison = Comparison(load_picture(original, max_pixels), ciede2000, max_pixels)
    for other in to_image_list(others):
        comparison.add(other)
    return comparison
