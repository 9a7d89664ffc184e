"""Arrays and records. NumPy works out each view and address, and the buffer checks each access."""

import functools
import operator
from collections.abc import Iterator

import numpy as np

from ..case import Data, View, dtype_of, name_of
from .casts import Number, ScalarType
from .integers import Int
from .memory import Buffer
from .reductions import REDUCTIONS
from .undefined import Invalid

Index = Int | slice | str | tuple[Int | slice, ...]
Shape = Int | tuple[Int, ...]


def _address(layout: Data) -> int:
    return int(layout.ctypes.data)


def plain_shape(*given: Shape) -> tuple[int, ...]:
    """Of `f(2, 3)` or `f((2, 3))`."""
    items = given[0] if given and isinstance(given[0], tuple) else given
    return tuple(map(operator.index, items))  # type: ignore[arg-type]


class Array:
    """A record is an array with no axes. `layout` is a NumPy array over the buffer, and is never read."""

    _buffer: Buffer
    _layout: Data
    _base: int

    def __init__(self, buffer: Buffer, layout: Data, base: int) -> None:
        vars(self).update(_buffer=buffer, _layout=layout, _base=base)  # any other attribute is a field

    @staticmethod
    def whole(buffer: Buffer, shape: tuple[int, ...]) -> "Array":
        layout = np.frombuffer(buffer.data, buffer.dtype).reshape(shape)
        return Array(buffer, layout, _address(layout))

    @staticmethod
    def argument(buffer: Buffer, view: View) -> "Array":
        size = buffer.dtype.itemsize
        strides = [stride * size for stride in view.strides]
        layout = np.ndarray(view.shape, buffer.dtype, buffer.data, view.offset * size, strides)
        return Array(buffer, layout, _address(layout) - view.offset * size)

    def _with(self, layout: Data) -> "Array":
        return Array(self._buffer, layout, self._base)

    def _select(self, index: Index) -> "Array":
        if isinstance(index, str):
            return self._with(self._layout[index])  # type: ignore[call-overload]
        items = index if isinstance(index, tuple) else (index,)
        plain = [item if isinstance(item, slice) else operator.index(item) for item in items]
        return self._with(self._layout[(*plain, ...)])

    @property
    def _offset(self) -> int:
        return _address(self._layout) - self._base

    @property
    def item_type(self) -> str:
        return name_of(self._layout.dtype)

    def _cells(self) -> Iterator["Array"]:
        """Each item as an array with no axes, in C order."""
        if self._layout.ndim == 0:
            yield self
            return
        for index in range(len(self)):
            yield from self._with(self._layout[index, ...])._cells()

    def _value(self) -> "Number | Array":
        if self._layout.ndim or self.item_type == "record":
            return self
        return self._buffer.read(self._offset, self.item_type)

    def _numbers(self) -> Iterator[tuple[int, str]]:
        """The offset and the type of every number, those in records too."""
        for cell in self._cells():
            if cell.item_type != "record":
                yield cell._offset, cell.item_type
                continue
            for name in cell._layout.dtype.names or ():
                yield from cell._select(name)._numbers()

    def _assign(self, value: "Number | Array") -> None:
        """`value` is a number or a record."""
        if not isinstance(value, Array):
            for offset, name in self._numbers():
                self._buffer.write(offset, name, value)
            return
        fields = [value._buffer.read(offset, name) for offset, name in value._numbers()]
        self._buffer.unset(self._offset, self._layout.itemsize)  # NumPy promises nothing of the padding
        for (offset, name), field in zip(self._numbers(), fields, strict=True):
            self._buffer.write(offset, name, field)

    def locate(self, index: Index) -> tuple[Buffer, int]:
        return self._buffer, self._select(index)._offset

    def __getitem__(self, index: Index) -> "Number | Array":
        return self._select(index)._value()

    def __setitem__(self, index: Index, value: "Number | Array") -> None:
        self._select(index)._assign(value)

    def __getattr__(self, name: str) -> object:
        if name in REDUCTIONS:
            return functools.partial(self._reduce, name)
        return self[name]

    def __setattr__(self, name: str, value: "Number | Array") -> None:
        self[name] = value

    def _reduce(self, name: str) -> Number:
        items = [self._buffer.read(offset, dtype) for offset, dtype in self._numbers()]
        if not items:
            raise Invalid("a reduction of nothing")
        return REDUCTIONS[name](items)

    def __len__(self) -> int:
        return len(self._layout)

    def __iter__(self) -> Iterator["Number | Array"]:
        return (self[Int(index)] for index in range(len(self)))

    @property
    def shape(self) -> tuple[Int, ...]:
        return tuple(map(Int, self._layout.shape))

    @property
    def size(self) -> Int:
        return Int(self._layout.size)

    @property
    def T(self) -> "Array":
        return self._with(self._layout.T)

    @property
    def real(self) -> "Array":
        return self._with(self._layout.real)

    @property
    def imag(self) -> "Array":
        return self._with(self._layout.imag)

    @property
    def flat(self) -> "_Flat":
        return _Flat(self)

    def transpose(self, *axes: Shape) -> "Array":
        return self._with(self._layout.transpose(*plain_shape(*axes)))

    def reshape(self, *shape: Shape) -> "Array":
        if not self._layout.flags.c_contiguous:
            raise Invalid("a reshape that would copy")
        return self._with(self._layout.reshape(plain_shape(*shape)))

    def ravel(self) -> "Array":
        return self.reshape(Int(-1))

    def view(self, scalar_type: ScalarType) -> "Array":
        dtype = dtype_of(scalar_type.name)
        alignment = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
        resized = dtype.itemsize != self._layout.itemsize
        if resized and any(each % alignment for each in (self._offset, *self._layout.strides[:-1])):
            raise Invalid("a misaligned view")
        return self._with(self._layout.view(dtype))


class _Flat:
    def __init__(self, array: Array) -> None:
        self._array = array

    def _index(self, position: Int) -> tuple[Int, ...]:
        wrapped = range(self._array.size)[position.value]
        return tuple(Int(int(each)) for each in np.unravel_index(wrapped, plain_shape(self._array.shape)))

    def __getitem__(self, position: Int) -> Number | Array:
        return self._array[self._index(position)]

    def __setitem__(self, position: Int, value: Number) -> None:
        self._array[self._index(position)] = value
