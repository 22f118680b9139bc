"""Data sets, their downloads and caches, and simulators."""
