"""The arguments of a generated kernel, and the globals that it and its reference run with."""

import math
import types
from collections.abc import Callable
from random import Random

import numpy as np

from ..case import Data

ROWS = 6  # one for each thread
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "float32", "float64")
TYPES = ("bool", *INTEGERS, *FLOATS)
MATH = ("sqrt", "fabs", "copysign", "fmod")  # which are exact
Scalar = float | np.generic


def draw_integer(random: Random, dtype: str = "int64") -> int:
    limits = np.iinfo(dtype)
    near = random.choice((0, 0, 0, 100, limits.max, limits.min, limits.max // 2))
    return min(max(near + random.randint(-9, 9), limits.min), limits.max)


def draw_float(random: Random) -> float:
    return random.choice((0.1, 0.5, -0.7, 3.0, 1e-3, 1000.1, random.uniform(-9, 9), random.uniform(0, 1)))


def _draw(random: Random, dtype: str) -> float:
    if dtype in INTEGERS:
        return draw_integer(random, dtype)
    return draw_float(random) if dtype in FLOATS else random.random() < 0.5


def draw_arguments(random: Random) -> dict[str, Data | Scalar]:
    """`fixed` goes to a `Static` parameter."""
    arrays = {
        f"{dtype}s": np.array([_draw(random, dtype) for _ in range(ROWS)], dtype)
        for dtype in random.sample(TYPES, 4)
    }
    dtype = random.choice(TYPES)
    return {
        **arrays,
        "count": random.randint(-3, 120),
        "gain": draw_float(random),
        "flag": random.random() < 0.5,
        "strong": np.dtype(dtype).type(_draw(random, dtype)),
        "fixed": random.choice((random.randint(0, 9), draw_float(random), np.float32(0.3), np.uint8(7))),
    }


def _keeping_float32(function: Callable[..., float]) -> Callable[..., Scalar]:
    def call(*values: Scalar) -> Scalar:
        if np.result_type(*values) != np.float32:
            return function(*values)
        return np.float32(function(*map(np.float32, values)))

    return call


def reference_globals() -> dict[str, object]:
    """With the one departure from Python: `math` keeps float32."""
    kept = {name: _keeping_float32(getattr(math, name)) for name in MATH}
    return {"np": np, "math": types.SimpleNamespace(**(vars(math) | kept))}
