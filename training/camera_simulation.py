"""Random scenes, sensor noise and processing, as training and test data for the noise estimator.

Images are H×W×3 float32 arrays on the 0..255 scale. The ranges of the random parameters are wider
than those of real cameras, so that a model does not depend on any one camera.
"""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

_LUMA_WEIGHTS = np.float32([0.299, 0.587, 0.114])
_GAMMA = 2.2
_NOISE_PROBABILITIES = {"none": 0.25, "white": 0.09, "grain": 0.09, "sensor": 0.57}


class Sample(NamedTuple):
    """`clean` went through the processing of `noisy`; `uncompressed` is `clean` before JPEG."""

    noisy: np.ndarray
    clean: np.ndarray
    uncompressed: np.ndarray


def simulate_sample(source: Image.Image, size: int, rng: np.random.Generator) -> Sample:
    """A size×size or smaller crop of `source` with random noise, or none, and random processing."""
    kind = rng.choice(list(_NOISE_PROBABILITIES), p=list(_NOISE_PROBABILITIES.values()))
    clean = _sample_scene(source, size, rng, is_altered=kind != "none" or rng.random() < 0.25)
    if kind == "sensor":
        noisy = reduce_noise(clean, add_sensor_noise(clean, rng), rng)
    elif kind == "grain":
        noisy = clean + _make_grain(clean, rng)
    elif kind == "white":
        noisy = clean + _sample_log_uniform(rng, 2, 70) * _make_white_noise(clean.shape, rng)
    else:
        noisy = clean
    pair = [noisy.clip(0, 255), clean]
    processing_probability = 0.3 if kind == "white" else 1
    if rng.random() < 0.3 * processing_probability:
        amount, radius = rng.uniform(0.3, 1.5), rng.uniform(0.6, 1.6)
        pair = [sharpen_image(image, amount, radius) for image in pair]
    if rng.random() < 0.25 * processing_probability:
        factor = _sample_log_uniform(rng, 0.5, 1.6)
        pair = [resize_image(image, factor)[:size, :size] for image in pair]
    if rng.random() < 0.1:
        pair = _add_overlay(pair, rng)
    uncompressed = pair[1]
    if rng.random() < 0.6 * processing_probability:
        quality, subsampling = int(rng.integers(50, 99)), int(rng.choice([0, 1, 2, 2, 2]))
        pair = [compress_jpeg(image, quality, subsampling) for image in pair]
    # A crop after compression moves the JPEG grid.
    top, left = rng.integers(8, size=2) if rng.random() < 0.3 else (0, 0)
    images = [image[top:, left:] for image in (*pair, uncompressed)]
    if rng.random() < 0.15:
        weights = _LUMA_WEIGHTS if rng.random() < 0.5 else np.float32([0, 1, 0])
        images = [(image @ weights)[..., None] for image in images]
    return Sample(*map(to_uint8, images))


def simulate_photon_sample(source: Image.Image, size: int, rng: np.random.Generator) -> Sample:
    """Linear data with Poisson noise, as from a microscope: bright objects on a dark background."""
    scene = _blur_image(_sample_scene(source, size, rng, is_altered=True), rng.uniform(0, 1.5))
    if rng.random() < 0.6:
        scene = scene[..., 1:2]
    scene = np.maximum(scene - np.quantile(scene, rng.uniform(0, 0.85)), 0)
    background = _sample_log_uniform(rng, 2, 30)
    clean = background + scene * rng.uniform(100, 230) / (scene.max() + 1)
    photon_value = _sample_log_uniform(rng, 0.04, 8)
    noisy = photon_value * rng.poisson(clean / photon_value)
    noisy += rng.uniform(0, 3) * photon_value**0.5 * _make_white_noise(clean.shape, rng)
    return Sample(*map(to_uint8, (noisy, clean, clean)))


