"""Takes each call of a builtin from a function that has `promotion="numpy"`."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast

import numpy as np

from cuda_codegen.language import cluster, indexing
from cuda_codegen.promotion.functions import ADAPTERS, RULES, as_python
from cuda_codegen.promotion.loops import are_numeric, loop_for, operands_for
from cuda_codegen.promotion.operators import UFUNCS, by_ufunc, operate
from cuda_codegen.promotion.weak import is_weak, stripped, weakened
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.constants import CAST
from cuda_codegen.semantics.data import NONE, Datum, Tuple
from cuda_codegen.semantics.numbers import Complex, Num
from cuda_codegen.semantics.refined import Refined
from cuda_codegen.semantics.registry import BUILTINS, CALL, WRITTEN, Attribute, Method, try_apply
from cuda_codegen.semantics.threads import AXES, Dim3

_D = TypeVar("_D")
# Python gives its own numbers for these.
_GIVE_WEAK: set[Hashable] = {
    *(len, bool, operator.truth, operator.not_, operator.is_, operator.is_not, operator.index, isinstance),
    *(indexing.grid, indexing.gridsize, cluster.block_rank, cluster.num_blocks),
    *(Attribute(Dim3, axis) for axis in AXES),
    *(Attribute(Array, name) for name in ("shape", "strides", "size", "ndim", "itemsize", "nbytes")),
    *(Method(Array, "item"), Method(Num, "bit_length")),
}
# These only hold the numbers that they get, or convert them.
_TAKE_THEM_AS_THEY_ARE: set[Hashable] = {CALL, CAST, enumerate, zip, reversed, tuple, list, getattr}
_STORE_THE_LAST: set[Hashable] = {operator.setitem, setattr, Method(Array, "fill")}
_PARTS = ("real", "imag", "conjugate", "bit_count")


def _is_scalar(datum: Datum) -> bool:
    return not isinstance(datum, Array) and are_numeric([datum])


def _plainly(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    return try_apply(code, key, list(map(stripped, arguments)))


def _with_arrays(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """For arguments whose weak numbers have their types now."""
    found = _plainly(code, key, arguments)
    if found is None and key in WRITTEN:
        found = code.run(WRITTEN[key], *arguments)
    return found


def _by_ufunc(code: Code, key: Hashable, ufunc: np.ufunc, arguments: Sequence[Datum]) -> Datum | None:
    inputs, outputs = arguments[: ufunc.nin], arguments[ufunc.nin :]
    if outputs or not all(map(_is_scalar, inputs)):
        if any(map(is_weak, inputs)):
            inputs = operands_for(code, loop_for(ufunc, inputs), inputs)
        return _with_arrays(code, key, [*inputs, *outputs])
    if key is ufunc:
        return by_ufunc(code, ufunc, inputs)
    return operate(code, cast(Callable[..., object], key), inputs)


def _on_tuples(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """The items keep their weakness, and are compared by these rules."""
    code.promotion = LAYER
    try:
        entries = (entry for entry in BUILTINS.get(key, ()) if entry.takes(arguments))
        results = (entry.function(code, *arguments) for entry in entries)
        return next((result for result in results if result is not None), None)
    finally:
        code.promotion = None


def _of_numbers(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """None if the key has no rule for these arguments."""
    ufunc = key if isinstance(key, np.ufunc) and key in BUILTINS else UFUNCS.get(key)
    if ufunc and not ufunc.signature and len(arguments) >= ufunc.nin and are_numeric(arguments[: ufunc.nin]):
        return _by_ufunc(code, key, ufunc, arguments)
    if key in RULES and all(map(_is_scalar, arguments)):
        return RULES[key](code, key, arguments)
    adapter = ADAPTERS.get(np.clip if key == Method(Array, "clip") else key)
    given = [datum for datum in arguments if datum is not NONE]
    if adapter and given and are_numeric(given):
        adapted = iter(adapter(code, given))
        return _with_arrays(code, key, [datum if datum is NONE else next(adapted) for datum in arguments])
    return None


def _plain_integer(datum: Datum) -> Datum:
    """For what a function with Numba's rules has returned."""
    if not isinstance(datum, Refined):
        return datum
    return datum.as_index()


class _Layer:
    def weakened(self, datum: _D) -> _D:
        return cast(_D, weakened(cast(Datum, datum)))

    def apply(self, code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
        arguments = list(map(_plain_integer, arguments))
        match arguments:
            case [Tuple(items=[only])] if key in (min, max):
                return only
            case [Tuple(items=items)] if key in (min, max):
                arguments = list(map(_plain_integer, items))
            case [Tuple() as whole, index] if key is operator.getitem:
                return try_apply(code, key, [whole, stripped(index)])
            case [Tuple(), _] if key is operator.contains:
                return _weak_result(_on_tuples(code, key, arguments))
            case [Tuple(), Tuple()] if key in UFUNCS:
                found = _on_tuples(code, key, arguments)
                return _weak_result(found) if isinstance(found, Num) else found
            case [Tuple(), Num()] | [Num(), Tuple()] if key in (operator.mul, operator.imul):
                return try_apply(
                    code, key, [each if isinstance(each, Tuple) else stripped(each) for each in arguments]
                )
            case [Num(bits=1) as owner] if key == Attribute(Num, "real"):
                return as_python(code, int, arguments) if owner.weak else owner
            case [Num() | Complex() as owner] if is_weak(owner) and getattr(key, "name", "") in _PARTS:
                return as_python(code, key, arguments)
        if (found := _of_numbers(code, key, arguments)) is not None:
            return found
        if key in _GIVE_WEAK or key is operator.contains:
            return as_python(code, key, arguments)
        if key in _TAKE_THEM_AS_THEY_ARE:
            return try_apply(code, key, arguments)
        if key in _STORE_THE_LAST and arguments:
            return try_apply(code, key, [*map(stripped, arguments[:-1]), arguments[-1]])
        return _plainly(code, key, arguments)


def _weak_result(found: Datum | None) -> Datum | None:
    return None if found is None else weakened(found)


LAYER = _Layer()
