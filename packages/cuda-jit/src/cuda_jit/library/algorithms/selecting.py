"""`select` and `unique`."""

from typing import Any

import numpy as np

from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array
from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import Layout, covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.algorithms import outputs
from cuda_jit.library.algorithms.functions import (
    Function,
    device_function,
    kept_with_function,
    require_arguments,
)
from cuda_jit.library.algorithms.kernels.look_back import nodes_shape
from cuda_jit.library.algorithms.kernels.select import COUNT, Test, select_kernel
from cuda_jit.library.algorithms.kernels.tiling import Tiling, tiling_for
from cuda_jit.library.algorithms.sorting import sorter_for
from cuda_jit.library.work import Operand, Work, as_output, as_vector

_NODE = np.dtype(np.uint64)
_MOST_WASTED_BYTES = 1 << 20  # behind a result that fills less than a quarter of its memory


@kept_with_function
def _test_of(predicate: Function) -> Test:
    require_arguments("predicate", predicate, 1)

    def keeps(item: object, items: Array, index: int) -> bool:
        return bool(predicate(item))

    return jit(keeps, device=True)


@kernel_language
def _is_true(item: object, items: Array, index: int) -> bool:
    return bool(item)


@kernel_language
def _is_new(item: object, items: Array, index: int) -> bool:
    """In a sorted array. As in NumPy, the first NaN stands for all."""
    if index == 0:
        return True
    previous = items[index - 1]
    return bool(item != previous and previous == previous)


@kept_with_function
def _selection(keeps: Test, tiling: Tiling, gives_positions: bool) -> CUDADispatcher:
    return select_kernel(keeps, tiling, gives_positions)


def _select_into(
    work: Work, target: DeviceNDArray, items: DeviceNDArray, keeps: Test, gives_positions: bool = False
) -> int:
    """Gives the count of the items that are kept."""
    if not items.size:
        return 0
    mailbox = work.mailbox(COUNT, "A result whose length depends on the items")
    tiling = tiling_for("select", items.dtype.itemsize)
    kernel = _selection(keeps, tiling, gives_positions)
    tiles = covering(items.size, tiling.tile)
    nodes = outputs.zeros(work, nodes_shape(tiles, COUNT), _NODE) if tiles > 1 else None
    kernel[tiles, tiling.threads, work.stream](target, mailbox.array, items, nodes)
    return int(mailbox.collect(work.stream))


def _shortened(array: DeviceNDArray, count: int) -> DeviceNDArray:
    if count == array.size:
        return array
    itemsize = array.dtype.itemsize
    start = array._view(Layout((count,), (itemsize,), itemsize))
    is_wasteful = 4 * count < array.size and array.size * itemsize > _MOST_WASTED_BYTES
    return start.copy() if is_wasteful else start


def _keep(work: Work, items: DeviceNDArray, keeps: Test, dtype: np.dtype, out: Operand | None) -> Operand:
    target = work.new(items.size, items.dtype)
    count = _select_into(work, target, items, keeps)
    if out is None:
        return outputs.converted(work, _shortened(target, count), dtype)
    if count > out.size:
        raise ValueError(f"out has room for {out.size} items, but the result has {count}")
    filled: Operand = out[:count]
    outputs.deliver(work, target[:count], dtype, filled)
    return filled


def _as_room(out: object) -> Operand | None:
    given = as_output(out)
    return None if given is None else as_vector("out", given)


def true_positions(work: Work, flags: DeviceNDArray) -> DeviceNDArray:
    """`np.flatnonzero` of a 1-d array."""
    target = work.new(flags.size, COUNT)
    return _shortened(target, _select_into(work, target, flags, _is_true, gives_positions=True))


def kept_positions(work: Work, items: DeviceNDArray, predicate: Function | None) -> DeviceNDArray:
    """Of the items that `select` keeps, or with no predicate of those that `unique` keeps of sorted ones."""
    keeps = _test_of(device_function("predicate", predicate)) if predicate else _is_new
    target = work.new(items.size, COUNT)
    return _shortened(target, _select_into(work, target, items, keeps, gives_positions=True))


@operation
def select(
    x: object, predicate: Function, *, dtype: object = None, out: object = None, stream: StreamLike = 0
) -> Any:
    """The items of a 1-d array for which `predicate(item)` is true, in their order. Waits for their count.

    With `out`, the result is a view of its start.
    """
    items, given = as_vector("x", x), _as_room(out)
    keeps = _test_of(device_function("predicate", predicate))
    wanted = outputs.wanted_dtype(items.dtype, dtype, given)
    with Work(stream, items, given) as work:
        return _keep(work, work.on_device(items), keeps, wanted, given)


@operation
def unique(x: object, *, dtype: object = None, out: object = None, stream: StreamLike = 0) -> Any:
    """The distinct items of a 1-d array in ascending order, as in `np.unique`. Waits for their count."""
    items, given = as_vector("x", x), _as_room(out)
    sorter = sorter_for(items.dtype, items.size)
    wanted = outputs.wanted_dtype(items.dtype, dtype, given)
    with Work(stream, items, given) as work:
        ordered = work.new(items.size, items.dtype)
        sorter.sort_into(work, ordered, work.on_device(items))
        return _keep(work, ordered, _is_new, wanted, given)
