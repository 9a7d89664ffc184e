"""Makes the states of many threads at once.

Each state is the one before it, 2**64 draws later. That jump is a linear map on 128 bits, so any power
of it is too, and applying one takes a table look-up for each byte of a state, not 128 draws.
"""

import functools
import operator
from typing import Any

import numpy as np

from cuda_codegen.language import grid
from cuda_jit.arrays import DeviceNDArray, as_cuda_array, device_array, to_device
from cuda_jit.arrays.interface import retain_until_done
from cuda_jit.arrays.ndarray import StreamLike
from cuda_jit.kernel import jit
from cuda_jit.library.random.draws import JUMP, init_xoroshiro128p_state, xoroshiro128p_next

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

_BATCH = 1 << 13  # states that stay in the processor's cache while a map is applied
_MOST_ON_HOST = 1 << 18  # a power of two; for more, a kernel is worth loading
_THREADS = 256


class _LinearMap:
    """Given by the images of the 128 bits. States are rows of two uint64."""

    def __init__(self, images: np.ndarray) -> None:
        self.images = images
        self.tables = np.zeros((16, 256, 2), np.uint64)
        for bit in range(8):
            self.tables[:, 1 << bit : 2 << bit] = self.tables[:, : 1 << bit] ^ images[bit::8, None]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        result = np.zeros_like(states)
        for table, byte in zip(self.tables, states.view(np.uint8).T, strict=True):
            result ^= table.take(byte, axis=0)
        return result


@functools.cache
def _jumps(exponent: int) -> _LinearMap:
    """The map of 2**exponent jumps."""
    if exponent:
        half = _jumps(exponent - 1)
        return _LinearMap(half(half.images))
    bits = np.packbits(np.eye(128, dtype=np.uint8), axis=1, bitorder="little").view(np.uint64)
    images = np.zeros_like(bits)
    for power in range(128):
        if int(JUMP[power // 64]) >> power % 64 & 1:
            images ^= bits
        # With columns in place of one state's words, the device function steps all 128 at once.
        xoroshiro128p_next.py_func(columns := [{"s0": bits[:, 0], "s1": bits[:, 1]}], 0)
        bits = np.stack([columns[0]["s0"], columns[0]["s1"]], axis=1)
    return _LinearMap(images)


def _sequence(count: int, seed: Any, subsequence_start: int) -> np.ndarray:
    skipped = operator.index(subsequence_start)
    if not 0 <= skipped < 2**64:
        raise ValueError(f"subsequence_start must be from 0 to 2**64 - 1, not {subsequence_start}")
    if not isinstance(seed, int | float | np.integer | np.floating):
        raise TypeError(f"The seed must be an integer, not {seed!r}")
    states = np.empty(count, xoroshiro128p_dtype)
    if not count:
        return states
    with np.errstate(over="ignore"):
        init_xoroshiro128p_state.py_func(states, 0, int(seed) % 2**64)
    words = states.view(np.uint64).reshape(count, 2)
    for exponent in range(skipped.bit_length()):
        if skipped >> exponent & 1:
            words[:1] = _jumps(exponent)(words[:1])
    done = 1
    while done < count:
        distance = min(done, _BATCH)
        fresh = words[done : done + distance]
        fresh[:] = _jumps(distance.bit_length() - 1)(words[done - distance :][: len(fresh)])
        done += distance
    return states


@jit
def _apply(tables: Any, sources: Any, targets: Any) -> None:
    index = grid(1)
    if index < len(targets):
        low = high = np.uint64(0)
        for position in range(16):
            word = sources[index]["s0"] if position < 8 else sources[index]["s1"]
            byte = np.uint8(word >> np.uint64(position % 8 * 8))
            low ^= tables[position, byte, 0]
            high ^= tables[position, byte, 1]
        targets[index]["s0"] = low
        targets[index]["s1"] = high


def _double(states: DeviceNDArray, done: int, stream: StreamLike) -> None:
    """Fills as many states again from the first `done`, a power of two."""
    tables = to_device(_jumps(done.bit_length() - 1).tables, stream)
    _apply[done // _THREADS, _THREADS, stream](tables, states[:done], states[done : 2 * done])
    retain_until_done(stream, tables, states)


def _require_states(states: Any) -> None:
    if states.ndim != 1 or states.dtype != xoroshiro128p_dtype:
        raise TypeError(
            f"States are a 1-d array of xoroshiro128p_dtype, not {states.ndim}-d of {states.dtype}"
        )


def init_xoroshiro128p_states_cpu(states: np.ndarray, seed: int, subsequence_start: int = 0) -> None:
    """`init_xoroshiro128p_states` for a NumPy array."""
    _require_states(states)
    states[:] = _sequence(len(states), seed, subsequence_start)


def init_xoroshiro128p_states(
    states: Any, seed: int, subsequence_start: int = 0, stream: StreamLike = 0
) -> None:
    """Seeds a device array of states, so that state `i` starts subsequence `subsequence_start + i`."""
    target = states if isinstance(states, DeviceNDArray) else as_cuda_array(states)
    _require_states(target)
    stream, done = stream or target.stream, min(len(target), _MOST_ON_HOST)
    target[:done].copy_to_device(_sequence(done, seed, subsequence_start), stream)
    while done < len(target):
        _double(target, done, stream)
        done *= 2
    if not stream:
        target.context.default_stream.synchronize()


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: StreamLike = 0
) -> DeviceNDArray:
    """A device array of `n` states, one for each thread, whose sequences are 2**64 draws apart."""
    states = device_array(operator.index(n), xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start, stream)
    return states
