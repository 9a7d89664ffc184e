"""Ctrl-C during a kernel on the CPU device. Left alone, each of these would run for many seconds."""

import signal
import sys
import threading

import numpy as np
import pytest

from cuda_jit import cuda

pytestmark = pytest.mark.usefixtures("cpu_device")
LONG = 2**34


def inner_loop(out, n):
    for _ in range(2):
        x = 0.5
        for _ in range(n // 2):
            x = x * x + 0.1
        out[cuda.grid(1)] += x
    out[-1] = 1


def last_block(out, n):
    x = 0.5
    for _ in range(n if cuda.blockIdx.x == cuda.gridDim.x - 1 else n // 10000):
        x = x * x + 0.1
    out[cuda.blockIdx.x - cuda.gridDim.x] = x


def spin(out, n):
    for _ in range(n // 1000):
        if cuda.atomic.add(out, 0, 0):
            break
    out[-1] = 1


def barriers(out, n):
    for _ in range(n // 1000):
        cuda.syncthreads()
    out[-1] = 1


@cuda.jit("int64(int64)", device=True)
def branches(n):
    return 1 if n < 2 else branches(n // 2) * 3 ^ branches(n - n // 2) + n


def recursion(out, n):
    out[-1] = branches(n) | 1


def many_blocks(out, n):
    if cuda.blockIdx.x == cuda.gridDim.x - 1:
        out[-1] = 1


@pytest.fixture
def alarm(request):
    """Runs a Python signal handler soon, as a key press would."""
    return request.getfixturevalue("from_a_thread" if sys.platform == "win32" else "by_processor_time")


@pytest.fixture
def from_a_thread():
    before, timer = (
        signal.getsignal(signal.SIGINT),
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]),
    )

    def start(handler):
        signal.signal(signal.SIGINT, handler)
        timer.start()

    yield start
    timer.cancel()
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def by_processor_time():
    before = signal.getsignal(signal.SIGVTALRM)

    def start(handler):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)

    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("function", "launch", "check"),
    [
        (inner_loop, (1, 1), "0"),
        (inner_loop, (2, 1), "1"),
        (last_block, (4, 1), "0"),
        (spin, (2, 64), "0"),
        (barriers, (2, 256), "0"),
        (recursion, (1, 1), "0"),
        (many_blocks, (2**31 - 1, 1), "0"),
    ],
)
def test_an_interrupt_ends_the_kernel_and_leaves_the_device_usable(
    function, launch, check, alarm, monkeypatch
):
    monkeypatch.setenv("CUDA_JIT_CHECK", check)
    kernel, out = cuda.jit(function), cuda.to_device(np.zeros(5))
    # This compiles the variant for large sizes, so that the interrupt does not meet the compiler.
    kernel[1, 1](cuda.to_device(np.zeros(5)), -LONG)
    with pytest.raises(KeyboardInterrupt):
        alarm(signal.default_int_handler)
        kernel[launch](out, LONG)
    assert out.copy_to_host()[-1] == 0
    kernel[2, 1](out, 2)
    assert out.copy_to_host()[-1] != 0


@pytest.mark.parametrize("function", [inner_loop, barriers])
def test_an_interrupt_ends_a_kernel_in_simd_lanes(function, alarm, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_SCHEDULE", "simd")
    kernel, out = cuda.jit(function), cuda.to_device(np.zeros(65))
    # These compile the variants, so that the interrupt does not meet the compiler.
    for n in (-LONG * 1000, -LONG):
        kernel[2, 32](cuda.to_device(np.zeros(65)), n)
    assert "simd: it runs as" in kernel.explain()
    with pytest.raises(KeyboardInterrupt):
        alarm(signal.default_int_handler)
        kernel[2, 32](out, LONG * 1000)
    assert out.copy_to_host()[-1] == 0


def test_a_handler_that_does_not_raise_runs_meanwhile_and_may_launch(alarm):
    @cuda.jit
    def wait(flag):
        for _ in range(LONG // 10):
            if cuda.atomic.add(flag, 0, 0):
                flag[1] = 1
                break

    @cuda.jit
    def release(flag):
        flag[0] = 1

    flag = cuda.to_device(np.zeros(2))
    for kernel in (release, wait):
        kernel[2, 1](flag)
    flag.copy_to_device(np.zeros(2))
    alarm(lambda *_: release[2, 1](flag))
    wait[2, 1](flag)
    assert flag.copy_to_host().tolist() == [1, 1]


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.uint64])
def test_loops_that_poll_repeat_as_often_as_before(kind):
    def walk(out, start, stop, last):
        count = total = 0
        for i in range(start, stop):
            count += 1
            total ^= int(i % 1000) + count
            if count == last:
                break
        for _ in range(2):
            for j in range(count % 7, count, 3):
                total += j
        out[0], out[1] = count, total

    kernel, limits = cuda.jit(walk), np.iinfo(kind)
    for length in (-1, 0, 1, 1023, 1024, 1025, 2048, 3080, 7000):
        for start in (limits.min + 1, 5, limits.max - abs(length)):
            expected, found = np.zeros((2, 2), np.int64)
            walk(expected, start, start + length, 5000)
            kernel[1, 1](found, kind(start), kind(start + length), 5000)
            assert found.tolist() == expected.tolist()
