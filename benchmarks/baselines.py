"""The peers that several suites compare with."""

import io
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image

from .corpus import read_pixels


def decode_pixels(data: bytes) -> np.ndarray:
    return read_pixels(io.BytesIO(data))


def run_pngquant(path: Path, k: int, dither: bool = False) -> bytes:
    options = [] if dither else ["--nofs"]
    arguments = ["pngquant", *options, str(k), "-"]
    return subprocess.run(
        arguments, input=path.read_bytes(), capture_output=True, check=True
    ).stdout


def run_pngquant_oxipng(path: Path, k: int, dither: bool = False) -> bytes:
    import oxipng

    return oxipng.optimize_from_memory(run_pngquant(path, k, dither), level=2)


def encode_with_pillow(array: np.ndarray, format: str, **options) -> bytes:
    file = io.BytesIO()
    Image.fromarray(array).save(file, format, **options)
    return file.getvalue()


def quantize_with_sklearn(array: np.ndarray, k: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    fitted = KMeans(k, random_state=0).fit(array.reshape(-1, 3).astype(np.float32))
    return np.rint(fitted.cluster_centers_).astype(np.uint8)[fitted.labels_].reshape(array.shape)


def reconstruct_channels(array: np.ndarray, factorize) -> np.ndarray:
    rebuilt = np.empty_like(array)
    for channel in range(array.shape[2]):
        left, values, right = factorize(array[..., channel])
        rebuilt[..., channel] = np.rint((left * values @ right).clip(0, 255))
    return rebuilt
