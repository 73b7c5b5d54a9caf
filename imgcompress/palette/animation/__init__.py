"""Quantization of animations, one frame at a time."""
