"""Assignment to a view, from an element, a tuple or an array, with NumPy's broadcasting."""

import operator
from collections.abc import Callable, Sequence

from cuda_codegen.ir.ops import Call, Op
from cuda_codegen.ir.types import I64
from cuda_codegen.ir.values import Value, integer
from cuda_codegen.semantics.arrays import Array, each_position
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.containers.slices import view_of
from cuda_codegen.semantics.data import NONE, Datum, Tuple, try_convert, zero_of
from cuda_codegen.semantics.numbers import Num, where
from cuda_codegen.semantics.registry import Method, builtin

SHIFT = "shift"  # the key of `array[index] = source`, where the caller knows that both view one array
_OTHER_SIZE = "cannot assign slice from input of different size"
_DERIVATIONS = ("view", "item_address", "getelementptr", "inttoptr")


def broadcast(
    code: Code, source: Array, shape: Sequence[Value], message: str
) -> Callable[[Sequence[Value]], Datum]:
    """Gives a function that reads the source at a position of `shape`. A misfit raises ValueError."""
    repeated = [Num(code, extent) == 1 for extent in source.shape]

    def last_axes(values: Sequence[Value], filler: int) -> Sequence[Value]:
        return [*[integer(I64, filler)] * source.kind.ndim, *values][len(shape) :]

    for given, wanted, is_single in zip(source.shape, last_axes(shape, 1), repeated, strict=True):
        code.raise_if(((Num(code, given) != Num(code, wanted)) & ~is_single).ir, ValueError, message)

    def read(positions: Sequence[Value]) -> Datum:
        pairs = zip(repeated, last_axes(positions, 0), strict=True)
        return source.at(code, [code.select(is_single.ir, integer(I64, 0), at) for is_single, at in pairs])

    return read


def _as_memmove(code: Code, target: Array, source: Array, counters: Sequence[Value]) -> list[Value]:
    """Runs an axis backwards where going forwards would overwrite what is still to be read."""
    is_ahead = Num(code, code.compare("ugt", target.data, source.data))
    positions = []
    for counter, extent, stride in zip(counters, target.shape, target.strides(code), strict=True):
        forwards = Num(code, counter)
        positions.append(
            where(is_ahead ^ (Num(code, stride) < 0), Num(code, extent) - 1 - forwards, forwards).ir
        )
    return positions


def _copy(code: Code, target: Array, source: Array, may_overlap: bool) -> bool:
    if try_convert(code, zero_of(code, source.kind.element), target.kind.element) is None:
        return False
    read = broadcast(code, source, target.shape, _OTHER_SIZE)

    def copy_one(counters: list[Value]) -> None:
        positions = _as_memmove(code, target, source, counters) if may_overlap else counters
        target.write(code, positions, read(positions))

    each_position(code, target.shape, copy_one)
    return True


def assign(code: Code, target: Array, value: Datum, may_overlap: bool = False) -> bool:
    """`target[...] = value`. Returns whether the value can fill such an array."""
    target.require_writable()
    if isinstance(value, Array):
        return _copy(code, target, value, may_overlap)
    given = value.items if isinstance(value, Tuple) and target.kind.ndim else [value]
    items = [item for each in given if (item := try_convert(code, each, target.kind.element)) is not None]
    if len(items) < len(given):
        return False
    if len(items) == 1:
        each_position(code, target.shape, lambda positions: target.write(code, positions, items[0]))
        return True

    def write_row(outer: list[Value]) -> None:
        for position, item in enumerate(items):
            target.write(code, [*outer, integer(I64, position)], item)

    code.raise_if((Num(code, target.shape[-1]) != len(items)).ir, ValueError, _OTHER_SIZE)
    each_position(code, target.shape[:-1], write_row)
    return True


def _origins(address: Value) -> set[Value]:
    """The addresses of the arrays that it may be a view of, as far as this function's own code shows."""
    while isinstance(address, Op) and address.code in _DERIVATIONS:
        address = address.operands[0]
    match address:
        case Op("select", [_, chosen, other]):  # an item of a tuple
            return _origins(chosen) | _origins(other)
        case Call(primitive=("index", "u")):  # a captured device array
            return {address.operands[0]}
    return {address}


def _set_view(code: Code, array: Array, given: Datum, value: Datum, may_overlap: bool) -> Datum | None:
    target = view_of(code, array, given)
    if target is None or (isinstance(value, Array) and value.kind.ndim and not target.kind.ndim):
        return None
    return NONE if assign(code, target, value, may_overlap) else None


@builtin(operator.setitem)
def _setitem(code: Code, array: Array, given: Datum, value: Datum) -> Datum | None:
    """To compare the addresses of unrelated arrays would keep a local one from living in registers."""
    may_overlap = isinstance(value, Array) and not _origins(value.data).isdisjoint(_origins(array.data))
    return _set_view(code, array, given, value, may_overlap)


@builtin(SHIFT)
def _shift(code: Code, array: Array, given: Datum, source: Array) -> Datum | None:
    return _set_view(code, array, given, source, may_overlap=True)


@builtin(Method(Array, "fill"))
def _fill(code: Code, array: Array, value: Datum) -> Datum | None:
    return NONE if not isinstance(value, Array | Tuple) and assign(code, array, value) else None
