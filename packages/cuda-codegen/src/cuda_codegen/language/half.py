"""The 16-bit float that has float32's range."""

from typing import Any

import numpy as np

from cuda_codegen.language._stub import TypeName


class BrainFloat(TypeName):
    dtype: np.dtype[Any] = np.dtype([("bfloat16", "<u2")])
    """NumPy has no such type, so arrays of it have this structured dtype, whose field holds the bits."""


bfloat16 = BrainFloat("bfloat16")
"""The float of 16 bits that has the range of float32: a cast, a dtype, and a type for signatures."""
