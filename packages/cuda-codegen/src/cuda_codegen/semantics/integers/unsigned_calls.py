"""Gives builtins plain integers for small and tracked ones, with their signs wherever those can be kept."""

import math
import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from cuda_codegen.ir.types import Float, Type
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.data import Datum, Kind, Static, Tuple, TupleKind
from cuda_codegen.semantics.integers import unsigned
from cuda_codegen.semantics.integers.refined import Refined, rules_of
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.semantics.registry import CALL, Attribute, Method, interception, try_apply
from cuda_codegen.semantics.sequences import RangeKind

TAKE_A_COUNT = (operator.pow, operator.ipow, pow, round, math.ldexp, np.ldexp, np.round, np.around)
# These only hold such integers, convert them, or know them.
_TAKE_THEM_AS_THEY_ARE = {
    *(operator.getitem, operator.setitem, getattr, setattr, CAST, CALL),
    *(print, range, len, enumerate, zip, reversed),
}


class Difference(Num):
    """A tracked integer that may be negative, as its plain type. It has its sign again as a float."""

    def __init__(self, whole: Refined) -> None:
        super().__init__(whole.low.code, whole.low.ir, whole.rules.signed)
        self.whole = whole

    def to(self, kind: Type, signed: bool = True) -> Num:
        if not isinstance(kind, Float):
            return super().to(kind, signed)
        value = self.whole.exact
        return where(value.negative, value.signed.to(kind), value.low.to(kind))


def _holds_refined(data: Sequence[Datum]) -> bool:
    for datum in data:
        if isinstance(datum, Refined) or (isinstance(datum, Tuple) and _holds_refined(datum.items)):
            return True
    return False


def _replaced(datum: Datum, change: Callable[[Refined], Num]) -> Datum:
    if isinstance(datum, Tuple):
        return Tuple([_replaced(item, change) for item in datum.items], datum.named)
    return change(datum) if isinstance(datum, Refined) else datum


def _as_count(value: Refined) -> Num:
    return value.as_index() if value.rules.shows_sign else value.shown


def _as_number(value: Refined) -> Num:
    return Difference(value) if value.rules.shows_sign and value.rules.tracked else _as_count(value)


def _fits_int64(kind: Kind) -> bool:
    """Whether this integer does, or all the items of this tuple or range."""
    if isinstance(kind, TupleKind):
        return all(map(_fits_int64, kind.items))
    rules = rules_of(kind.counter if isinstance(kind, RangeKind) else kind)
    return rules is not None and not rules.is_full


def _is_count(key: Hashable, arguments: Sequence[Datum], position: int) -> bool:
    """Whether an argument is an index or a count, and so fits an int64 if it can be negative."""
    first = arguments[0]
    if key is operator.contains:
        return _fits_int64(first.kind.element if isinstance(first, Array) else first.kind)
    if position == 1 and key in TAKE_A_COUNT:
        return True
    follows_array = position > 0 and isinstance(arguments[position - 1], Array)
    return follows_array and not isinstance(key, np.ufunc | Method)


def with_plain_arguments(key: Hashable, code: Code, *arguments: Datum) -> Datum | None:
    plain = [
        _replaced(argument, _as_count if _is_count(key, arguments, position) else _as_number)
        for position, argument in enumerate(arguments)
    ]
    found = try_apply(code, key, plain)
    if isinstance(found, Num | Tuple):  # it may be an argument, and must not pass for a Difference
        return found.kind.assemble(code, iter(found.parts()))
    return found


@interception(numba_has_it=True)
def _on_unsigned(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if unsigned.takes(key) and (found := unsigned.call(key, code, *arguments)) is not None:
        return found
    if not _holds_refined(arguments):
        return None
    match arguments:
        case [Refined() as value, Static(str(name))] if key is getattr:
            return try_apply(code, Attribute(Num, name), [value.shown])
        case [Tuple() as whole, Refined() as index] if key is operator.getitem:
            return try_apply(code, key, [whole, index.as_index()])
        case [Tuple(), Tuple()] if key in (operator.add, operator.iadd):
            return None
        case [Refined(), *_] if isinstance(key, Attribute | Method):
            return None
    return None if key in _TAKE_THEM_AS_THEY_ARE else with_plain_arguments(key, code, *arguments)
