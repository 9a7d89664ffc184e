"""Reductions, scans, sorts and selections of whole arrays."""

from cuda_jit.library.algorithms.counting import histogram
from cuda_jit.library.algorithms.reducing import reduce, reduce_segments, scan
from cuda_jit.library.algorithms.selecting import select, unique
from cuda_jit.library.algorithms.sorting import argsort, sort

__all__ = ["argsort", "histogram", "reduce", "reduce_segments", "scan", "select", "sort", "unique"]
