"""Indexing of a device array by arrays of integers or booleans, with NumPy's rules."""

import math
from typing import NamedTuple

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import Shape
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.library.algorithms import outputs
from cuda_jit.library.algorithms.selecting import true_positions
from cuda_jit.library.basics.elementwise import assign
from cuda_jit.library.launching import library_kernel
from cuda_jit.library.work import Operand, Work, as_array, overlaps

_POSITION = np.dtype(np.int64)


@library_kernel
def _add_axis(positions: Array, index: Array, extent: int, is_first: bool, outside: Array) -> None:
    """Makes `positions` count over one more axis. An index outside it is flagged, and reads item 0."""
    i = cuda.grid(1)
    if i < len(positions):
        position = index[i] + extent if index[i] < 0 else index[i]
        if not 0 <= position < extent:
            outside[0], position = 1, 0
        positions[i] = position if is_first else positions[i] * extent + position


@library_kernel
def _gather(picked: Array, source: Array, positions: Array) -> None:
    if cuda.grid(1) < picked.size:
        rest, after = divmod(cuda.grid(1), picked.shape[2])
        before, i = divmod(rest, picked.shape[1])
        picked[before, i, after] = source[before, positions[i], after]


@library_kernel
def _find_last_uses(last_use: Array, positions: Array) -> None:
    i = cuda.grid(1)
    if i < len(positions):
        cuda.atomic.max(last_use, positions[i], i)


@library_kernel
def _scatter(target: Array, values: Array, positions: Array, last_use: Array | None) -> None:
    if cuda.grid(1) < values.size:
        rest, after = divmod(cuda.grid(1), values.shape[2])
        before, i = divmod(rest, values.shape[1])
        if last_use is None or last_use[positions[i]] == i:
            target[before, positions[i], after] = values[before, i, after]


class _Index(NamedTuple):
    array: Operand
    axis: int  # the first that it covers, in the view that the rest of the key makes

    @property
    def is_mask(self) -> bool:
        return self.array.dtype.kind == "b"

    @property
    def axes(self) -> range:
        return range(self.axis, self.axis + (self.array.ndim if self.is_mask else 1))


def _as_index(item: object) -> Operand:
    array = as_array("An index", item)
    if isinstance(item, list) and not array.size:
        return array.astype(_POSITION)
    if array.dtype.kind not in "biu" or (array.dtype.kind == "b" and not array.ndim):
        raise IndexError(
            f"An array that indexes must hold integers or booleans, not {array.dtype} of shape {array.shape}"
        )
    return array


def _split(array: DeviceNDArray, key: object) -> tuple[DeviceNDArray, list[_Index], bool]:
    """The view that the key's slices make, its other indices, and whether those stand together in the key."""
    given = key if isinstance(key, tuple) else (key,)
    items = [
        each if each is None or each is ... or isinstance(each, slice) else _as_index(each) for each in given
    ]
    arrays = {at: _Index(item, 0) for at, item in enumerate(items) if isinstance(item, Operand)}
    used = sum(len(index.axes) for index in arrays.values()) + sum(isinstance(item, slice) for item in items)
    basic: list[object] = []
    indices, axis = [], 0
    for at, item in enumerate(items):
        if at in arrays:
            indices.append(_Index(arrays[at].array, axis))
            basic += [slice(None)] * len(indices[-1].axes)
            axis = indices[-1].axes.stop
        else:
            basic.append(item)
            axis += array.ndim - used if item is ... else 1
    return array._select(tuple(basic), 0), indices, max(arrays) - min(arrays) < len(arrays)


def _flat(work: Work, array: DeviceNDArray, shape: Shape, dtype: np.dtype) -> DeviceNDArray:
    """The array broadcast to `shape`, as one axis."""
    if array.shape != shape or array.dtype != dtype or not (array.ndim == 1 or array.is_c_contiguous()):
        source, array = array, work.new(shape, dtype)
        assign(array, source, work.stream)
    return array.reshape(math.prod(shape))


def _check_bounds(index: np.ndarray, axis: int, extent: int) -> None:
    if (outside := index[(index < -extent) | (index >= extent)]).size:
        raise IndexError(f"Index {outside[0]} is out of bounds for axis {axis} with size {extent}")


