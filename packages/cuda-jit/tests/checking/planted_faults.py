"""Kernels with one fault each, for the tests and for tools/compare_sanitizer.py.

Each takes `out`, 64 zeros, and `grid`, an 8 x 8 array of the numbers up to 64, all int32. A report must
quote the lines that end in `# !`. All end on a GPU too, except those without a tool.
"""

from typing import NamedTuple

import numpy as np
from numpy import int32

from cuda_jit import cuda

FULL = 0xFFFFFFFF


class Planted(NamedTuple):
    function: object
    launch: tuple
    kind: str
    tool: str | None  # compute-sanitizer's tool for this kind of fault
    says: tuple[str, ...]


FAULTS = {}


def arguments():
    return cuda.to_device(np.zeros(64, int32)), cuda.to_device(np.arange(64, dtype=int32).reshape(8, 8))


def planted(launch, kind, tool, *says):
    def register(function):
        FAULTS[function.__name__] = Planted(function, launch, kind, tool, says)

    return register


@planted((2, 32), "bounds", "memcheck", "out[64]", "axis 0 with size 64", "(31, 0, 0) of block (1, 0, 0)")
def write_past_the_end(out, grid):
    out[cuda.grid(1) + 1] = 1  # !


@planted((1, (8, 7)), "bounds", "memcheck", "grid[6, 8]", "axis 1 with size 8", "thread (7, 6, 0)")
def column_past_the_row(out, grid):
    x, y = cuda.grid(2)
    out[8 * y + x] = grid[y, x + y // 6]  # !


@planted((1, 1), "bounds", "memcheck", "index -5 ", "part[-5]", "shape is (4,)")
def before_a_view(out, grid):
    part = grid[2, 1:5]
    out[0] = part[-4] + part[grid[0, 5] * -1]  # !


@planted((1, 64), "bounds", "memcheck", "out[64]", "thread (63, 0, 0)")
def atomic_past_the_end(out, grid):
    cuda.atomic.add(out, cuda.threadIdx.x + 1, 1)  # !


@planted((1, 64), "bounds", "memcheck", "tile[64]", "thread (63, 0, 0)")
def shared_past_the_end(out, grid):
    tile, t = cuda.shared.array(64, int32), cuda.threadIdx.x
    tile[t + 1] = t  # !
    cuda.syncthreads()
    out[t] = tile[max(t, 1)]


@planted((1, 64), "race", "racecheck", "race on tile[63] in shared", "read of tile[63] by thread (0, 0, 0)")
def missing_barrier(out, grid):
    t = cuda.threadIdx.x
    tile = cuda.shared.array(64, int32)
    tile[t] = t  # !
    out[t] = tile[63 if t == 0 else t]  # !


@planted((1, 64), "race", "racecheck", "in shared memory", "write of tile[", "read of tile[")
def missing_second_barrier(out, grid):
    t = cuda.threadIdx.x
    tile = cuda.shared.array(64, int32)
    for _ in range(2):
        tile[t] = 1  # !
        cuda.syncthreads()
        out[t] += tile[63 - t]  # !


@planted((1, 32), "race", "racecheck", "race on tile[1]", "thread (0, 0, 0)", "thread (1, 0, 0)")
def lanes_assumed_in_step(out, grid):
    t = cuda.threadIdx.x
    tile = cuda.shared.array(32, int32)
    tile[t] = t
    cuda.syncwarp()
    tile[t] += tile[(t + 1) % 32]  # !
    out[t] = tile[t]


@planted((1, 32), "race", "racecheck", "race on tile[", "in shared memory")
def syncwarp_of_half_a_warp(out, grid):
    t = cuda.threadIdx.x
    tile = cuda.shared.array(32, int32)
    tile[t] = t  # !
    cuda.syncwarp(0xFFFF if t < 16 else 0xFFFF0000)
    out[t] = tile[t ^ 16]  # !


@planted((1, 64), "race", "racecheck", "atomic update of bins[", "read of bins[")
def read_before_the_atomics_end(out, grid):
    t = cuda.threadIdx.x
    bins = cuda.shared.array(64, int32)
    bins[t] = 0
    cuda.syncthreads()
    cuda.atomic.add(bins, 63 - t, 1)  # !
    count = bins[t]  # !
    if count:
        cuda.atomic.add(out, t, count)


@planted((2, 1), "race", "racecheck", "race on out[3] in global", "block (0, 0, 0)", "block (1, 0, 0)")
def sum_without_an_atomic(out, grid):
    out[3] += 1  # !


@planted((2, 32), "race", "racecheck", "race on grid[", "in global memory", "through row")
def block_barrier_for_the_grid(out, grid):
    i = cuda.grid(1)
    row = grid[i // 8]
    row[i % 8] = -1  # !
    cuda.syncthreads()
    out[i] = grid[7 - i // 8, i % 8]  # !


@planted((2, 1), "race", "racecheck", "race on grid[0, ", "in global", "block (0, 0, 0)", "block (1, 0, 0)")
def last_block_without_a_fence(out, grid):
    """Either block can be the last, and then races on the other's item."""
    grid[0, cuda.blockIdx.x] = 5  # !
    if cuda.atomic.add(out, 0, 1) == 1:
        out[1] = grid[0, 0] + grid[0, 1]  # !


@planted((2, 1), "race", None, "race on out[1] in global")
def flag_before_the_data(out, grid):
    if cuda.blockIdx.x == 0:
        cuda.threadfence()
        cuda.atomic.exch(out, 0, 1)
        out[1] = 7  # !
    elif cuda.atomic.add(out, 0, 0):
        cuda.threadfence()
        out[2] = out[1]  # !


@planted((2, 32), "race", None, "race on out[", "in global memory")
def one_grid_barrier_too_few(out, grid):
    group, i = cuda.cg.this_grid(), cuda.grid(1)
    out[i] = i
    group.sync()
    value = out[63 - i]  # !
    out[i] = value  # !
    group.sync()


@planted((1, 32), "uninitialised", "initcheck", "shared memory", "tile[2, 0]", "thread (16, 0, 0)")
def half_filled_shared(out, grid):
    t = cuda.threadIdx.x
    tile = cuda.shared.array((4, 8), int32)
    if t < 16:
        tile[t // 8, t % 8] = t
    cuda.syncthreads()
    out[t] = tile[t // 8, t % 8]  # !


@planted((3, 1, 0, 16), "uninitialised", "initcheck", "bins[2]", "block (1, 0, 0)", "atomic update")
def atomic_on_unset_dynamic_shared(out, grid):
    bins = cuda.shared.array(0, int32)
    if cuda.blockIdx.x == 0:
        bins[2] = 0
    out[cuda.blockIdx.x] = cuda.atomic.add(bins, 2, 1)  # !


@planted((1, 2), "uninitialised", "initcheck", "local memory", "sums[3]", "thread (1, 0, 0)")
def unset_local(out, grid):
    t = cuda.threadIdx.x
    sums = cuda.local.array(4, int32)
    sums[: 4 - t] = 0
    sums[3] += 1  # !
    out[t] = sums[3]


@planted((1, 64), "barrier", "synccheck", "different barriers", "thread (0, 0, 0)", "thread (32, 0, 0)")
def barriers_in_both_branches(out, grid):
    t = cuda.threadIdx.x
    if t < 32:
        out[t] = 1
        cuda.syncthreads()  # !
    else:
        cuda.syncthreads()  # !
        out[t] = 2


@planted((2, 32), "barrier", None, "grid barrier")
def block_skips_the_grid_barrier(out, grid):
    group = cuda.cg.this_grid()
    if cuda.blockIdx.x:
        group.sync()  # !


@planted((1, 32), "mask", "synccheck", "0x0000ffff does not name the calling lane, 16")
def mask_without_the_caller(out, grid):
    cuda.syncwarp(0xFFFF)  # !
    out[cuda.threadIdx.x] = 1


@planted((1, 32), "mask", None, "0xffffffff names lanes that do not take part: 0xffff0000")
def full_mask_in_a_branch(out, grid):
    t = value = cuda.threadIdx.x
    if t < 16:
        value = cuda.shfl_down_sync(FULL, value, 1)  # !
    out[t] = value  # !


@planted((1, 32), "mask", None, "0xffffffff names lanes that do not take part: 0xfffffffe")
def named_lanes_wait_at_a_barrier(out, grid):
    if cuda.threadIdx.x == 0:
        out[0] = cuda.ballot_sync(FULL, True)  # !
    cuda.syncthreads()  # !


@planted((1, 32), "mask", "synccheck", "0x0000ffff does not name lane 20")
def shuffle_from_outside_the_mask(out, grid):
    t = cuda.threadIdx.x
    if t < 16:
        out[t] = cuda.shfl_sync(0xFFFF, t, 20)  # !


@planted((1, 1), "misaligned", "memcheck", "grid[0, 1]", "no multiple of 8")
def misaligned_view(out, grid):
    pairs = grid[0][1:5].view(np.int64)
    out[0] = pairs[0] >> 16  # !
