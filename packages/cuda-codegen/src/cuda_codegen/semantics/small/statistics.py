"""Covariances, quantiles, and look-ups in sorted tables."""

import functools
import math
from collections.abc import Hashable, Sequence
from typing import cast

import numpy as np

from cuda_codegen.ir.types import F64, I64
from cuda_codegen.semantics.arrays import Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Refusal, Tuple, convert
from cuda_codegen.semantics.device.gradients import differentiating
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import (
    BOOL,
    FLOAT64,
    INT64,
    ComplexKind,
    Integer,
    Num,
    Real,
    number,
    where,
)
from cuda_codegen.semantics.registry import apply
from cuda_codegen.semantics.sequences import choose
from cuda_codegen.semantics.small import arguments, dtypes, storage
from cuda_codegen.semantics.small.arguments import defines, is_given
from cuda_codegen.semantics.small.elementwise import conjugate, mapped, operate
from cuda_codegen.semantics.small.products import matmul
from cuda_codegen.semantics.small.reductions import along, whole
from cuda_codegen.semantics.small.sorting import goes_before, sort_lane
from cuda_codegen.semantics.small.views import flattened, swapped, with_new_axes


def _as_rows(code: Code, samples: Array, rowvar: Datum) -> Array:
    """One for each variable."""
    if samples.kind.ndim not in (1, 2):
        raise Refusal(f"np.cov takes an array of 1 or 2 dimensions, not {samples.kind.ndim}")
    rows = storage.as_array(code, samples, dtypes.common([samples.kind.element, FLOAT64]))
    if samples.kind.ndim == 1:
        return with_new_axes(code, rows, [0])
    return rows if arguments.integer(code, rowvar, "rowvar", 1) else swapped(code, rows, 0, 1)


@defines(np.cov)
def _cov(
    code: Code, m: Array, y: Datum = NONE, rowvar: Datum = NONE, bias: Datum = NONE, ddof: Datum = NONE
) -> Datum:
    given = [_as_rows(code, storage.as_array(code, each), rowvar) for each in (m, y) if is_given(each)]
    rows = storage.as_array(code, apply(code, np.concatenate, Tuple(given)))
    variables, count = storage.shape_of(code, rows)
    lost = arguments.integer(code, ddof, "ddof", 0 if arguments.integer(code, bias, "bias") else 1)
    one = number(code, INT64, 1)
    means = along(code, rows, one, one, functools.partial(whole, code, "mean"))
    centred = storage.as_array(code, operate(code, np.subtract, rows, means))
    products = matmul(code, centred, swapped(code, storage.as_array(code, conjugate(code, centred)), 0, 1))
    found = storage.as_array(
        code, operate(code, np.divide, products, number(code, FLOAT64, max(count - lost, 0)))
    )
    return found.at(code, storage.values([0, 0])) if variables == 1 else found


def _quantile_of(code: Code, fraction: Num, array: Array) -> Datum:
    """Between the two nearest items, linearly."""
    items = storage.as_array(code, flattened(code, array), dtypes.inexact(array.kind.element))
    last = storage.shape_of(code, items)[0] - 1
    if last < 0:
        raise Refusal("an empty array has no quantiles")
    sort_lane(code, items)
    place = fraction * last
    below = place.to(I64)
    low, high, top = (
        items.at(code, [at.ir]) for at in (below, where(below < last, below + 1, last), below.like(last))
    )
    share = convert(code, place - below.to(F64), items.kind.element)
    found = operate(
        code, np.add, low, operate(code, np.multiply, operate(code, np.subtract, high, low), share)
    )
    return choose(code, cast(Num, apply(code, np.isnan, top)), top, found)


