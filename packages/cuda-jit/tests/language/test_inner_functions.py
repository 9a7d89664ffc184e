"""Inner functions and lambdas do in a kernel what they do in Python."""

import functools

import numpy as np
import pytest
from numba.core.errors import NumbaError

from cuda_jit import cuda


def keywords_and_defaults(n, out):
    def digits(hundreds, tens=5, units=7, *, sign=1):
        return sign * (100 * hundreds + 10 * tens + units)

    def total(first, *rest, scale: float = 2, shift):
        return (first + len(rest) + rest[0]) * scale + shift

    affine = lambda value, gain=1, offset=0: value * gain + offset  # noqa: E731
    out[0] = digits(n)
    out[1] = digits(n, 2)
    out[2] = digits(units=n, hundreds=4)
    out[3] = digits(1, 2, 3, sign=-n)
    out[4] = total(1, n, 2.5, shift=4)
    out[5] = affine(n, offset=4) + 100 * affine(n, 2)
    out[6] = (lambda *, a=n if n > 1 else 0, b=(1, 2): a * b[1])()


def defaults_are_evaluated_once(n, out):
    step = n + 1

    def early(by=step, *, also=step):
        return by + also

    def late():
        return step

    step = 100
    out[0], out[1] = early(), late()


def stores(n, out):
    row = out[2:]

    def outer(i):
        def middle(j):
            def inner(k):
                row[k] = n + k

            inner(j)
            row[j + 1] = later(j)

        out[i] = 1
        middle(i)

    def later(j):
        return j + 10

    view = out[5:]
    view[0] = 8
    outer(0)


def nonlocals(n, out):
    total, count = 0, 0

    def bump(by):
        nonlocal total, count
        total += by
        total *= 2
        count += 1
        return total

    def twice():
        def once():
            nonlocal count
            count += 10

        once()
        once()

    out[0] = total + bump(n)
    out[1] = bump(1) + total
    for i in range(3):
        if i != 1:
            bump(i)
    twice()
    out[2], out[3] = total, count
    for i in range(n):
        last = i
    out[4] = (lambda: last)()


def functions_as_values(n, out):
    def adder(by):
        return lambda x: x + by

    def apply(function, x):
        return function(x)

    add_n, add_one = adder(n), adder(1)
    out[0] = add_n(10) + 100 * add_one(10)
    out[1] = apply(lambda x: apply(add_n, x) * 2, 1)
    out[2] = functools.reduce(lambda a, b: a * n + b, (1, 2, 3))
    out[3] = functools.reduce(add, (1, 2, 3), n)


def add(a, b):
    return a + b


def for_each(count, visit, first=0):
    for i in range(first, count):
        visit(i)


def for_each_twice(count, *, visit):
    for_each(count, visit)
    for_each(count, visit, first=1)


def count_down(function, n):
    if n == 0:
        return 0
    return function(n) + count_down(function, n - 1)


def callbacks(n, out):
    total, seen, limit = 0, False, 4

    def accumulate(i):
        nonlocal total
        total += i

    def note(i):
        nonlocal seen
        seen = True

    def mark(i):
        out[3 + i] = n

    def scaled(i, by=2, *, plus=1):
        return i * by + plus + limit

    for_each_twice(n, visit=accumulate)
    for_each(n, note)
    for_each(2, mark)
    out[0], out[2] = total, count_down(scaled, n)
    if seen:
        out[1] = 1


@pytest.fixture
def device_functions(monkeypatch):
    def compile_helpers():
        for helper in add, for_each, for_each_twice, count_down:
            monkeypatch.setitem(globals(), helper.__name__, cuda.jit(helper, device=True))

    return compile_helpers


@pytest.mark.parametrize(
    "function",
    [keywords_and_defaults, defaults_are_evaluated_once, stores, nonlocals, functions_as_values, callbacks],
)
def test_as_in_python(run, device_functions, function):
    expected = np.zeros(8)
    function(3, expected)
    device_functions()
    assert run(function, 3, np.zeros(8)).tolist() == expected.tolist()


def test_a_store_to_shared_memory_is_not_dead_code(run):
    def kernel(out):
        tile = cuda.shared.array(2, np.int64)
        if cuda.threadIdx.x == 0:
            tile[0] = (lambda: 7)()
        cuda.syncthreads()
        if cuda.threadIdx.x == 1:
            out[0] = tile[0]

    assert run(kernel, np.zeros(1), launch=(1, 2))[0] == 7


def unknown_keyword(out):
    out[0] = (lambda a, b=1: a + b)(1, c=2)


def too_many_arguments(out):
    out[0] = (lambda a, *, b=1: a + b)(1, 2)


def recursive(out):
    def down(n):
        return down(n - 1) + down(n - 2) if n > 0 else 1

    out[0] = down(3)


def nonlocal_in_a_recursive_callee(out):
    calls = 0

    def visit(n):
        nonlocal calls
        calls += 1
        return n

    out[0] = count_down(visit, 3) + calls


def array_in_a_recursive_callee(out):
    out[0] = count_down(lambda i: out[i], 3)


def too_early(out):
    def read():
        return later

    out[0] = read()
    later = 1


def variable_of_the_host():
    launches = 0

    def kernel(out):
        nonlocal launches
        launches += 1
        out[0] = launches

    return kernel


@pytest.mark.parametrize(
    ("function", "cause", "line"),
    [
        (unknown_keyword, "unexpected keyword argument 'c'", "c=2"),
        (too_many_arguments, "too many positional", "(1, 2)"),
        (recursive, "`down` cannot call itself", "return down(n - 1)"),
        (nonlocal_in_a_recursive_callee, "nonlocal variable `calls`", "def visit"),
        (array_in_a_recursive_callee, "`out`, which is not a constant", "lambda i"),
        (too_early, "`later` is used before it is assigned", "return later"),
        (variable_of_the_host(), "cannot assign to `launches`", "launches += 1"),
    ],
)
def test_refusals_name_the_cause_and_the_line(device_functions, function, cause, line):
    device_functions()
    with pytest.raises(NumbaError, match=cause) as caught:
        cuda.jit(function)[1, 1](np.zeros(4))
    assert line in str(caught.value)
