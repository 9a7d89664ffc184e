"""What has no derivative is an error with its line and a fix, but only if a gradient flows through it."""

import numpy as np
import pytest
from numba import extending

from cuda_jit import cuda


def swaps(out, x, spare):
    out[0] = cuda.atomic.cas(x, 0, 1.0, 2.0)  # here


def maximum(out, x, spare):
    cuda.atomic.max(out, 0, x[0])  # here


def running_total(out, x, spare):
    out[0] = cuda.atomic.add(out, 1, x[0])  # here


def slots(out, x, spare):
    slot = cuda.atomic.add(spare, 0, 1)  # here
    out[slot] = x[0]


def bit_trick(out, x, spare):
    out[0] = cuda.libdevice.longlong_as_double(cuda.libdevice.double_as_longlong(x[0]) >> 1)  # here


def bytes_of_floats(out, x, spare):
    out.view(np.int32)[0] = x.view(np.int32)[1]  # here


def lock(out, x, spare):
    while cuda.atomic.cas(spare, 1, 0, 1):
        pass
    out[0] += x[0]  # here
    cuda.threadfence()
    cuda.atomic.exch(spare, 1, 0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (swaps, "cuda.atomic.cas, which has no derivative"),
        (maximum, "cuda.atomic.max, which has no derivative"),
        (running_total, "what cuda.atomic.add returns"),
        (slots, "what an atomic operation returns"),
        (bit_trick, "the bits of a float"),
        (bytes_of_floats, "another type than its array's"),
        (lock, "ordered by atomics or fences"),
    ],
)
def test_refusal(function, cause):
    out, x, other = (cuda.to_device(np.ones(2)) for _ in range(3))
    with cuda.Tape() as tape:
        cuda.jit(function)[1, 2](out, x, cuda.to_device(np.zeros(2, np.int64)))
    with pytest.raises(cuda.GradientError) as refusal:
        tape.gradient(out, x)
    what, place, text, fix = str(refusal.value).splitlines()
    assert what.startswith(f"Cannot differentiate {function.__name__}: ") and cause in what
    assert __file__ in place and text.endswith("# here") and fix.startswith("Fix: ")
    assert not tape.gradient(out, other).copy_to_host().any()
    assert not tape.gradient(other, x).copy_to_host().any()


def test_what_no_gradient_flows_through_is_no_obstacle(gradient_of):
    largest, count = cuda.to_device(np.zeros(1)), cuda.to_device(np.zeros(2, np.int64))

    @cuda.jit
    def watched(out, x, largest, count):
        i = cuda.grid(1)
        out[i] = x[i] ** 2
        cuda.atomic.max(largest, 0, out[i])
        count[1] = cuda.atomic.add(count, 0, 1) * 0
        if x[i] < 0:
            print("negative", x[i])

    assert gradient_of(lambda out, x: watched[1, 2](out, x, largest, count), np.array([1.0, 3])).tolist() == [
        2,
        6,
    ]
    assert (largest[0], count[0]) == (9, 2)


def test_a_kernel_that_numba_compiles():
    def halved(x):
        raise NotImplementedError

    extending.overload(halved, target="cuda")(lambda x: lambda x: x / 2)

    @cuda.jit
    def halve(out, x):
        out[0] = halved(x[0])

    @cuda.jit
    def scale(out, x):
        out[0] *= x[0]

    out, x, y = (cuda.to_device(np.array([3.0])) for _ in range(3))
    with cuda.Tape() as tape:
        halve[1, 1](out, x)
        scale[1, 1](out, y)
    assert tape.gradient(out, y)[0] == 1.5
    with pytest.raises(cuda.GradientError, match=r"(?s)Numba.*halved.*test_refusals.py.*Fix: "):
        tape.gradient(out, x)


def test_a_gradient_is_cut_off_in_a_kernel_that_numba_compiles(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_FRONTEND", "numba")

    @cuda.jit
    def keep(x):
        x[0] = cuda.stop_gradient(x[0] + 1)

    keep[1, 1](x := np.ones(1))
    assert x[0] == 2
