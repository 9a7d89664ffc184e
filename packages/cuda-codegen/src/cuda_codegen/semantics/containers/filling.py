"""Fills arrays item by item from others, with broadcasting, as if all were read before any is written."""

import functools
import operator
from collections.abc import Callable, Sequence

from cuda_codegen.ir.module import walk
from cuda_codegen.ir.ops import Block, Call, Op, Slot
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import FALSE, Parameter, Value, integer
from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers import overlap
from cuda_codegen.semantics.containers.allocation import has_small_arrays, small_arrays
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.numbers import Num

Compute = Callable[[Sequence[Datum]], Sequence[Datum]]  # an item of each target, from one of each source
_Reader = Callable[[Sequence[Value]], Datum]
_DERIVATIONS = ("view", "item_address", "getelementptr")
_DEEPEST_COMPARISON = 12


def is_same(first: Value, second: Value, depth: int = _DEEPEST_COMPARISON) -> bool:
    """Whether both are computed alike from the same values."""
    if first is second:
        return True
    if not (depth and isinstance(first, Op) and isinstance(second, Op)):
        return False
    if first.has_effect or first.code in ("phi", "alloca", "load", "load_item"):
        return False
    if (first.code, first.type, first.detail) != (second.code, second.type, second.detail):
        return False
    pairs = zip(first.operands, second.operands, strict=False)
    return len(first.operands) == len(second.operands) and all(is_same(*pair, depth - 1) for pair in pairs)


def is_same_view(first: Array, second: Array) -> bool:
    return first.kind.element == second.kind.element and is_same(first.view, second.view)


def _origin(address: Value) -> Value:
    while isinstance(address, Op) and address.code in _DERIVATIONS:
        address = address.operands[0]
    return address


def _is_apart_from(code: Code, own: Value, other: Value) -> bool:
    if isinstance(own, Call) and own.callee.is_memory:
        return code.needs.memory[own.callee.name]["space"] == "constant"
    if not isinstance(own, Slot) or own is other:
        return False
    if isinstance(other, Slot | Parameter) or (isinstance(other, Call) and other.callee.is_memory):
        return True
    # Nothing that was there before a fresh slot can point into it.
    ops = code.block.ops
    return own.is_fresh and own in ops and all(op is not other for op in walk(Block(ops[ops.index(own) :])))


def are_apart(code: Code, first: Array, second: Array) -> bool:
    """As far as this function's own code shows. passes/sharing.py sees its callers, and the launch."""
    one, other = _origin(first.data), _origin(second.data)
    return _is_apart_from(code, one, other) or _is_apart_from(code, other, one)


def _last_axes(values: Sequence[Value], count: int, filler: int) -> Sequence[Value]:
    return [*[integer(I64, filler)] * count, *values][len(values) :]


def _require_fit(code: Code, source: Array, shape: Sequence[Value], message: str) -> None:
    for given, wanted in zip(source.shape, _last_axes(shape, source.kind.ndim, 1), strict=True):
        extent = Num(code, given)
        code.raise_if(((extent != Num(code, wanted)) & (extent != 1)).ir, ValueError, message)


def reader(code: Code, source: Datum) -> _Reader:
    """A function that reads a number or an array at a position of the shape that it is broadcast to."""
    if not isinstance(source, Array):
        return lambda positions: source
    repeated = [Num(code, extent) == 1 for extent in source.shape]

    def read(positions: Sequence[Value]) -> Datum:
        pairs = zip(repeated, _last_axes(positions, source.kind.ndim, 0), strict=True)
        return source.at(code, [code.select(is_single.ir, integer(I64, 0), at) for is_single, at in pairs])

    return read


def _loop(code: Code, targets: Sequence[Array], readers: Sequence[_Reader], compute: Compute) -> list[Value]:
    def fill_one(positions: list[Value]) -> None:
        for target, item in zip(targets, compute([read(positions) for read in readers]), strict=True):
            target.write(code, positions, item)

    each_position(code, targets[0].shape, fill_one)
    return []


def fill_from(
    code: Code, targets: Sequence[Array], sources: Sequence[Datum], compute: Compute, misfit: str
) -> None:
    """The targets have one shape. A source that does not fit it raises ValueError with this message."""
    arrays = [each for each in (*targets, *sources) if isinstance(each, Array)]
    if len(targets) == 1 and has_small_arrays(code) and any(array.kind.is_small for array in arrays):
        target, sources = small_arrays().fitted(code, targets[0], sources)
        targets = [target]
    doubtful: dict[int, Array] = {}
    hazards = [Num(code, FALSE)]
    for position, source in enumerate(sources):
        if isinstance(source, Array):
            _require_fit(code, source, targets[0].shape, misfit)
            for target in targets:
                if not (is_same_view(target, source) or are_apart(code, target, source)):
                    doubtful[position] = source
                    hazards.append(overlap.may_overlap(code, target, source))

    def plainly() -> list[Value]:
        return _loop(code, targets, [reader(code, source) for source in sources], compute)

    def carefully() -> list[Value]:
        first, *others = doubtful.values()
        if len(targets) == 1 and not others and _moves_in_step(code, targets[0], first):
            new_targets, new_sources = overlap.shifted(code, targets[0], sources, *doubtful)
        else:
            new_targets, new_sources = overlap.untangled(code, targets, sources, doubtful)
        return _loop(code, new_targets, [overlap.reader(code, each) for each in new_sources], compute)

    code.choose(functools.reduce(operator.or_, hazards).ir, carefully, plainly)


def _moves_in_step(code: Code, target: Array, source: Array) -> bool:
    """Whether the code shows that the source is the target, moved. On one axis, it may also be one item."""
    if source.kind.ndim != target.kind.ndim or not all(
        map(is_same, target.strides(code), source.strides(code))
    ):
        return False
    return target.kind.ndim == 1 or all(map(is_same, target.shape, source.shape))
