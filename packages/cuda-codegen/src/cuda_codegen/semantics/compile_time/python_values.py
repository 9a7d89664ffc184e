"""What Python makes of a function's constants. That decides some types, as in `mask & ((1 << BITS) - 1)`.

It is no value of the kernel's: Python's integers never wrap. known.py has those.
"""

import contextlib
import enum
import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.enums import Member
from cuda_codegen.semantics.data import Datum, Static, Tuple
from cuda_codegen.semantics.integers.refined import Refined
from cuda_codegen.semantics.narrow_floats.halves import Half
from cuda_codegen.semantics.numbers import Num

# A call of one of these on constants gives a constant, as an operator does.
KEEP_CONSTANTS = (abs, divmod, int, len, max, min, pow, round, math.ceil, math.floor, math.log2, math.sqrt)
_CAN_GIVE_INTEGERS = Num | Refined | Half | Array | Member
_FAILURES = ArithmeticError, AttributeError, LookupError, TypeError, ValueError
_MOST_BITS = 128  # Python's own compiler folds no larger power or shift


def in_python(function: Callable[..., object], *values: object) -> object:
    """None where Python raises an exception, or would take long."""
    match values:
        case [int(), int(count)] if function in (operator.pow, operator.lshift, pow) and count > _MOST_BITS:
            return None
    with contextlib.suppress(*_FAILURES), np.errstate(all="ignore"):
        return function(*values)
    return None


def _value_of(datum: Datum) -> object:
    if isinstance(datum, Tuple):
        items = [_value_of(item) for item in datum.items]
        return None if any(item is None for item in items) else tuple(items)
    if isinstance(datum, Static):  # an attribute's name, or the owner of an enum's members
        return datum.value if isinstance(datum.value, str | enum.EnumType) else None
    return datum.known


def noted(datum: Datum, value: object) -> Datum:
    """For a new datum that stands for this value."""
    if isinstance(datum, Tuple):
        for item, own in zip(datum.items, value if isinstance(value, tuple) else (), strict=False):
            noted(item, own)
    elif isinstance(datum, _CAN_GIVE_INTEGERS) and datum.known is None:
        datum.known = value
    return datum


def with_known_value(
    code: Code, result: Datum, function: Callable[..., object], operands: Sequence[Datum]
) -> Datum:
    """For the result of an operator, an attribute, an item, or a call of one of KEEP_CONSTANTS."""
    values = []
    for operand in operands:
        values.append(_value_of(operand))
        if values[-1] is None:
            return result
    if isinstance(result, Num | Refined) and result.known is None:  # it may be another variable's too
        result = result.kind.assemble(code, iter(result.parts()))
    return noted(result, in_python(function, *values))
