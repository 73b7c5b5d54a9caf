"""Palette quantization: histogram, then fit, then remap (nearest, dithered or lossy).

Pixels are H×W×C uint8 arrays and palettes are K×4 uint8 RGBA.
"""
