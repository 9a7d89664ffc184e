"""A stable merge sort by one block, for any length and any number of threads, with no scratch array.

To merge, each thread takes a few items into registers and finds their places by binary search. All write
after a barrier. So the block can merge a window of `_HELD` items a thread at once. A longer array is cut into
pieces of half a window, and neighbouring pieces are merged in turns, as in an odd-even transposition sort.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuda_codegen import language as cuda
from cuda_codegen.embedding import kernel_language
from cuda_codegen.language.groups import Array, sort_key
from cuda_jit.library.collectives.lanes import block_size, thread_rank

Key = Callable[[Any], object] | None
_HELD = 8


@kernel_language
def _key_of(item: object, key: Key) -> Any:
    if key is None:
        return sort_key(item)
    return sort_key(key(item))


@kernel_language
def _merged_place(window: Array, index: int, run: int, key: Key) -> int:
    """Where an item goes when its sorted run, whose length is a power of two, merges with its neighbour."""
    own = _key_of(window[index], key)
    is_left = index & run == 0
    neighbour = min((index & -run) ^ run, len(window))
    low, high = neighbour, min(neighbour + run, len(window))
    while low < high:
        middle = (low + high) // 2
        other = _key_of(window[middle], key)
        goes_before = other < own if is_left else not own < other  # of equal items, the left one is first
        if goes_before:
            low = middle + 1
        else:
            high = middle
    return (index & ~run) + low - neighbour


@kernel_language
def _merge_runs(window: Array, run: int, key: Key) -> None:
    items, places = cuda.local.array(_HELD, window.dtype), cuda.local.array(_HELD, np.int32)
    for held in range(_HELD):
        index = held * block_size() + thread_rank()
        if index < len(window):
            items[held], places[held] = window[index], _merged_place(window, index, run, key)
    cuda.syncthreads()
    for held in range(_HELD):
        if held * block_size() + thread_rank() < len(window):
            window[places[held]] = items[held]
    cuda.syncthreads()


@kernel_language
def merge_sort(array: Array, key: Key) -> None:
    piece = 1
    while piece < len(array) and 4 * piece <= _HELD * block_size():
        piece *= 2
    run, turn, turns = 1, 0, (len(array) + piece - 1) // piece
    while turn < turns:
        for start in range(turn % 2 * piece, len(array) - run, 2 * piece):
            _merge_runs(array[start : start + 2 * piece], run, key)
        if run < piece:
            run *= 2
        else:
            turn += 1
