"""Blind noise estimation by three small multilayer perceptrons.

From the spectra of the smoothest blocks, one gives the probability that there is noise, and another
the spectrum of that noise. The third maps each block and its context to a local gain.
`training/fit_noise_estimator.py` fits them to simulated cameras.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import expit

from ..numeric import Array
from .block_statistics import BlockStatistics, measure_anisotropy, measure_flatness
from .calibration import calibrate_white_noise
from .noise_model import BLOCK_SIZE, NoiseModel
from .planes import find_value_range, to_planes

WEIGHTS_PATH = Path(__file__).with_name("estimator_weights.npz")
# The spectrum network predicts log(amplitude + AMPLITUDE_OFFSET), which is finite without noise.
AMPLITUDE_OFFSET = 1.0
MAX_GAIN = 3.0
# In fewer blocks, about 64×64 pixels, texture cannot be told from noise.
MIN_BLOCK_COUNT = 48
_MIN_GAIN = 0.02
# Below this probability of noise, an image is clean. It is low because weak noise in a JPEG scores
# as little as 0.1, and a false detection changes little.
_MIN_PROBABILITY = 0.07
# The confidence rises from 0 to 1 between these probabilities. At 0, weak noise and fine texture
# are both plausible, and sigma is limited so that a clean image keeps a PSNR of 40 dB.
_CONFIDENCE_RANGE = (0.5, 0.85)
_MAX_UNCERTAIN_SIGMA = 2.2
# An image with fewer valid blocks than this fraction is a graphic, unless its noise is certain.
_MIN_VALID_FRACTION = 0.5
# Text on a solid color can have the spectrum of noise, but its flatness is about 0.7. That of noisy
# photos and scans is under 0.12, even after JPEG compression.
_MAX_FLATNESS = 0.5
# High-precision data that spans less than this is stretched to the range that the networks know.
_MIN_VALUE_SPAN = 96
_STRETCHED_RANGE = (24, 216)

# Each layer is an (inputs + 1)×outputs matrix, whose last row is the bias.
type Network = list[Array]


def estimate_noise(pixels: Array, alpha: Array | None = None) -> NoiseModel:
    """The noise of `pixels`, measured where the H×W×1 `alpha` is not 0."""
    channel_count = pixels.shape[2]
    no_noise = NoiseModel.from_sigma(0, channel_count)
    if min(pixels.shape[:2]) < BLOCK_SIZE:
        return no_noise
    planes, stretch_factor = _to_stretched_planes(pixels)
    statistics = BlockStatistics.from_planes(planes, None if alpha is None else alpha[..., 0])
    if statistics.is_valid.sum() < MIN_BLOCK_COUNT:
        return no_noise
    if measure_flatness(planes[0], statistics) > _MAX_FLATNESS:
        return no_noise

    features = statistics.compute_image_features()
    probability = expit(_run_network(_load_network("detector"), features)[0])
    confidence = np.interp(probability, _CONFIDENCE_RANGE, (0, 1))
    is_graphic = statistics.is_valid.mean() < _MIN_VALID_FRACTION
    if probability < _MIN_PROBABILITY or (is_graphic and confidence < 1):
        return no_noise

    amplitudes = predict_amplitudes(_load_network("spectrum"), features)
    gains = _run_network(_load_network("gain"), statistics.compute_block_features(amplitudes))
    gains = gains[..., :channel_count].clip(_MIN_GAIN, MAX_GAIN)
    # A block on the edge of a flat border is noisy only in part, but that part needs the full gain.
    gains = np.where(statistics.is_valid[..., None], gains, maximum_filter(gains, (3, 3, 1)))
    noise = NoiseModel(amplitudes[:channel_count], gains, measure_anisotropy(planes, statistics))
    noise = calibrate_white_noise(noise, statistics)
    # A high gain would remove the texture that makes the image uncertain.
    noise = replace(noise, gains=np.minimum(noise.gains, 1 + float(confidence) * MAX_GAIN))
    if noise.sigma > _MAX_UNCERTAIN_SIGMA:
        noise = noise.scale(confidence + (1 - confidence) * _MAX_UNCERTAIN_SIGMA / noise.sigma)
    return noise.scale(1 / stretch_factor)


def predict_amplitudes(network: Network, image_features: Array) -> Array:
    """The 3×bands amplitude spectrum of the noise, given that there is noise."""
    outputs = _run_network(network, image_features)
    return np.maximum(np.exp(outputs) - AMPLITUDE_OFFSET, 0).reshape(3, -1)


def _to_stretched_planes(pixels: Array) -> tuple[Array, float]:
    """The planes, and the factor by which they were stretched."""
    planes = to_planes(pixels)
    low, high = (0, 255) if pixels.dtype == np.uint8 else find_value_range(pixels)
    if not 0 < high - low < _MIN_VALUE_SPAN:
        return planes, 1
    new_low, new_high = _STRETCHED_RANGE
    factor = (new_high - new_low) / (high - low)
    planes *= factor
    planes[0] += (new_low - factor * low) * len(planes) ** 0.5
    return planes, factor


def _run_network(network: Network, features: Array) -> Array:
    for layer in network[:-1]:
        features = np.maximum(features @ layer[:-1] + layer[-1], 0)
    return features @ network[-1][:-1] + network[-1][-1]


@cache
def _load_network(name: str) -> Network:
    with np.load(WEIGHTS_PATH) as weights:
        return [weights[key].astype(np.float32) for key in sorted(weights) if key.startswith(name)]
