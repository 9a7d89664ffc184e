"""Generates kernels for `promotion="numpy"`. The reference is the same text, run by Python."""
