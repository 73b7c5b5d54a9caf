"""The map between λ and the nominal PSNR that a parameter search varies."""

from ...metrics.psnr import mse_to_psnr, psnr_to_mse
from ...metrics.registry import PSNR, SSIMULACRA2
from ...search.target import Target

MIN_LAMBDA = 0.003
# A tight size limit may need a λ far above that of lossy=100. Above this one, images go blank.
_MAX_LAMBDA = 20_000
# In photos, the error that a lossy remap adds to the palette's own is about λ over this.
_LAMBDA_PER_ERROR = 2.8
# For each objective, fitted to photos and icons: the multiple of the palette's error that remains
# at λ = 0, and the objective's change in dB for 1 dB of the total error.
_CURVE_PARAMETERS = {PSNR: (1.15, 1.0), SSIMULACRA2: (0.2, 0.47)}
# The size keeps growing after the error has reached the palette's own.
_SIZE_CURVE_PARAMETERS = (0.02, 0.5)
_MIN_MSE = 0.02
# Photos reach a SSIMULACRA2 score s at about this multiple of (100 - s)².
_LAMBDA_PER_SQUARED_DEFICIT = 0.028
_DEFAULT_START_LAMBDA = 20


class LambdaScale:
    """A scale from `low` to `high` on which the margin of `target` has a slope near 1.

    `start` is where a typical image meets the target. `active_fraction` is the fraction of the
    image in which λ adds error.
    """

    def __init__(self, target: Target, palette_mse: float, active_fraction: float = 1.0) -> None:
        mse_factor, self._slope = _CURVE_PARAMETERS[target.objective]
        if not target.has_quality_constraint:
            mse_factor, self._slope = _SIZE_CURVE_PARAMETERS
        self._min_mse = max(mse_factor * palette_mse, _MIN_MSE)
        self._mse_per_lambda = active_fraction / _LAMBDA_PER_ERROR
        self.low, self.high = self.to_psnr(_MAX_LAMBDA), self.to_psnr(MIN_LAMBDA)
        self.start = target.min_scores.get(PSNR) or self.to_psnr(_DEFAULT_START_LAMBDA)
        if (quality := target.min_scores.get(SSIMULACRA2)) is not None:
            self.start = self.to_psnr(_LAMBDA_PER_SQUARED_DEFICIT * (100 - quality) ** 2)

    def to_psnr(self, rd_lambda: float) -> float:
        return self._slope * mse_to_psnr(self._min_mse + self._mse_per_lambda * rd_lambda)

    def to_lambda(self, nominal_psnr: float) -> float:
        added_mse = psnr_to_mse(nominal_psnr / self._slope) - self._min_mse
        return min(max(added_mse / self._mse_per_lambda, MIN_LAMBDA), _MAX_LAMBDA)
