"""A scan in one pass: each item is read once and written once.

A warp scans its stretch of the tile row by row, so the items stay in registers and never pass through shared
memory. One warp then finds what comes before each warp's stretch.
"""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array, Operator, T, as_dtype
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.algorithms.kernels.look_back import look_back, take_tile, words_of
from cuda_jit.library.algorithms.kernels.rows import load_last_rows, load_rows, store_last_rows, store_rows
from cuda_jit.library.algorithms.kernels.tiling import Tiling, run_length
from cuda_jit.library.collectives.lanes import ALL_LANES, WARP, scan_lanes
from cuda_jit.library.launching import library_kernel


def scan_kernel(
    combine: Operator[T], dtype: np.dtype, tiling: Tiling, itemsize: int, exclusive: bool
) -> CUDADispatcher:
    run = run_length(tiling, itemsize)
    rows, warps, tile_size, width = tiling.items // run, tiling.threads // WARP, tiling.tile, words_of(dtype)

    @jit(device=True)
    def scan_in_warp(held: Array) -> T:
        """Scans the warp's items in place, and gives their total. If exclusive, the first is left out."""
        carry: T = held[0, 0]
        for row in range(rows):
            for k in range(1, run):
                held[row, k] = combine(held[row, k - 1], held[row, k])
            through = scan_lanes(held[row, run - 1], combine)
            if row > 0:
                through = combine(carry, through)
            before = cuda.shfl_up_sync(ALL_LANES, through, 1)
            if cuda.laneid == 0:
                before = carry
            carry = cuda.shfl_sync(ALL_LANES, through, WARP - 1)
            previous = before
            for k in range(run):
                own = combine(before, held[row, k]) if row > 0 or cuda.laneid > 0 else held[row, k]
                held[row, k] = previous if exclusive else own
                previous = own
        return carry

    @jit(device=True)
    def find_prefixes(totals: Array, nodes: Array | None, tile: int, init: T, has_init: bool) -> None:
        """One warp replaces each warp's total by the result over all that comes before that warp."""
        through = scan_lanes(totals[min(cuda.laneid, warps - 1)], combine)
        prefix = init
        if nodes is not None:
            earlier = look_back(nodes, tile, cuda.shfl_sync(ALL_LANES, through, warps - 1), combine, width)
            if tile > 0:
                prefix = combine(init, earlier) if has_init else earlier
        before = cuda.shfl_up_sync(ALL_LANES, through, 1)
        if cuda.laneid == 0:
            totals[0] = prefix
        elif cuda.laneid < warps:
            totals[cuda.laneid] = combine(prefix, before) if tile > 0 or has_init else before

    def scan(out: Array, items: Array, nodes: Array | None, init: T, has_init: bool) -> None:
        """`nodes` is None for a single tile. An exclusive scan has an `init`."""
        tile = 0 if nodes is None else take_tile(nodes, (0, 0))
        warp = cuda.threadIdx.x // WARP
        start = tile * tile_size + warp * rows * WARP * run
        is_whole = (tile + 1) * tile_size <= len(items)
        held = cuda.local.array((rows, run), dtype)
        if is_whole:
            load_rows(held, items, start)
        else:  # what stands in past the end changes no result before the end
            load_last_rows(held, items, start, items[-1])

        totals = cuda.shared.array(warps, dtype)
        total = scan_in_warp(held)
        if cuda.laneid == 0:
            totals[warp] = total
        cuda.syncthreads()
        if warp == 0:
            find_prefixes(totals, nodes, tile, as_dtype(init, dtype), has_init)
        cuda.syncthreads()

        if warp > 0 or tile > 0 or has_init:
            prefix = totals[warp]
            for row in range(rows):
                for k in range(run):
                    held[row, k] = combine(prefix, held[row, k])
            if exclusive and cuda.laneid == 0:
                held[0, 0] = prefix
        if is_whole:
            store_rows(out, held, start)
        else:
            store_last_rows(out, held, start)

    return library_kernel(scan, tiling.bounds)
