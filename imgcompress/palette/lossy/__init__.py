"""Rate-distortion optimized remapping of pixels to palette indices."""
