"""The test images, and the inputs that are derived from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image


def read_pixels(source) -> np.ndarray:
    with Image.open(source) as image:
        if image.has_transparency_data:
            return np.asarray(image.convert("RGBA"))
        return np.asarray(image.convert("L" if image.mode == "L" else "RGB"))


def add_noise(clean: np.ndarray, sigma: float) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, sigma, clean.shape)
    return np.rint(clean + noise).clip(0, 255).astype(np.uint8)


def sample_evenly(items: list, count: int) -> list:
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


@dataclass(frozen=True)
class Corpus:
    """`baseline_directory` is a checkout of release 0.1.0, if one was passed."""

    directory: Path
    sample_size: int
    scratch_directory: Path
    baseline_directory: Path | None

    def list_files(self, *subdirectories: str, pattern: str = "*") -> list[Path]:
        return [
            path
            for name in subdirectories
            for path in sorted((self.directory / name).glob(pattern))
        ]

    @property
    def photos(self) -> list[Path]:
        return self.list_files("kodak", "photos")

    @property
    def held_out_photos(self) -> list[Path]:
        """Every third photo. Constants are tuned on the others."""
        return self.photos[2::3]

    @property
    def sample(self) -> list[Path]:
        return sample_evenly(self.held_out_photos, self.sample_size)

    @property
    def timed_photos(self) -> list[Path]:
        """Four photos of 0.4 MP."""
        return self.list_files("kodak")[2::6]

    @property
    def large_photo(self) -> Path:
        """The JPEG that is closest to 12 MP."""

        def compute_distance(path):
            with Image.open(path) as image:
                return abs(image.width * image.height - 12e6)

        return min(self.list_files("large"), key=compute_distance)

    def save_image(self, array: np.ndarray, name: str) -> Path:
        Image.fromarray(array).save(self.scratch_directory / name, compress_level=6, quality=92)
        return self.scratch_directory / name
