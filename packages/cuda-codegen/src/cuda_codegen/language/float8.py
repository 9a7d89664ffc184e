"""The floats of 8 bits. They are for storage: an item reads as a float32, and rounded when it is written."""

import numpy as np

from cuda_codegen.language._stub import TypeName
from cuda_codegen.support.services import NumbaObject


class Float8(TypeName):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.dtype = np.dtype([(name, "u1")])
        """NumPy has no such type, so arrays of it have this structured dtype, whose field holds the bits."""

    @property
    def numba_type(self) -> NumbaObject:
        raise TypeError(f"a signature cannot name {self.name}: leave the types to the launch")


float8_e4m3fn = Float8("float8_e4m3fn")
"""A dtype of 8 bits, with 3 of mantissa. Its largest is 448, and it has no infinity."""
float8_e5m2 = Float8("float8_e5m2")
"""A dtype of 8 bits, with 2 of mantissa. Its largest is 57,344."""
