"""libdevice's arithmetic and conversions with a rounding mode, for the CPU device.

Each operation rounds to nearest, learns on which side the exact result lies, and steps there if the mode
asks. Setting the processor's mode instead would reach whatever LLVM schedules nearby.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from cuda_codegen.ir.types import F32, F64, I32, I64, Float, Int
from cuda_codegen.semantics.numbers import Num, libm, where


class _Rounded(NamedTuple):
    nearest: Num
    exact_is_above: Num
    exact_is_below: Num
    zero_downwards: Num | None = None  # an exact sum of zero is negative when rounding down


def _two_sum(a: Num, b: Num) -> tuple[Num, Num]:
    total = a + b
    larger = abs(a) > abs(b)
    return total, where(larger, b, a) - (total - where(larger, a, b))


def _compare_product(a: Num, b: Num, c: Num) -> tuple[Num, Num]:
    """Whether a * b is above c, and below. A difference that underflows to zero keeps its sign."""
    shortfall, excess = libm("fma", -a, b, c), libm("fma", a, b, -c)
    return shortfall.signbit & ~shortfall.isnan, excess.signbit & ~excess.isnan


def _add(a: Num, b: Num) -> _Rounded:
    total, error = _two_sum(a, b)
    return _Rounded(total, error > 0, error < 0, -(-a - b))


def _multiply(a: Num, b: Num) -> _Rounded:
    product = a * b
    return _Rounded(product, *_compare_product(a, b, product))


def _divide(a: Num, b: Num) -> _Rounded:
    quotient = a / b
    below, above = _compare_product(quotient, abs(b), where(b.signbit, -a, a))
    return _Rounded(quotient, above, below)


def _square_root(a: Num) -> _Rounded:
    root = libm("sqrt", a)
    below, above = _compare_product(root, root, a)
    return _Rounded(root, above & (a > 0), below & (a > 0))


def _fused(a: Num, b: Num, c: Num) -> _Rounded:
    """Boldo and Muller's error of a fused multiply-add: exact while a * b is well within float64's range."""
    nearest, zero = libm("fma", a, b, c), -libm("fma", -a, b, -c)
    a, b, c, wide = (x.to(F64) for x in (a, b, c, nearest))
    product = a * b
    rest, last = _two_sum(c, libm("fma", a, b, -product))
    total, lost = _two_sum(product, rest)
    overflowed = wide.isinf & a.isfinite & b.isfinite & c.isfinite
    error = where(overflowed, -wide, total - wide + lost + last)
    return _Rounded(nearest, error > 0, error < 0, zero)


def _narrow(x: Num) -> _Rounded:
    nearest = x.to(F32)
    return _Rounded(nearest, x > nearest.to(F64), x < nearest.to(F64))


def _from_integer(kind: Float, signed: bool, n: Num) -> _Rounded:
    n = n.to(n.ir.type, signed).to(I64, signed)
    nearest, low = n.to(kind), n & 0xFFFFFFFF
    error = (n - low).to(F64) - nearest.to(F64) + low.to(F64)
    return _Rounded(nearest, error > 0, error < 0)


def _directed(operation: Callable[..., _Rounded], mode: str, *numbers: Num) -> Num:
    nearest, above, below, zero = operation(*numbers)
    if mode == "rn":
        return nearest
    step, towards = {
        "ru": (above, math.inf),
        "rd": (below, -math.inf),
        "rz": (where(nearest.signbit, above, below), 0.0),
    }[mode]
    kept = where(nearest == 0, zero, nearest) if mode == "rd" and zero is not None else nearest
    return where(step, libm("nextafter", nearest, towards), kept)


def _to_integer(kind: Int, signed: bool, rounding: str, x: Num) -> Num:
    """Saturates, and gives for a NaN what PTX defines."""
    name = f"llvm.{'fptosi' if signed else 'fptoui'}.sat.{kind}.f{x.bits}"
    saturated = Num(x.code, x.code.call(name, kind, libm(rounding, x).ir))
    return where(x.isnan, -(2 ** (kind.bits - 1)) if 64 in (x.bits, kind.bits) else 0, saturated)


_INTEGERS = {"int": (I32, True), "uint": (I32, False), "ll": (I64, True), "ull": (I64, False)}
_FLOATS = {"float": F32, "double": F64}
_OPERATIONS: dict[str, Callable[..., _Rounded]] = {
    "fadd dadd": _add,
    "fsub dsub": lambda a, b: _add(a, -b),
    "fmul dmul": _multiply,
    "fdiv ddiv": _divide,
    "frcp drcp": lambda a: _divide(a.like(1.0), a),
    "fsqrt dsqrt": _square_root,
    "fmaf fma": _fused,
    "double2float": _narrow,
    **{
        f"{source}2{target}": functools.partial(_from_integer, kind, signed)
        for source, (_, signed) in _INTEGERS.items()
        for target, kind in _FLOATS.items()
    },
}
_MODES = {"rn": "rint", "rz": "trunc", "ru": "ceil", "rd": "floor"}

FORMULAS: dict[str, Callable[..., Num]] = {
    **{
        f"{name}_{mode}": functools.partial(_directed, operation, mode)
        for names, operation in _OPERATIONS.items()
        for name in names.split()
        for mode in _MODES
    },
    **{
        f"{source}2{target}_{mode}": functools.partial(_to_integer, *integer, rounding)
        for source in _FLOATS
        for target, integer in _INTEGERS.items()
        for mode, rounding in _MODES.items()
    },
    "llrint": functools.partial(_to_integer, I64, True, "rint"),
    "llround": functools.partial(_to_integer, I64, True, "round"),
}
