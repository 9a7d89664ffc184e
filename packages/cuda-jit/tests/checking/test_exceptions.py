"""A checked launch does not pass when a thread ends on an exception.

PYTEST_DONT_REWRITE, as a kernel here has an `assert`.
"""

import numba
import numpy as np
import pytest

from cuda_jit import cuda
from cuda_jit.checking import CheckError

pytestmark = pytest.mark.usefixtures("checking")


def asserts(x):
    assert cuda.grid(1) != 37, "not this one"


def raises(x):
    if cuda.grid(1) == 37:
        raise KeyError


def raises_a_value(x):
    if cuda.grid(1) == 37:
        raise ValueError("too small", x[0])


def assigns(x):
    if cuda.grid(1) == 37:
        x[:] = x[:2]


def reshapes(x):
    if cuda.grid(1) == 37:
        x[0] = x.reshape(2, 2)[0, 0]


def reduces_nothing(x):
    if cuda.grid(1) == 37:
        x[0] = x[:0].max()


def broadcasts(x):
    if cuda.grid(1) == 37:
        np.add(x[:2], x, x)


FAULTS = [
    (asserts, "AssertionError: not this one", "assert cuda"),
    (raises, "KeyError", "raise KeyError"),
    (raises_a_value, "ValueError: too small", "raise ValueError"),
    (assigns, "ValueError: cannot assign slice", "x[:] = x[:2]"),
    (reshapes, "ValueError: total size", "x.reshape(2, 2)"),
    (reduces_nothing, "ValueError: zero-size array", "x[:0].max()"),
    (broadcasts, "ValueError", "np.add"),
]


def report_of(kernel):
    with pytest.raises(CheckError) as caught:
        kernel[2, 32](cuda.to_device(np.zeros(3)))
    assert caught.value.kind == "exception"
    assert "thread (5, 0, 0) of block (1, 0, 0)" in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(("function", "what", "line"), FAULTS)
def test_in_a_kernel(function, what, line):
    kernel = cuda.jit(function)
    report = report_of(kernel)
    assert what in report
    assert line in report
    kernel[1, 32](cuda.to_device(np.zeros(3)))
    assert all("EXIT" in listing for listing in kernel.inspect_sass().values())


@pytest.mark.parametrize("decorator", [cuda.jit(device=True), cuda.jit(device=True, inline=True), numba.njit])
def test_in_a_callee_while_others_wait(decorator):
    callee = decorator(assigns)

    @cuda.jit
    def kernel(x):
        callee(x)
        cuda.syncthreads()

    assert "x[:] = x[:2]" in report_of(kernel)


def test_a_debug_kernel_raises_the_exception_itself():
    with pytest.raises(AssertionError, match=r"tid=\[5, 0, 0\] ctaid=\[1, 0, 0\]: not this one"):
        cuda.jit(asserts, debug=True, opt=False)[2, 32](np.zeros(3))
