"""The generator of Blackman and Vigna (2016), as functions that kernels and the host can call."""

import functools
import math
from collections.abc import Callable
from typing import Any

from numpy import float32, float64, uint32, uint64

from cuda_jit.kernel import CUDADispatcher

JUMP = (uint64(0xBEAC0467EBA5FACB), uint64(0xD86B048B86AA9922))  # the polynomial of 2**64 steps
SPLITMIX = (uint64(0x9E3779B97F4A7C15), uint64(0xBF58476D1CE4E5B9), uint64(0x94D049BB133111EB))


class _Portable(CUDADispatcher):
    """A device function that Python and `@njit` code can call too, on NumPy arrays."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, device=True)

    @functools.cached_property
    def _on_host(self) -> Any:
        from numba import njit

        return njit(self.py_func)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._on_host(*args, **kwargs)

    @property
    def _numba_type_(self) -> Any:
        from numba.core.target_extension import current_target

        return self._on_host._numba_type_ if current_target() == "cpu" else super()._numba_type_


@_Portable
def init_xoroshiro128p_state(states: Any, index: int, seed: int) -> None:
    """Seeds `states[index]`, through SplitMix64, so that small seeds give well-mixed states."""
    mixed = uint64(seed) + SPLITMIX[0]
    mixed = (mixed ^ (mixed >> uint64(30))) * SPLITMIX[1]
    mixed = (mixed ^ (mixed >> uint64(27))) * SPLITMIX[2]
    state = states[index]
    state["s0"] = state["s1"] = mixed ^ (mixed >> uint64(31))


@_Portable
def rotl(x: Any, k: Any) -> Any:
    """The 64 bits of `x`, rotated left by `k`."""
    return (uint64(x) << uint32(k)) | (uint64(x) >> uint32(64 - k))


@_Portable
def xoroshiro128p_next(states: Any, index: int) -> Any:
    """The next uint64 of `states[index]`."""
    state = states[index]
    low, high = state["s0"], state["s1"]
    mixed = low ^ high
    # The rotations are written out, which spares each program the compile of one more function.
    state["s0"] = ((low << uint64(55)) | (low >> uint64(9))) ^ mixed ^ (mixed << uint64(14))
    state["s1"] = (mixed << uint64(36)) | (mixed >> uint64(28))
    return low + high


@_Portable
def xoroshiro128p_jump(states: Any, index: int) -> None:
    """Advances `states[index]` by 2**64 draws."""
    state = states[index]
    low = high = uint64(0)
    for word in JUMP:
        for bit in range(64):
            if (word >> uint64(bit)) & uint64(1):
                low ^= state["s0"]
                high ^= state["s1"]
            xoroshiro128p_next(states, index)
    state["s0"] = low
    state["s1"] = high


@_Portable
def uint64_to_unit_float64(x: Any) -> Any:
    """The top 53 bits of `x` as a float64 in [0, 1)."""
    return float64(uint64(x) >> uint64(11)) * (1.0 / 9007199254740992.0)


@_Portable
def uint64_to_unit_float32(x: Any) -> Any:
    """`uint64_to_unit_float64` rounded to float32, which gives 1.0 once in 2**25 times."""
    return float32(float64(uint64(x) >> uint64(11))) * float32(1.0 / 9007199254740992.0)


@_Portable
def xoroshiro128p_uniform_float32(states: Any, index: int) -> Any:
    """A float32 from 0 to 1. Advances `states[index]` by one draw."""
    return uint64_to_unit_float32(xoroshiro128p_next(states, index))


@_Portable
def xoroshiro128p_uniform_float64(states: Any, index: int) -> Any:
    """A float64 in [0, 1). Advances `states[index]` by one draw."""
    return uint64_to_unit_float64(xoroshiro128p_next(states, index))


@_Portable
def xoroshiro128p_normal_float32(states: Any, index: int) -> Any:
    """A standard normal float32, by Box-Muller. Advances `states[index]` by two draws."""
    radius = math.sqrt(float32(-2.0) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(float32(math.tau) * xoroshiro128p_uniform_float32(states, index))


@_Portable
def xoroshiro128p_normal_float64(states: Any, index: int) -> Any:
    """A standard normal float64, by Box-Muller. Advances `states[index]` by two draws."""
    # The uniforms and the logarithm are float32, because Numba's streams are defined so.
    radius = math.sqrt(-2.0 * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(math.tau * xoroshiro128p_uniform_float32(states, index))
