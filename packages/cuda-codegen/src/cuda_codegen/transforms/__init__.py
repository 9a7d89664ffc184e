"""Rewrites of a whole kernel, on the structured level."""
