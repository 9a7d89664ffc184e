"""Prepares an assignment, or an operation in place, that a small array takes part in."""

import math
from collections.abc import Sequence

from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import MOST_ITEMS, Array
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.compile_time.sizes import possible_integer
from cuda_codegen.semantics.containers.filling import are_apart, is_same_view
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import Num
from cuda_codegen.semantics.small import shapes
from cuda_codegen.semantics.small.storage import copy_of, known_length, with_shape

MISFIT = "the shapes of the two sides do not fit"


def settled(code: Code, extent: Value) -> Value:
    """A constant, if the launch can give one."""
    found = possible_integer(code, extent)
    return extent if found is None else integer(I64, found)


def _lengths(array: Array) -> tuple[int, ...] | None:
    lengths = [length for extent in array.shape if (length := known_length(extent)) is not None]
    return tuple(lengths) if len(lengths) == array.kind.ndim else None


def _target_shape(code: Code, target: Array, sources: Sequence[Array]) -> list[Value]:
    """Constant on the axes that a small array spans. The others may have any length."""
    shape = [settled(code, extent) for extent in target.shape] if target.kind.is_small else list(target.shape)
    for source in sources:
        for axis in range(-min(source.kind.ndim, len(shape)), 0):
            if known_length(source.shape[axis]) in (None, 1) or known_length(shape[axis]) is not None:
                continue
            shape[axis] = settled(code, shape[axis])
            if known_length(shape[axis]) is None:
                differs = Num(code, shape[axis]) != Num(code, source.shape[axis])
                fail_if(code, differs.ir, ValueError, MISFIT)
                shape[axis] = source.shape[axis]
    return shape


def _require_fit(code: Code, source: Array, target: Array) -> None:
    if (given := _lengths(source)) is not None and (wanted := _lengths(target)) is not None:
        shapes.require_fit(given, wanted)
    room = [integer(I64, 1)] * source.kind.ndim + target.shape
    for extent, length in zip(source.shape[::-1], room[::-1], strict=False):
        fail_if(
            code, ((Num(code, extent) != Num(code, length)) & (Num(code, extent) != 1)).ir, ValueError, MISFIT
        )


def fitted(code: Code, target: Array, sources: Sequence[Datum]) -> tuple[Array, list[Datum]]:
    """The arrays, with constant extents where they can have them. A source that may overlap is copied."""
    others = {
        position: source
        for position, source in enumerate(sources)
        if isinstance(source, Array) and not is_same_view(source, target)
    }
    for position, source in others.items():
        if source.kind.is_small or target.kind.is_small:
            others[position] = with_shape(code, source, [settled(code, extent) for extent in source.shape])
    target = with_shape(code, target, _target_shape(code, target, list(others.values())))
    for position, source in others.items():
        _require_fit(code, source, target)
        lengths = _lengths(source)
        if lengths is not None and math.prod(lengths) <= MOST_ITEMS and not are_apart(code, source, target):
            others[position] = copy_of(code, source)
    found = [target if isinstance(source, Array) else source for source in sources]
    return target, [others.get(position, source) for position, source in enumerate(found)]
