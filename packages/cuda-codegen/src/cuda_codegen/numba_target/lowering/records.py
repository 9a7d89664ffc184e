"""Has moved to numba_target/adapter/records.py."""

from cuda_codegen.numba_target.adapter.records import as_aligned_as, unaligned

__all__ = ["as_aligned_as", "unaligned"]
