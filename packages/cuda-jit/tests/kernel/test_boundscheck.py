"""`boundscheck=True`: an index outside its array ends the thread, and the next synchronisation raises."""

import numpy as np
import pytest

from cuda_jit import cuda


@cuda.jit(device=True)
def item(x, i):
    return x[0, i]


def read(x, i):
    x[1, 1] = x[0, i]


def write(x, i):
    x[0, i] = 1


def in_a_device_function(x, i):
    x[1, 1] = item(x, i)


def a_column(x, i):
    x[:, i] = 1


def of_a_view(x, i):
    x[0][i] += 1


def atomically(x, i):
    cuda.atomic.add(x, (0, i), 1)


def in_local_memory(x, i):
    cuda.local.array(3, np.float32)[i] = 1


def flat(x, i):
    x[0].flat[i] = 1


def with_a_hint(x, i):
    cuda.stcs(x, (0, i), 1.0)


def unsigned(x, i):
    x[0, np.uint64(i + 3 * (i < 0))] = 1


@pytest.mark.parametrize(
    "function",
    [
        *(read, write, in_a_device_function, a_column, of_a_view, atomically, in_local_memory, flat),
        *(with_a_hint, unsigned),
    ],
)
def test_each_kind_of_access(function):
    kernel, unchecked = cuda.jit(function, boundscheck=True), cuda.jit(function)
    for i in 3, -4, 2**40:
        x = cuda.to_device(np.arange(6.0).reshape(2, 3))
        kernel[1, 1](x, i)
        with pytest.raises(IndexError, match=r"line \d+: index is out of bounds for axis [01]\n.*\bi\b"):
            cuda.synchronize()
        assert x.copy_to_host().ravel().tolist() == list(range(6))
    for i in 2, -3:
        checked, plain = np.arange(6.0).reshape(2, 3), np.arange(6.0).reshape(2, 3)
        kernel[1, 1](checked, i)
        unchecked[1, 1](plain, i)
        np.testing.assert_array_equal(checked, plain)


def test_a_shared_device_function_is_checked_only_for_the_kernels_that_ask():
    reports = []
    for boundscheck in True, False, True:
        kernel = cuda.jit(in_a_device_function, boundscheck=boundscheck)
        kernel[1, 1](np.zeros((2, 3)), 0)
        reports.append("cuda_jit_mark" in "".join(kernel.inspect_asm().values()))
    assert reports == [True, False, True]


@pytest.mark.filterwarnings("ignore:.*debug=True")
@pytest.mark.parametrize("options", [{}, {"debug": True, "opt": False}])
def test_the_other_threads_finish(options):
    @cuda.jit(boundscheck=True, **options)
    def fill(x):
        x[cuda.grid(1)] = 1

    x = cuda.to_device(np.zeros(4))
    with pytest.raises(IndexError, match="axis 0"):
        fill[1, 6](x)
        cuda.synchronize()
    assert x.copy_to_host().tolist() == [1] * 4
