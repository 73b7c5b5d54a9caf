"""In-memory images: `Picture`, its metadata, pixel conversion and color management."""
