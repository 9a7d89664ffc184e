"""Writes an adjoint: a replay of the kernel, and then the reverse sweep."""
