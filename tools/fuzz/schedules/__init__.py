"""Kernels that are built for the schedules, on each side of the conditions that make a step legal.

They are too large for the reference, so their general variant stands in for it. Each is well defined by
construction: an array grows to hold the indices that reach it, and a thread writes only cells of its own.
"""
