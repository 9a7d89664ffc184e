"""Takes each call of a builtin from a function that has `promotion="numpy"`."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar, cast

import numpy as np

from cuda_codegen.language import cluster, indexing
from cuda_codegen.promotion.functions import ADAPTERS, RULES, as_python, without_none
from cuda_codegen.promotion.loops import are_numeric, loop_for, operands_for
from cuda_codegen.promotion.operators import UFUNCS, by_ufunc, operate
from cuda_codegen.promotion.weak import is_weak, stripped, weakened
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.containers.allocation import Keywords
from cuda_codegen.semantics.data import NONE, Datum, Static, Tuple
from cuda_codegen.semantics.device.threads import AXES, Dim3
from cuda_codegen.semantics.integers.refined import Refined
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.registry import BUILTINS, CALL, Attribute, Method, try_apply

_D = TypeVar("_D")
# Python gives its own numbers for these.
_GIVE_WEAK: set[Hashable] = {
    *(len, bool, operator.truth, operator.not_, operator.is_, operator.is_not, operator.index, isinstance),
    *(indexing.grid, indexing.gridsize, cluster.block_rank, cluster.num_blocks),
    *(Attribute(Dim3, axis) for axis in AXES),
    *(Attribute(Array, name) for name in ("shape", "strides", "size", "ndim", "itemsize", "nbytes")),
    *(Method(Array, "item"), Method(Num, "item"), Method(Num, "bit_length")),
}
# These only hold the numbers that they get, or convert them.
_TAKE_THEM_AS_THEY_ARE: set[Hashable] = {CALL, CAST, enumerate, zip, reversed, tuple, list, getattr}
_STORE_THE_LAST: set[Hashable] = {operator.setitem, setattr, Method(Array, "fill")}
_PARTS = ("real", "imag", "conjugate", "bit_count")


def _is_scalar(datum: Datum) -> bool:
    return not isinstance(datum, Array) and are_numeric([datum]) and not datum.kind.tile_element


def _plainly(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    return try_apply(code, key, list(map(stripped, arguments)))


def _by_ufunc(code: Code, key: Hashable, ufunc: np.ufunc, arguments: Sequence[Datum]) -> Datum | None:
    inputs, outputs = arguments[: ufunc.nin], arguments[ufunc.nin :]
    if outputs or not all(map(_is_scalar, inputs)):
        if any(map(is_weak, inputs)):
            inputs = operands_for(code, loop_for(ufunc, inputs), inputs)
        return _plainly(code, key, [*inputs, *outputs])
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


def _bounds_by_position(arguments: Sequence[Datum]) -> Sequence[Datum]:
    """Those of `clip`, which has two names for each."""
    match arguments:
        case [value, *bounds, Keywords(given=named)] if named.keys() <= {"a_min", "min", "a_max", "max"}:
            low, high = [*bounds, NONE, NONE][:2]
            return [
                value,
                named.get("a_min", named.get("min", low)),
                named.get("a_max", named.get("max", high)),
            ]
    return arguments


def _of_numbers(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """None if the key has no rule for these arguments."""
    ufunc = key if isinstance(key, np.ufunc) and key in BUILTINS else UFUNCS.get(key)
    if ufunc and not ufunc.signature and len(arguments) >= ufunc.nin and are_numeric(arguments[: ufunc.nin]):
        return _by_ufunc(code, key, ufunc, arguments)
    if key in RULES and all(map(_is_scalar, arguments)):
        return RULES[key](code, key, arguments)
    is_clip = key is np.clip or key == Method(Array, "clip")
    adapter = ADAPTERS.get(np.clip if is_clip else key)
    arguments = _bounds_by_position(arguments) if is_clip else arguments
    if adapter and arguments and are_numeric(without_none(arguments)):
        return _plainly(code, key, adapter(code, arguments))
    return None


def _of_tuple(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    """None if the key has no rule for these arguments, of which one is a tuple."""
    match arguments:
        case [Tuple(items=[only])] if key in (min, max):
            return only
        case [Tuple(items=items)] if key in (min, max):
            return _of_numbers(code, key, list(map(_plain_integer, items)))
        case [Tuple() as whole, other] if key in (operator.getitem, operator.mul, operator.imul):
            return try_apply(code, key, [whole, stripped(other)])
        case [Num() as count, Tuple() as whole] if key is operator.mul:
            return try_apply(code, key, [stripped(count), whole])
        case [Tuple(), other] if key is operator.contains or (key in UFUNCS and isinstance(other, Tuple)):
            found = _on_tuples(code, key, arguments)
            return weakened(found) if isinstance(found, Num) else found
    return None


def _of_parts(code: Code, key: Attribute | Method, arguments: Sequence[Datum]) -> Datum | None:
    """Those of Python's own number are its own too."""
    match arguments:
        case [Num(bits=1) as owner] if key.name == "real":
            return as_python(code, int, arguments) if owner.weak else owner
        case [owner] if is_weak(owner) and key.name in _PARTS:
            return as_python(code, key, arguments)
    return None


def _contains(code: Code, whole: Datum, value: Datum) -> Datum | None:
    if is_weak(value) and are_numeric([whole]):
        whole, value = operands_for(code, loop_for(np.equal, [whole, value]), [whole, value])
    return as_python(code, operator.contains, [whole, value])


def _calls_numpy(key: Hashable, arguments: Sequence[Datum]) -> bool:
    callee = arguments[0].value if key == CALL and isinstance(arguments[0], Static) else None
    return str(getattr(callee, "__module__", "")).startswith("numpy")


def _without_a_rule(code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
    if key is operator.contains and len(arguments) == 2:
        return _contains(code, *arguments)
    if key in _GIVE_WEAK or _is_size_of_tile(key, arguments):
        return as_python(code, key, arguments)
    if key in _TAKE_THEM_AS_THEY_ARE and not _calls_numpy(key, arguments):
        return try_apply(code, key, arguments)
    if key in _STORE_THE_LAST and arguments:
        return try_apply(code, key, [*map(stripped, arguments[:-1]), arguments[-1]])
    return _plainly(code, key, arguments)


def _is_size_of_tile(key: Hashable, arguments: Sequence[Datum]) -> bool:
    is_size = isinstance(key, Attribute) and key.name in ("shape", "size", "ndim")
    return is_size and arguments[0].kind.tile_element is not None


def _plain_integer(datum: Datum) -> Datum:
    """For what a function with Numba's rules has returned."""
    return datum.as_index() if isinstance(datum, Refined) else datum


class _Layer:
    def weakened(self, datum: _D) -> _D:
        return cast(_D, weakened(cast(Datum, datum)))

    def apply(self, code: Code, key: Hashable, arguments: Sequence[Datum]) -> Datum | None:
        arguments = list(map(_plain_integer, arguments))
        found = _of_tuple(code, key, arguments)
        if found is None and isinstance(key, Attribute | Method):
            found = _of_parts(code, key, arguments)
        if found is None:
            found = _of_numbers(code, key, arguments)
        return _without_a_rule(code, key, arguments) if found is None else found


LAYER = _Layer()
