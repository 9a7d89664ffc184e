"""Conversions between the numbers of a kernel."""

import math
from dataclasses import dataclass

from ..case import PART_OF, SIGNED, UNSIGNED
from .complexes import Complex
from .floats import Float
from .formats import FORMATS
from .inexact import Inexact, exact
from .integers import Int
from .undefined import Invalid, Unspecified, agreed

Number = bool | Int | Float | Inexact | Complex
INTEGER_BITS = {name: 8 << n for names in (SIGNED, UNSIGNED) for n, name in enumerate(names)}


@dataclass(frozen=True)
class ScalarType:
    """What a name such as `int32` is in a kernel: a cast, and a dtype."""

    name: str

    def __call__(self, value: Number) -> Number:
        return cast(self.name, value)


def _truncated(number: float, from_float64: bool, signed: bool, bits: int) -> int:
    """As PTX's `cvt.rzi`, which saturates, and gives at least 16 bits."""
    bits = max(bits, 16)
    if math.isnan(number):
        return 2 ** (bits - 1) if from_float64 or bits == 64 else 0
    least = -(2 ** (bits - 1)) if signed else 0
    return int(min(max(number, least), least + 2**bits - 1))


def _to_integer(name: str, value: Int | Float | Inexact) -> Int:
    signed, bits = name in SIGNED, INTEGER_BITS[name]
    if isinstance(value, Int):
        return Int(value.value, signed, bits)
    from_float64 = value.format.size == 8
    wholes = (_truncated(each, from_float64, signed, bits) for each in exact(value).candidates)
    return Int(agreed(wholes), signed, bits)


def cast(name: str, value: Number | Unspecified) -> Number:
    if isinstance(value, Unspecified):
        raise Invalid("a value from a lane that took no part")
    if isinstance(value, Complex):
        return value.to(FORMATS[PART_OF[name]])
    if name == "bool":
        return bool(value)
    if isinstance(value, bool):
        value = Int(int(value))
    if name in INTEGER_BITS:
        return _to_integer(name, value)
    format = FORMATS[PART_OF.get(name, name)]
    real = Float(format, [value.value]) if isinstance(value, Int) else value.to(format)
    return Complex.of(real) if name in PART_OF else real
