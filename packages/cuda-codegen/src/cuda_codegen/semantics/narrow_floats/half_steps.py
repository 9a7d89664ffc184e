"""`np.nextafter` and `np.spacing` of float16 and bfloat16, which step by their own last bit."""

import math
from collections.abc import Callable

from cuda_codegen.semantics.narrow_floats.halves import FLOAT16, Half
from cuda_codegen.semantics.numbers import where

_SIGN, _NAN = -0x8000, 0x7FFF


def _nextafter(value: Half, goal: Half) -> Half:
    bits, x, towards = value.bits, value.widened(), goal.widened()
    stepped = where((x < towards) ^ (bits < 0), bits + 1, bits - 1)
    stepped = where((bits & ~_SIGN) == 0, (goal.bits & _SIGN) | 1, stepped)
    same = bits if value.kind == FLOAT16 else goal.bits  # these differ in the sign of a zero, as in NumPy
    return value.with_bits(where(x.isnan | towards.isnan, _NAN, where(x == towards, same, stepped)))


def _spacing(value: Half) -> Half:
    """NumPy measures a float16 upwards, and any other float away from zero."""
    bits, x = value.bits, value.widened()
    if value.kind == FLOAT16:
        following = where(x < 0, bits - 1, (bits & ~_SIGN) + 1)
    else:
        following = where(x < 0, bits, bits & ~_SIGN) + 1
    return value.kind.rounded(where(x.isfinite, value.with_bits(following).widened() - x, math.nan))


FORMULAS: dict[str, Callable[..., Half]] = {"nextafter": _nextafter, "spacing": _spacing}
