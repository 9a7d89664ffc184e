"""Has moved to numba_target/adapter/memory.py."""

from cuda_codegen.numba_target.adapter.memory import allocate, constant_array, constant_bytes

__all__ = ["allocate", "constant_array", "constant_bytes"]
