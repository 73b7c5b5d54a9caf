"""Image and palette file formats: the registry, readers, encoders and atomic writes."""
