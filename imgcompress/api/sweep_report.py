"""The files that `Sweep.save` writes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import annotate_errors
from ..formats.csv_writer import to_csv
from ..formats.files import PathLike, read_bytes
from ..formats.palette_files import to_hex
from ..formats.registry import FORMATS
from ..formats.write import encode_picture
from ..image.pixels import to_dtype, to_rgba
from ..numeric import parallel
from ..progress import report_progress, track_progress
from ..record import Record
from ..reports.grid import GridStyle
from ..reports.layout import VECTOR_FORMATS
from ..reports.page import VIEWABLE_FORMATS, OutputFile, Page, PageItem, create_view_file
from ..reports.series import Spectrum
from ..validation import check_choice
from .sweep_directory import METRICS_CSV, METRICS_JSON, PAGE_NAME, SweepDirectory
from .sweep_options import SIGNATURE
from .sweep_point import SweepPoint

if TYPE_CHECKING:
    from .sweep_result import Sweep


# These follow the columns of release 0.1.0, which scripts may address by index.
_TRAILING_COLUMNS = {
    "ssimulacra2",
    "meets_quality",
    "larger_than_input",
    "singular_value",
    "energy",
}


@dataclass(frozen=True)
class ReportOptions:
    """The fields are the parameters of `Sweep.save`."""

    style: GridStyle
    figure_format: str = "png"
    animate: bool = False
    force: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        check_choice("figure_format", self.figure_format, ("png", *VECTOR_FORMATS))


def write_report(sweep: Sweep, path: PathLike, options: ReportOptions) -> Path:
    source = sweep.original.source
    inputs = [source.path, sweep.reference.source.path]
    directory = SweepDirectory(path, inputs, force=options.force, resume=options.resume)
    stem = source.path.stem if source.path else "image"
    items = {point: _create_page_item(sweep, point, stem) for point in sweep}
    page = _create_page(sweep, items, stem)
    pictures = {file.name: file for item in items.values() for file in item.downloads}
    if not page.embeds_files:
        pictures |= {item.view.name: item.view for item in page.items}

    def read_picture_file(file: OutputFile) -> bytes:
        return read_bytes(directory.path / file.name) if file.name in pictures else file.get_data()

    with annotate_errors(source.name):
        # Rendering comes first, so that an invalid `crop` leaves the directory unchanged.
        report_progress("figures")
        figures = parallel.map_parallel(_render_now, _list_figures(sweep, options))
        # The next sweep reads the list of results, even if this one is interrupted after it.
        files = [
            OutputFile(METRICS_JSON, partial(_format_metrics_json, sweep.records)),
            OutputFile(METRICS_CSV, partial(_format_metrics_csv, sweep.records)),
            *figures,
            *pictures.values(),
        ]
        directory.check_files(files)
        directory.remove_previous_sweep(pictures)
        for point, item in items.items():
            point.record["output"] = str(directory.path / item.downloads[0].name)
        for file in track_progress(parallel.imap_parallel(_render_now, files), len(files), "write"):
            directory.write(file.name, file.get_data())
        # The page comes last, so a directory that has it is complete.
        report_progress("page")
        directory.write(PAGE_NAME, page.render(read_picture_file))
    return directory.path


def _create_page(sweep: Sweep, items: dict[SweepPoint, PageItem], stem: str) -> Page:
    return Page(
        inputs=[
            PageItem(panel, create_view_file(f"{stem}.{role}.png", panel, SIGNATURE))
            for panel, role in zip(sweep.input_panels, ("original", "reference"), strict=False)
        ],
        groups={name: [items[point] for point in points] for name, points in sweep.series.items()},
        initial_item=items[sweep.best],
        quality=sweep.quality,
        codecs=sweep.codec_curves,
        spectrum=sweep.spectrum,
    )


def _create_page_item(sweep: Sweep, point: SweepPoint, stem: str) -> PageItem:
    panel = point.create_panel()
    stem = f"{stem}.{point.tag}"
    files = {point.format: OutputFile(f"{stem}.{point.format}", lambda: point.data)}
    if (format := sweep.options.format) in FORMATS.keys() - files.keys():
        files[format] = OutputFile(f"{stem}.{format}", partial(_encode_copy, point, format))
    if files.keys().isdisjoint(VIEWABLE_FORMATS):
        files["png"] = create_view_file(f"{stem}.png", panel, SIGNATURE)
    view = next(file for format, file in files.items() if format in VIEWABLE_FORMATS)
    palette = []
    if point.palette is not None:
        palette = list(map(to_hex, to_rgba(to_dtype(point.palette, np.uint8))))
    return PageItem(panel, view, point.record, list(files.values()), point.command, palette)


def _encode_copy(point: SweepPoint, format: str) -> bytes:
    picture = point.picture
    picture = replace(picture, metadata=replace(picture.metadata, signature=SIGNATURE))
    return encode_picture(picture, format, point.options.encoder_settings).data


def _list_figures(sweep: Sweep, options: ReportOptions) -> list[OutputFile]:
    from ..reports.plots import encode_figure

    format = options.figure_format
    renderers: dict[str, Callable[[], bytes]] = {
        f"grid.{format}": lambda: sweep.lay_out_grid(options.style).encode(format),
        f"curves.{format}": lambda: encode_figure(sweep.plot(), format),
    }
    if sweep.spectrum:
        renderers[f"spectrum.{format}"] = lambda: encode_figure(sweep.plot_spectrum(), format)
        renderers["spectrum.csv"] = partial(_format_spectrum_csv, sweep.spectrum)
    if options.animate:
        for method in sweep.suggested:
            renderers[f"{method}.gif"] = partial(_encode_animation, sweep, method)
    return [OutputFile(name, render) for name, render in renderers.items()]


def _render_now(file: OutputFile) -> OutputFile:
    data = file.get_data()
    return OutputFile(file.name, lambda: data)


def _encode_animation(sweep: Sweep, method: str) -> bytes:
    return sweep.animate(method).to_bytes()


def _format_metrics_json(records: list[Record]) -> bytes:
    return json.dumps([record.to_json_dict() for record in records], indent=1).encode()


def _format_metrics_csv(records: list[Record]) -> bytes:
    names = list(dict.fromkeys(name for record in records for name in record))
    names.sort(key=_TRAILING_COLUMNS.__contains__)
    return to_csv(names, (map(record.get, names) for record in records))


def _format_spectrum_csv(spectrum: Spectrum) -> bytes:
    columns = zip(spectrum.values.tolist(), spectrum.energy.tolist(), strict=True)
    rows = ((rank, *values) for rank, values in enumerate(columns, 1))
    return to_csv(["k", "singular_value", "energy"], rows)
