"""The floats of 16 bits as Numba types."""

import math
from typing import Any

import numpy as np
from numba.core import types

from cuda_codegen.language import half


class BrainFloat(types.Float):
    def __init__(self) -> None:
        types.Number.__init__(self, "bfloat16")
        self.bitwidth = 16

    def cast_python_value(self, value: Any) -> float:
        return float(value)


bfloat16 = BrainFloat()
HALVES = {types.float16: "f16", bfloat16: "bf16"}  # with their names in PTX


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """Whether this is ml_dtypes' dtype, or our own spelling of it."""
    return dtype.name == "bfloat16" or dtype == half.bfloat16.dtype


def nearest_bfloat16(value: float) -> int:
    """Its bits. Going by way of float32 would round twice."""
    if math.isnan(value):
        return 0x7FFF
    if math.isfinite(value):
        exponent = max(math.frexp(value)[1], -125)
        value = float(np.rint(math.ldexp(value, 8 - exponent))) * 2.0 ** (exponent - 8)
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.uint32)) >> 16


def fits_half(kind: Any) -> bool:
    return isinstance(kind, types.Boolean) or (isinstance(kind, types.Integer) and kind.bitwidth == 8)


def promoted(*kinds: Any) -> Any:
    """The type in which these numbers, a 16-bit float among them, are combined; None if any is no number."""
    kinds = tuple(map(types.unliteral, kinds))
    if not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
        return None
    wide = {kind for kind in kinds if not fits_half(kind)}
    if len(wide) == 1:
        return wide.pop()
    common = types.float32
    for kind in wide - HALVES.keys():
        common = common.unify(None, kind)
    return common
