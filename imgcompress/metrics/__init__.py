"""Full-reference quality metrics, and compression ratios.

The metric functions take H×W×C pixels with 1 to 4 channels: uint8, uint16, or float in 0..1.
`registry` binds them to pictures, which adds color management and animation frames.
"""
