"""Rewrites of the structured level."""
