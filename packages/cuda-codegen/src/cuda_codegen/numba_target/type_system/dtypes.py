"""Converts between NumPy's dtypes and Numba's types."""

import numpy as np
from numba.core import errors, types
from numba.np import numpy_support

from cuda_codegen import language
from cuda_codegen.numba_target.type_system.half_types import bfloat16, is_bfloat16


def _has_boolean_axes(dtype: np.dtype[np.generic]) -> bool:
    if dtype.shape and dtype.base == np.bool_:
        return True
    return any(_has_boolean_axes(field[0]) for field in (dtype.base.fields or {}).values())


def dtype_type(dtype: np.dtype[np.generic]) -> types.Type:
    if _has_boolean_axes(dtype):
        raise errors.TypingError(f"a record's field cannot be an array of bool, as in {dtype}: make it uint8")
    try:
        return bfloat16 if is_bfloat16(dtype) else numpy_support.from_dtype(dtype)
    except errors.NumbaNotImplementedError:
        raise errors.TypingError(f"a kernel cannot take values of dtype {dtype}") from None


def dtype_of(kind: types.Type) -> np.dtype[np.generic]:
    dtype: np.dtype[np.generic] = (
        language.bfloat16.dtype if kind == bfloat16 else numpy_support.as_dtype(kind)
    )
    return dtype
