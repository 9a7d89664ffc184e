"""How the tiles of a single pass learn the result over all the tiles before them.

In the usual decoupled look-back, a tile adds up its predecessors until it meets one that has finished. Where
that is depends on timing, and so do the bits of a float sum. Here the grouping is a fixed tree instead. Each
tile publishes its own total, the last of every 32 tiles publishes theirs, the last of every 1,024 theirs, and
so on. A tile's prefix then takes at most 31 nodes of each level, and no chain runs from tile to tile.

Progress: tiles are numbered in the order in which their blocks start, and wait only for lower numbers. So all
that a tile waits for belongs to a block that is running or has ended.

Memory order: each 32 bits of a node travel with their own flag in one atomic 64-bit word, and nothing else
passes between blocks. So relaxed accesses suffice, and there is no fence.
"""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import (
    Array,
    Operator,
    T,
    load_relaxed,
    read_words,
    store_relaxed,
    write_words,
)
from cuda_jit.library.algorithms.kernels.tiling import POLL_NANOSECONDS
from cuda_jit.library.collectives.lanes import ALL_LANES, WARP, reduce_lanes

_READY = 1 << 32
_FIRST_NODE = 16  # the counter of tiles has a cache line to itself


def words_of(dtype: np.dtype) -> int:
    return -(-dtype.itemsize // 4)


def nodes_shape(tiles: int, dtype: np.dtype) -> tuple[int, int]:
    """Of the uint64 zeros that a pass over this many tiles needs."""
    return _FIRST_NODE + tiles + tiles // (WARP - 1), words_of(dtype)


@kernel_language
def take_tile(counters: Array, index: tuple[int, int]) -> int:
    """The block's tile. `blockIdx` would not do, since nothing says that blocks start in its order."""
    taken = cuda.shared.array(1, np.uint32)
    if cuda.threadIdx.x == 0:
        taken[0] = cuda.atomic.add(counters, index, 1)
    cuda.syncthreads()
    return int(np.int64(taken[0]))


@kernel_language
def _publish(node: Array, value: object, width: int) -> None:
    words = cuda.local.array(width, np.uint32)
    write_words(words, value)
    for k in range(width):
        store_relaxed(node, k, _READY | words[k])


@kernel_language
def _wait_for(node: Array, like: T, width: int) -> T:
    words = cuda.local.array(width, np.uint32)
    while True:
        is_ready = True
        for k in range(width):
            word = load_relaxed(node, k)
            words[k] = word
            is_ready &= word >= _READY
        if is_ready:
            return read_words(words, like)
        cuda.nanosleep(POLL_NANOSECONDS)


@kernel_language
def look_back(nodes: Array, tile: int, total: T, combine: Operator[T], width: int) -> T:
    """One whole warp calls this with its tile's total, and gets the prefix. Tile 0 gets no meaningful one."""
    prefix, has_prefix = total, False
    level, level_size, index = _FIRST_NODE, cuda.gridDim.x, tile
    ends_node = True  # whether this is the last tile under node `index`, whose result `total` then is
    while ends_node or index > 0:
        if ends_node and cuda.laneid == 0:
            _publish(nodes[level + index], total, width)
        siblings = index % WARP
        if siblings > 0:
            earlier = total
            if cuda.laneid < siblings:
                earlier = _wait_for(nodes[level + index - siblings + cuda.laneid], total, width)
            earlier = cuda.shfl_sync(ALL_LANES, reduce_lanes(earlier, combine, siblings), 0)
            prefix = combine(earlier, prefix) if has_prefix else earlier
            has_prefix = True
            if ends_node:
                total = combine(earlier, total)
        ends_node = ends_node and siblings == WARP - 1
        level, level_size, index = level + level_size, level_size // WARP, index // WARP
    return prefix
