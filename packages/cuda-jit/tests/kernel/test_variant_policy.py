import functools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cuda_codegen
from cuda_codegen import Proposal
from cuda_jit import cuda
from cuda_jit.variants import background, compiling, loaded

OFFSET = 1


def shift(out, values, by):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = values[(i + by) % values.size] + OFFSET


def count(kernel, kind):
    return kernel.explain().count(f"  {kind} variant:")


def launch_until(condition, launch):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        launch()


@pytest.fixture
def kernel(monkeypatch):
    monkeypatch.setattr(loaded, "HOT_SECONDS", 0.001)
    monkeypatch.delenv("CUDA_JIT_RESPECIALIZE", raising=False)
    return cuda.jit(shift, cache=False)


def check(kernel, size, by, start=0):
    values, out = cuda.to_device(np.arange(size + start))[start:], cuda.device_array(size, np.int64)
    kernel[size // 64 + 1, 64](out, values, by)
    assert out.copy_to_host().tolist() == [(i + by) % size + start + 1 for i in range(size)]


def test_hot_variant_takes_over_with_the_same_captured_values(kernel, monkeypatch):
    check(kernel, 1000, 3)
    monkeypatch.setitem(globals(), "OFFSET", 2)
    launch_until(lambda: count(kernel, "hot"), lambda: check(kernel, 1000, 3))
    assert "out.shape.0 = 1000" in " ".join(kernel.explain().split())
    for size, by in [(1000, 3), (1000, -4), (999, 3), (1000, 2**40)]:
        check(kernel, size, by)
    assert len(kernel.signatures) == len(kernel.overloads) == len(kernel.inspect_asm()) == 1


def test_variants_are_bounded(kernel, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", " Always ")
    for step in range(40):
        check(kernel, 1 + step, [1, 0, -1, 2**35][step // 2 % 4], start=step % 2)
    assert count(kernel, "hot") == loaded.MAX_HOT_VARIANTS
    assert count(kernel, "first") <= loaded.MAX_FIRST_VARIANTS


def test_hot_variants_can_be_turned_off(kernel, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", "off")
    monkeypatch.setattr(loaded, "HOT_SECONDS", 0)
    monkeypatch.setattr(background, "submit", lambda job, rank: job())
    for _ in range(50):
        check(kernel, 1000, 3)
    assert (count(kernel, "first"), count(kernel, "hot")) == (1, 0)


def test_failure_in_the_background_stays_there(kernel, monkeypatch):
    check(kernel, 1000, 3)
    monkeypatch.setattr(compiling.Compilation, "artifact", lambda *args, **kwargs: 1 / 0)
    launch_until(lambda: "dropped: ZeroDivisionError" in kernel.explain(), lambda: check(kernel, 1000, 3))
    check(kernel, 1000, 3)


def test_fixed_signature_gets_variants(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", "always")
    kernel = cuda.jit("void(i8[:], i8[:], i4)", cache=False)(shift)
    check(kernel, 100, 3)
    assert (count(kernel, "first"), count(kernel, "hot")) == (1, 1)


@pytest.mark.parametrize("size", [2**22, 2**22 + 300, 5_000_001])
def test_merged_blocks_cover_every_element_once(size, monkeypatch):
    monkeypatch.setenv("CUDA_JIT_SCHEDULE", "merge-blocks")

    @cuda.jit(cache=False)
    def stamp(out, total):
        i = cuda.grid(1)
        if i < out.size:
            out[i] += cuda.blockIdx.x + 1
            if cuda.threadIdx.x == 0:
                cuda.atomic.add(total, 0, 1)

    out, total, blocks = np.zeros(size, np.int32), np.zeros(1, np.int32), -(-size // 256)
    stamp[blocks, 256](out, total)
    assert "merge-blocks: it runs as" in stamp.explain()
    assert np.array_equal(out, np.arange(size) // 256 + 1)
    assert total[0] == blocks


def test_explain_names_what_is_slow():
    @cuda.jit
    def scale(out, values):
        out[0] = values[1] * 0.1

    both = cuda.to_device(np.ones(2, np.float32))
    scale[1, 1](both, both)
    line = scale.py_func.__code__.co_firstlineno + 2
    assert f"{__file__}:{line}: float32 is widened to float64" in scale.explain()
    assert "out may overlap another argument" in scale.explain()


@pytest.mark.posix
def test_exit_and_fork_during_a_background_compile(run_script):
    script = """
        import os, threading
        from cuda_jit.variants import loaded
        loaded.HOT_SECONDS = 0

        @cuda.jit(cache=False)
        def fill(out):
            out[cuda.grid(1)] = out.size

        for size in (10, 20):
            out = cuda.device_array(size)
            while threading.active_count() == 1:
                fill[1, size](out)
            if size == 10:
                if not (child := os.fork()):
                    os._exit(7)
                print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), out[0])
                for thread in threading.enumerate()[1:]:
                    thread.join()
    """
    assert run_script(script, CUDA_JIT_RESPECIALIZE="1") == "7 10.0"


def test_threads_launch_while_shapes_are_tuned_and_make_room(kernel, monkeypatch):
    propose = functools.partial(cuda_codegen.propose, forced=True)
    monkeypatch.setattr(cuda_codegen, "propose", lambda *args: Proposal(propose(*args).schedules[:1], []))
    monkeypatch.setattr(loaded, "HOT_SECONDS", 0)
    monkeypatch.setattr(loaded, "MAX_HOT_VARIANTS", 2)

    def keep_checking(size):
        launch_until(
            lambda: "also timed" in kernel.explain(), lambda: [check(kernel, size, 3) for _ in range(20)]
        )

    with ThreadPoolExecutor() as threads:
        list(threads.map(keep_checking, [1000, 1000, 1100, 1200]))
    background.wait_until(lambda: False)
    assert count(kernel, "hot") <= 2
    assert "dropped" not in kernel.explain()


@pytest.mark.posix
def test_a_child_finishes_the_tuning_that_its_parent_began(run_script):
    script = """
        import os, sys
        from cuda_jit.variants import background, loaded
        loaded.HOT_SECONDS = 0

        @cuda.jit(cache=False)
        def fill(out):
            out[cuda.grid(1)] = out.size

        out, interval = cuda.device_array(40), sys.getswitchinterval()
        most, background.MOST_WORKERS = background.MOST_WORKERS, 0  # so that no job begins before the fork
        for _ in range(3):
            fill[4, 10](out)
        background.MOST_WORKERS = most
        if not (child := os.fork()):
            fill.optimize(4, 10, out)
            background.wait_until(lambda: False)
            print("hot variant" in fill.explain(), sys.getswitchinterval() == interval, end=" ", flush=True)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_script(script, CUDA_JIT_RESPECIALIZE="1", CUDA_JIT_DEVICE="cpu") == "True True 0"


def test_explain_names_float64_in_a_float16_kernel():
    @cuda.jit
    def scale(values, factors):
        values[0] = values[1] * factors[0]

    scale[1, 1](np.ones(2, np.float16), np.ones(1))
    line = scale.py_func.__code__.co_firstlineno + 2
    assert f"{__file__}:{line}: float16 is widened to float64" in scale.explain()
