"""A stable radix sort with one pass over the items for each 8 bits (Adinets and Merrill's Onesweep, 2022).

One launch counts every digit of every pass. In each pass a block then sorts its tile by one digit in shared
memory, learns from the tiles before it where each digit's items go, and writes them there in runs.

The counts are integers, so the look-back may stop at the first tile that knows its prefix. A tile's count
and its state share one atomic word, so there is no fence. Tiles wait only for those that began earlier.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import (
    Array,
    as_dtype,
    load_relaxed,
    match_byte,
    sort_key,
    store_relaxed,
)
from cuda_jit.kernel import CUDADispatcher, jit
from cuda_jit.library.algorithms.kernels.look_back import take_tile
from cuda_jit.library.algorithms.kernels.rows import load_last_rows, load_rows
from cuda_jit.library.algorithms.kernels.tiling import Tiling
from cuda_jit.library.collectives import block
from cuda_jit.library.collectives.lanes import WARP
from cuda_jit.library.launching import library_kernel

Digit = Callable[[Any, int], int]  # of an item, in a pass
RADIX = 256
MOST_RANKED = 4096  # items that `rank_kernel` sorts
RANKING_THREADS = 256
_WINDOW = 4  # earlier tiles whose words are read at once


def passes_for(dtype: np.dtype) -> int:
    return dtype.itemsize + 1 if dtype.kind == "c" else dtype.itemsize


def state_shape(dtype: np.dtype, tiles: int) -> tuple[int, int]:
    """A row of counts for each pass, a row with each pass's counter of tiles, and a row for each tile."""
    return passes_for(dtype) + 1 + tiles, RADIX


@kernel_language
def _real_digit(item: float, number: int) -> int:
    return int(np.uint32(sort_key(item) >> np.uint32(8 * number & 63) & 255))


@kernel_language
def _time_key(ticks: int) -> int:
    """NaT is the least int64, and goes last."""
    return sort_key(np.int64(ticks - 1))  # type: ignore[no-any-return]


@kernel_language
def _time_digit(ticks: int, number: int) -> int:
    return _real_digit(_time_key(ticks), number)


def _digit_for(dtype: np.dtype) -> Digit:
    if dtype.kind in "mM":
        return _time_digit
    if dtype.kind != "c":
        return _real_digit
    half = dtype.itemsize // 2

    @jit(device=True)
    def complex_digit(item: complex, number: int) -> int:
        """The imaginary part counts least, then the real one, then whether either is NaN."""
        nans, real, imag = sort_key(item)
        if number == 2 * half:
            return _real_digit(nans, 0)
        return _real_digit(imag, number) if number < half else _real_digit(real, number - half)

    return complex_digit


def count_kernel(dtype: np.dtype, tiling: Tiling) -> CUDADispatcher:
    digit_of, passes = _digit_for(dtype), passes_for(dtype)
    threads, rows, tile_size = tiling.threads, tiling.items, tiling.tile

    def count_digits(state: Array, items: Array) -> None:
        counts = cuda.shared.array((passes, RADIX), np.uint32)
        for number in range(passes):
            for digit in range(cuda.threadIdx.x, RADIX, threads):
                counts[number, digit] = 0
        cuda.syncthreads()
        held = cuda.local.array(rows, items.dtype)
        for first in range(
            cuda.blockIdx.x * tile_size + cuda.threadIdx.x, len(items), cuda.gridDim.x * tile_size
        ):
            for row in range(rows):
                held[row] = items[min(first + row * threads, len(items) - 1)]
            for row in range(rows):
                if first + row * threads < len(items):
                    for number in range(passes):
                        cuda.atomic.add(counts, (number, digit_of(held[row], number)), 1)
        cuda.syncthreads()
        for number in range(passes):
            for digit in range(cuda.threadIdx.x, RADIX, threads):
                if counts[number, digit]:
                    cuda.atomic.add(state, (number, digit), counts[number, digit])

    return library_kernel(count_digits, tiling.bounds)


# The low two bits of a tile's word say what its count is. Their meaning moves on with each pass, so that the
# words need no clearing: what the last pass left as _PREFIX is _STALE in this one.
_STALE, _OWN, _PREFIX = range(3)


@kernel_language
def _word(count: int, meaning: int, number: int) -> int:
    return count << 2 | (meaning + 2 * number) & 3


@kernel_language
def _meaning(word: int, number: int) -> int:
    return (word + 2 * number) & 3


@kernel_language
def _count_before(words: Array, tile: int, digit: int, number: int) -> int:
    """Where this tile's first item with this digit goes."""
    window = cuda.local.array(_WINDOW, words.dtype)
    before = 0
    while True:
        for k in range(_WINDOW):
            window[k] = load_relaxed(words, (max(tile - 1 - k, 0), digit))
        for k in range(_WINDOW):
            word = window[k]
            while _meaning(word, number) == _STALE:
                word = load_relaxed(words, (tile - 1 - k, digit))
            before += int(np.int64(word >> 2))
            if _meaning(word, number) == _PREFIX:
                return before
        tile -= _WINDOW


@kernel_language
def _add_32(a: np.uint32, b: np.uint32) -> np.uint32:
    return np.uint32(a + b)


@kernel_language
def _take_place(places: Array, digit: int) -> np.uint32:
    """The lanes with one digit take its next places in their order. The last of them moves the mark on."""
    peers = match_byte(digit)
    ahead = np.uint32(peers & cuda.lanemask_lt())
    place = np.uint32(places[digit] + cuda.popc(ahead))
    cuda.syncwarp()
    if np.uint32(peers ^ ahead) == np.uint32(1 << cuda.laneid):
        places[digit] = place + 1
    cuda.syncwarp()
    return place


