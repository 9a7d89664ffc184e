"""The ufunc that each of Python's operators is for NumPy's arrays and scalars."""

import operator
from collections.abc import Hashable

import numpy as np

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
OPERATORS: dict[Hashable, np.ufunc] = {
    **{getattr(operator, f"__{name}__"): ufunc for name, ufunc in _ARITHMETIC.items()},
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    operator.abs: np.absolute,
    abs: np.absolute,
    divmod: np.divmod,
    pow: np.power,
}
IN_PLACE: dict[Hashable, np.ufunc] = {
    getattr(operator, f"__i{name}__"): ufunc for name, ufunc in _ARITHMETIC.items()
}
