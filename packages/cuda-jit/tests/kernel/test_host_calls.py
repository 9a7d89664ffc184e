"""A device function that is called on the host runs as plain Python."""

import math

import numba
import numpy as np
import pytest

from cuda_jit import cuda

TABLE = np.array([2.0, 3.0])


@cuda.jit
def square(x):
    return x * x


@cuda.jit(device=True)
def everything(out, counts, word, *, gain=2.0):
    scratch = cuda.local.array((2, 2), numba.float32)
    scratch[1, 1] = cuda.const.array_like(TABLE)[1] / 7
    out[0], out[1] = gain * square(np.float64(scratch[1, 1])), math.sqrt(cuda.ldca(TABLE, 0))
    out[2], out[3], out[4], out[5] = cuda.popc(word), cuda.clz(word), cuda.ffs(word), cuda.brev(word) >> 20
    out[6], out[7] = cuda.fma(0.1, 10.0, -1.0), cuda.selp(word > 0, 1, 2)
    out[8] = cuda.atomic.add(counts, 0, 200) + 0.5
    out[9] = cuda.atomic.inc(counts, 1, 7)
    cuda.atomic.cas(counts, 2, 9, 1)
    cuda.atomic.max(counts, 3, 5)


@pytest.mark.parametrize("word", [np.uint32(0xF0_0A00), np.int32(-8), 12, np.uint8(0)])
def test_it_gives_what_a_kernel_gets(word):
    @cuda.jit
    def kernel(out, counts, word):
        everything(out, counts, word, gain=3.0)

    on_device, on_host = ((np.zeros(10), np.array([100, 7, 9, 3], np.uint8)) for _ in range(2))
    kernel[1, 1](*on_device, word)
    everything(*on_host, word, gain=3.0)
    np.testing.assert_equal(on_host, on_device)


def test_it_compiles_nothing(run_script):
    text = """
    import sys
    print(cuda.jit(lambda x: x + 1, device=True)(2), "cuda_codegen.frontend" in sys.modules)
    """
    assert run_script(text) == "3 False"


def test_what_needs_a_launch_still_says_so():
    with pytest.raises(NotImplementedError, match=r"grid\(\) cannot be called from host code"):
        cuda.jit(lambda: cuda.grid(1), device=True)()
    with pytest.raises(NotImplementedError, match=r"array\(\) cannot be called from host code"):
        cuda.local.array(3, np.float32)
    with pytest.raises(ValueError, match="launch configuration was not specified"):
        square(2)
