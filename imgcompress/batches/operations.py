"""The operations that a batch can run, and the default names of their outputs."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from ..api.options import Options, resolve_k
from ..api.result import Result
from ..errors import ImgcompressError, UsageError
from ..formats.registry import READABLE_SUFFIXES

if TYPE_CHECKING:
    from ..api.decode import DecodeOptions
    from ..api.quantize import QuantizeOptions
    from ..api.svd import SvdOptions

type OperationName = Literal["compress", "quantize", "svd", "decode", "denoise"]


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One command. `api/<name>.py` defines `run_<name>` and `<Name>Options`, loaded on first use.

    `get_name_parts` maps an input's path and stem, and the options, to the output's stem and tag.
    `tag_pattern` matches every such tag. `k_parameter` is the option that `k` stands for. An
    `is_idempotent` operation is meant to be rerun on whole trees: an existing output that equals
    its result is no error, and neither is a file in a directory that is not an image. One that
    `keeps_sample_type` writes a TIFF of float, signed or 32-bit samples as a TIFF by default.
    """

    name: OperationName
    get_name_parts: Callable[[str, str, Any], tuple[str, str]]
    tag_pattern: str
    k_parameter: str | None = None
    preview_formats: tuple[str, ...] = ()
    input_suffixes: frozenset[str] = READABLE_SUFFIXES
    supports_in_place: bool = False
    is_idempotent: bool = False
    keeps_sample_type: bool = False

    @property
    def options_type(self) -> type[Options]:
        return self._load_attribute(f"{self.name.capitalize()}Options")

    def create_options(self, arguments: dict[str, Any]) -> Options:
        """Validate the keyword arguments of the operation's public function."""
        arguments = dict(arguments)
        if self.k_parameter and (k := arguments.pop("k", None)) is not None:
            arguments[self.k_parameter] = resolve_k(
                self.k_parameter, arguments.get(self.k_parameter), k
            )
        if unknown := arguments.keys() - {field.name for field in fields(self.options_type)}:
            raise UsageError(f"{self.name} has no parameter {min(unknown)!r}")
        return self.options_type(**arguments)

    def run(self, image: object, options: Options) -> Result:
        return self._load_attribute(f"run_{self.name}")(image, options)

    def _load_attribute(self, name: str) -> Any:
        return getattr(import_module(f"..api.{self.name}", __package__), name)


def _get_compress_name_parts(path: str, stem: str, options: Options) -> tuple[str, str]:
    return stem, ".min"


def _get_quantize_name_parts(path: str, stem: str, options: QuantizeOptions) -> tuple[str, str]:
    if options.target:
        return stem, ".min"
    if options.colors is None and options.fixed_palette is not None:
        return stem, f".k{len(options.fixed_palette)}"
    return stem, f".k{options.max_colors}"


def _get_svd_name_parts(path: str, stem: str, options: SvdOptions) -> tuple[str, str]:
    return stem, ".min" if options.target else f".r{options.max_rank}"


def _get_decode_name_parts(path: str, stem: str, options: DecodeOptions) -> tuple[str, str]:
    if rank := _read_decoded_rank(path, options.rank):
        return re.sub(r"\.r\d+$", "", stem), f".r{rank}.decoded"
    return stem, ".decoded"


def _get_denoise_name_parts(path: str, stem: str, options: Options) -> tuple[str, str]:
    return stem, ".denoised"


def _read_decoded_rank(path: str, rank: int | None) -> int | None:
    """The rank that decoding gives. None if it is unknown, or is that of a whole patch file."""
    from ..lowrank.svdz.container import HEADER_BYTES, read_header

    if not os.path.isfile(path):
        return rank
    try:
        with open(path, "rb") as file:
            header = read_header(file.read(HEADER_BYTES))
    except OSError, ImgcompressError:
        return rank  # The job reports the error.
    if rank:
        return min(rank, header.rank)
    return header.rank if header.layout == "planes" else None


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation(
            name="compress",
            get_name_parts=_get_compress_name_parts,
            tag_pattern="min",
            supports_in_place=True,
            is_idempotent=True,
        ),
        Operation(
            name="quantize",
            get_name_parts=_get_quantize_name_parts,
            tag_pattern=r"k\d+|min",
            k_parameter="colors",
            supports_in_place=True,
        ),
        Operation(
            name="svd",
            get_name_parts=_get_svd_name_parts,
            tag_pattern=r"r\d+|min",
            k_parameter="rank",
            preview_formats=("png",),
        ),
        Operation(
            name="decode",
            get_name_parts=_get_decode_name_parts,
            tag_pattern="decoded",
            k_parameter="rank",
            input_suffixes=frozenset({".svdz"}),
        ),
        Operation(
            name="denoise",
            get_name_parts=_get_denoise_name_parts,
            tag_pattern="denoised",
            k_parameter="rank",
            supports_in_place=True,
            keeps_sample_type=True,
        ),
    )
}