class _Selection:
    """What a key picks: `positions` along the middle one of three axes, as which `view` can be seen."""

    def __init__(self, work: Work, view: DeviceNDArray, indices: list[_Index], are_together: bool) -> None:
        self._work = work
        indexed = [axis for index in indices for axis in index.axes]
        others = [axis for axis in range(view.ndim) if axis not in indexed]
        ahead = indexed[0] if are_together else 0
        self.view = view._view(view._layout.permute([*others[:ahead], *indexed, *others[ahead:]]))
        before, after = self.view.shape[:ahead], self.view.shape[ahead + len(indexed) :]
        self.is_mask = len(indices) == 1 and indices[0].is_mask
        self.positions, picked = self._locate(view, indices)
        self.shape = (*before, *picked, *after)
        self.extent = math.prod(view.shape[axis] for axis in indexed)
        self._around = math.prod(before), math.prod(after)

    def in_three(self, middle: int) -> Shape:
        return self._around[0], middle, self._around[1]

    def _integers(self, view: DeviceNDArray, index: _Index) -> DeviceNDArray:
        covered = view.shape[index.axes.start : index.axes.stop]
        if not index.is_mask:
            if isinstance(index.array, np.ndarray):
                _check_bounds(index.array, index.axis, covered[0])
            return self._work.on_device(index.array)
        if index.array.shape != covered:
            raise IndexError(
                f"A boolean index of shape {index.array.shape} does not match axes of shape {covered}"
            )
        if isinstance(index.array, np.ndarray):
            return self._work.on_device(np.flatnonzero(index.array))
        return true_positions(self._work, _flat(self._work, index.array, covered, index.array.dtype))

    def _locate(self, view: DeviceNDArray, indices: list[_Index]) -> tuple[DeviceNDArray, Shape]:
        work, integers = self._work, [self._integers(view, index) for index in indices]
        if self.is_mask:
            return integers[0], integers[0].shape
        try:
            shape = np.broadcast_shapes(*(each.shape for each in integers))
        except ValueError:
            raise IndexError(
                f"Indices of shapes {[each.shape for each in integers]} do not broadcast"
            ) from None
        positions = work.new(math.prod(shape), _POSITION)
        for index, values in zip(indices, integers, strict=True) if positions.size else ():
            extent = math.prod(view.shape[axis] for axis in index.axes)
            is_unchecked = isinstance(index.array, DeviceNDArray) and not index.is_mask
            # A graph cannot wait for the check, but an empty axis has no item to stand in.
            mailbox = None
            if is_unchecked and not (work.is_captured and extent):
                mailbox = work.mailbox(_POSITION, "Checking an index")
                mailbox.host[0] = 0
            outside = mailbox.array if mailbox else work.new(1, _POSITION)
            flat = _flat(work, values, shape, _POSITION)
            _add_axis[work.over(positions.size)](positions, flat, extent, index is indices[0], outside)
            if mailbox and mailbox.collect(work.stream):
                _check_bounds(values.copy_to_host(), index.axis, extent)
        return positions, shape

    def packed(self) -> tuple[DeviceNDArray, bool]:
        """The view as three axes, and whether that took a copy."""
        view, shape = self.view, self.in_three(self.extent)
        if view.ndim == 1:
            return view[None, :, None], False
        if view.is_c_contiguous():
            return view.reshape(shape), False
        return _flat(self._work, view, view.shape, view.dtype).reshape(shape), True


@operation
def take(array: DeviceNDArray, key: object, stream: StreamLike = 0) -> DeviceNDArray:
    """`array[key]` as a new array, for a key that holds an array or a list."""
    view, indices, are_together = _split(array, key)
    with Work(stream, array, *(index.array for index in indices)) as work:
        selection = _Selection(work, view, indices, are_together)
        result = work.new(selection.shape, array.dtype)
        if result.size:
            picked = result.reshape(selection.in_three(selection.positions.size))
            _gather[work.over(result.size)](picked, selection.packed()[0], selection.positions)
        return result


@operation
def put(array: DeviceNDArray, key: object, value: object, stream: StreamLike = 0) -> None:
    """`array[key] = value`. Of the values for one position, the last stays."""
    if array.readonly:
        raise ValueError("Cannot write to a read-only device array")
    view, indices, are_together = _split(array, key)
    given = as_array("The value", value)
    if isinstance(given, np.ndarray):
        given = np.array(given if isinstance(value, np.ndarray) else value, array.dtype)
    with Work(stream, array, given, *(index.array for index in indices)) as work:
        selection = _Selection(work, view, indices, are_together)
        positions, values = selection.positions, work.on_device(given)
        values = values._view(values._layout.broadcast_to(selection.shape))
        if not values.size:
            return
        flat = _flat(work, values, values.shape, array.dtype)
        if overlaps(flat, array):
            flat = flat.copy(stream=work.stream)
        last_use = None
        if not selection.is_mask and given.size > 1:
            last_use = outputs.zeros(work, (selection.extent,), _POSITION)
            _find_last_uses[work.over(positions.size)](last_use, positions)
        target, is_copy = selection.packed()
        shape = selection.in_three(positions.size)
        source = flat[None, :, None] if shape[1] == flat.size else flat.reshape(shape)
        _scatter[work.over(flat.size)](target, source, positions, last_use)
        if is_copy:
            assign(selection.view, target.reshape(selection.view.shape), work.stream)
