"""Compress and denoise images with k-means palettes and low-rank approximation."""

from importlib import import_module
from typing import TYPE_CHECKING

from .api.pillow_plugin import register_pillow_plugin
from .errors import (
    CorruptFileError,
    ImgcompressError,
    InputNotFoundError,
    InputTooLargeError,
    OutputExistsError,
    ReplacementRefusedError,
    TargetMissed,
    UnreadableInputError,
    UsageError,
)
from .record import Record

if TYPE_CHECKING:
    from .api.compare import Comparison, compare
    from .api.compress import CompressResult, compress
    from .api.decode import decode
    from .api.denoise import denoise, denoise_image
    from .api.denoise_result import DenoiseResult
    from .api.palettes import Swatches, main_colors, shared_palette
    from .api.quantize import quantize
    from .api.quantize_result import QuantizeResult
    from .api.result import Result
    from .api.scores import psnr, ssim, ssimulacra2
    from .api.svd import svd
    from .api.svd_result import SvdResult
    from .api.sweep import Sweep, sweep
    from .batches.batch import batch
    from .tabular.clustering import Clusters, distances, kmeans
    from .tabular.decomposition import Components, pca, truncated_svd

__version__ = "0.2.0"
__all__ = [
    "Clusters",
    "Comparison",
    "Components",
    "CompressResult",
    "CorruptFileError",
    "DenoiseResult",
    "ImgcompressError",
    "InputNotFoundError",
    "InputTooLargeError",
    "OutputExistsError",
    "QuantizeResult",
    "Record",
    "ReplacementRefusedError",
    "Result",
    "SvdResult",
    "Swatches",
    "Sweep",
    "TargetMissed",
    "UnreadableInputError",
    "UsageError",
    "batch",
    "compare",
    "compress",
    "decode",
    "denoise",
    "denoise_image",
    "distances",
    "kmeans",
    "main_colors",
    "pca",
    "psnr",
    "quantize",
    "shared_palette",
    "ssim",
    "ssimulacra2",
    "svd",
    "sweep",
    "truncated_svd",
]

# Each module is imported on first use, so that a short command loads only what it runs.
_LAZY_EXPORTS = {
    "api.compare": ["Comparison", "compare"],
    "api.compress": ["CompressResult", "compress"],
    "api.decode": ["decode"],
    "api.denoise": ["denoise", "denoise_image"],
    "api.denoise_result": ["DenoiseResult"],
    "api.palettes": ["Swatches", "main_colors", "shared_palette"],
    "api.quantize": ["quantize"],
    "api.quantize_result": ["QuantizeResult"],
    "api.result": ["Result"],
    "api.scores": ["psnr", "ssim", "ssimulacra2"],
    "api.svd": ["svd"],
    "api.svd_result": ["SvdResult"],
    "api.sweep": ["Sweep", "sweep"],
    "batches.batch": ["batch"],
    "tabular.clustering": ["Clusters", "distances", "kmeans"],
    "tabular.decomposition": ["Components", "pca", "truncated_svd"],
}

register_pillow_plugin()

# Hidden from type checkers, which would otherwise accept any misspelled name.
if not TYPE_CHECKING:

    def __getattr__(name):
        for module_name, names in _LAZY_EXPORTS.items():
            if name in names:
                return getattr(import_module(f".{module_name}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
