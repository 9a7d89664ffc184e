"""Assignment and operators in place between overlapping views give NumPy's result, at any size."""

import numpy as np
import pytest

from cuda_jit import cuda

# These need no buffer.
OF_ANY_SIZE = [
    "a[0, 1:] = a[0, :-1]",
    "a[0, :-2] += a[0, 2:]",
    "a[1] -= a[1, 3:4]",
    "a[1, ::-1][1:] += a[1, ::-1][:-1]",
    "a[1:, :-1] += a[:-1, 1:]",
    "a.T[1:, :-1] = a.T[:-1, 1:]",
    "a.T[:, 1:] -= a.T[:, :1]",
    "a.reshape(-1, 2)[:, 1:] -= a.reshape(-1, 2)[:, :1]",
    "b[1:] += a[:-1]",
]
BUFFERED = [
    "a[0] = a[0, ::-1]",
    "a -= a[1]",
    "a[:, :3] = a[:, :3].T",
    "b[:] += a[::-1, ::-1]",
    "np.add(a[2, :-2], b[2, 2:], out=a[2, 1:-1])",
    "a[0, :3] *= a[:, 1]",
]


def check(function, kernel, width):
    expected = np.random.default_rng(width).integers(-9, 9, (3, width))
    on_device = cuda.to_device(expected)
    function(expected, expected)
    kernel[1, 1](on_device, on_device)
    np.testing.assert_array_equal(on_device.copy_to_host(), expected)


@pytest.mark.parametrize("front_end", ["own", "numba"])
@pytest.mark.parametrize(
    ("lines", "widths"), [(OF_ANY_SIZE, (6, 3000)), (BUFFERED, (5, 341))], ids=["any size", "buffered"]
)
def test_one_compile_serves_every_size(function_of, monkeypatch, front_end, lines, widths):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", front_end)
    function = function_of("a, b", lines)
    kernel = cuda.jit(function)
    for width in widths:
        check(function, kernel, width)
    assert len(kernel.overloads) == 1


def test_small_arrays_may_overlap_themselves(function_of):
    lines = [line.replace("out=a", "out=b") for line in OF_ANY_SIZE + BUFFERED]
    function = function_of("x, _", ["a = b = x.copy()", *lines, "x[:] = a"])
    check(function, cuda.jit(function), 6)


def test_a_shift_needs_no_buffer():
    @cuda.jit
    def shift(a):
        a[1:] += a[:-1]

    shift[1, 1](a := np.ones((3, 5)))
    assert a[:, 0].tolist() == [1, 2, 2]
    assert all(".local" not in ptx for ptx in shift.inspect_asm().values())


def test_arguments_that_are_apart_need_no_buffer():
    @cuda.jit
    def add(a, b):
        a[cuda.grid(1)] += b

    a, b = np.zeros((2, 3, 5)), np.ones((3, 5))
    add[1, 2](a, b)
    assert (a == 1).all()
    (ptx,) = add.inspect_asm().values()
    assert ".local" not in ptx
    assert "cuda_jit_mark" not in ptx
