"""Operators, ufuncs and the other functions that work item by item."""

import math
import operator
from collections.abc import Hashable, Sequence

import numpy as np

from cuda_codegen.language import tile as stubs
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.constants import CAST
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Static, Tuple
from cuda_codegen.semantics.maths.operator_ufuncs import IN_PLACE, OPERATORS
from cuda_codegen.semantics.maths.ufunc_loops import Loop
from cuda_codegen.semantics.numbers import FLOAT64
from cuda_codegen.semantics.registry import BUILTINS, apply
from cuda_codegen.semantics.small import arguments, dtypes, shapes
from cuda_codegen.semantics.tiles.data import FUNCTIONS, Tile, converted, defines, item_kind, mapped, shape_of


def _require_tiles_and_numbers(operands: Sequence[Datum]) -> None:
    for operand in operands:
        if isinstance(operand, Array | Tuple):
            raise Refusal(
                f"a tile cannot be combined with {operand.kind}", "make a tile of it with `cuda.tile.load`"
            )


def _output(code: Code, loop: Loop, operands: Sequence[Datum], index: int) -> Tile:
    return mapped(code, operands, lambda items: loop.apply(code, items)[index])


def apply_ufunc(code: Code, ufunc: np.ufunc, *operands: Datum) -> Datum:
    if len(operands) != ufunc.nin:
        raise Refusal(f"np.{ufunc.__name__} of tiles takes no `out`", "assign its result to a variable")
    _require_tiles_and_numbers(operands)
    kinds = list(map(item_kind, operands))
    loop = dtypes.loop_for(ufunc, kinds, code.numpy_rules)
    if FLOAT64 in loop.outputs:
        code.note_widening(map(str, kinds))
    results = [_output(code, loop, operands, index) for index in range(ufunc.nout)]
    return Tuple(results) if ufunc.nout > 1 else results[0]


def _define_operator(key: Hashable, ufunc: np.ufunc) -> None:
    @defines(key)
    def of_tiles(code: Code, *operands: Datum) -> Datum:
        return apply_ufunc(code, ufunc, *operands)


def _define_in_place(key: Hashable, ufunc: np.ufunc) -> None:
    @defines(key)
    def in_place(code: Code, target: Datum, other: Datum) -> Datum:
        """The variable gets a new tile, with the shape and the dtype of its old one."""
        found = apply_ufunc(code, ufunc, target, other)
        if not (isinstance(target, Tile) and isinstance(found, Tile)):
            return found
        shapes.require_fit(found.shape, target.shape)
        dtypes.require_same_kind(ufunc.__name__, found.element, target.element)
        return converted(code, found, target.element)


for _key, _ufunc in OPERATORS.items():
    _define_operator(_key, _ufunc)
for _key, _ufunc in IN_PLACE.items():
    _define_in_place(_key, _ufunc)


def _of_each_item(code: Code, key: Hashable, *operands: Datum) -> Tile:
    _require_tiles_and_numbers(operands)
    return mapped(code, operands, lambda items: apply(code, key, *items))


def _define_for_each_item(key: Hashable) -> None:
    @defines(key)
    def of_each_item(code: Code, *operands: Datum) -> Tile:
        return _of_each_item(code, key, *operands)


for _key in (np.where, *(each for each in vars(math).values() if callable(each))):
    if _key in BUILTINS:
        _define_for_each_item(_key)


def _cast(code: Code, name: Static, a: Tile) -> Tile:
    return converted(code, a, arguments.dtype(name, a.element))


FUNCTIONS[CAST] = _cast  # `defines` would take this key for a method's name


@defines(np.round, np.around, "round")
def _round(code: Code, a: Tile, decimals: Datum = NONE) -> Tile:
    return _of_each_item(code, np.round, a, *filter(arguments.is_given, [decimals]))


@defines(np.clip, "clip")
def _clip(
    code: Code, a: Datum, a_min: Datum = NONE, a_max: Datum = NONE, *, min: Datum = NONE, max: Datum = NONE
) -> Datum:
    for ufunc, bound in [(np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)]:
        if arguments.is_given(bound):
            a = apply(code, ufunc, a, bound)
    return a


@defines("astype")
def _astype(code: Code, a: Tile, dtype: Datum) -> Tile:
    return converted(code, a, arguments.dtype(dtype, a.element))


@defines(np.copy, "copy")
def _copy(code: Code, a: Tile) -> Tile:
    return a


@defines(stubs.map)
def _map(code: Code, function: Datum, *tiles: Datum) -> Tile:
    _require_tiles_and_numbers(tiles)
    if not any(map(shape_of, tiles)):
        raise Refusal("cuda.tile.map needs a function and at least one tile")
    return mapped(code, tiles, lambda items: code.run(function, *items))


@defines(operator.truth, operator.not_, bool)
def _truth(code: Code, a: Tile) -> Datum:
    raise Refusal("the truth of a tile is ambiguous", "use `.any()`, `.all()` or `np.where`")


@defines(min, max, int, float, round)
def _of_numbers_only(code: Code, *operands: Datum) -> Datum:
    raise Refusal(
        "Python's min, max, int, float and round do not take a tile",
        "use np.minimum, np.maximum, `.astype()` or np.round",
    )


@defines(operator.setitem)
def _assign(code: Code, target: Datum, index: Datum, value: Datum) -> Datum:
    if isinstance(target, Tile):
        raise Refusal("a tile's items cannot be assigned", "make a new tile, as with `np.where`")
    raise Refusal("a tile cannot index an array, or be assigned to one", "write it with `cuda.tile.store`")


@defines(getattr)
def _unknown_attribute(code: Code, owner: Datum, name: Static) -> Datum:
    raise Refusal(f"a tile has no attribute '{name.value}'")