def add_sensor_noise(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add shot and read noise in a Bayer mosaic, before white balance, color matrix and gamma."""
    toe = _sample_log_uniform(rng, 0.002, 0.03)
    linear = (clean / 255 * (1 - toe ** (1 / _GAMMA)) + toe ** (1 / _GAMMA)) ** _GAMMA - toe
    saturation = rng.uniform(1.1, 2)
    color_matrix = saturation * np.eye(3) + (1 - saturation) * rng.dirichlet([4, 8, 3])[:, None]
    white_balance = np.array([rng.uniform(1.2, 2.5), 1, rng.uniform(1.2, 2.8)])
    to_output = (white_balance[:, None] * color_matrix).astype(np.float32)
    raw = np.maximum(linear @ np.linalg.inv(to_output), 0)
    shot_variance = _sample_log_uniform(rng, 1e-4, 1.2e-2)
    read_variance = shot_variance * _sample_log_uniform(rng, 3e-4, 2e-2)
    noise = np.sqrt(shot_variance * raw + read_variance) * _make_white_noise(raw.shape, rng)
    linear = np.maximum(linear + _demosaic_noise(noise, rng) @ to_output, 0)
    encoded = ((linear + toe) ** (1 / _GAMMA) - toe ** (1 / _GAMMA)) / (1 - toe ** (1 / _GAMMA))
    # The slope of an S-shaped tone curve attenuates the noise of shadows and highlights.
    toe_slope, shoulder_slope = rng.uniform(0.2, 1), rng.uniform(0.25, 1)
    knots = 0, rng.uniform(30, 100), rng.uniform(100, 160), 230
    slopes = np.interp(clean, knots, [toe_slope, 1, 1, shoulder_slope])
    return (clean + slopes * (255 * encoded - clean)).clip(0, 255).astype(np.float32)


def reduce_noise(clean: np.ndarray, noisy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Imitate in-camera noise reduction: low-pass the chroma noise, and the luma noise if flat."""
    noise = noisy - clean
    luma = (noise @ _LUMA_WEIGHTS)[..., None]
    chroma = noise - luma
    activity = _blur_image(np.hypot(*np.gradient(clean[..., 1]))[..., None], 2)
    edge_weights = rng.uniform(0.2, 1) * activity / (activity + _sample_log_uniform(rng, 1, 6))
    if rng.random() < 0.75:
        retained = rng.uniform(0, 0.6) ** 2 + 0.3 * rng.random() * edge_weights
        blurred = _blur_image(chroma, _sample_log_uniform(rng, 0.7, 4))
        chroma = (retained * chroma + (1 - retained) * blurred) * rng.uniform(0.5, 1.3)
    if rng.random() < 0.65:
        retained = rng.uniform(0.1, 0.7)
        retained += (1 - retained) * edge_weights
        blurred = _blur_image(luma, _sample_log_uniform(rng, 0.6, 3)) * rng.uniform(0.4, 1)
        luma = retained * luma + (1 - retained) * blurred
    return clean + luma + chroma


def sharpen_image(image: np.ndarray, amount: float, radius: float) -> np.ndarray:
    """Unsharp masking of luma."""
    luma = (image @ _LUMA_WEIGHTS)[..., None]
    return (image + amount * (luma - _blur_image(luma, radius))).clip(0, 255)


def resize_image(image: np.ndarray, factor: float) -> np.ndarray:
    size = round(image.shape[1] * factor), round(image.shape[0] * factor)
    return np.float32(Image.fromarray(to_uint8(image)).resize(size, Image.Resampling.LANCZOS))


def compress_jpeg(image: np.ndarray, quality: int, subsampling: int = 2) -> np.ndarray:
    """`subsampling` is 0 for 4:4:4, 1 for 4:2:2 and 2 for 4:2:0."""
    file = io.BytesIO()
    Image.fromarray(to_uint8(image)).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.float32(Image.open(file))


def to_uint8(image: np.ndarray) -> np.ndarray:
    return np.rint(image).clip(0, 255).astype(np.uint8)


def _sample_scene(
    source: Image.Image, size: int, rng: np.random.Generator, is_altered: bool
) -> np.ndarray:
    """A random crop. If `is_altered`, with a random scale, defocus, exposure and color balance."""
    zoom = _sample_log_uniform(rng, 0.3, 2) if is_altered else 1
    side = min(round(size / zoom), *source.size)
    left, top = (int(rng.integers(length - side + 1)) for length in source.size)
    crop = source.crop((left, top, left + side, top + side)).resize((size, size))
    scene = np.rot90(np.float32(crop), rng.integers(4))
    if not is_altered:
        return scene
    if rng.random() < 0.7:
        # Full-size photos are smoother than published test images, and have none of their grain.
        field = Image.fromarray(_make_white_noise((3, 3), rng)).resize((size, size))
        defocus = (3 * np.asarray(field) + rng.normal(0.5, 1.5)).clip(0, 1)[..., None]
        scene = scene + defocus * (_blur_image(scene, rng.uniform(2, 6)) - scene)
    if rng.random() < 0.3:
        scene = scene[..., rng.permutation(3)]
    exposure = _sample_log_uniform(rng, 0.3, 1.6) if rng.random() < 0.5 else 1
    scene = 255 * (scene / 255) ** rng.uniform(0.7, 1.5) * exposure * rng.uniform(0.85, 1.15, 3)
    return scene.clip(0, 255).astype(np.float32)


def _demosaic_noise(noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Interpolate a Bayer mosaic of `noise`, and share its high frequencies between channels."""
    mask = np.zeros_like(noise)
    mask[::2, ::2, 0] = mask[1::2, 1::2, 2] = 4
    mask[::2, 1::2, 1] = mask[1::2, ::2, 1] = 2
    smooth = _blur_image(noise * mask, rng.uniform(0.75, 1.4))
    detail = ((noise - smooth) * (mask > 0)).sum(axis=2, keepdims=True)
    return smooth + rng.uniform(0.3, 1) * _blur_image(detail, rng.uniform(0.1, 0.7))


def _make_grain(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Film grain or photon noise: partly monochrome, and dependent on brightness."""
    color_fraction = rng.choice([0, 1, rng.random()])
    grain = color_fraction * _make_white_noise(clean.shape, rng)
    grain += (1 - color_fraction) * _make_white_noise((*clean.shape[:2], 1), rng)
    grain = _blur_image(grain, rng.choice([0, rng.uniform(0.4, 1.1)]))
    gains = ((clean + 8) / 128) ** rng.uniform(-0.2, 0.5)
    return grain / grain.std() * gains * _sample_log_uniform(rng, 2.5, 35)


def _add_overlay(images: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Cover the top of each image with the same flat bar and caption."""
    height = int(rng.uniform(0.05, 0.45) * len(images[0]))
    bar = Image.new("L", (images[0].shape[1], height), int(rng.choice([0, 16, 128, 235, 255])))
    if rng.random() < 0.6:
        font_size = int(rng.integers(10, 28))
        ImageDraw.Draw(bar).text((8, 2), "Caption 0123, sample text", 200, font_size=font_size)
    overlay = np.float32(bar.convert("RGB"))
    return [np.concatenate([overlay, image[height:]]) for image in images]


def _blur_image(image: np.ndarray, radius: float) -> np.ndarray:
    return gaussian_filter(image, (radius, radius, 0), truncate=3)


def _make_white_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
