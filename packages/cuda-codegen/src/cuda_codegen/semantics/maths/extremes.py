"""`min` and `max` of plain numbers."""

import functools
from collections.abc import Callable

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum, Tuple
from cuda_codegen.semantics.numbers import INT64, UINT64, Integer, Num, Number, cast, libm, where
from cuda_codegen.semantics.operators import compare_integers
from cuda_codegen.semantics.registry import builtin, try_apply


def _common_kind(name: str, a: Num, b: Num) -> Number:
    for unsigned, other in ((a.kind, b.kind), (b.kind, a.kind)):
        if unsigned.general == UINT64 and isinstance(other, Integer) and other.signed:
            # No integer type holds both, but the answer always fits one of the two.
            return INT64 if name == "min" and other.rules.is_signed_number else UINT64
    kind = a.kind.general.join(b.kind.general)  # a plain one, unlike that of a variable
    assert isinstance(kind, Number)
    return kind


def _of_two(name: str, a: Num, b: Num) -> Num:
    kind = _common_kind(name, a, b)
    first, second = cast(a, kind), cast(b, kind)
    if first.is_float:
        return libm(f"f{name}", first, second)  # which skips a NaN
    compared = (a, b) if UINT64 in (a.kind.general, b.kind.general) else (first, second)
    return where(compare_integers("le" if name == "min" else "ge", *compared), first, second)


def _define(function: Callable[..., object]) -> None:
    @builtin(function)
    def of_numbers(code: Code, first: Num, second: Num, *others: Num) -> Num:
        return functools.reduce(functools.partial(_of_two, function.__name__), (second, *others), first)

    @builtin(function)
    def of_tuple(code: Code, values: Tuple) -> Datum | None:
        match values.items:
            case [Num() as only]:
                return only.like(only.ir)
            case [_, _, *_]:
                return try_apply(code, function, values.items)
        return None


_define(min)
_define(max)
