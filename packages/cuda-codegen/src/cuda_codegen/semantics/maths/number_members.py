"""What a single number shares with an array, and what a dtype says of itself."""

import operator
import sys

import numpy as np

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST, constant, element_for, element_named_by
from cuda_codegen.semantics.data import Datum, Static
from cuda_codegen.semantics.numbers import Complex, Num, Number
from cuda_codegen.semantics.registry import Attribute, Method, apply, builtin

_OF_DTYPES = ("kind", "itemsize", "name", "char")


@builtin(Method(Num, "astype"), Method(Complex, "astype"), numba_has_it=True)
def _as_type(code: Code, value: Num | Complex, dtype: Static) -> Datum:
    return apply(code, CAST, Static(element_for(dtype)), value)


@builtin(Method(Num, "item"), Method(Complex, "item"), numba_has_it=True)
def _itself(code: Code, value: Num | Complex) -> Datum:
    return value


@builtin(operator.index, numba_has_it=True)
def _index(code: Code, value: Num) -> Datum | None:
    return None if value.is_float else apply(code, int, value)


@builtin(Attribute(Num, "dtype"), Attribute(Complex, "dtype"), numba_has_it=True)
def _dtype(code: Code, value: Num | Complex) -> Static:
    return Static(value.kind.shown)


@builtin(getattr, numba_has_it=True)
def _of_dtype(code: Code, dtype: Static, name: Static) -> Datum | None:
    if name.value not in _OF_DTYPES or not isinstance(dtype.value, Number | np.dtype):
        return None
    element = element_named_by(dtype.value)
    return (
        constant(getattr(np.dtype(str(element)), name.value), code) if isinstance(element, Number) else None
    )


@builtin(getattr, numba_has_it=True)
def _of_pythons_floats(code: Code, owner: Static, name: Static) -> Datum | None:
    found = getattr(owner.value, str(name.value), None) if owner.value is sys.float_info else None
    return constant(found, code) if isinstance(found, int | float) else None
