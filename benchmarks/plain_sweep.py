"""The baseline for `sweep`: ranks 1 to 50 with NumPy and scikit-image."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

if __name__ == "__main__":
    photo = np.asarray(Image.open(sys.argv[1]))
    left, values, right = np.linalg.svd(photo.transpose(2, 0, 1).astype(float), full_matrices=False)
    for rank in range(1, 51):
        product = left[..., :rank] * values[:, None, :rank] @ right[:, :rank]
        approximation = np.rint(product.clip(0, 255)).astype(np.uint8).transpose(1, 2, 0)
        Image.fromarray(approximation).save(Path(sys.argv[2], f"{rank}.png"))
        ssim = structural_similarity(photo, approximation, channel_axis=2)
        print(rank, peak_signal_noise_ratio(photo, approximation), ssim)
