"""Weighted k-means: Lloyd iteration, initialization, refinement and distances."""
