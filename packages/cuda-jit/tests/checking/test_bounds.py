"""Indices, which both devices check."""

import numba
import numpy as np
import pytest
from numba.extending import overload

from cuda_jit import cuda
from cuda_jit.checking import OutOfBoundsError

pytestmark = pytest.mark.usefixtures("checking")


@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}, {"lineinfo": True}], ids=str)
def test_every_way_to_index_agrees_with_numpy(options):
    def touch(a, way, i):
        if way == 0:
            a[1, i, 0] = 1
        elif way == 1:
            a[i][0, 0] = 2
        elif way == 2:
            a[..., i] = 3
        elif way == 3:
            a[None, :, i, 1:][0, 0, 0] = 4
        elif way == 4:
            a.flat[i] = 5
        elif way == 5:
            a[0].T[::2][i, 0] = 6
        else:
            a[0, 0, i : i + 100] = 7  # a slice is clipped

    kernel = cuda.jit(touch, **options)
    for way in range(7):
        for index in (-(2**63), -25, -24, -5, -4, -3, -2, 1, 2, 3, 4, 23, 24, 2**32 + 1):
            expected, found = np.zeros((2, 3, 4)), cuda.to_device(np.zeros((2, 3, 4)))
            try:
                touch(expected, way, index)
            except IndexError:
                with pytest.raises(OutOfBoundsError, match=f"index {index} is out of bounds"):
                    kernel[1, 1](found, way, index)
            else:
                kernel[1, 1](found, way, index)
            np.testing.assert_array_equal(found.copy_to_host(), expected)
    assert all("ATOM" in listing for listing in kernel.inspect_sass().values())


def test_other_arrays_and_callees():
    table, record = np.arange(3), np.dtype([("pair", "f4", 2)])

    def second(array, i):
        raise NotImplementedError

    overload(second, target="generic")(lambda array, i: lambda array, i: array[i])
    third = numba.njit(lambda values, i: values[i])

    @cuda.jit
    def kernel(out, records, at):
        mine = cuda.local.array(2, np.int64)
        mine[:] = 0
        out[0] = table[at[0]] + records[0].pair[at[1]] + mine[at[2]] + second(out, at[3]) + third(out, at[4])
        out[np.uint64(at[5])] += cuda.ldca(out, at[6])

    names = "table[9]", "records[...].pair[9]", "mine[9]", "array[9]", "values[9]", "out[9]", "out[9]"
    for position, name in enumerate(names):
        with pytest.raises(IndexError) as raised:
            kernel[1, 1](np.zeros(1), np.zeros(1, record), 9 * (np.arange(7) == position))
        assert name in str(raised.value)
    with pytest.raises(IndexError, match=f"index {2**64 - 1} "):
        kernel[1, 1](np.zeros(1), np.zeros(1, record), -1 * (np.arange(7) == 5))


def test_threads_that_wait_for_a_faulty_one_end_and_the_device_goes_on():
    @cuda.jit
    def kernel(out, flag, at):
        i = cuda.grid(1)
        if i == 0:
            out[at] = 1
            cuda.threadfence()
            cuda.atomic.exch(flag, 0, 1)
        elif i == 64:
            for _ in range(10**6):
                if cuda.atomic.add(flag, 0, 0):
                    return
            out[1] = -1
        if i < 64:
            cuda.syncwarp()
            cuda.syncthreads()

    whole, stream = cuda.to_device(np.zeros(3)), cuda.stream()
    with pytest.raises(OutOfBoundsError):
        kernel[2, 64, stream](whole[:2], cuda.to_device(np.zeros(1, np.int32)), 2)
    assert whole.copy_to_host().tolist() == [0, 0, 0]
    kernel[2, 64, stream](whole[:2], cuda.to_device(np.zeros(1, np.int32)), 0)
    assert whole.copy_to_host().tolist() == [1, 0, 0]


def test_a_kernel_with_nothing_to_check():
    @cuda.jit
    def fill(out):
        out[:] = 3

    out = np.zeros(2)
    fill[1, 1](out)
    assert out.tolist() == [3, 3]


def test_checked_and_unchecked_code_share_no_cache_entry(run_script, tmp_path):
    script = """
        import sys
        @cuda.jit
        def kernel(a):
            a[0, 2] = 1
        try:
            kernel[1, 1](np.zeros((2, 2)))
        except IndexError as error:
            print(str(error).split("line ")[1].split(",")[0], end=" ")
        compiled = "cuda_codegen.semantics" in sys.modules
        print(compiled, "cuda_jit_fault" in "".join(kernel.inspect_asm().values()))
    """
    runs = [(script, "0"), (script, " On"), (script, "1"), (script, "off"), ("\n" + script, "1")]
    printed = [
        run_script(text, CUDA_JIT_CHECK=value, CUDA_JIT_CACHE_DIR=str(tmp_path / "cache"))
        for text, value in runs
    ]
    assert printed == ["True False", "7 True True", "7 False True", "False False", "8 True True"]
