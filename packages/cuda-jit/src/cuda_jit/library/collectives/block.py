"""Reductions, scans and sorts over a block. Every thread must call, and every thread gets a result.

Each function ends with a barrier, so that a loop can come round and write its shared memory again.
"""

from collections.abc import Callable
from typing import Any

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import (
    Array,
    Operator,
    T,
    add,
    initial,
    maximum,
    minimum,
    read_words,
    require_common_vector,
    require_threads,
    shared_words,
    write_words,
)
from cuda_jit.library.collectives.lanes import (
    ALL_LANES,
    WARP,
    block_size,
    fold_rows,
    reduce_warp,
    scan_lanes,
    thread_rank,
    warp_size,
)
from cuda_jit.library.collectives.merging import merge_sort

__all__ = ["broadcast", "max", "min", "reduce", "scan", "sort", "sum"]

_MOST_WARPS = 32


@kernel_language
def reduce(value: T, op: Operator[T]) -> T:
    """The threads' values, combined in their order by an associative function."""
    require_threads(block_size())
    of_warp = reduce_warp(value, op)
    totals = shared_words(_MOST_WARPS, of_warp)
    if cuda.laneid == 0:
        write_words(totals[thread_rank() // WARP], of_warp)
    cuda.syncthreads()
    total = fold_rows(totals, (block_size() + WARP - 1) // WARP, op, of_warp)
    cuda.syncthreads()
    return total


@kernel_language
def sum(value: T) -> T:
    """The sum of the threads' values. Integers are added in 64 bits, and tuples item by item."""
    return reduce(value, add)


@kernel_language
def min(value: T) -> T:
    """The least of the threads' values, or NaN if one is. Tuples compare as in Python."""
    return reduce(value, minimum)


@kernel_language
def max(value: T) -> T:
    """The greatest of the threads' values, or NaN if one is. Tuples compare as in Python."""
    return reduce(value, maximum)


@kernel_language
def scan(value: T, op: Operator[T] = add, init: T | None = None, exclusive: bool = False) -> T:
    """`init` and the values of the threads up to this one, combined. `exclusive` leaves out this thread's."""
    require_threads(block_size())
    warp = thread_rank() // WARP
    in_warp = scan_lanes(value, op)
    totals = shared_words(_MOST_WARPS, in_warp)
    if cuda.laneid == warp_size() - 1:
        write_words(totals[warp], in_warp)
    cuda.syncthreads()
    total = before_warp = in_warp
    if warp > 0:
        before_warp = fold_rows(totals, warp, op, in_warp)
        total = op(before_warp, in_warp)
    cuda.syncthreads()
    if exclusive:
        total = cuda.shfl_up_sync(ALL_LANES, total, 1)
        if cuda.laneid == 0:
            total = before_warp
        if thread_rank() == 0:
            return initial(init, op, total)
    if init is not None:
        total = op(initial(init, op, total), total)
    return total


@kernel_language
def broadcast(value: T, source: int) -> T:
    """The value of thread `source`. In a block of several dimensions, x runs fastest."""
    require_threads(block_size())
    place = shared_words(1, value)[0]
    if thread_rank() == source:
        write_words(place, value)
    cuda.syncthreads()
    found = read_words(place, value)
    cuda.syncthreads()
    return found


@kernel_language
def sort(array: Array, key: Callable[[Any], object] | None = None) -> None:
    """Sorts a 1-d array that the block shares, in place and stably, by `key(item)`. NaN goes last."""
    require_common_vector(array)
    require_threads(block_size())
    cuda.syncthreads()
    merge_sort(array, key)
