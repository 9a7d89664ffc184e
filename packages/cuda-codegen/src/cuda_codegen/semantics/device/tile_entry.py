"""The way to `cuda.tile`, which only a kernel that uses it imports."""

import importlib

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.allocation import has_small_arrays
from cuda_codegen.semantics.data import Datum, Static, Tuple
from cuda_codegen.semantics.registry import CALL, builtin


@builtin(CALL, numba_has_it=True)
def _tile_function(code: Code, callee: Static, arguments: Tuple, keywords: Tuple) -> Datum | None:
    if not has_small_arrays(code) or getattr(callee.value, "__module__", "") != "cuda_codegen.language.tile":
        return None
    library = importlib.import_module("cuda_codegen.semantics.tiles.library")
    found: Datum | None = library.call_named(code, callee, arguments, keywords)
    return found
