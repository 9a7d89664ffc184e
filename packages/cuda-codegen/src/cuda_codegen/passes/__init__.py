"""Rewrites of the IR. pipeline/passes.py says in which order they run."""
