"""The plane layout: the rank-K factors of each whole channel.

An error in a singular vector reaches the picture multiplied by its singular value. The vectors are
therefore scaled by their values, so that one quantizer step is optimal for all. A DCT compacts
their energy before quantization.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from ...errors import CorruptFileError
from ...numeric import Array
from ...numeric.dct import dct, inverse_dct
from ...numeric.svd import Factors
from ..factors import reconstruct_colors
from .container import Header
from .context_model import SubbandContextModel
from .entropy_coder import EntropyDecoder, EntropyEncoder, check_field_range
from .entropy_model import AdaptiveModel, clamp_step

# The format fixes these three.
_COMPONENT_COUNT_BITS = 23
_CONTEXT_COMPONENT_COUNT = 6
_CONTEXT_COMPONENT_WEIGHT = 6
# Under a target: the quantizer's rounding offset, and the ratio of quantization error to energy
# above which a component is dropped. Tuned for file size at equal PSNR on photos.
_DEAD_ZONE_ROUNDING = 0.38
_MAX_RELATIVE_ERROR = 0.3


@dataclass(frozen=True, eq=False)
class PlaneLayout:
    """K×C×(H+W) quantized `coefficients`: the spectra of the left and the right vectors.

    Trailing components that quantize to zero are omitted, so K may be less than `rank`.
    """

    coefficients: Array
    step: float
    height: int
    rank: int

    name = "planes"

    def truncate(self, rank: int) -> PlaneLayout:
        return replace(self, coefficients=self.coefficients[:rank], rank=min(rank, self.rank))

    def dequantize_factors(self) -> list[Factors]:
        return [self._dequantize_channel(spectra) for spectra in self.coefficients.swapaxes(0, 1)]

    def reconstruct_colors(self, dtype: DTypeLike) -> Array:
        return reconstruct_colors(self.dequantize_factors(), dtype)

    def write(self, encoder: EntropyEncoder) -> None:
        component_count, channel_count, length = self.coefficients.shape
        encoder.write_bits(component_count, _COMPONENT_COUNT_BITS)
        context_model = _create_context_model(
            component_count, self.height, length - self.height, channel_count
        )
        subbands = self.coefficients.reshape(component_count, -1)
        context_model.write_subbands(encoder, subbands, AdaptiveModel())

    @classmethod
    def read(cls, decoder: EntropyDecoder, header: Header) -> PlaneLayout:
        check_field_range("header.rank", header.rank, 1, min(header.height, header.width))
        component_count = decoder.read_field(
            "planes.component_count", _COMPONENT_COUNT_BITS, 1, header.rank
        )
        context_model = _create_context_model(component_count, *header.shape)
        parameters = context_model.read_parameters(decoder)
        # Empty components cost no bits, so a tiny file could otherwise demand unbounded work.
        if not parameters.scale_indices[1:].any(axis=1).all():
            raise CorruptFileError("invalid .svdz data: a component after the first is empty")
        subbands = context_model.read_coefficients(decoder, parameters, AdaptiveModel())
        coefficients = subbands.reshape(component_count, header.channels, -1)
        return cls(coefficients, header.step, header.height, header.rank)

    def _dequantize_channel(self, spectra: Array) -> Factors:
        left, right = (inverse_dct(side * self.step) for side in np.hsplit(spectra, [self.height]))
        # The norm of both vectors is the singular value, so that is not stored.
        left_norms, right_norms = (np.linalg.norm(side, axis=1) for side in (left, right))
        left /= np.where(left_norms, left_norms, 1)[:, None]
        right /= np.where(right_norms, right_norms, 1)[:, None]
        values = np.sqrt(left_norms * right_norms)
        return Factors(*(part.astype(np.float32) for part in (left.T, values, right)))


def compute_spectra(channels: list[Factors]) -> Array:
    """The K×C×(H+W) DCT coefficients of the singular vectors, times their singular values."""
    spectra = [
        np.hstack([dct(left.T), dct(right)]) * values[:, None] for left, values, right in channels
    ]
    return np.stack(spectra, axis=1)


def quantize_spectra(
    spectra: Array, height: int, step: float, rounding_offset: float = 0.5
) -> PlaneLayout:
    step = clamp_step(step, np.abs(spectra).max())
    coefficients = (spectra / step + np.copysign(rounding_offset, spectra)).astype(np.int32)
    empty_components = np.flatnonzero(~coefficients[1:].any(axis=(1, 2))) + 1
    component_count = empty_components.min(initial=len(coefficients))
    return PlaneLayout(coefficients[:component_count], step, height, len(spectra))


def quantize_and_prune(spectra: Array, height: int, step: float) -> PlaneLayout:
    """Quantize with a dead zone, and drop the components that quantization mostly destroys."""
    layout = quantize_spectra(spectra, height, step, _DEAD_ZONE_ROUNDING)
    spectra = spectra[: len(layout.coefficients)]
    # Dropping a component costs its squared singular value: half the energy of its two vectors.
    errors = np.square(spectra - layout.step * layout.coefficients).sum(axis=2)
    is_kept = errors < _MAX_RELATIVE_ERROR * np.square(spectra).sum(axis=2)
    layout = quantize_spectra(spectra * is_kept[..., None], height, step, _DEAD_ZONE_ROUNDING)
    return replace(layout, rank=len(layout.coefficients))


def estimate_step(spectra: Array, height: int, mse: float) -> float:
    """The quantizer step that adds a mean squared error of about `mse` to the picture."""
    _, channel_count, length = spectra.shape
    target_error = mse * height * (length - height) * channel_count
    high_rate_step = step = np.sqrt(12 * target_error / spectra.size)
    # Coefficients far below the step have less error than the high-rate estimate of step² / 12.
    for _ in range(2):
        error = np.square(spectra - step * np.rint(spectra / step)).sum()
        step = min(step * np.sqrt(target_error / max(error, target_error / 4)), 2 * high_rate_step)
    return float(step)


def _create_context_model(
    component_count: int, height: int, width: int, channel_count: int
) -> SubbandContextModel:
    """The grid has a row for each channel, so the other channels are a coefficient's neighbors."""
    classes = 2 * np.arange(channel_count)[:, None] + (np.arange(height + width) >= height)
    context_subbands = [
        [
            (component - distance, _CONTEXT_COMPONENT_WEIGHT)
            for distance in range(1, min(component, _CONTEXT_COMPONENT_COUNT) + 1)
        ]
        for component in range(component_count)
    ]
    return SubbandContextModel(classes, 2 * channel_count, context_subbands)
