"""`sort` and `argsort`."""

import functools
from typing import Any

import numpy as np

from cuda_jit.arrays import DeviceNDArray
from cuda_jit.arrays.layout import covering
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.arrays.operations import operation
from cuda_jit.library.algorithms import dtypes, outputs
from cuda_jit.library.algorithms.kernels import sort as kernels
from cuda_jit.library.algorithms.kernels.tiling import tiling_for
from cuda_jit.library.collectives.lanes import WARP
from cuda_jit.library.work import Work, as_output, as_vector

_UINT32, _UINT64, _POSITION = np.dtype(np.uint32), np.dtype(np.uint64), np.dtype(np.intp)
_MOST_SHORT = 2**30 - 1  # items whose counts and positions fit 32 bits, beside two bits of state
_MOST_COUNTING_BLOCKS = 1024  # each ends with an atomic for every digit


def _largest(dtype: np.dtype) -> np.generic:
    """What is sorted last, as an argument for the kernel."""
    if dtype.kind in "iu":
        return dtypes.as_scalar("the limit", np.iinfo(dtype).max, dtype)
    if dtype.kind in "mM":
        return np.timedelta64("NaT", "s").astype(np.int64)
    return np.complex64(complex(np.nan, np.nan)) if dtype.kind == "c" else np.float32(np.nan)


class Sorter:
    """The kernels for items of one dtype. Times are sorted as their int64s."""

    def __init__(self, dtype: np.dtype, gives_order: bool, is_long: bool) -> None:
        self._dtype, self._gives_order, self._largest = dtype, gives_order, _largest(dtype)
        self._word = _UINT64 if is_long else _UINT32
        self._counting = tiling_for("count", dtype.itemsize)
        name = "long argsort" if is_long else "argsort"
        self._sweeping = tiling_for(name if gives_order else "sort", dtype.itemsize)
        self._count = kernels.count_kernel(dtype, self._counting)
        self._sweep = kernels.sweep_kernel(dtype, self._sweeping, self._word if gives_order else None)
        self._rank = None if dtype.kind == "c" else kernels.rank_kernel(dtype, gives_order)

    def sort_into(self, work: Work, result: DeviceNDArray, items: DeviceNDArray) -> None:
        if self._dtype.kind in "mM":
            items = items.view(np.int64)
            result = result if self._gives_order else result.view(np.int64)
        if items.size > kernels.MOST_RANKED or (items.size and not self._rank):
            self._sweep_into(work, result, items)
        elif items.size and self._rank:
            self._rank[covering(items.size, WARP), kernels.RANKING_THREADS, work.stream](result, items)

    def _sweep_into(self, work: Work, result: DeviceNDArray, items: DeviceNDArray) -> None:
        size, passes = items.size, kernels.passes_for(self._dtype)
        tiles = covering(size, self._sweeping.tile)
        # All memory is taken before the first launch, so that running out of it leaves `out` as it was.
        spare = size if passes > 1 else 1
        keys = [work.new(spare, items.dtype) if self._gives_order else result, work.new(spare, items.dtype)]
        orders = [work.new(spare, self._word) if self._gives_order else None for _ in keys]
        state = outputs.zeros(work, kernels.state_shape(self._dtype, tiles), self._word)
        blocks = min(covering(size, self._counting.tile), _MOST_COUNTING_BLOCKS)
        self._count[blocks, self._counting.threads, work.stream](state, items)
        sweep = self._sweep[tiles, self._sweeping.threads, work.stream]
        for number in range(passes):
            side = (passes - 1 - number) % 2  # so that the last pass writes to the first side
            final = result if self._gives_order else None
            sweep(keys[side], items, state, number, self._largest, orders[1 - side], orders[side], final)
            items = keys[side]


@functools.cache
def _sorter(dtype: np.dtype, gives_order: bool, is_long: bool) -> Sorter:
    dtypes.require_kind("x", dtype, "biufcmM")
    return Sorter(dtype, gives_order, is_long)


def sorter_for(dtype: np.dtype, size: int, gives_order: bool = False) -> Sorter:
    return _sorter(dtype, gives_order, size > _MOST_SHORT)


@operation
def sort(x: object, *, dtype: object = None, out: object = None, stream: StreamLike = 0) -> Any:
    """The items of a 1-d array in ascending order. Equal ones keep their order, and NaN goes last."""
    items, given = as_vector("x", x), as_output(out)
    sorter = sorter_for(items.dtype, items.size)
    wanted = outputs.wanted_dtype(items.dtype, dtype, given)
    outputs.require_shape(given, items.shape)
    with Work(stream, items, given) as work:
        items = work.on_device(items)
        result = outputs.target_for(work, given, items.size, items.dtype, items)
        sorter.sort_into(work, result, items)
        result = outputs.deliver(work, result, wanted, given)
        return result if given is None else out


@operation
def argsort(x: object, *, dtype: object = None, out: object = None, stream: StreamLike = 0) -> Any:
    """The positions that sort a 1-d array, as `np.argsort(x, kind="stable")` gives them."""
    items, given = as_vector("x", x), as_output(out)
    sorter = sorter_for(items.dtype, items.size, gives_order=True)
    wanted = outputs.wanted_dtype(_POSITION, dtype, given)
    if wanted != _POSITION:
        dtypes.require_kind("The result of argsort", wanted, "iu")
        if items.size - 1 > np.iinfo(wanted).max:
            raise ValueError(f"dtype {wanted} cannot hold the positions of {items.size} items")
    outputs.require_shape(given, items.shape)
    with Work(stream, items, given) as work:
        items = work.on_device(items)
        result = outputs.target_for(work, given, items.size, wanted, items)
        sorter.sort_into(work, result, items)
        outputs.deliver(work, result, wanted, given)
        return result if given is None else out
