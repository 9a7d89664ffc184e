"""Outputs given by keyword, and the steps between floats of 16 bits."""

import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal

from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_outputs_by_keyword():
    def function(x, out):
        np.sqrt(x, out=out[0])
        np.add(x, 1, out=(out[1],))
        np.divmod(x, 5, out=(out[2], out[3]))
        np.multiply(np.negative(x, out=out[4]), x[0], out=out[4])
        out[5] = np.sqrt(x[1], out=None)

    x, (expected, out) = np.array([4.0, 9.0]), np.zeros((2, 6, 2))
    function(x, expected)
    cuda.jit(function)[1, 1](x, out)
    assert_array_equal(out, expected)


def test_other_keywords_are_refused_by_name():
    @cuda.jit
    def kernel(x):
        np.sqrt(x, out=x, subok=True)

    with pytest.raises(TypingError, match="subok=") as refusal:
        kernel[1, 1](np.ones(2))
    assert "allocat" not in str(refusal.value)


def steps(x, goals, out):
    i = cuda.grid(1)
    out[0, i] = np.nextafter(x[i], goals[i])
    out[1, i] = np.spacing(x[i])
    np.nextafter(x[i : i + 1], goals[i], out[2, i : i + 1])
    np.spacing(x[i : i + 1], out=out[3, i : i + 1])


def launch_steps(x, goals):
    out = np.zeros((4, x.size), x.dtype)
    cuda.jit(steps)[x.size // 256, 256](x, goals, out)
    return out


def test_every_float16_steps_by_its_own_last_bit():
    x = np.tile(np.arange(2**16, dtype=np.uint16).view(np.float16), 3)
    goals = np.concatenate(
        [np.repeat(np.float16([np.inf, -np.inf]), 2**16), np.random.default_rng(0).permutation(x[: 2**16])]
    )
    assert_array_equal(launch_steps(x, goals), [np.nextafter(x, goals), np.spacing(x)] * 2)


def test_every_bfloat16_steps_by_its_own_last_bit():
    def values(bits):
        return (bits.view(np.uint16).astype(np.uint32) << 16).view(np.float32)

    bits = np.arange(2**16, dtype=np.uint16)
    goals = np.random.default_rng(0).permutation(bits)
    out = values(launch_steps(bits.view(cuda.bfloat16), goals.view(cuda.bfloat16)))
    x, goal = values(bits), values(goals)
    ordered = np.unique(x[~np.isnan(x)])
    position = np.searchsorted(ordered, x)
    above, below = (ordered.take(position + step, mode="clip") for step in (1, -1))
    following = np.select([x < goal, x > goal, x == goal], [above, below, x], np.nan)
    spacing = np.where(np.isfinite(x), np.where(x < 0, below, above) - x, np.nan)
    assert_array_equal(out, [following, spacing] * 2)
