"""Helpers that are too many or too large to inline, and what inlining must keep apart."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit import cuda


def doubling(leaf, levels=13):
    """Each level calls the one below from two places, of which it takes one."""

    def level(below, limit):
        @cuda.jit(device=True)
        def function(a, x):
            return below(a, x) if x > limit else below(a, x + 1)

        return function

    for limit in range(levels):
        leaf = level(leaf, limit)
    return leaf


def stays_a_call(kernel):
    (overload,) = kernel.overloads.values()
    return len(overload.program.module.functions) > 1


def test_barrier_and_shuffle_in_a_helper_that_is_not_inlined():
    @cuda.jit(device=True)
    def rotate(a, x):
        i = cuda.threadIdx.x
        mine = a[(i + 1) % 64]
        cuda.syncthreads()
        a[i] = mine
        cuda.syncthreads()
        return cuda.shfl_xor_sync(-1, mine, 1) + x

    top = doubling(rotate)

    @cuda.jit
    def kernel(out, a, x):
        for _ in range(3):
            out[cuda.threadIdx.x] = top(a, x)

    kernel[1, 64](out := np.zeros(64, np.int64), np.arange(64), 100)
    assert_array_equal(out, ((np.arange(64) ^ 1) + 3) % 64 + 100)
    assert stays_a_call(kernel)


@pytest.mark.parametrize("spins_inside", [False, True])
def test_waiting_on_an_atomic_through_a_helper_that_is_not_inlined(spins_inside):
    @cuda.jit(device=True)
    def peek(flag, x):
        while spins_inside and cuda.atomic.add(flag, 0, 0) == 0:
            pass
        return cuda.atomic.add(flag, 0, 0)

    top = doubling(peek)

    @cuda.jit
    def kernel(out, flag):
        if cuda.threadIdx.x == 0:
            while top(flag, 100) == 0:
                pass
            out[0] = flag[0]
        elif cuda.threadIdx.x == 32:
            cuda.atomic.exch(flag, 0, 7)

    kernel[1, 64](out := np.zeros(1, np.int32), np.zeros(1, np.int32))
    assert out[0] == 7
    assert stays_a_call(kernel)


@pytest.mark.filterwarnings("ignore:.*debug=True with opt=True")
def test_exception_passes_through_helpers_that_are_not_inlined():
    @cuda.jit(device=True)
    def pair(a, x):
        if a[0] < 0:
            raise ValueError("negative")
        return x, a[0]

    top = doubling(pair)

    @cuda.jit(debug=True)
    def kernel(a):
        a[1], a[2] = top(a, a[1])

    kernel[1, 1](a := np.array([5, 100, 0]))
    assert a.tolist() == [5, 100, 5]
    with pytest.raises(ValueError, match="negative"):
        kernel[1, 1](np.array([-5, 100, 0]))
    assert stays_a_call(kernel)


def test_activemask_in_a_helper_keeps_apart_the_branches_that_call_it():
    @cuda.jit(device=True)
    def count(counters, which):
        mask = cuda.activemask()
        if cuda.laneid == cuda.ffs(mask) - 1:
            cuda.atomic.add(counters, which, cuda.popc(mask))

    @cuda.jit
    def kernel(counters):
        if cuda.threadIdx.x % 4 == 0:
            count(counters, 0)
        else:
            count(counters, 1)

    kernel[1, 64](counters := np.zeros(2, np.int32))
    assert_array_equal(counters, [16, 48])


def test_local_arrays_of_nested_helpers_may_be_larger_than_a_stack(run_script):
    script = """
        def wrap(inner):
            @cuda.jit(device=True)
            def function(i):
                scratch = cuda.local.array(60_000, np.float64)
                for j in range(60_000):
                    scratch[j] = j
                return inner(i) + scratch[i]
            return function

        outer = cuda.jit(device=True)(lambda i: 0.0)
        for _ in range(20):
            outer = wrap(outer)

        @cuda.jit
        def kernel(out, i):
            out[0] = outer(i)

        kernel[1, 1](out := np.zeros(1), 3)
        print(out[0])
    """
    assert run_script(script, CUDA_JIT_DEVICE="cpu") == "60.0"
