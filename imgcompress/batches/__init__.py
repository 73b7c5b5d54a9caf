"""Batch processing: input discovery, output naming, planning and execution."""
