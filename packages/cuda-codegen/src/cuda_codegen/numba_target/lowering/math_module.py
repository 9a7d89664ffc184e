"""The `math` and `cmath` modules. As in numba.cuda, `floor`, `ceil` and `trunc` give floats."""

import cmath
import functools
import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from numba.core import types

from cuda_codegen.numba_target.lowering import complex_formulas, real_formulas
from cuda_codegen.numba_target.lowering.expression import Num, libm
from cuda_codegen.numba_target.lowering.number_types import (
    are_integers,
    are_numbers,
    are_real,
    complex_for,
    emitter,
    float_for,
    formula_call,
    plain,
)
from cuda_codegen.numba_target.lowering.real_formulas import elementary
from cuda_codegen.numba_target.registry import Call, rule

# The functions that libdevice has, by their number of arguments.
_LIBRARY = {
    1: """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor gamma lgamma
        log log10 log1p log2 sin sinh sqrt tan tanh trunc""",
    2: "atan2 copysign fmod hypot nextafter remainder",
    3: "fma" if hasattr(math, "fma") else "",
}
_CMATH = "acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh"


def _real_rule(
    function: Any, count: int, formula: Callable[..., Any], result: Callable[[Any], Any] = lambda kind: kind
) -> None:
    """`formula` gets whether fastmath is on, and the arguments in their common float type."""

    @rule(function)
    def typed(*kinds: Any) -> Call | None:
        if len(kinds) != count or not are_real(*kinds):
            return None
        kind = float_for(*kinds)
        emit = emitter(lambda context, *numbers: formula(bool(context.fastmath), *numbers))
        return Call(result(kind), (kind,) * count, emit)


def _complex_rule(
    function: Any, count: int, formula: Callable[..., Any], result: Callable[[Any], Any] = lambda kind: kind
) -> None:
    @rule(function)
    def typed(*kinds: Any) -> Call | None:
        if len(kinds) != count or not are_numbers(*kinds):
            return None
        kind = complex_for(*kinds)
        return formula_call(result(kind), (kind,) * count, formula)


def _always(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda fast, *numbers: formula(*numbers)


def _logarithm(fast: bool, x: Num, base: Num) -> Num:
    return elementary("log", fast, x) / elementary("log", fast, base)


def _is_close(a: Num, b: Num) -> Num:
    """With the default tolerances."""
    difference = abs(a - b)
    return (a == b) | (difference.isfinite & (difference <= libm("fmax", abs(a), abs(b)) * 1e-9))


for _count, _names in _LIBRARY.items():
    for _name in _names.split():
        _symbol = "tgamma" if _name == "gamma" else _name
        _real_rule(getattr(math, _name), _count, functools.partial(elementary, _symbol))
for _name in ("isnan", "isinf", "isfinite"):
    _real_rule(getattr(math, _name), 1, _always(attrgetter(_name)), lambda kind: types.boolean)
    _complex_rule(getattr(cmath, _name), 1, attrgetter(_name), lambda kind: types.boolean)
_real_rule(math.isclose, 2, _always(_is_close), lambda kind: types.boolean)
_real_rule(math.log, 2, _logarithm)
_real_rule(math.hypot, 3, functools.partial(elementary, "norm3d"))
_real_rule(math.hypot, 4, functools.partial(elementary, "norm4d"))
_real_rule(math.degrees, 1, _always(real_formulas.degrees))
_real_rule(math.radians, 1, _always(real_formulas.radians))
_real_rule(math.modf, 1, _always(real_formulas.modf), lambda kind: types.UniTuple(kind, 2))
_real_rule(math.frexp, 1, _always(real_formulas.frexp), lambda kind: types.Tuple([kind, types.int32]))

for _name in _CMATH.split():
    _complex_rule(getattr(cmath, _name), 1, getattr(complex_formulas, _name))
_complex_rule(cmath.log, 2, complex_formulas.log)
_complex_rule(cmath.phase, 1, complex_formulas.phase, attrgetter("underlying_float"))
_complex_rule(
    cmath.polar,
    1,
    lambda z: (abs(z), complex_formulas.phase(z)),
    lambda kind: types.UniTuple(kind.underlying_float, 2),
)
_real_rule(cmath.rect, 2, _always(complex_formulas.rect), complex_for)


@rule(math.pow)
def _pow(*kinds: Any) -> Call | None:
    if len(kinds) != 2 or not are_real(*kinds):
        return None
    if isinstance(kinds[0], types.Float) and kinds[1] in (types.int8, types.int16, types.int32):
        return formula_call(kinds[0], (kinds[0], types.int32), functools.partial(libm, "powi"))
    kind = float_for(*kinds)
    emit = emitter(lambda context, x, y: real_formulas.power(bool(context.fastmath), x, y))
    return Call(kind, (kind, kind), emit)


@rule(math.ldexp)
def _ldexp(*kinds: Any) -> Call | None:
    if len(kinds) != 2 or not are_real(*kinds) or not are_integers(kinds[1]):
        return None
    kind, exponent = float_for(kinds[0]), types.uint64 if kinds[1] == types.uint64 else types.int64
    return formula_call(kind, (kind, exponent), real_formulas.ldexp)


def _of_integers(formula: Callable[[Num, Num], Num], *kinds: Any) -> Call | None:
    if len(kinds) < 2 or not are_integers(*kinds):
        return None
    # A magnitude always fits the unsigned type, so each argument keeps its own sign until then.
    given = tuple(types.uint64 if plain(kind) == types.uint64 else types.int64 for kind in kinds)
    result = types.uint64 if types.uint64 in given else types.int64
    return formula_call(result, given, lambda *numbers: functools.reduce(formula, numbers))


rule(math.gcd)(functools.partial(_of_integers, real_formulas.gcd))
rule(math.lcm)(functools.partial(_of_integers, real_formulas.lcm))
