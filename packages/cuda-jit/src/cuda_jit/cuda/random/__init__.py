"""Random numbers in kernels: Philox, and xoroshiro128+ with the same streams as Numba's."""

import importlib
from typing import TYPE_CHECKING, Any

from cuda_jit.library.random.draws import (
    init_xoroshiro128p_state,
    rotl,
    uint64_to_unit_float32,
    uint64_to_unit_float64,
    xoroshiro128p_jump,
    xoroshiro128p_next,
    xoroshiro128p_normal_float32,
    xoroshiro128p_normal_float64,
    xoroshiro128p_uniform_float32,
    xoroshiro128p_uniform_float64,
)
from cuda_jit.library.random.states import (
    create_xoroshiro128p_states,
    init_xoroshiro128p_states,
    init_xoroshiro128p_states_cpu,
    xoroshiro128p_dtype,
)

if TYPE_CHECKING:
    from cuda_jit.library.random.philox import (
        philox4x32,
        philox_integer,
        philox_normal_float32,
        philox_normal_float64,
        philox_uniform_float32,
        philox_uniform_float64,
        philox_words,
    )

__all__ = [
    "create_xoroshiro128p_states",
    "init_xoroshiro128p_state",
    "init_xoroshiro128p_states",
    "init_xoroshiro128p_states_cpu",
    "philox4x32",
    "philox_integer",
    "philox_normal_float32",
    "philox_normal_float64",
    "philox_uniform_float32",
    "philox_uniform_float64",
    "philox_words",
    "rotl",
    "uint64_to_unit_float32",
    "uint64_to_unit_float64",
    "xoroshiro128p_dtype",
    "xoroshiro128p_jump",
    "xoroshiro128p_next",
    "xoroshiro128p_normal_float32",
    "xoroshiro128p_normal_float64",
    "xoroshiro128p_uniform_float32",
    "xoroshiro128p_uniform_float64",
]


def __getattr__(name: str) -> Any:
    if name.startswith("philox") and name in __all__:
        return getattr(importlib.import_module("cuda_jit.library.random.philox"), name)
    if name != "xoroshiro128p_type":  # Numba's type of a state, for signatures
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from numba import from_dtype

    return from_dtype(xoroshiro128p_dtype)
