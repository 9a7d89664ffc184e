"""The floats of 16 bits as Numba types."""

from typing import SupportsFloat

import numpy as np
from numba.core import types

from cuda_codegen.language import half


class BrainFloat(types.Float):
    def __init__(self) -> None:
        types.Number.__init__(self, "bfloat16")
        self.bitwidth = 16

    def cast_python_value(self, value: SupportsFloat) -> float:
        return float(value)


bfloat16 = BrainFloat()
HALVES = frozenset({types.float16, bfloat16})


def is_bfloat16(dtype: np.dtype[np.generic]) -> bool:
    """Whether this is ml_dtypes' dtype, or our own spelling of it."""
    return dtype.name == "bfloat16" or dtype == half.bfloat16.dtype
