"""The style that all plots share, and their encoding. Importing this loads matplotlib."""

import io
import threading

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from .raster import encode_image

# Okabe and Ito's palette, which is distinguishable with color vision deficiency.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

# The document metadata that would otherwise hold the current time.
_VECTOR_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# The backends read these global settings only, so they are applied under a lock.
_settings_lock = threading.Lock()


def create_figure(
    row_count: int, column_count: int, width: float, height: float
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of plots, each `width` × `height` inches."""
    size = width * column_count, height * row_count
    figure = Figure(figsize=size, dpi=120, layout="constrained")
    all_axes = list(figure.subplots(row_count, column_count, squeeze=False).flat)
    for axes in all_axes:
        axes.grid(color="#e6e8ec")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, all_axes


def to_image(figure: Figure) -> Image.Image:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, pixels).convert("RGB")


def encode_figure(figure: Figure, format: str) -> bytes:
    """`figure` as SVG or PDF with selectable text, or in a raster format."""
    if format not in _VECTOR_METADATA:
        return encode_image(to_image(figure), format)
    file = io.BytesIO()
    # Keep text as text, and make the element IDs reproducible.
    with (
        _settings_lock,
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "pdf.fonttype": 42}),
    ):
        figure.savefig(file, format=format, metadata=_VECTOR_METADATA[format])
    return file.getvalue()
