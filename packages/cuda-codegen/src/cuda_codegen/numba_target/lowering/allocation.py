"""Has moved to semantics/containers/allocation.py."""

from cuda_codegen.semantics.containers.allocation import NO_ALLOCATOR

__all__ = ["NO_ALLOCATOR"]