def sweep_kernel(dtype: np.dtype, tiling: Tiling, order_dtype: np.dtype | None) -> CUDADispatcher:
    """With an `order_dtype`, each item's first position travels with it, and is the only result."""
    digit_of, passes = _digit_for(dtype), passes_for(dtype)
    threads, rows, tile_size, warps = tiling.threads, tiling.items, tiling.tile, tiling.threads // WARP
    has_order = order_dtype is not None

    def sweep(
        out: Array,
        items: Array,
        state: Array,
        number: int,
        largest: object,
        order: Array,
        order_out: Array,
        result: Array,
    ) -> None:
        thread, warp = cuda.threadIdx.x, cuda.threadIdx.x // WARP
        places = cuda.shared.array((warps, RADIX), np.uint32)
        for row in range(RADIX // WARP):
            places[warp, row * WARP + cuda.laneid] = 0
        tile = take_tile(state, (passes, number))
        words = state[passes + 1 :]
        size = min(max(len(items) - tile * tile_size, 0), tile_size)
        own = warp * rows * WARP + cuda.laneid
        first = tile * tile_size + own

        # Count each warp's digits. The largest value fills the last tile up, and so stays at its end.
        held, digits = cuda.local.array((rows, 1), items.dtype), cuda.local.array(rows, np.uint32)
        if size == tile_size:
            load_rows(held, items, first - cuda.laneid)
        else:
            load_last_rows(held, items, first - cuda.laneid, as_dtype(largest, items.dtype))
        for row in range(rows):
            digits[row] = digit_of(held[row, 0], number)
            cuda.atomic.add(places, (warp, digits[row]), 1)
        cuda.syncthreads()

        # A thread for each digit tells the later tiles its count, and finds each warp's place in the tile.
        count = 0
        if thread < RADIX:
            for other in range(warps):
                count += places[other, thread]
            if tile > 0:
                store_relaxed(words, (tile, thread), _word(count, _OWN, number))
        start = block.scan(np.uint32(count), _add_32, np.uint32(0), exclusive=True)
        before = 0
        if tile == 0:
            before = block.scan(int(np.int64(state[number, thread % RADIX])), exclusive=True)
        if thread < RADIX:
            if tile == 0:
                store_relaxed(words, (0, thread), _word(before + count, _PREFIX, number))
            place = start
            for other in range(warps):
                places[other, thread], place = place, np.uint32(place + places[other, thread])
        cuda.syncthreads()

        # Sort the tile into shared memory, row by row, which keeps it stable.
        staged = cuda.shared.array(tile_size, items.dtype)
        if has_order:
            staged_order = cuda.shared.array(tile_size, order_dtype)
            origins = cuda.local.array(rows, order_dtype)
            for row in range(rows):
                origins[row] = first + row * WARP
                if number > 0 and own + row * WARP < size:
                    origins[row] = order[first + row * WARP]
        for row in range(rows):
            place = _take_place(places[warp], digits[row])
            staged[place] = held[row, 0]
            if has_order:
                staged_order[place] = origins[row]

        shifts = cuda.shared.array(RADIX, state.dtype)  # from a place in the tile to one in the array
        if thread < RADIX:
            if tile > 0:
                before = _count_before(words, tile, thread, number)
                store_relaxed(words, (tile, thread), _word(before + count, _PREFIX, number))
            shifts[thread] = before - np.int64(start)
        cuda.syncthreads()

        for index in range(thread, size, threads):
            item = staged[index]
            target = as_dtype(shifts[digit_of(item, number)] + index, state.dtype)
            if not has_order:
                out[target] = item
            elif number < passes - 1:
                out[target], order_out[target] = item, staged_order[index]
            else:
                result[target] = staged_order[index]

    return library_kernel(sweep, tiling.bounds)


def rank_kernel(dtype: np.dtype, gives_order: bool) -> CUDADispatcher:
    """For short arrays: one launch that counts the items before each, in blocks that do not wait."""
    warps, key_dtype = RANKING_THREADS // WARP, np.dtype(f"u{dtype.itemsize}")
    key_of = _time_key if dtype.kind in "mM" else sort_key

    def rank(out: Array, items: Array) -> None:
        """A lane has one item, and each warp compares the block's 32 with its own part of the array."""
        size = min(len(items), MOST_RANKED)
        keys, counts = cuda.shared.array(MOST_RANKED, key_dtype), cuda.shared.array((warps, WARP), np.int32)
        for other in range(cuda.threadIdx.x, size, RANKING_THREADS):
            keys[other] = key_of(items[other])
        cuda.syncthreads()
        index, warp = cuda.blockIdx.x * WARP + cuda.laneid, cuda.threadIdx.x // WARP
        own, ahead = keys[min(index, size - 1)], np.int32(0)
        share = (size + RANKING_THREADS - 1) // RANKING_THREADS * WARP
        for other in range(warp * share, min((warp + 1) * share, size)):
            ahead = np.int32(ahead + ((keys[other] < own) | ((keys[other] == own) & (other < index))))
        counts[warp, cuda.laneid] = ahead
        cuda.syncthreads()
        if warp == 0 and index < size:
            out[counts[:, cuda.laneid].sum()] = index if gives_order else items[index]

    return library_kernel(rank)
