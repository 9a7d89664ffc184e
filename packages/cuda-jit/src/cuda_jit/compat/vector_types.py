"""`numba.cuda.vector_types`."""

from cuda_codegen.extending import VECTORS

__all__ = ["VectorType", "vector_types"]

vector_types = {name: vector.numba_type for name, vector in VECTORS.items()}
VectorType = type(vector_types["float32x4"])
