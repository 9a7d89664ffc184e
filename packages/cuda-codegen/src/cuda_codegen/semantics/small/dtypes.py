"""The dtypes of the results of array operations. They are NumPy's, or by default those of Numba's arrays."""

from collections.abc import Sequence

import numpy as np

from cuda_codegen.semantics.data import Kind, KindError, Refusal
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.maths.ufunc_loops import Loop, find_loop
from cuda_codegen.semantics.narrow_floats.halves import HalfKind
from cuda_codegen.semantics.numbers import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    UINT64,
    Boolean,
    ComplexKind,
    Integer,
    Number,
    Real,
)


def is_number(kind: Kind) -> bool:
    return isinstance(kind, Number | HalfKind)


def is_whole(kind: Kind) -> bool:
    return isinstance(kind, Boolean | Integer)


def loop_for(ufunc: np.ufunc, kinds: Sequence[Kind], numpy_rules: bool) -> Loop:
    """By default an integer takes the type of the floats beside it, however wide it is.

    And as in Numba, a quotient of integers of up to 16 bits is a float32.
    """
    try:
        loop = find_loop(ufunc, kinds)
        if ufunc is np.divide and not numpy_rules and all(map(is_whole, kinds)):
            is_narrow = all(isinstance(kind, Element) and kind.size <= 2 for kind in kinds)
            return find_loop(ufunc, [FLOAT32, FLOAT32]) if is_narrow else loop
        is_mixed = any(isinstance(kind, Real | ComplexKind) for kind in kinds) and any(map(is_whole, kinds))
        if numpy_rules or not is_mixed or BOOL in loop.outputs or ufunc is np.ldexp:
            return loop
        return find_loop(ufunc, [INT8 if is_whole(kind) else kind for kind in kinds])
    except KindError as error:
        raise Refusal(str(error), "convert an operand with `.astype()`") from None


def common(kinds: Sequence[Kind]) -> Element:
    """What holds items of all these kinds. A constant counts with its full width."""
    plain = list(dict.fromkeys(kind.shown for kind in kinds))
    if len(plain) == 1 and isinstance(plain[0], Element):
        return plain[0]
    for kind in plain:
        if not is_number(kind):
            raise Refusal(f"an array cannot hold {kind}", "give it numbers, or lists or arrays of them")
    found: Element = BOOL if plain else FLOAT64
    for kind in plain:
        (found,) = find_loop(np.maximum, [found, kind]).outputs
    return found


def of_sum(kind: Element) -> Element:
    if isinstance(kind, Integer) and not kind.signed:
        return UINT64
    return INT64 if is_whole(kind) else kind


def inexact(kind: Element) -> Element:
    return FLOAT64 if is_whole(kind) else kind


def computed_in(kind: Element) -> Element:
    """As in NumPy, floats of 16 bits are added up in float32."""
    return FLOAT32 if isinstance(kind, HalfKind) else kind


def real_part(kind: Element) -> Element:
    return kind.part if isinstance(kind, ComplexKind) else kind


def _rank(kind: Kind) -> int:
    return {Boolean: 0, Integer: 1, ComplexKind: 3}.get(type(kind), 2)


def require_same_kind(name: str, result: Element, target: Element) -> None:
    """As NumPy does, this keeps `counts += 0.5` from losing its fraction. Integers wrap."""
    if _rank(result) > _rank(target):
        raise Refusal(
            f"np.{name} gives {result}, which cannot be written to an array of {target}",
            "make that array with another dtype, or convert the other operand",
        )
