"""What the native code asks about a record dtype, once for each."""

import copy
import math

import numpy as np


def describe(dtype: np.dtype[np.void]) -> tuple[np.dtype[np.void], int]:
    """A copy that renaming the fields does not reach, and the alignment that kernels assume of each item.

    NumPy gives 1 for a record made without `align=True`, even if all its fields are in aligned places.
    """
    return copy.deepcopy(dtype), math.gcd(dtype.itemsize, _widest_alignment(dtype))


def _widest_alignment(dtype: np.dtype[np.generic]) -> int:
    if dtype.base.fields is None:
        return dtype.alignment
    return max((_widest_alignment(field[0]) for field in dtype.base.fields.values()), default=1)
