"""The text form of a record."""

import math

from ..metrics.registry import METRICS, SSIMULACRA2
from ..record import Record
from ..units import format_count, format_size

_NO_NOISE_MESSAGE = "no noise found, image unchanged (--sigma sets the level)"


def format_record(record: Record) -> str:
    if "unchanged" in record:
        return _format_compress_record(record)
    preview = f" and {record.preview}" if "preview" in record else ""
    paths = f"{record.input} -> {record.output}{preview}"
    if _detected_no_noise(record) and "noise_removed" in record:
        return f"{paths}: {_NO_NOISE_MESSAGE}, {format_size(record.bytes)}"
    line = f"{paths}: {', '.join([*_describe_settings(record), format_metrics(record)])}"
    if record.method != "svd" and (record.file_ratio or 1) < 1:
        line += "; for a smaller file, use imgcompress compress"
        if record.method == "denoise":
            line += " --denoise"
    return line


def _format_compress_record(record: Record) -> str:
    paths = record.input if record.output == record.input else f"{record.input} -> {record.output}"
    if record.unchanged:
        details = ["image unchanged"]
    else:
        details = [
            record.format.upper(),
            f"{record.width}x{record.height}",
            *_describe_settings(record),
        ]
        if record.method == "lossless":
            details.append("lossless")
        elif "ssimulacra2" in record:
            details.append(SSIMULACRA2.format_score(record.ssimulacra2))
        if (record.file_ratio or 1) < 1:
            details.append("larger than the input; lower --quality, or keep its size and format")
    return f"{_format_size_change(record):<28} {paths}: {', '.join(details)}"


def format_skip(record: Record) -> str:
    reason = _NO_NOISE_MESSAGE if _detected_no_noise(record) else record.skipped
    return f"{record.input}: skipped, {reason}"


def format_pending_replacement(record: Record) -> str:
    detail = record.skipped if "skipped" in record else _format_size_change(record)
    return f"{record.input}: would be replaced, {detail}"


def _format_size_change(record: Record) -> str:
    if not record.input_bytes:
        return format_size(record.bytes)
    change = record.bytes / record.input_bytes - 1
    return f"{format_size(record.input_bytes)} -> {format_size(record.bytes)} ({change:+.0%})"


def format_metrics(record: Record) -> str:
    """The size, the ratios and the scores."""
    parts = [format_size(record.bytes), f"{record.ratio:.1f}x vs raw"]
    if record.file_ratio and record.input_bytes:
        parts.append(f"{record.file_ratio:.2f}x vs file")
        if record.file_ratio < 1:
            parts[-1] += f" (larger than the input's {format_size(record.input_bytes)})"
    return ", ".join([*parts, *_describe_scores(record)])


def _format_level(level: float) -> str:
    return f"{level:.1f}" if level >= 1 else f"{level:.2g}"


def _detected_no_noise(record: Record) -> bool:
    return record.get("sigma") == 0 and not record.k


def _describe_scores(record: Record) -> list[str]:
    if "noise_removed" in record:
        # The scores compare with the noisy input, so a good result would read as a poor one.
        return []
    if record.get("psnr") == math.inf:
        return ["identical"]
    return [metric.format_score(record[metric.name]) for metric in METRICS if metric.name in record]


def _describe_settings(record: Record) -> list[str]:
    parts = []
    if record.get("layout") == "patches":
        parts.append("patches")
    elif record.k and record.method == "kmeans":
        parts.append(format_count(record.k, "color"))
    elif record.k and record.method != "lossless":
        is_full_rank = "layout" in record and record.k == min(record.width, record.height)
        parts.append(f"rank {record.k} (full)" if is_full_rank else f"rank {record.k}")
    if record.get("lossy"):
        parts.append(f"lossy {record.lossy:.0f}")
    if _detected_no_noise(record):
        parts.append(_NO_NOISE_MESSAGE)
    elif "sigma" in record:
        parts.append(f"sigma {_format_level(record.sigma)}")
        if "noise_removed" in record:
            parts.append(f"noise removed {_format_level(record.noise_removed)} RMS")
    return parts
