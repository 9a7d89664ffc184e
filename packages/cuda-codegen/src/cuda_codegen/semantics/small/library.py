"""What the rest of the compiler calls. Importing this defines all the functions."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Static, Tuple
from cuda_codegen.semantics.registry import bind_definition
from cuda_codegen.semantics.small import (  # noqa: F401
    atomics,
    by_numpy,
    composed_algebra,
    composed_arrays,
    contractions,
    creation,
    indexing,
    joining,
    linalg,
    norms,
    products,
    reductions,
    sorting,
    statistics,
    views,
)
from cuda_codegen.semantics.small.arguments import FUNCTIONS
from cuda_codegen.semantics.small.elementwise import apply_ufunc
from cuda_codegen.semantics.small.fitting import fitted
from cuda_codegen.semantics.small.storage import as_array

__all__ = ["apply_ufunc", "as_array", "call", "fitted"]


def call(
    code: Code, key: Hashable, arguments: Sequence[Datum], keywords: Mapping[str, Datum]
) -> Datum | None:
    """None if the library does not have this call."""
    if isinstance(ufunc := getattr(key, "__self__", None), np.ufunc):  # as in `np.add.reduce`
        key = getattr(np.ufunc, getattr(key, "__name__", ""))
        arguments = [Static(ufunc), *arguments]
    if key not in FUNCTIONS:
        return None
    function, takes_numbers = FUNCTIONS[key]
    if not (
        takes_numbers or any(isinstance(each, Array | Tuple) for each in (*arguments, *keywords.values()))
    ):
        return None
    had_used, code.has_used_small_arrays = code.has_used_small_arrays, True
    bound = bind_definition(key, function, "in a kernel", code, arguments, keywords)
    for name, given in bound.arguments.items():
        if bound.signature.parameters[name].annotation is Array:
            bound.arguments[name] = as_array(code, given)
    found = function(*bound.args, **bound.kwargs)
    if found is None:  # every index that the builtins refuse comes here
        code.has_used_small_arrays = had_used
    return found
