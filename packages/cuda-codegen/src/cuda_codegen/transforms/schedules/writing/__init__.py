"""Builds the new kernel: a builder that simplifies, a copier of lanes, and the way back to ordinary code."""
