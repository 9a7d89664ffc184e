"""Tiles beside the checker, the disk cache, schedules, tuning and Numba's extensions."""

import numpy as np
import pytest
from numba.extending import overload
from numpy.testing import assert_array_equal

from cuda_jit import cuda

GRAM = """
    @cuda.jit(cache=True)
    def gram(out, x):
        total = cuda.tile.zeros((16, 16), np.float32)
        for k in range(0, x.shape[1], 16):
            rows = cuda.tile.load(x, (0, k), (16, 16))
            total += rows @ rows.T
        cuda.tile.store(out, (0, 0), total - total.max(axis=1, keepdims=True))

    x, out = (np.arange(16 * 88) % 7).reshape(16, 88).astype(np.float16), np.zeros((16, 16), np.float32)
    gram[1, 64](out, x)
    expected = x.astype(float) @ x.T
    print((out == expected - expected.max(axis=1, keepdims=True)).all())
"""


def test_the_checker_finds_no_race_in_a_pipeline(run_script):
    assert run_script(GRAM, CUDA_JIT_CHECK="1") == "True"


def test_hot_variants_and_the_cache_keep_the_shared_memory(run_script):
    for _ in range(2):
        assert run_script(GRAM, CUDA_JIT_RESPECIALIZE="always", CUDA_JIT_SCHEDULE="each") == "True"


def test_tuning_passes_over_tiles_that_do_not_fit():
    @cuda.jit
    def square(out, x, depth):
        rows = cuda.tile.load(x, (0, 0), (4, depth))
        cuda.tile.store(out, (0, 0), rows @ rows.T)

    @cuda.autotune(depth=[8192, 2**20, 8])
    def run(out, x, depth):
        square[1, 64](out, x, depth)

    out = cuda.zeros((4, 4))
    run(out, cuda.ones((4, 8)))
    assert_array_equal(out.copy_to_host(), np.full((4, 4), 8))


def test_a_number_from_an_overload():
    def following(value):
        raise NotImplementedError

    overload(following)(lambda value: lambda value: value + 1)

    @cuda.jit
    def kernel(x):
        cuda.tile.store(x, 0, cuda.tile.load(x, 0, 40)[::-1] * following(x[1]))

    x = np.arange(40.0)
    kernel[1, 64](x)
    assert_array_equal(x, 2 * np.arange(40)[::-1])


def test_small_arrays_beside_tiles():
    @cuda.jit
    def kernel(out, x):
        weights = x[0, :2] * 2
        first, second = cuda.tile.load(x, (0, 0), (2, 32))
        cuda.tile.store(
            out, 0, first * weights[0] + cuda.tile.map(lambda item: (weights * item).sum(), second)
        )

    x, out = np.arange(1.0, 65).reshape(2, 32), np.zeros(32)
    kernel[1, 32](out, x)
    assert_array_equal(out, 2 * x[0] + 6 * x[1])


def test_an_exception_in_a_function_of_items():
    @cuda.jit(debug=True)
    def invert(x):
        cuda.tile.store(x, 0, cuda.tile.map(lambda item: 1 / item, cuda.tile.load(x, 0, 40)))

    x = np.arange(1.0, 41)
    invert[1, 32](x)
    assert_array_equal(x, 1 / np.arange(1.0, 41))
    x[35] = 0
    with pytest.raises(ZeroDivisionError):
        invert[1, 32](x)
