"""Whole commands."""

import numpy as np

from .corpus import read_pixels
from .measure import (
    Row,
    format_duration,
    make_size_ratio_row,
    make_speedup_row,
    make_time_ratio_row,
    run_command,
    run_imgcompress,
)

_COMMANDS = ("compress", "quantize", "quantize --dither 1", "svd", "denoise")


def run_suite(corpus):
    large = corpus.save_image(read_pixels(corpus.large_photo), "large.png")
    usage, peer, ratios = _run_both_quantizers([large], corpus.scratch_directory / "large")
    yield make_speedup_row("time, `quantize`, 12 MP PNG", usage.seconds, peer.seconds, "pngquant")
    yield Row("peak memory, the same", f"{usage.megabytes:.0f} MB", f"{peer.megabytes:.0f} MB")
    yield make_size_ratio_row("bytes, the same", ratios, "pngquant")

    arrays = [read_pixels(path) for path in corpus.list_files("kodak")]
    arrays += [np.fliplr(array) for array in arrays]
    photos = [corpus.save_image(array, f"{index}.png") for index, array in enumerate(arrays)]
    usage, peer, ratios = _run_both_quantizers(photos, corpus.scratch_directory / "many")
    work = f"time, `quantize`, {len(photos)} photos"
    yield make_speedup_row(work, usage.seconds, peer.seconds, "pngquant")
    yield make_size_ratio_row("bytes, the same", ratios, "pngquant")

    usage, peer, _ = _run_both_quantizers(photos[2:3], corpus.scratch_directory / "one")
    work = "time, `quantize`, one 0.4 MP photo"
    yield make_time_ratio_row(work, usage.seconds, peer.seconds, "pngquant")

    icon = min(corpus.list_files("alpha"), key=lambda path: path.stat().st_size)
    output = "-fo", corpus.scratch_directory / "output"
    if corpus.baseline_directory:
        times = (
            run_imgcompress("quantize", icon, *output, checkout=checkout, run_count=5).seconds
            for checkout in (None, corpus.baseline_directory)
        )
        yield make_time_ratio_row("time, `quantize`, an icon", *times, "release 0.1.0")
    inputs = [icon, corpus.timed_photos[0], corpus.directory / "screens" / "terminal.png"]
    for command in _COMMANDS:
        run_imgcompress(*command.split(), inputs[1], *output, run_count=1)  # Compiles the kernels.
        usages = (run_imgcompress(*command.split(), path, *output, run_count=2) for path in inputs)
        times = " / ".join(format_duration(usage.seconds) for usage in usages)
        yield Row(f"`{command}`: an icon / 0.4 MP / a 1.7 MP screenshot", times)


def _run_both_quantizers(paths, output_directory):
    """Our resource usage, pngquant's, and the ratios of our file sizes to its."""
    usage = run_imgcompress("quantize", *paths, "-fo", f"{output_directory}/")
    peer = run_command("pngquant", "--nofs", "-f", "--ext", ".peer.png", *paths)
    sizes = [(output_directory / f"{path.stem}.k256.png").stat().st_size for path in paths]
    peer_sizes = [path.with_suffix(".peer.png").stat().st_size for path in paths]
    return usage, peer, np.divide(sizes, peer_sizes)
