"""`np.linalg.norm`, of vectors and of matrices."""

import functools
import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, fold_positions
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, convert
from cuda_codegen.semantics.device.gradients import flat_at_zero
from cuda_codegen.semantics.numbers import INT64, Complex, Num, libm, number
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.linalg import real_one, svdvals
from cuda_codegen.semantics.small.reductions import along, whole
from cuda_codegen.semantics.small.views import transposed


def _vector_norm(code: Code, order: float, array: Array) -> Num:
    """Of all the items, however many they are."""
    element = dtypes.computed_in(dtypes.inexact(array.kind.element))
    one = real_one(code, element)

    def take(positions: list[Value], state: Sequence[Num]) -> list[Num]:
        item, (total,) = convert(code, array.at(code, positions), element), state
        assert isinstance(item, Num | Complex)
        if order == 2:
            for part in item if isinstance(item, Complex) else [item]:
                total += part * part
            return [total]
        size = abs(item)
        if math.isinf(order):
            return [cast(Num, apply(code, np.maximum if order > 0 else np.minimum, total, size))]
        if order == 0:
            return [total + (size != 0).to(one.ir.type)]
        return [total + (size if order == 1 else libm("pow", size, order))]

    (total,) = fold_positions(code, array.shape, [one.like(math.inf if order == -math.inf else 0)], take)
    if order == 2:
        return flat_at_zero(code, libm("sqrt", total))
    return (
        total if order in (0, 1) or math.isinf(order) else flat_at_zero(code, libm("pow", total, 1 / order))
    )


def _matrix_norm(code: Code, order: float | str, matrix: Array) -> Datum:
    if order == "fro":
        return _vector_norm(code, 2, matrix)
    if order == "nuc":
        return whole(code, "sum", svdvals(code, matrix))
    if isinstance(order, str) or abs(order) not in (1, 2, math.inf):
        raise Refusal(f"a matrix has no norm of order {order!r}")
    if abs(order) == 2:
        sizes: Datum = svdvals(code, matrix)
    else:
        summed = number(code, INT64, 0 if abs(order) == 1 else 1)
        sizes = along(code, matrix, summed, NONE, functools.partial(_vector_norm, code, 1))
    return whole(code, "max" if order > 0 else "min", storage.as_array(code, sizes))


@defines(np.linalg.norm, takes_numbers=True)
def _norm(code: Code, x: Array, ord: Datum = NONE, axis: Datum = NONE, keepdims: Datum = NONE) -> Datum:
    axes = arguments.axes(code, axis, x.kind.ndim)
    order = (arguments.text(ord) or arguments.real(code, ord, "ord")) if is_given(ord) else None

    def of_view(view: Array) -> Datum:
        if order is None:
            found: Datum = _vector_norm(code, 2, view)
        elif len(axes) == 2:
            found = _matrix_norm(
                code, order, transposed(code, view, [0, 1] if axes == sorted(axes) else [1, 0])
            )
        elif len(axes) == 1 and not isinstance(order, str):
            found = _vector_norm(code, order, view)
        else:
            raise Refusal(f"an array of {len(axes)} dimensions has no norm of order {order!r}")
        return convert(code, found, dtypes.real_part(dtypes.inexact(x.kind.element)))

    return along(code, x, axis, keepdims, of_view)
