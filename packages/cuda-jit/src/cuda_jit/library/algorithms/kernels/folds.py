"""Reduces `items[start:stop]`, which is not empty, by a thread or a warp.

`combine` need have no neutral value, and unless it `commutes` the items keep their order.
"""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array, Operator, T, as_dtype
from cuda_jit.library.algorithms.kernels.rows import load_rows
from cuda_jit.library.collectives.lanes import WARP, reduce_lanes


@kernel_language
def fold_in_thread(items: Array, start: int, stop: int, combine: Operator[T], dtype: np.dtype) -> T:
    total: T = as_dtype(items[start], dtype)
    for index in range(start + 1, stop):
        total = combine(total, as_dtype(items[index], dtype))
    return total


@kernel_language
def fold_in_warp(
    items: Array,
    start: int,
    stop: int,
    combine: Operator[T],
    dtype: np.dtype,
    rows: int,
    run: int,
    commutes: bool,
) -> T:
    """Lane 0 gets the result. The warp reads `rows` rows at once, in each of which a lane has `run` items."""
    chunk = rows * WARP * run
    held = cuda.local.array((rows, run), items.dtype)
    total: T = as_dtype(items[start], dtype)
    chunks = (stop - start) // chunk
    for number in range(chunks):
        load_rows(held, items, start + number * chunk)
        for row in range(rows):
            part = fold_in_thread(held[row], 0, run, combine, dtype)
            if not commutes:
                part = reduce_lanes(part, combine, WARP)
            total = combine(total, part) if number or row else part
    if commutes and chunks:  # then each lane has kept a total of its own
        total = reduce_lanes(total, combine, WARP)
    rest = stop - start - chunks * chunk
    if rest > 0:
        each = (rest + WARP - 1) // WARP
        first = min(stop - rest + cuda.laneid * each, stop - 1)
        own = fold_in_thread(items, first, min(first + each, stop), combine, dtype)
        part = reduce_lanes(own, combine, (rest + each - 1) // each)
        total = combine(total, part) if chunks else part
    return total
