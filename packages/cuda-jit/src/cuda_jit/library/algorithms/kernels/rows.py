"""Moves a warp's stretch of an array to and from its registers.

`held[row, k]` is item `k` of the lane's run in that row. A row has the runs of all 32 lanes side by side, so
a run of 16 bytes is one 128-bit access, and the warp's accesses are contiguous.
"""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array
from cuda_jit.library.collectives.lanes import WARP


@kernel_language
def _position(held: Array, start: int, row: int, k: int) -> np.uint64:
    """It is unsigned, since the test for a negative index would keep neighbouring accesses apart."""
    return np.uint64(start + (row * WARP + cuda.laneid) * held.shape[1] + k)


@kernel_language
def load_rows(held: Array, items: Array, start: int) -> None:
    for row in range(held.shape[0]):
        for k in range(held.shape[1]):
            held[row, k] = items[_position(held, start, row, k)]


@kernel_language
def store_rows(out: Array, held: Array, start: int) -> None:
    for row in range(held.shape[0]):
        for k in range(held.shape[1]):
            out[_position(held, start, row, k)] = held[row, k]


@kernel_language
def _count_inside(held: Array, items: Array, start: int) -> np.int32:
    """How far the array goes on from the lane's first item, as a short number."""
    return np.int32(min(max(len(items) - start - cuda.laneid * held.shape[1], 0), WARP * held.size))


@kernel_language
def load_last_rows(held: Array, items: Array, start: int, filler: object) -> None:
    """For a stretch that may pass the array's end."""
    inside = _count_inside(held, items, start)
    for row in range(held.shape[0]):
        for k in range(held.shape[1]):
            is_inside = row * WARP * held.shape[1] + k < inside
            held[row, k] = items[_position(held, start, row, k)] if is_inside else filler


@kernel_language
def store_last_rows(out: Array, held: Array, start: int) -> None:
    inside = _count_inside(held, out, start)
    for row in range(held.shape[0]):
        for k in range(held.shape[1]):
            if row * WARP * held.shape[1] + k < inside:
                out[_position(held, start, row, k)] = held[row, k]
