"""The text form of a sweep."""

from ..api.sweep_result import Sweep
from ..record import Record
from ..units import format_size
from .output import format_table

_HEADER = ("method", "K", "size", "SSIMULACRA2", "PSNR", "SSIM", "vs raw", "vs file", "textbook")


def format_sweep(sweep: Sweep) -> str:
    """A row for each result, and the suggestion over all methods."""
    header, *rows = format_table(_HEADER, map(_format_cells, sweep.records)).splitlines()
    marked_rows = (
        f"{row}  {_format_marks(record)}".rstrip()
        for row, record in zip(rows, sweep.records, strict=True)
    )
    return "\n".join([header, *marked_rows, *_describe_suggestion(sweep)])


def _format_cells(record: Record) -> list[object]:
    ratios = (record.ratio, record.file_ratio, record.textbook_ratio)
    return [
        f"{record.method} lossy {record.lossy:g}" if record.get("lossy") else record.method,
        record.k,
        format_size(record.bytes),
        f"{record.ssimulacra2:.1f}",
        f"{record.psnr:.2f}",
        f"{record.ssim:.4f}",
        *(f"{ratio:.2f}x" if ratio else "" for ratio in ratios),
    ]


def _format_marks(record: Record) -> str:
    marks = []
    if record.suggested:
        falls_short = record.get("meets_quality") is False
        marks.append("<- suggested, but falls short" if falls_short else "<- suggested")
    if record["larger_than_input"]:
        marks.append("(larger than the input)")
    return " ".join(marks)


def _describe_suggestion(sweep: Sweep) -> list[str]:
    best = sweep.best
    record = best.record
    name = f"{best.title} ({format_size(record.bytes)})"
    if sweep.quality is None:
        lines = [f"Suggested: {name}, the highest PSNR against {sweep.reference.source.name}."]
    elif record["meets_quality"]:
        lines = [f"Suggested: {name}, the smallest file that reaches quality {sweep.quality:g}."]
    else:
        lines = [
            f"Suggested: {name}, the best result. "
            f"At {record.ssimulacra2:.1f} it falls short of quality {sweep.quality:g}."
        ]
    if record["larger_than_input"]:
        size = format_size(record["input_bytes"])
        lines.append(f"It is larger than the input ({size}); try `imgcompress compress`.")
    return [*lines, f"  {best.command}"]
