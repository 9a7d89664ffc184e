"""NumPy's functions that are a few of the other operations."""

import operator
from typing import cast

import numpy as np

from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert
from cuda_codegen.semantics.numbers import BOOL, written
from cuda_codegen.semantics.registry import Attribute, apply
from cuda_codegen.semantics.small import arguments, dtypes
from cuda_codegen.semantics.tiles.data import (
    FUNCTIONS,
    Tile,
    by_position,
    converted,
    defines,
    picked,
    with_axes,
)
from cuda_codegen.semantics.tiles.views import reshaped


def _call(function: object, code: Code, *operands: Datum, **keywords: Datum) -> Datum:
    return cast(Datum, FUNCTIONS[function](code, *operands, **keywords))


def _define_triangle(function: object, relation: object) -> None:
    @defines(function)
    def triangle(code: Code, m: Tile, k: Datum = NONE) -> Datum:
        if m.ndim < 2:
            raise Refusal(f"a tile of shape {m.shape} has no triangle")
        diagonal, nothing = k if arguments.is_given(k) else written(code, 0), written(code, 0)
        kept = by_position(
            code, m.shape[-2:], BOOL, lambda at: apply(code, relation, at[1] - at[0], diagonal)
        )
        return apply(code, np.where, kept, m, convert(code, nothing, m.element))


_define_triangle(np.tril, operator.le)
_define_triangle(np.triu, operator.ge)


@defines(np.outer)
def _outer(code: Code, a: Tile, b: Tile) -> Datum:
    return apply(code, np.multiply, reshaped(code, a, (a.size, 1)), reshaped(code, b, (1, b.size)))


@defines(np.swapaxes, "swapaxes")
def _swapaxes(code: Code, a: Tile, axis1: Datum, axis2: Datum) -> Tile:
    first, second = (arguments.axis(code, each, a.ndim) for each in (axis1, axis2))
    return with_axes(code, a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@defines(Attribute(Tile, "mT"))
def _matrix_transpose(code: Code, a: Tile) -> Tile:
    return _swapaxes(code, a, written(code, -1), written(code, -2))


@defines(np.flip)
def _flip(code: Code, m: Tile, axis: Datum = NONE) -> Tile:
    axes = arguments.axes(code, axis, m.ndim)
    return by_position(
        code,
        m.shape,
        m.element,
        lambda at: picked(
            code, m, [m.shape[n] - 1 - each if n in axes else each for n, each in enumerate(at)]
        ),
    )


@defines(np.stack)
def _stack(code: Code, arrays: Tuple, axis: Datum = NONE) -> Datum:
    if not all(isinstance(each, Tile) for each in arrays.items):
        raise Refusal("only tiles can be joined with a tile")
    parts = [_call(np.expand_dims, code, each, axis) for each in arrays.items]
    return _call(np.concatenate, code, Tuple(parts), axis)


@defines(np.ptp)
def _ptp(code: Code, a: Tile, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
    ends = (_call(each, code, a, axis, keepdims=keepdims) for each in (np.max, np.min))
    return apply(code, np.subtract, *ends)


@defines(np.linalg.norm)
def _norm(code: Code, x: Tile, *, axis: Datum = NONE, keepdims: Datum = NONE) -> Datum:
    """The Euclidean one."""
    element = dtypes.inexact(x.element)
    squares = apply(code, np.square, converted(code, x, dtypes.computed_in(element)))
    total = _call(np.sum, code, squares, axis, keepdims=keepdims)
    root = apply(code, np.sqrt, total)
    return converted(code, root, element) if isinstance(root, Tile) else convert(code, root, element)
