"""File formats, to and from ``Recording``."""
