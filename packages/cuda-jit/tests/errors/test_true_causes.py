"""Messages that could easily blame the wrong thing."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda


def message_of(function, *args):
    with pytest.raises(TypingError) as caught:
        cuda.jit(function)[1, 1](*args)
    return str(caught.value)


@pytest.mark.parametrize(
    "call",
    [
        "np.nanpercentile(x, 50)",
        "np.nanmedian(x)",
    ],
)
def test_a_function_that_gives_a_number_is_not_blamed_on_allocation(call):
    scope = {"__name__": __name__, "np": np}
    exec(f"def kernel(x, m): x[0] = {call}", scope)
    message = message_of(scope["kernel"], np.ones(2), np.ones((2, 2)))
    assert call.partition("(")[0] in message
    assert "allocat" not in message
    assert "loop" in message


def test_a_function_that_gives_an_array_is():
    def kernel(x):
        x[0] = x.nonzero()[0][0]

    assert "allocate" in message_of(kernel, np.ones(2))


@cuda.jit(device=True)
def scratch_size(first, size=2):
    return cuda.local.array(numba.literally(size), np.float32).size


def literally_in_a_kernel(n, out):
    out[0] = cuda.local.array(numba.literally(n), np.float32).size


def literally_of_an_argument(n, out):
    out[0] = scratch_size(0, size=n)


def literally_of_a_sum(n, out):
    out[0] = scratch_size(0, n + 1)


def literally_of_an_element(n, out):
    out[0] = numba.literally(out[n])


@pytest.mark.parametrize(
    "function", [literally_in_a_kernel, literally_of_an_argument, literally_of_a_sum, literally_of_an_element]
)
def test_literally_is_named(function):
    message = message_of(function, 3, np.zeros(4))
    assert message.startswith("`numba.literally` needs a constant")
    assert "out[0] = " in message


def test_literally_takes_a_constant():
    @cuda.jit
    def kernel(out):
        out[0] = scratch_size(out[0], 5)

    out = np.zeros(1)
    kernel[1, 1](out)
    assert out[0] == 5


@pytest.mark.parametrize(
    "signature",
    [
        "float64(FunctionType(float64(float64)), float64)",
        (numba.types.FunctionType(numba.float64(numba.float64)), numba.float64),
    ],
)
def test_function_type_in_a_signature(signature):
    with pytest.raises(TypingError, match=r"signature of `twice`.*FunctionType"):

        @cuda.jit(signature, device=True)
        def twice(function, x):
            return function(function(x))


@cuda.jit(device=True)
def head(array):
    return array[0]


def other_argument(first, second, out):
    if first is not None:
        out[0] = first[0]
    else:
        out[0] = second[0]


def after_a_return(first, second, out):
    if first.size:
        return
    out[0] = 2 * second


def through_a_callee(first, second, out):
    out[0] = head(second) if first is None else head(first)


@pytest.mark.parametrize("function", [other_argument, after_a_return, through_a_callee])
def test_a_branch_that_cannot_run(function):
    message = message_of(function, np.ones(1), None, np.zeros(1))
    assert "every branch is compiled" in message
    assert "`if second is not None`" in message


def test_a_mistake_outside_any_branch_is_not_blamed_on_one():
    def kernel(first, second, out):
        if first is None:
            out[0] = 1
        out[0] = second[0]

    assert "branch" not in message_of(kernel, np.ones(1), None, np.zeros(1))
