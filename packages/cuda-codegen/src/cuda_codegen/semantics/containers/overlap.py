"""What an assignment does when it finds, as it runs, that a source lies where it is about to write.

A source that has the target's strides is safe if the loop runs the right way, as in `memmove`. Any other is
first copied to a buffer. Both come down to other views, which the same plain loop then goes through.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cuda_codegen.ir.ops import Slot
from cuda_codegen.ir.types import I1, I64, Row
from cuda_codegen.ir.values import FALSE, IntConstant, Value, integer
from cuda_codegen.semantics.arrays import MOST_ITEMS, Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import Datum
from cuda_codegen.semantics.faults import fail_if
from cuda_codegen.semantics.numbers import INT64, Num, number, where
from cuda_codegen.semantics.sequences import choose

_TOO_LARGE = (
    f"the right side overlaps the array that is assigned to, and has more than the {MOST_ITEMS} items that a "
    "thread can set aside: copy it to another array first"
)


class Single(NamedTuple):
    """A source of one axis. If it has one item, that has been read already."""

    array: Array
    is_single: Num
    item: Datum


Source = Datum | Single


def _any(code: Code, conditions: Iterable[Num]) -> Num:
    return functools.reduce(operator.or_, conditions, Num(code, FALSE))


def _numbers(code: Code, values: Iterable[Value]) -> list[Num]:
    return [Num(code, value) for value in values]


def _distance(code: Code, target: Array, source: Array) -> Num:
    return Num(code, code.primitive("sharing_distance", I64, target.data, source.data))


def _reach(code: Code, array: Array, period: Num | None = None) -> tuple[Num, Num]:
    """The first byte, and the one past the last, from its address. Steps of whole periods are left out."""
    low, high = number(code, INT64, 0), number(code, INT64, array.kind.element.size)
    for extent, stride in zip(_numbers(code, array.shape), _numbers(code, array.strides(code)), strict=True):
        span = (extent - 1) * stride
        if period is not None:
            span = where(stride % period == 0, 0, span)
        if array.kind.layout == "A":
            low, high = low + where(span < 0, span, 0), high + where(span < 0, 0, span)
        else:
            high += span
    return low, high


def may_overlap(code: Code, target: Array, source: Array) -> Num:
    """Whether the ranges of their bytes meet. Never for an empty target."""
    possible = Num(code, code.primitive("sharing_possible", I1, target.data, source.data))
    (low, high), (source_low, source_high) = _reach(code, target), _reach(code, source)
    distance = _distance(code, target, source)
    meet = (distance + source_low < high) & (low < distance + source_high)
    return possible & meet & (Num(code, target.size(code)) != 0)


def _interleaves(code: Code, target: Array, source: Array) -> Num:
    """Whether they take different bytes of every row, as two sets of columns do."""
    found = []
    for stride in _numbers(code, target.strides(code)):
        period = where(stride == 0, 1, abs(stride))
        low, high = _reach(code, target, period)
        source_low, source_high = _reach(code, source, period)
        start = (_distance(code, target, source) + source_low - low) % period
        start = where(start < 0, start + period, start)
        found.append((start >= high - low) & (start + source_high - source_low <= period))
    return _any(code, found)


def _strided(code: Code, array: Array, data: Value, shape: Sequence[Num], strides: Sequence[Num]) -> Array:
    kind = replace(array.kind, ndim=len(shape), layout="A")
    return Array(code, kind, data, [extent.ir for extent in shape], [stride.ir for stride in strides])


def _spread(code: Code, source: Array, target: Array) -> Array:
    """The source with the target's shape."""
    pairs = zip(_numbers(code, source.shape), _numbers(code, source.strides(code)), strict=True)
    strides = [number(code, INT64, 0)] * target.kind.ndim + [
        where(extent == 1, 0, step) for extent, step in pairs
    ]
    return _strided(code, source, source.data, _numbers(code, target.shape), strides[source.kind.ndim :])


