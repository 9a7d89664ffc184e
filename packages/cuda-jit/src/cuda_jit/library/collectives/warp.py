"""Reductions and scans over the lanes of a warp. Every lane must call, and every lane gets a result."""

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import (
    Operator,
    T,
    add,
    has_redux,
    initial,
    maximum,
    minimum,
    require_lanes,
)
from cuda_jit.library.collectives.lanes import ALL_LANES, reduce_warp, scan_lanes, warp_size

__all__ = ["broadcast", "max", "min", "reduce", "scan", "sum"]


@kernel_language
def reduce(value: T, op: Operator[T]) -> T:
    """The lanes' values, combined in their order by an associative function."""
    require_lanes(warp_size())
    total = reduce_warp(value, op)
    if not has_redux(value, op):
        total = cuda.shfl_sync(ALL_LANES, total, 0)
    return total


@kernel_language
def sum(value: T) -> T:
    """The sum of the lanes' values. Integers are added in 64 bits, and tuples item by item."""
    return reduce(value, add)


@kernel_language
def min(value: T) -> T:
    """The least of the lanes' values, or NaN if one is. Tuples compare as in Python."""
    return reduce(value, minimum)


@kernel_language
def max(value: T) -> T:
    """The greatest of the lanes' values, or NaN if one is. Tuples compare as in Python."""
    return reduce(value, maximum)


@kernel_language
def scan(value: T, op: Operator[T] = add, init: T | None = None, exclusive: bool = False) -> T:
    """`init` and the values of the lanes up to this one, combined. `exclusive` leaves out this lane's."""
    require_lanes(warp_size())
    total = scan_lanes(value, op)
    if init is not None:
        total = op(initial(init, op, total), total)
    if exclusive:
        total = cuda.shfl_up_sync(ALL_LANES, total, 1)
        if cuda.laneid == 0:
            total = initial(init, op, total)
    return total


@kernel_language
def broadcast(value: T, source: int) -> T:
    """The value of lane `source`."""
    require_lanes(warp_size())
    found: T = cuda.shfl_sync(ALL_LANES, value, source)
    return found