def _define_quantile(function: Hashable, whole_range: int) -> None:
    @defines(function)
    def quantile(code: Code, a: Array, q: Datum, axis: Datum = NONE, *, keepdims: Datum = NONE) -> Datum:
        if isinstance(q, Tuple | Array):
            each = q.items if isinstance(q, Tuple) else storage.items_of(code, q)
            found = [quantile(code, a, one, axis, keepdims=keepdims) for one in each]
            return storage.from_nested(code, Tuple(found))
        if not isinstance(q, Num):
            raise Refusal(f"`q` must be numbers, not {q.kind}")
        fraction = q.to(F64) / whole_range
        is_outside = ~((fraction >= 0) & (fraction <= 1))
        fail_if(code, is_outside.ir, ValueError, f"`q` must be in the range [0, {whole_range}]")
        return along(code, a, axis, keepdims, functools.partial(_quantile_of, code, fraction))


_define_quantile(np.quantile, 1)
_define_quantile(np.percentile, 100)


def insertion_point(table: np.ndarray, value: float, is_right: bool) -> int:
    """In the kernel language, as are the next two."""
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) >> 1
        item = table[middle]
        if (not goes_before(value, item, None)) if is_right else goes_before(item, value, None):
            low = middle + 1
        else:
            high = middle
    return low


def bin_of(edges: np.ndarray, value: float, has_right_edge: bool) -> int:
    if len(edges) and edges[-1] < edges[0]:
        return len(edges) - insertion_point(edges[::-1], value, not has_right_edge)
    return insertion_point(edges, value, not has_right_edge)


def interpolated(x: float, places: np.ndarray, heights: np.ndarray) -> float:
    after = insertion_point(places, x, True)
    if math.isnan(x):
        return x
    if after == 0 or after == len(places) or (places[after - 1] == x and not differentiating()):
        return np.float64(heights[max(after - 1, 0)])
    start, height = np.float64(places[after - 1]), np.float64(heights[after - 1])
    slope: float = (heights[after] - height) / (places[after] - start)
    return slope * (x - start) + height


def _require_tables(name: str, *tables: Array) -> None:
    for table in tables:
        if table.kind.ndim != 1 or isinstance(table.kind.element, ComplexKind):
            raise Refusal(f"np.{name} takes tables of real numbers on one axis, not {table.kind}")


@defines(np.searchsorted, "searchsorted")
def _searchsorted(code: Code, a: Array, v: Datum, side: Datum = NONE) -> Datum | None:
    values = storage.as_operand(code, v)
    name = arguments.text(side) if is_given(side) else "left"
    is_real = isinstance(a.kind.element, Integer | Real) and isinstance(values, Num)
    if not (a.kind.is_small or isinstance(values, Array) or is_real):  # Numba's serves more dtypes
        return None
    _require_tables("searchsorted", a)
    if name not in ("left", "right"):
        raise Refusal(f"`side` must be 'left' or 'right', not {side.kind}")
    is_right = number(code, BOOL, name == "right")
    return mapped(code, [values], [INT64], lambda items: [code.run(insertion_point, a, *items, is_right)])[0]


@defines(np.digitize)
def _digitize(code: Code, x: Datum, bins: Array, right: Datum = NONE) -> Datum | None:
    values = storage.as_operand(code, x)
    if not (bins.kind.is_small or isinstance(values, Array) or code.numpy_rules):  # Numba has this one
        return None
    _require_tables("digitize", bins)
    is_right = number(code, BOOL, bool(arguments.integer(code, right, "right")))
    return mapped(code, [values], [INT64], lambda items: [code.run(bin_of, bins, *items, is_right)])[0]


@defines(np.interp)
def _interp(code: Code, x: Datum, xp: Array, fp: Array) -> Datum:
    _require_tables("interp", xp, fp)
    count = xp.length(code)
    fail_if(
        code, ((count != fp.length(code)) | (count == 0)).ir, ValueError, "xp and fp need one length, above 0"
    )

    def at_point(items: Sequence[Datum]) -> list[Datum]:
        return [code.run(interpolated, convert(code, items[0], FLOAT64), xp, fp)]

    return mapped(code, [storage.as_operand(code, x)], [FLOAT64], at_point)[0]
