"""Rewrites that are part of the pass `narrow`."""
