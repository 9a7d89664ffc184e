"""Operations on whole arrays that are built from a scalar function: ufuncs and reductions."""

from cuda_jit.library.ufuncs.elementwise import UFunc, vectorize
from cuda_jit.library.ufuncs.generalized import GUFunc, guvectorize
from cuda_jit.library.ufuncs.reduction import Reduce

reduce = Reduce
"""`Reduce`, as it is spelt for a decorator."""

__all__ = ["GUFunc", "Reduce", "UFunc", "guvectorize", "reduce", "vectorize"]