def _by_address(code: Code, arrays: Sequence[Array], descending: Num) -> list[Array]:
    """Reorders and reverses the axes of all alike, so that a loop goes through the first by address."""
    ndim = arrays[0].kind.ndim
    # For each axis its extent, and then each array's stride.
    columns = [arrays[0].shape, *(array.strides(code) for array in arrays)]
    axes = [_numbers(code, axis) for axis in zip(*columns, strict=True)]
    for outer, inner in itertools.combinations(range(ndim), 2):
        is_swapped = abs(axes[outer][1]) < abs(axes[inner][1])
        pairs = list(zip(axes[outer], axes[inner], strict=True))
        axes[outer] = [where(is_swapped, second, first) for first, second in pairs]
        axes[inner] = [where(is_swapped, first, second) for first, second in pairs]
    reverses = [(axis[1] < 0) ^ descending for axis in axes]
    found = []
    for column, array in enumerate(arrays, 1):
        start, strides = number(code, INT64, 0), []
        for axis, is_reversed in zip(axes, reverses, strict=True):
            start += where(is_reversed, (axis[0] - 1) * axis[column], 0)
            strides.append(where(is_reversed, -axis[column], axis[column]))
        found.append(
            _strided(code, array, code.offset(array.data, start.ir), [axis[0] for axis in axes], strides)
        )
    return found


def _in_order(
    code: Code, targets: Sequence[Array], sources: Sequence[Datum], descending: Num
) -> tuple[list[Array], list[Source]]:
    spread = [_spread(code, source, targets[0]) for source in sources if isinstance(source, Array)]
    views = iter(_by_address(code, [*targets, *spread], descending))
    return [next(views) for _ in targets], [
        next(views) if isinstance(each, Array) else each for each in sources
    ]


def shifted(
    code: Code, target: Array, sources: Sequence[Datum], position: int
) -> tuple[list[Array], list[Source]]:
    """For one source that has the target's strides. This needs no buffer."""
    source = sources[position]
    assert isinstance(source, Array)
    targets, views = _in_order(code, [target], sources, _distance(code, target, source) < 0)
    if source.kind.ndim == 1 and isinstance(view := views[position], Array):
        views[position] = Single(view, Num(code, source.shape[0]) == 1, source.at(code, [integer(I64, 0)]))
    return targets, views


def _buffered_if(code: Code, is_needed: Num, source: Array) -> Array:
    lengths = [extent.value if isinstance(extent, IntConstant) else MOST_ITEMS for extent in source.shape]
    element, kind = source.kind.element, replace(source.kind, layout="A")

    def copied() -> Sequence[Value]:
        fail_if(code, (Num(code, source.size(code)) > MOST_ITEMS).ir, ValueError, _TOO_LARGE)
        memory = code.append(Slot(Row(element.stored, min(math.prod(lengths), MOST_ITEMS)), 16))
        buffer = Array(code, replace(kind, layout="C", readonly=False), memory, source.shape)
        each_position(code, source.shape, lambda at: buffer.write(code, at, source.at(code, at)))
        return [memory, *buffer.strides(code)]

    data, *strides = code.choose(is_needed.ir, copied, lambda: [source.data, *source.strides(code)])
    return Array(code, kind, data, source.shape, strides)


def _is_in_step(code: Code, target: Array, source: Array) -> Num:
    columns = target.shape, target.strides(code), _spread(code, source, target).strides(code)
    axes = [_numbers(code, axis) for axis in zip(*columns, strict=True)]
    return ~_any(code, [(extent > 1) & (own != other) for extent, own, other in axes])


def untangled(
    code: Code, targets: Sequence[Array], sources: Sequence[Datum], doubtful: Mapping[int, Array]
) -> tuple[list[Array], list[Source]]:
    """For any sources. Those at the positions in `doubtful` may overlap a target."""
    sources = list(sources)
    goes_up = goes_down = Num(code, FALSE)  # what the sources so far ask of the loop
    for position, source in doubtful.items():
        clashes = [may_overlap(code, each, source) & ~_interleaves(code, each, source) for each in targets]
        distance = _distance(code, targets[0], source)
        is_free = ~((distance > 0) & goes_down) & ~((distance < 0) & goes_up)
        follows = clashes[0] & _is_in_step(code, targets[0], source) & is_free
        goes_up = goes_up | (follows & (distance > 0))
        goes_down = goes_down | (follows & (distance < 0))
        sources[position] = _buffered_if(code, _any(code, [clashes[0] & ~follows, *clashes[1:]]), source)
    return _in_order(code, targets, sources, goes_down)


def reader(code: Code, source: Source) -> Callable[[Sequence[Value]], Datum]:
    if isinstance(source, Single):
        return lambda at: choose(code, source.is_single, source.item, source.array.at(code, at))
    if isinstance(source, Array):
        return functools.partial(source.at, code)
    return lambda at: source
