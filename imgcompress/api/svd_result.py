"""The results of `svd` and `decode`."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..formats.registry import WRITABLE_FORMATS, EncodedFile
from ..image.picture import Picture
from ..image.pixels import join_alpha, split_alpha
from ..lowrank.factors import factorize, reconstruct_colors
from ..lowrank.presets import SVD_PRESETS
from ..lowrank.svdz import planes
from ..lowrank.svdz.codec import SideInformation, SvdzFile
from ..metrics.psnr import compute_mse
from ..metrics.ratios import compute_svd_ratio
from ..numeric import Array
from ..numeric.svd import Factors
from ..validation import check_integer
from .result import Result

SVD_FORMATS = ("svdz", *WRITABLE_FORMATS)

# Quantizing the factors may add this fraction to the squared error of their image: 0.08 dB.
_QUANTIZATION_ERROR_FRACTION = 0.018
# The error allowed for an exact image, in squared units of the least significant bit. Rounding
# the pixels removes noise this small.
_MIN_QUANTIZATION_ERROR = 0.003


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SvdResult(Result):
    """An image as low-rank factors, which are saved as .svdz or reconstructed as pixels."""

    @property
    @abstractmethod
    def svdz_file(self) -> SvdzFile: ...

    @property
    @abstractmethod
    def rank(self) -> int: ...

    @property
    @abstractmethod
    def layout(self) -> str: ...

    @property
    @abstractmethod
    def singular_values(self) -> Array:
        """A channels×K array in descending order, for samples on the 0..255 scale.

        The patch layout stores none, so it gives those of its decoded channels.
        """

    @property
    def method(self) -> str:
        return "svd"

    @property
    def k(self) -> int:
        return self.rank

    def truncate(self, rank: int) -> Self:
        """The same factors at a lower `rank`. The target of this result does not apply to it."""
        truncated = self._truncate_factors(check_integer("rank", rank, 1))
        return replace(truncated, options=self.options.without_target(), encoded_files={})

    @abstractmethod
    def _truncate_factors(self, rank: int) -> Self: ...

    @property
    def _allowed_formats(self) -> tuple[str, ...]:
        return SVD_FORMATS

    @property
    def _textbook_ratio(self) -> float | None:
        if self.layout != "planes":
            return None
        return compute_svd_ratio(self.original.height, self.original.width, self.rank)

    @property
    def _record_details(self) -> dict[str, Any]:
        return {"layout": self.layout}

    def _encode_file(self, format: str) -> EncodedFile:
        if format == "svdz":
            return EncodedFile(self.svdz_file.to_bytes(), self._decode_output())
        return super()._encode_file(format)

    def _decode_output(self) -> Picture:
        return self.svdz_file.picture()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FactorizedResult(SvdResult):
    """Unquantized `factors`, one for each color channel of `encoder_input`."""

    encoder_input: Picture
    factors: list[Factors]
    side_information: SideInformation

    @property
    def rank(self) -> int:
        return len(self.factors[0].values)

    @property
    def layout(self) -> str:
        return "planes"

    @property
    def singular_values(self) -> Array:
        return _stack_singular_values(self.factors)

    @cached_property
    def picture(self) -> Picture:
        source = self.encoder_input
        if self.rank == min(source.height, source.width):
            return source.with_colors(source.samples.copy())
        colors, alpha = split_alpha(source.pixels)
        return source.with_colors(join_alpha(reconstruct_colors(self.factors, colors.dtype), alpha))

    @cached_property
    def svdz_file(self) -> SvdzFile:
        pair = (split_alpha(picture.pixels)[0] for picture in (self.encoder_input, self.picture))
        min_error = _MIN_QUANTIZATION_ERROR * (255 / np.iinfo(self.side_information.dtype).max) ** 2
        error = max(_QUANTIZATION_ERROR_FRACTION * compute_mse(*pair), min_error)
        spectra, height = planes.compute_spectra(self.factors), self.encoder_input.height
        step = planes.estimate_step(spectra, height, error)
        return SvdzFile(planes.quantize_spectra(spectra, height, step), self.side_information)

    def _truncate_factors(self, rank: int) -> Self:
        return replace(self, factors=[channel.truncate(rank) for channel in self.factors])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SvdzResult(SvdResult):
    """Quantized factors, as a .svdz file stores them. `decoded_picture` saves decoding again."""

    contents: SvdzFile
    decoded_picture: Picture | None = None

    @property
    def svdz_file(self) -> SvdzFile:
        return self.contents

    @property
    def rank(self) -> int:
        return self.contents.layout.rank

    @property
    def layout(self) -> str:
        return self.contents.layout.name

    @property
    def singular_values(self) -> Array:
        layout = self.contents.layout
        if isinstance(layout, planes.PlaneLayout):
            values = _stack_singular_values(layout.dequantize_factors())
            return np.pad(values, ((0, 0), (0, self.rank - values.shape[1])))
        colors = split_alpha(self.picture.pixels)[0]
        return _stack_singular_values(factorize(colors, self.rank, SVD_PRESETS["default"]))

    @cached_property
    def picture(self) -> Picture:
        return self.decoded_picture or self.contents.picture()

    def _decode_output(self) -> Picture:
        return self.picture

    def _truncate_factors(self, rank: int) -> Self:
        return replace(self, contents=self.contents.truncate(rank), decoded_picture=None)


def _stack_singular_values(channels: list[Factors]) -> Array:
    """Quantization can reorder nearly equal values, so they are sorted."""
    return -np.sort(-np.array([channel.values for channel in channels], np.float64))
