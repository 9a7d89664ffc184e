"""Arithmetic on shapes and byte strides. Nothing here touches memory."""

import operator
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]  # or strides, as users write them


def covering(count: int, each: int) -> int:
    """How many blocks, tiles or pieces of `each` items it takes to hold `count`."""
    return -(-count // each)


def as_shape(shape: Any) -> Shape:
    """An integer, or a sequence of them, as a shape."""
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        raise TypeError(f"A shape is an integer or a sequence of integers, not {shape!r}") from None
    if extents and min(extents) < 0:
        raise ValueError(f"Negative dimensions are not allowed: {extents}")
    return extents


def as_dtype(dtype: Any) -> np.dtype:
    """A NumPy dtype from anything that names one, Numba's types included."""
    types = sys.modules.get("numba.core.types")
    if types is not None and isinstance(dtype, getattr(types, "Type", ())):
        from numba.np.numpy_support import as_dtype as from_numba

        dtype = from_numba(dtype.dtype if isinstance(dtype, types.NumberClass) else dtype)
    result: np.dtype = np.dtype(dtype)
    if result.hasobject:
        raise TypeError(f"Arrays of dtype {result} hold Python objects, which a device cannot use")
    return result


def as_order(order: str, allowed: str = "CF") -> str:
    letter = str(order).strip().upper()
    if len(letter) != 1 or letter not in allowed:
        raise ValueError(f"order must be one of {', '.join(allowed)}, not {order!r}")
    return letter


class Layout(NamedTuple):
    """Where an array's items lie, relative to its first."""

    shape: Shape
    strides: Shape
    itemsize: int

    @classmethod
    def of(cls, array: Any) -> "Layout":
        return cls(array.shape, array.strides, array.dtype.itemsize)

    @classmethod
    def contiguous(cls, shape: Shape, itemsize: int, order: str = "C") -> "Layout":
        strides, step = [], itemsize
        for extent in reversed(shape) if order == "C" else shape:
            strides.append(step)
            step *= extent or 1
        return cls(shape, tuple(reversed(strides) if order == "C" else strides), itemsize)

    @property
    def axes(self) -> list[tuple[int, int]]:
        """(extent, stride) of each axis along which there is more than one item."""
        return [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]

    @property
    def bounds(self) -> tuple[int, int]:
        """The offsets of the lowest byte and of the one after the highest."""
        if 0 in self.shape:
            return 0, 0
        low, high = 0, self.itemsize
        for extent, stride in self.axes:
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        return low, high

    def is_contiguous(self, order: str) -> bool:
        return 0 in self.shape or self._is_packed(reversed(self.axes) if order == "C" else self.axes)

    def is_dense(self) -> bool:
        """Whether the items fill their bounds exactly, in whatever order and direction."""
        return self._is_packed(sorted(((n, abs(stride)) for n, stride in self.axes), key=lambda a: a[1]))

    def may_repeat(self) -> bool:
        """Whether two items may share a byte, as in a broadcast array or in sliding windows."""
        reach = self.itemsize
        for stride, extent in sorted((abs(stride), extent) for extent, stride in self.axes):
            if stride < reach:
                return True
            reach += (extent - 1) * stride
        return False

    def _is_packed(self, fastest_first: Iterable[tuple[int, int]]) -> bool:
        step = self.itemsize
        for extent, stride in fastest_first:
            if stride != step:
                return False
            step *= extent
        return True

    def core(self) -> "Layout":
        """Without the repeats that broadcasting adds."""
        shape = tuple(n if stride else min(n, 1) for n, stride in zip(self.shape, self.strides, strict=True))
        return Layout(shape, self.strides, self.itemsize)

    def packed(self) -> "Layout":
        """The same shape with no gaps, keeping broadcast axes and Fortran order."""
        core = self.core()
        order = "F" if core.is_contiguous("F") and not core.is_contiguous("C") else "C"
        tight = Layout.contiguous(core.shape, self.itemsize, order).strides
        strides = tuple(new if old else 0 for new, old in zip(tight, self.strides, strict=True))
        return Layout(self.shape, strides, self.itemsize)

    def select(self, key: object) -> tuple[int, "Layout"]:
        """The offset and layout of `array[key]`, for NumPy's basic indexing."""
        keys = list(key) if isinstance(key, tuple) else [key]
        ellipses = [position for position, item in enumerate(keys) if item is ...]
        used = sum(item is not None for item in keys) - len(ellipses)
        if len(ellipses) > 1:
            raise IndexError("An index can have only one ellipsis")
        if used > len(self.shape):
            raise IndexError(f"Too many indices: the array has {len(self.shape)} dimensions, not {used}")
        rest = ellipses[0] if ellipses else len(keys)
        keys[rest : rest + 1] = [slice(None)] * (len(self.shape) - used)

        offset, axis, kept = 0, 0, []
        for item in keys:
            if item is None:
                kept.append((1, 0))
                continue
            extent, stride = self.shape[axis], self.strides[axis]
            if isinstance(item, slice):
                chosen = range(extent)[item]
                offset += chosen.start * stride if chosen else 0
                kept.append((len(chosen), stride * chosen.step if len(chosen) > 1 else stride))
            else:
                offset += _position(item, extent, axis) * stride
            axis += 1
        return offset, Layout(tuple(n for n, _ in kept), tuple(step for _, step in kept), self.itemsize)

    def permute(self, axes: Iterable[int]) -> "Layout":
        order = list(axes)
        shape = tuple(self.shape[i] for i in order)
        strides = tuple(self.strides[i] for i in order)
        return Layout(shape, strides, self.itemsize)

    def broadcast_to(self, shape: Shape) -> "Layout":
        """As the source of an assignment to an array of `shape`."""
        own = list(zip(self.shape, self.strides, strict=True))
        while len(own) > len(shape) and own[0][0] == 1:
            del own[0]
        padded = [(1, 0)] * (len(shape) - len(own)) + own
        if len(padded) > len(shape) or any(n not in (1, m) for (n, _), m in zip(padded, shape, strict=True)):
            texts = [str(extents).replace(" ", "") for extents in (tuple(n for n, _ in own), shape)]
            raise ValueError(f"could not broadcast input array from shape {texts[0]} into shape {texts[1]}")
        return Layout(shape, tuple(stride if n > 1 else 0 for n, stride in padded), self.itemsize)

    def reshape(self, shape: Any, order: str) -> "Layout":
        """The same items in `order` with another shape, in which one extent may be -1."""
        shape = np.broadcast_to(False, self.shape).reshape(shape).shape
        if shape == self.shape:
            return self
        if not self.is_contiguous(order):
            raise NotImplementedError(
                f"Reshaping an array that is not {order}-contiguous would need a copy; call .copy() first"
            )
        return Layout.contiguous(shape, self.itemsize, order)

    def resize_items(self, itemsize: int) -> "Layout":
        """The same bytes as items of another size, which changes the last axis."""
        if itemsize == self.itemsize:
            return self
        if not self.shape or not self.permute([-1]).is_contiguous("C"):
            raise ValueError("To change to a dtype of a different size, the last axis must be contiguous")
        extent, remainder = divmod(self.shape[-1] * self.itemsize, itemsize)
        if remainder:
            raise ValueError(
                f"When changing to a {'larger' if itemsize > self.itemsize else 'smaller'} dtype, its size "
                "must be a divisor of the total size in bytes of the last axis of the array."
            )
        return Layout((*self.shape[:-1], extent), (*self.strides[:-1], itemsize), itemsize)


def holds_array(key: object) -> bool:
    """Whether an index picks items by an array or a list, and so cannot give a view."""
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, list | range) or getattr(item, "ndim", 0) > 0:
            return True
    return False


def _position(item: object, extent: int, axis: int) -> int:
    if isinstance(item, bool | np.bool_) or not hasattr(item, "__index__") or getattr(item, "ndim", 0) > 0:
        raise IndexError(
            f"A device array takes integers, slices, ..., None and arrays as indices, not {item!r}"
        )
    position = operator.index(item)
    if not -extent <= position < extent:
        raise IndexError(f"Index {position} is out of bounds for axis {axis} with size {extent}")
    return position % extent
