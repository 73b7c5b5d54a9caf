"""Denoising: a model of the noise, groups of similar patches, and their low-rank shrinkage.

Pixels are H×W×C with 1 or 3 channels. Planes are C×H×W float32 on the 0..255 scale, in an
opponent color space.
"""
