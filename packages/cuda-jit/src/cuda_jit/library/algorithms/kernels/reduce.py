"""Reduces a vector, the lines of an array, or segments."""

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.language.groups import Array, Operator, T, as_dtype
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.algorithms.kernels.folds import fold_in_thread, fold_in_warp
from cuda_jit.library.algorithms.kernels.tiling import Tiling, run_length
from cuda_jit.library.collectives.lanes import ALL_LANES, WARP
from cuda_jit.library.launching import library_kernel

SHORT_SEGMENT = 32  # one thread reduces it
STRETCH = 4096  # the items of a long segment that one warp reduces ahead of the segment's own


def vector_kernel(
    combine: Operator[T], dtype: np.dtype, tiling: Tiling, itemsize: int, commutes: bool
) -> CUDADispatcher:
    run = run_length(tiling, itemsize)
    rows, warps, chunk = tiling.items // run, tiling.threads // WARP, WARP * tiling.items

    def reduce(out: Array, items: Array, tiles: int, init: T, has_init: bool) -> None:
        """Each block reduces `tiles` tiles to one item of `out`."""
        totals = cuda.shared.array(warps, dtype)
        warp, span = cuda.threadIdx.x // WARP, tiles * chunk
        first = cuda.blockIdx.x * warps * span
        start = first + warp * span
        if start < len(items):
            stop = min(start + span, len(items))
            total = fold_in_warp(items, start, stop, combine, dtype, rows, run, commutes)
            if cuda.laneid == 0:
                totals[warp] = total
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            total = totals[0]
            for other in range(1, warps):
                if first + other * span < len(items):
                    total = combine(total, totals[other])
            out[cuda.blockIdx.x] = combine(as_dtype(init, dtype), total) if has_init else total

    return library_kernel(reduce, tiling.bounds)


def line_kernel(combine: Operator[T], dtype: np.dtype) -> CUDADispatcher:
    """It uses no collective, so it takes records too."""

    def reduce_lines(out: Array, items: Array, span: int) -> None:
        """A thread reduces `span` items along the middle one of three axes."""
        thread = cuda.grid(1)
        if thread < out.size:
            rest, inner = divmod(thread, out.shape[2])
            outer, piece = divmod(rest, out.shape[1])
            line = items[outer, :, inner]
            stop = min((piece + 1) * span, len(line))
            out[outer, piece, inner] = fold_in_thread(line, piece * span, stop, combine, dtype)

    return library_kernel(reduce_lines)


def row_kernel(
    combine: Operator[T], dtype: np.dtype, tiling: Tiling, itemsize: int, commutes: bool
) -> CUDADispatcher:
    run = run_length(tiling, itemsize)
    rows = tiling.items // run

    def reduce_rows(out: Array, items: Array, span: int) -> None:
        """The same by a warp, for lines whose items are neighbours in memory."""
        warp = cuda.grid(1) // WARP
        if warp < out.size:
            rest, piece = divmod(warp, out.shape[1])
            outer, inner = divmod(rest, out.shape[2])
            line = items[outer, :, inner]
            stop = min((piece + 1) * span, len(line))
            total = fold_in_warp(line, piece * span, stop, combine, dtype, rows, run, commutes)
            if cuda.laneid == 0:
                out[outer, piece, inner] = total

    return library_kernel(reduce_rows, tiling.bounds)


def stretch_kernel(
    combine: Operator[T], dtype: np.dtype, tiling: Tiling, itemsize: int, commutes: bool
) -> CUDADispatcher:
    run = run_length(tiling, itemsize)
    rows = tiling.items // run

    def reduce_stretches(totals: Array, items: Array, offsets: Array) -> None:
        """Reduces each stretch that lies within one segment, so that many warps share a long segment."""
        stretch = cuda.grid(1) // WARP
        start = stretch * STRETCH
        if start + STRETCH > len(items):
            return
        low, high = 0, len(offsets)
        while low < high:
            middle = (low + high) // 2
            if offsets[middle] <= start:
                low = middle + 1
            else:
                high = middle
        if 0 < low < len(offsets) and offsets[low] >= start + STRETCH:
            total = fold_in_warp(items, start, start + STRETCH, combine, dtype, rows, run, commutes)
            if cuda.laneid == 0:
                totals[stretch] = total

    return library_kernel(reduce_stretches, tiling.bounds)


def segment_kernel(combine: Operator[T], dtype: np.dtype, tiling: Tiling, commutes: bool) -> CUDADispatcher:
    rows, run = 2, tiling.items // 2

    @jit(device=True)
    def fold_long(items: Array, totals: Array, start: int, stop: int) -> T:
        """Lane 0 gets the result. The whole stretches in the middle come from `totals`."""
        first, last = (start + STRETCH - 1) // STRETCH, stop // STRETCH
        has_middle = first < last
        head_stop = first * STRETCH if has_middle else stop
        total: T = as_dtype(items[start], dtype)
        if start < head_stop:
            total = fold_in_warp(items, start, head_stop, combine, dtype, rows, run, commutes)
        if has_middle:
            middle = fold_in_warp(totals, first, last, combine, dtype, 1, 1, commutes)
            total = combine(total, middle) if start < head_stop else middle
            if last * STRETCH < stop:
                tail = fold_in_warp(items, last * STRETCH, stop, combine, dtype, rows, run, commutes)
                total = combine(total, tail)
        return total

    def reduce_segments(
        out: Array, items: Array, offsets: Array, totals: Array, per_warp: int, init: T, has_init: bool
    ) -> None:
        """The first `per_warp` lanes own a segment each. The whole warp helps with those that are long."""
        segment = cuda.grid(1) // WARP * per_warp + cuda.laneid
        is_owner = cuda.laneid < per_warp and segment < len(out)
        start = stop = 0
        if is_owner:  # a graph cannot check the offsets, and must not read outside the array
            start = min(max(int(np.int64(offsets[segment])), 0), len(items))
            stop = min(max(int(np.int64(offsets[segment + 1])), start), len(items))
        total = init = as_dtype(init, dtype)
        if 0 < stop - start <= SHORT_SEGMENT:
            total = fold_in_thread(items, start, stop, combine, dtype)
        waiting = cuda.ballot_sync(ALL_LANES, stop - start > SHORT_SEGMENT)
        while waiting:
            owner = cuda.ffs(waiting) - 1
            waiting = int(np.int32(waiting & (waiting - 1)))
            its_start, its_stop = cuda.shfl_sync(ALL_LANES, (start, stop), owner)
            found = cuda.shfl_sync(ALL_LANES, fold_long(items, totals, its_start, its_stop), 0)
            if cuda.laneid == owner:
                total = found
        if is_owner:
            out[segment] = combine(init, total) if has_init and start < stop else total

    return library_kernel(reduce_segments, tiling.bounds)


@library_kernel
def find_bad_offset(found: Array, offsets: Array, size: int, least_length: int) -> None:
    """Sets `found[0]` if an offset is outside the array, or is too close to the one before it."""
    i = cuda.grid(1)
    if i < len(offsets):
        offset = np.int64(offsets[i])
        if not 0 <= offset <= size or (i > 0 and offset - np.int64(offsets[i - 1]) < least_length):
            found[0] = 1
