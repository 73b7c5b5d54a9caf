"""Rendering of sweeps and comparisons: grids, plots and the HTML page."""
