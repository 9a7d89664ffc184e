"""C's pointers, which foreign functions take and `ffi.from_buffer` gives."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cuda_codegen.ir.types import PTR, Type
from cuda_codegen.ir.values import Value
from cuda_codegen.semantics.arrays import Array, ArrayKind, as_index
from cuda_codegen.semantics.code import Code
from cuda_codegen.semantics.data import NONE, Datum, Kind, KindError, Static
from cuda_codegen.semantics.elements import Element
from cuda_codegen.semantics.registry import builtin


@dataclass(frozen=True)
class PointerKind(Kind):
    element: Element | None  # None for `void*`

    def __str__(self) -> str:
        return f"{self.element or 'void'}*"

    def part_types(self) -> Sequence[Type]:
        return (PTR,)

    def assemble(self, code: Code, parts: Iterator[Value]) -> "Pointer":
        return Pointer(self, next(parts))


class Pointer(Datum):
    def __init__(self, kind: PointerKind, address: Value) -> None:
        self._kind, self.address = kind, address

    @property
    def kind(self) -> PointerKind:
        return self._kind

    def parts(self) -> Sequence[Value]:
        return (self.address,)


def is_buffer(kind: ArrayKind) -> bool:
    """Whether its items lie in the order that C expects."""
    return kind.layout == "C" or (kind.layout == "F" and kind.ndim < 2)


def _cell(code: Code, pointer: Pointer, given: Datum) -> Array | None:
    """The item as an array of no dimensions. A negative index counts back from the pointer, as in C."""
    element, index = pointer.kind.element, as_index(given)
    if element is None or index is None:
        return None
    return Array(code, ArrayKind(element, 0, "C"), code.offset(pointer.address, index.ir, element.stored), [])


@builtin(operator.getitem)
def _getitem(code: Code, pointer: Pointer, index: Datum) -> Datum | None:
    cell = _cell(code, pointer, index)
    return None if cell is None else cell.at(code, [])


@builtin(operator.setitem)
def _setitem(code: Code, pointer: Pointer, index: Datum, value: Datum) -> Datum | None:
    cell = _cell(code, pointer, index)
    if cell is None:
        return None
    cell.write(code, [], value)
    return NONE


def from_buffer(array: object) -> None:
    """Stands for that method of every `cffi.FFI`."""


@builtin(getattr, numba_has_it=True)
def _method_of_ffi(code: Code, owner: Static, name: Static) -> Static | None:
    is_ffi = (type(owner.value).__module__, type(owner.value).__name__) == ("cffi.api", "FFI")
    return Static(from_buffer) if is_ffi and name.value == "from_buffer" else None


@builtin(from_buffer)
def _from_buffer(code: Code, array: Datum) -> Pointer:
    if not isinstance(array, Array) or not is_buffer(array.kind):
        raise KindError(f"from_buffer() takes one C-contiguous array, not {array.kind}")
    return Pointer(PointerKind(array.kind.element), array.data)
