"""CUDA_JIT_STRESS_KERNELS=10000 runs the full count of kernels, which takes minutes."""

import gc
import os
import weakref

import numba
import numpy as np
import pytest

from cuda_driver import CudaAPIError
from cuda_jit import cuda

KERNELS = int(os.environ.get("CUDA_JIT_STRESS_KERNELS", "40"))

# In a process of its own, where nothing else moves the figures.
MEASURE = """
    import ctypes, gc, os, sys

    def resident_bytes():
        if sys.platform == "win32":
            counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS
            ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
            assert counters[2]
            return counters[2]
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def settled():
        cuda.synchronize()
        gc.collect()
        gc.collect()
        context = cuda.current_context()
        context.deallocations.clear()
        resident = resident_bytes()
        shared = context.device.is_cpu or "PYTEST_XDIST_WORKER" in os.environ  # with other tests
        on_device = 0 if shared else -context.get_memory_info().free
        return np.array([len(gc.get_objects()), resident, on_device])

    def growth(action, count):
        for number in range(20):
            action(number)
        before = settled()
        for number in range(count):
            action(20 + number)
        print(*(settled() - before))
"""


def test_ten_thousand_arrays_return_their_memory(run_script):
    script = """
    values = np.ones(1 << 14)

    @cuda.jit
    def touch(array):
        array[0] += 1

    def use(number):
        array = cuda.to_device(values)
        touch[1, 1](array[number % 7 :])

    growth(use, 10_000)
    """
    objects, resident, on_device = map(int, run_script(MEASURE + script).split())
    assert objects < 2_000
    assert max(resident, on_device) < 300 << 20  # the arrays took 1,250 MB; some may wait in a pool


def test_dropped_kernels_return_their_memory(run_script):
    script = f"""
    out = cuda.to_device(np.zeros(1))

    def use(number):
        @cuda.jit(device=True)
        def helper(x):
            return x + number

        @cuda.jit
        def kernel(out):
            out[0] = helper(1)

        kernel[1, 1](out)
        assert out[0] == number + 1

    growth(use, {KERNELS})
    """
    objects, resident, on_device = map(int, run_script(MEASURE + script).split())
    assert objects < 500 + 15 * KERNELS  # Numba keeps a dozen for each new constant; a kernel has thousands
    assert max(resident, on_device) < (16 << 20) + 10_000 * KERNELS


def test_nothing_keeps_a_dropped_kernel_or_what_it_captured():
    def use():
        table = np.arange(4.0)

        @numba.njit
        def borrowed(x):
            return x + 1

        @cuda.jit(device=True)
        def helper(i):
            return borrowed(table[i])

        @cuda.jit
        def kernel(out):
            out[0] = helper(2)

        out = np.zeros(1)
        kernel[1, 1](out)
        assert out[0] == 3
        return [weakref.ref(each) for each in (table, borrowed.py_func, helper.py_func, kernel.py_func)]

    references = use()
    for _ in range(3):  # what one collection frees may let go of more
        gc.collect()
    assert [each() for each in references if each() is not None] == []


def test_running_out_of_memory_loses_nothing():
    @cuda.jit
    def increment(array):
        array[0] += 1

    kept = cuda.to_device(np.arange(4))
    too_much = 2 * cuda.current_context().get_memory_info().total
    for _ in range(3):
        with pytest.raises(CudaAPIError, match="OUT_OF_MEMORY"):
            cuda.device_array(too_much, np.uint8)
        increment[1, 1](kept)
    assert kept.copy_to_host().tolist() == [3, 1, 2, 3]


@pytest.mark.gpu
@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="fills the GPU, which other workers need")
def test_a_full_device_recovers_once_arrays_are_dropped():
    size = cuda.current_context().get_memory_info().total // 8
    for _ in range(2):
        arrays = []
        with pytest.raises(CudaAPIError, match="OUT_OF_MEMORY"):
            for _ in range(9):
                arrays.append(cuda.device_array(size, np.uint8))
        assert arrays
    arrays.clear()
    cuda.current_context().deallocations.clear()
    assert cuda.to_device(np.arange(3)).copy_to_host().tolist() == [0, 1, 2]
