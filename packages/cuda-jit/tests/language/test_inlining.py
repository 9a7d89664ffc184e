"""`inline=True` inlines before typing, and changes nothing that a call gives."""

import numpy as np
import pytest
from numba.core.errors import TypingError

from cuda_jit import cuda

inlined = cuda.jit(device=True, inline=True)


def test_arrays_belong_to_the_caller(run):
    @cuda.jit(device=True, inline=True, fastmath=True)
    def scratch(size, *, fill=0):
        cells = cuda.local.array(size + 1, np.int64)
        cells[:] = fill
        return cells

    @inlined
    def both(size):
        return scratch(size, fill=1), scratch(2 * size)

    @inlined
    def tile():
        return cuda.shared.array(1, np.int64)

    def kernel(out):
        ones, zeros = both(2)
        first, second = tile(), tile()
        first[0], second[0] = 5, 6
        out[0], out[1], out[2], out[3] = ones.sum(), zeros.size, first[0], second[0]

    assert run(kernel, np.zeros(4)).tolist() == [3, 5, 5, 6]


def test_the_callee_is_not_compiled_alone(run):
    @inlined
    def total(first, *rest, scale=2):
        return scale * (first + rest[1])

    def kernel(n, out):
        out[0] = total(n, 1, 2)

    assert run(kernel, 3, np.zeros(1))[0] == 10
    assert not total.overloads


def test_what_needs_a_call_gets_one(run):
    @cuda.jit("int32(int32)", device=True, inline=True)
    def truncated(x):
        return x

    @inlined
    def factorial(n):
        if n < 2:
            return 1
        return n * factorial(n - 1)

    @inlined
    def corner(array):
        return array[0] if array.ndim == 1 else array[0, 0]

    def kernel(table, out):
        arguments = (table[1],)
        out[0], out[1], out[2], out[3] = truncated(2.75), factorial(5), corner(table[1]), corner(*arguments)

    assert run(kernel, np.arange(4.0).reshape(2, 2), np.zeros(4)).tolist() == [2, 120, 2, 2]


def test_a_tree_of_calls_is_not_expanded_without_limit():
    def above(below):
        return inlined(lambda x: below(x) + below(x + 1))

    top = inlined(lambda x: x)
    for _ in range(9):
        top = above(top)

    @cuda.jit
    def kernel(out):
        out[0] = top(out[0])

    out = np.zeros(1)
    kernel[1, 1](out)
    assert out[0] == 9 * 2**8
    assert top.overloads


def test_a_mistake_is_shown_with_its_caller():
    @inlined
    def middle(row):
        return row[row.size / 2]

    @cuda.jit
    def kernel(out):
        out[0] = middle(out)

    with pytest.raises(TypingError, match=r"(?s)must be an integer.*in middle.*called from.*in kernel"):
        kernel[1, 1](np.zeros(2))
