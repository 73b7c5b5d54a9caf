"""Fit the weights of `imgcompress.denoising.estimation` to simulated noise on clean images.

Usage: python -m training.fit_noise_estimator CLEAN_IMAGE...

The shipped weights were fitted to two thirds of the Kodak suite and of the CC0 photos and
screenshots of the gb82 image set: those that the benchmarks do not hold out.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from imgcompress.denoising import estimation
from imgcompress.denoising.block_statistics import BlockStatistics, compute_band_powers
from imgcompress.denoising.planes import to_planes

from .camera_simulation import simulate_photon_sample, simulate_sample

_CAMERA_SAMPLE_COUNT = 5000
_PHOTON_SAMPLE_COUNT = 600
_SAMPLE_SIZE = 208
# Each sample is also used in this many random windows, of at least this many blocks a side.
_WINDOW_COUNT = 2
_MIN_WINDOW_SIDE = 14
_GAIN_BLOCKS_PER_EXAMPLE = 80
# The gain is fitted to the bands that are measured within one block and hold most of the noise.
_GAIN_BANDS = slice(2, 8)
# The cost of missing noise is proportional to its amplitude in this luma band, above a minimum.
_COST_BAND = 5
_UNIT_COST_AMPLITUDE = 4
_POWER_FLOOR = 0.02
_LEARNING_RATES = (4e-3, 1e-3, 2e-4)


class Example(NamedTuple):
    """`noise_powers` has the shape of `statistics.powers`."""

    statistics: BlockStatistics
    noise_powers: np.ndarray

    @property
    def is_usable(self) -> bool:
        return self.statistics.is_valid.sum() >= estimation.MIN_BLOCK_COUNT

    @property
    def amplitudes(self) -> np.ndarray:
        return np.sqrt(self.noise_powers[self.statistics.is_valid].mean(axis=0))


def make_example(sources: list[Image.Image], seed: int) -> Example:
    rng = np.random.default_rng(seed)
    simulate = simulate_sample if seed < _CAMERA_SAMPLE_COUNT else simulate_photon_sample
    sample = simulate(sources[seed % len(sources)], _SAMPLE_SIZE, rng)
    noisy, clean, uncompressed = map(to_planes, sample)
    statistics = BlockStatistics.from_planes(noisy)
    # Detail that JPEG discarded is an error that no filter removes. It appears neither in the
    # noisy image nor in its difference from the compressed clean image.
    noise_powers = np.minimum(compute_band_powers(noisy - clean), statistics.powers)
    if not np.array_equal(clean, uncompressed):
        noise_powers = np.minimum(noise_powers, compute_band_powers(noisy - uncompressed))
    return Example(statistics, noise_powers)


def crop_example(example: Example, rng: np.random.Generator) -> Example:
    statistics = example.statistics
    window = []
    for side in statistics.is_valid.shape:
        length = rng.integers(min(_MIN_WINDOW_SIDE, side), side + 1)
        start = rng.integers(side - length + 1)
        window.append(slice(start, start + length))
    arrays = statistics.powers, statistics.means, statistics.is_valid, example.noise_powers
    powers, means, is_valid, noise_powers = (array[*window] for array in arrays)
    return Example(BlockStatistics(powers, means, is_valid), noise_powers)


def fit_network(
    model, features, targets, epoch_count: int, sample_weights=None
) -> estimation.Network:
    """Fit on standardized features, and fold the standardization into the first layer."""
    means, deviations = features.mean(axis=0), features.std(axis=0)
    standardized = (features - means) / deviations
    model.set_params(random_state=0, warm_start=True)
    model.set_params(max_iter=epoch_count // len(_LEARNING_RATES), n_iter_no_change=epoch_count)
    # Training runs for a fixed number of epochs, and not until convergence.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for learning_rate in _LEARNING_RATES:
            model.set_params(learning_rate_init=learning_rate)
            model.fit(standardized, targets, sample_weights)
    weights, biases = model.coefs_, model.intercepts_
    weights[0] /= deviations[:, None]
    biases[0] -= means @ weights[0]
    return [np.vstack(layer).astype(np.float16) for layer in zip(weights, biases, strict=True)]


def fit_image_networks(
    examples: list[Example], rng: np.random.Generator
) -> dict[str, estimation.Network]:
    windows = [crop_example(example, rng) for example in examples for _ in range(_WINDOW_COUNT)]
    examples = [example for example in examples + windows if example.is_usable]
    features = np.array([example.statistics.compute_image_features() for example in examples])
    amplitudes = np.array([example.amplitudes.ravel() for example in examples])
    is_noisy = amplitudes.any(axis=1)
    targets = np.log(amplitudes[is_noisy] + estimation.AMPLITUDE_OFFSET)
    # A miss costs more, the stronger the noise is.
    miss_costs = (amplitudes[:, _COST_BAND] / _UNIT_COST_AMPLITUDE).clip(1, 8)
    detector = MLPClassifier((24,), alpha=0.05, batch_size=400)
    regressor = MLPRegressor(hidden_layer_sizes=(32, 32), alpha=0.8, batch_size=400)
    return {
        "detector": fit_network(detector, features, is_noisy, 90, miss_costs),
        "spectrum": fit_network(regressor, features[is_noisy], targets, 150),
    }


def fit_gain_network(
    examples: list[Example], spectrum_network: estimation.Network, rng: np.random.Generator
) -> estimation.Network:
    features, targets = [], []
    for example in examples:
        if not example.is_usable or not example.noise_powers.any():
            continue
        image_features = example.statistics.compute_image_features()
        amplitudes = estimation.predict_amplitudes(spectrum_network, image_features)
        block_features = example.statistics.compute_block_features(amplitudes)
        ratios = (example.noise_powers + _POWER_FLOOR) / (np.square(amplitudes) + _POWER_FLOOR)
        gains = np.sqrt(ratios[..., _GAIN_BANDS].mean(axis=3))
        blocks = tuple(rng.integers(gains.shape[:2], size=(_GAIN_BLOCKS_PER_EXAMPLE, 2)).T)
        features.append(block_features[blocks])
        targets.append(gains[blocks].clip(0, estimation.MAX_GAIN))
    model = MLPRegressor(hidden_layer_sizes=(32, 16), batch_size=500)
    return fit_network(model, np.vstack(features), np.vstack(targets), 15)


def fit_and_save_networks(examples: list[Example]) -> None:
    rng = np.random.default_rng(0)
    networks = fit_image_networks(examples, rng)
    networks["gain"] = fit_gain_network(examples, networks["spectrum"], rng)
    layers = {
        f"{name}_{index}": layer
        for name, network in networks.items()
        for index, layer in enumerate(network)
    }
    np.savez_compressed(estimation.WEIGHTS_PATH, **layers)


if __name__ == "__main__":
    images = [Image.open(path).convert("RGB") for path in sys.argv[1:]]
    seeds = range(_CAMERA_SAMPLE_COUNT + _PHOTON_SAMPLE_COUNT)
    fit_and_save_networks([make_example(images, seed) for seed in seeds])
