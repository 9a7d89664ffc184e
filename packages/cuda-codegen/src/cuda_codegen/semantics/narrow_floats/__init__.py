"""Floats of 16 and of 8 bits."""
