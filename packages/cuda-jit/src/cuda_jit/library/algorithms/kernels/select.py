"""Keeps some items, in their order, in one pass.

A warp takes rows of 32 items. A ballot counts a row's kept items and ranks them, so that they are written
side by side straight from registers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array, add
from cuda_jit.kernel import CUDADispatcher
from cuda_jit.library.algorithms.kernels.look_back import look_back, take_tile, words_of
from cuda_jit.library.algorithms.kernels.tiling import Tiling
from cuda_jit.library.collectives.lanes import ALL_LANES, WARP, scan_lanes
from cuda_jit.library.launching import library_kernel

COUNT = np.dtype(np.int64)
Test = Callable[[Any, Array, int], bool]  # of an item, its array and its position


def select_kernel(keeps: Test, tiling: Tiling, gives_positions: bool) -> CUDADispatcher:
    rows, warps, tile_size, width = tiling.items, tiling.threads // WARP, tiling.tile, words_of(COUNT)

    def select(out: Array, count: Array, items: Array, nodes: Array | None) -> None:
        """`nodes` is None for a single tile. `out` is as long as `items`."""
        tile = 0 if nodes is None else take_tile(nodes, (0, 0))
        warp = cuda.threadIdx.x // WARP
        first = tile * tile_size + warp * rows * WARP + cuda.laneid
        inside = np.int32(min(max(len(items) - first, 0), tile_size))
        held = cuda.local.array(rows, items.dtype)
        for row in range(rows):
            if row * WARP < inside:
                held[row] = items[np.uint64(first + row * WARP)]
        kept = np.uint32(0)  # a bit for each row
        for row in range(rows):
            if row * WARP < inside and keeps(held[row], items, first + row * WARP):
                kept = np.uint32(kept | 1 << row)

        places = cuda.shared.array(warps, np.int64)
        in_warp = scan_lanes(cuda.popc(kept), add)
        if cuda.laneid == WARP - 1:
            places[warp] = in_warp
        cuda.syncthreads()
        if warp == 0:
            own = places[cuda.laneid] if cuda.laneid < warps else 0
            through = scan_lanes(own, add)
            total, before = cuda.shfl_sync(ALL_LANES, through, WARP - 1), 0
            if nodes is not None:
                earlier = look_back(nodes, tile, total, add, width)
                before = earlier if tile > 0 else 0
            if cuda.laneid < warps:
                places[cuda.laneid] = before + through - own
            if cuda.laneid == 0 and tile == cuda.gridDim.x - 1:
                count[0] = before + total
        cuda.syncthreads()

        start, taken = np.uint64(places[warp]), np.uint32(0)
        for row in range(rows):
            is_kept = kept & 1 << row != 0
            votes = np.uint32(cuda.ballot_sync(ALL_LANES, is_kept))
            place = np.uint32(taken + cuda.popc(np.uint32(votes & cuda.lanemask_lt())))
            if is_kept:
                out[start + place] = first + row * WARP if gives_positions else held[row]
            taken = np.uint32(taken + cuda.popc(votes))

    return library_kernel(select, tiling.bounds)
