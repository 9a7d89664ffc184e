"""libdevice's integer functions, extremes, tests and bit casts, for the CPU device."""

import functools
import operator
from collections.abc import Callable

from cuda_codegen.ir.types import F16, F32, I16, I32, I64, Int
from cuda_codegen.ir.values import FALSE, Value
from cuda_codegen.semantics.numbers import Num, libm, where


def _intrinsic(name: str, n: Num, *flags: Value) -> Num:
    return n.like(n.code.call(f"llvm.{name}.{n.ir.type}", n.ir.type, n.ir, *flags))


def _unsigned(formula: Callable[..., Num]) -> Callable[..., Num]:
    return lambda *numbers: formula(*(n.to(n.ir.type, signed=False) for n in numbers))


def _doubled(n: Num) -> Num:
    return n.to(Int(2 * n.bits), n.signed)


def _high_product(a: Num, b: Num) -> Num:
    return (_doubled(a) * _doubled(b)) >> a.bits


def _joined(high: Num, low: Num) -> Num:
    return high.to(I64) << 32 | low.to(I32, signed=False).to(I64)


def _byte_perm(low: Num, high: Num, selector: Num) -> Num:
    both = _joined(high, low)
    picked = ((both >> ((selector >> 4 * n & 7) * 8).to(I64) & 255) << 8 * n for n in range(4))
    return functools.reduce(operator.or_, picked)


def _to_half(x: Num) -> Num:
    return Num(x.code, x.code.cast("bitcast", x.code.cast("fptrunc", x.ir, F16), I16))


def _from_half(n: Num) -> Num:
    return Num(n.code, n.code.cast("fpext", n.code.cast("bitcast", n.ir, F16), F32))


def _extreme(beats: Callable[[Num, Num], Num], joined: Callable[[Num, Num], Num], a: Num, b: Num) -> Num:
    """A NaN is skipped, and -0 is less than 0. On x86, LLVM's own can give the NaN beside a known number."""
    of_equals = joined(a.reinterpreted(), b.reinterpreted()).reinterpreted()
    return where(a == b, of_equals, where(beats(a, b) | b.isnan, a, b))


# Each has a twin for unsigned integers, named with a leading u.
_SIGNED: dict[str, Callable[..., Num]] = {
    "min llmin": lambda a, b: where(a < b, a, b),
    "max llmax": lambda a, b: where(a > b, a, b),
    "mulhi mul64hi": _high_product,
    "mul24": lambda a, b: (a << 8 >> 8) * (b << 8 >> 8),
    "hadd": lambda a, b: (_doubled(a) + _doubled(b)) >> 1,
    "rhadd": lambda a, b: (_doubled(a) + _doubled(b) + 1) >> 1,
    "sad": lambda a, b, c: where(a > b, a - b, b - a) + c,
}
_OTHERS: dict[str, Callable[..., Num]] = {
    "abs llabs": abs,
    "brev brevll": functools.partial(_intrinsic, "bitreverse"),
    "popc popcll": functools.partial(_intrinsic, "ctpop"),
    "clz clzll": lambda n: _intrinsic("ctlz", n, FALSE),
    "ffs ffsll": lambda n: where(n == 0, 0, _intrinsic("cttz", n, FALSE) + 1),
    "byte_perm": _byte_perm,
    "isnanf isnand": lambda x: x.isnan,
    "isinff isinfd": lambda x: x.isinf,
    "finitef isfinited": lambda x: x.isfinite,
    "signbitf signbitd": lambda x: x.signbit,
    "float_as_int float_as_uint int_as_float uint_as_float": Num.reinterpreted,
    "double_as_longlong longlong_as_double double2loint": Num.reinterpreted,
    "double2hiint": lambda x: x.reinterpreted() >> 32,
    "hiloint2double": lambda high, low: _joined(high, low).reinterpreted(),
    "float2half_rn": _to_half,
    "half2float": _from_half,
    "fmin": functools.partial(_extreme, operator.lt, operator.or_),
    "fmax": functools.partial(_extreme, operator.gt, operator.and_),
    "saturatef": lambda x: where(x > 0, libm("fmin", x, 1.0), 0.0),
}

FORMULAS: dict[str, Callable[..., Num]] = {
    **{name: formula for names, formula in (_SIGNED | _OTHERS).items() for name in names.split()},
    **{f"u{name}": _unsigned(formula) for names, formula in _SIGNED.items() for name in names.split()},
}
