"""The functions whose types are not those of a ufunc: Python's own, `math`, and NumPy's choices."""

import cmath
import functools
import math
import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cuda_codegen.language import bits
from cuda_codegen.promotion.loops import adapted, result_kind
from cuda_codegen.promotion.operators import operate
from cuda_codegen.promotion.weak import WeakKind, constant_of, is_weak, limits_of, stripped, weakened
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import constant
from cuda_codegen.semantics.data import NONE, Datum, Kind, Tuple, convert, join
from cuda_codegen.semantics.numbers import (
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    Complex,
    ComplexKind,
    Integer,
    Num,
    Real,
    cast_with_origin,
    libm,
)
from cuda_codegen.semantics.operators import is_integer
from cuda_codegen.semantics.registry import try_apply
from cuda_codegen.semantics.sequences import choose

# Each gets the code, the function and its arguments, which are all numbers.
Rule = Callable[[Code, Hashable, Sequence[Datum]], Datum | None]
RULES: dict[Hashable, Rule] = {}
# Each converts the weak numbers among arguments that may be arrays too.
Adapter = Callable[[Code, Sequence[Datum]], Sequence[Datum]]
ADAPTERS: dict[Hashable, Adapter] = {}


def _rule(*functions: Hashable) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, rule))
        return rule

    return register


def as_python(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """The builtin's result, as Python's own numbers."""
    found = try_apply(code, function, list(map(stripped, arguments)))
    return None if found is None else weakened(found)


def _in_precision(code: Code, datum: Datum, part: Real) -> Datum:
    plain = stripped(datum)
    if isinstance(plain, Num):
        return cast_with_origin(plain, part)
    return convert(code, plain, ComplexKind(part) if isinstance(plain, Complex) else part)


def _weak_unless_single(datum: Datum) -> Datum:
    if isinstance(datum, Tuple):
        return Tuple([_weak_unless_single(item) for item in datum.items])
    return datum if datum.kind in (FLOAT32, COMPLEX64) else weakened(datum)


def _public(*modules: object) -> list[Hashable]:
    return [
        each for module in modules for name, each in vars(module).items() if callable(each) and name[0] != "_"
    ]


@_rule(*_public(math, cmath))
def _of_math(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """Python's give its own floats. Ours keep float32."""
    count = 1 if function is math.ldexp else len(arguments)
    if not arguments:
        return None
    part = FLOAT32 if result_kind(arguments[:count]) in (FLOAT32, COMPLEX64) else FLOAT64
    operands = [_in_precision(code, datum, part) for datum in arguments[:count]]
    found = try_apply(code, function, [*operands, *map(stripped, arguments[count:])])
    return None if found is None else _weak_unless_single(found)


_rule(math.gcd, math.lcm, math.isqrt, math.comb, math.perm, math.factorial, int)(as_python)


@_rule(math.floor, math.ceil, math.trunc)
def _to_integer(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    found = (
        arguments[0]
        if is_integer(*arguments[:1])
        else try_apply(code, function, list(map(stripped, arguments)))
    )
    return None if found is None else as_python(code, int, [found])


@_rule(float, complex)
def _to_double(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    return as_python(code, function, [_in_precision(code, datum, FLOAT64) for datum in arguments])


@_rule(round)
def _round(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if len(arguments) == 2 and not is_weak(arguments[0]):  # NumPy's scalars round in its way
        return try_apply(code, np.round, list(map(stripped, arguments)))
    return as_python(code, function, arguments)


@_rule(range)
def _range(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """It counts in Python's integers, whatever its bounds are."""
    bounds = [stripped(weakened(each)) if is_integer(each) else stripped(each) for each in arguments]
    return try_apply(code, function, bounds)


def _holding_both(first: Kind, second: Kind) -> Kind:
    """Their join, but wider where a constant does not fit: `max(count, -1)` is no mistake."""
    kind = join(first, second)
    spans = [each.span for each in (first, second) if isinstance(each, WeakKind) and each.span]
    if isinstance(kind, Integer) and spans:
        low, high = limits_of(kind)
        if not (low <= spans[0][0] and spans[0][1] <= high):
            return kind if kind.bits == 64 else INT64
    return kind


def _extreme(code: Code, function: Hashable, first: Datum, second: Datum) -> Datum:
    """Python's, which keeps the first unless the second beats it. So the order counts if one is NaN."""
    kind = _holding_both(first.kind, second.kind).general
    if kind.shown in (INT64, UINT64):  # the one that does not fit is never chosen
        converted = [convert(code, stripped(each), kind.shown) for each in (first, second)]
    else:
        converted = [stripped(convert(code, each, kind)) for each in (first, second)]
    a, b = converted
    if code.fastmath and isinstance(a, Num) and isinstance(b, Num) and a.is_float:
        found: Datum = libm("fmax" if function is max else "fmin", a, b)
    else:
        beats = operate(code, operator.gt if function is max else operator.lt, [second, first])
        assert isinstance(beats, Num)
        found = choose(code, beats, b, a)
    return weakened(found) if isinstance(kind, WeakKind) else found


@_rule(min, max)
def _extremes(code: Code, function: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if len(arguments) < 2 or any(isinstance(each, Complex) for each in arguments):
        return None
    return functools.reduce(functools.partial(_extreme, code, function), arguments)


def without_none(data: Sequence[Datum]) -> list[Datum]:
    return [datum for datum in data if datum.kind != NONE]


def _alike(code: Code, data: Sequence[Datum]) -> list[Datum]:
    kind = result_kind(without_none(data))
    return [adapted(code, datum, kind) for datum in data]


def _after_a_condition(code: Code, arguments: Sequence[Datum]) -> Sequence[Datum]:
    return [stripped(arguments[0]), *_alike(code, arguments[1:])] if len(arguments) == 3 else arguments


def _clip(code: Code, arguments: Sequence[Datum]) -> Sequence[Datum]:
    """A bound that the integers cannot reach is no mistake."""
    kind, within = result_kind(without_none(arguments)), list(arguments)
    for position, bound in enumerate(arguments[1:3], 1):
        value = constant_of(bound) if isinstance(bound, Num) and bound.weak else None
        if isinstance(kind, Integer) and value is not None:
            low, high = limits_of(kind)
            within[position] = weakened(
                constant(max(value, low) if position == 1 else min(value, high), code)
            )
    return _alike(code, within)


ADAPTERS.update(
    {np.where: _after_a_condition, bits.selp: _after_a_condition, bits.fma: _alike, np.clip: _clip}
)
