"""`cuda.timeit`, `kernel.optimize` and `cuda.autotune`, on real kernels. No test depends on a speed."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cuda_jit import cuda
from cuda_jit.checking import CheckError
from cuda_jit.timing import choices, stopwatch
from cuda_jit.variants.explain import duration


@pytest.fixture(autouse=True)
def brief(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_JIT_CACHE_DIR", str(tmp_path))
    for name in ("CUDA_JIT_RESPECIALIZE", "CUDA_JIT_SCHEDULE", "CUDA_JIT_CHECK", "CUDA_JIT_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(stopwatch, "ROUND_SECONDS", 1e-3)
    monkeypatch.setattr(choices, "FINALISTS", 1)


def add(values, amount):
    i = cuda.grid(1)
    if i < values.size:
        values[i] += amount


increment = cuda.jit(add)


def zeros(size=100):
    return cuda.to_device(np.zeros(size, np.int64))


def test_timeit_tunes_what_it_times():
    kernel, values, calls = cuda.jit(add), zeros(), []

    def step(values, *, threads):
        calls.append(None)
        kernel[2, threads](values, len(calls))

    timing = cuda.timeit(step, values, threads=64)
    assert min(timing.rounds) <= timing.seconds <= max(timing.rounds)
    assert timing.seconds > 0
    assert str(timing).startswith(f"{duration(timing.seconds)} a call")
    assert_array_equal(values.copy_to_host(), sum(range(len(calls) + 1)))
    assert kernel.explain().count("hot variant:") == 1
    with pytest.raises(TypeError, match="lambda"):
        cuda.timeit(kernel[2, 64](values, 1))


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(12.34, "12.3 s"), (0.99971e-3, "1 ms"), (4.2e-6, "4.2 µs"), (8e-8, "80 ns"), (0, "0 ns")],
)
def test_durations_print_well(seconds, text):
    assert duration(seconds) == text


def test_optimize_leaves_every_array_as_it_was():
    log, base = zeros(4), cuda.to_device(np.arange(40))

    @cuda.jit
    def append(out, count, host, factor=3):
        i = cuda.grid(1)
        out[cuda.atomic.add(count, 0, 1)] = i * factor  # out of bounds, unless the count is restored
        host[i] += 1
        log[0] = 1

    count, host = zeros(1), np.zeros(20)
    append.optimize(4, 5, base[::-2], count, host=host)
    assert "hot variant:" in append.explain()
    assert_array_equal(base.copy_to_host(), np.arange(40))
    assert not (count.copy_to_host().any() or host.any() or log.copy_to_host().any())
    append[4, 5](base[::-2], count, host)
    assert sorted(base.copy_to_host()[1::2]) == list(range(0, 60, 3))


def test_optimize_refuses_what_a_launch_would_and_what_it_cannot_restore():
    with pytest.raises(cuda.LaunchError, match="launch_bounds"):
        cuda.jit(add, launch_bounds=32).optimize(1, 64, zeros(), 1)

    @cuda.jit("void(CPointer(int64))")
    def poke(pointer):
        pointer[0] = 1

    with pytest.raises(TypeError, match="pointer"):
        poke.optimize(1, 1, zeros().pointer)


def test_optimize_restores_after_an_exception():
    @cuda.jit(debug=True, opt=False)
    def fail(values):
        values[0] = 5
        raise ValueError("too late")

    with pytest.raises(ValueError, match="too late"):
        fail.optimize(1, 1, values := zeros())
    assert not values.copy_to_host().any()


@cuda.autotune(threads=[32, 256, 4096])
def run(values, threads, amount=1):
    increment[-(-values.size // threads), threads](values, amount)
    return threads


def test_autotune_leaves_the_effect_of_one_call():
    values = zeros(1000)
    assert run(values) == run(values=values) == run.best(values)["threads"] != 4096
    assert run(values, threads=64) == run(values, 64) == 64
    assert_array_equal(values.copy_to_host(), 4)
    assert "threads=4096: passed over: LaunchError: blockDim.x" in run.explain()
    assert pickle.loads(pickle.dumps(run)) is run


def test_choices_are_timed_once_for_each_type_and_shape_and_kept_on_disk(monkeypatch):
    def define(kernel):
        @cuda.autotune(threads={64, 128}, unit=(1,))
        def launch(values, amount, threads, unit):
            calls.append(threads)
            kernel[2, threads](values, amount * unit)

        return launch

    def is_timed(launch, *args):
        calls.clear()
        launch(*args)
        return len(calls) > 1

    calls, launch = [], define(increment)
    assert [is_timed(launch, zeros(), 1), is_timed(launch, zeros(), 2)] == [True, False]
    assert is_timed(launch, zeros(50), 1)
    assert is_timed(launch, cuda.to_device(np.zeros(100, np.int32)), 1)
    assert not is_timed(again := define(increment), zeros(), 1)
    assert again.explain().splitlines() == launch.explain().splitlines()[:3]

    @cuda.jit
    def edited(values, amount):
        values[0] = amount

    assert is_timed(define(edited), zeros(), 1)
    monkeypatch.setenv("CUDA_JIT_CACHE", "0")
    assert is_timed(define(increment), zeros(), 1)


def test_autotune_restores_whatever_the_function_reaches():
    @dataclasses.dataclass
    class Model:
        state: object

        @cuda.autotune(threads=[64, 128])
        def step(self, buffers, host, threads):
            buffers["copy"].copy_to_device(self.state)
            self.state[:] = buffers["copy"].copy_to_host() + 10
            host += 1
            scratch = zeros()
            for array in (scratch, hidden()):
                increment[2, threads](array, 1)

    far = zeros()
    hidden = lambda: far  # noqa: E731
    model, buffers, host = Model(zeros()), {"copy": zeros()}, np.zeros(3)
    model.step(buffers, host)
    results = model.state.copy_to_host(), buffers["copy"].copy_to_host(), host, far.copy_to_host()
    assert [set(each) for each in results] == [{10}, {0}, {1}, {1}]


def test_autotune_restores_tensors():
    torch = pytest.importorskip("torch")

    @cuda.autotune(threads=[64, 128])
    def launch(tensor, threads):
        tensor *= 2
        increment[2, threads](tensor, 1)

    launch(tensor := torch.ones(100, dtype=torch.int64, device="cpu" if cuda.gpus[0].is_cpu else "cuda"))
    assert tensor.tolist() == [3] * 100


def test_trials_are_not_on_the_tape():
    @cuda.jit
    def square(values):
        if cuda.grid(1) < values.size:
            values[cuda.grid(1)] **= 2

    @cuda.autotune(threads=[32, 64])
    def launch(values, threads):
        square[1, threads](values)

    values = cuda.to_device(np.arange(4.0))
    with cuda.Tape() as tape:
        square.optimize(1, 4, values)
        launch(values)
    (gradient,) = tape.gradient(values, [values])
    assert (values.copy_to_host().tolist(), gradient.copy_to_host().tolist()) == ([0, 1, 4, 9], [0, 2, 4, 6])


def test_arrays_are_restored_when_a_kernel_has_reported_a_fault():
    @cuda.jit
    def invert(matrix, launches):
        launches[0] += 1
        matrix[:] = np.linalg.inv(matrix)

    @cuda.autotune(threads=[2048, 4096])
    def launch(matrix, launches, threads):
        invert[1, 1](matrix, launches)
        increment[1, threads](launches, 1)

    with pytest.raises(np.linalg.LinAlgError):
        launch(cuda.to_device(np.zeros((2, 2))), launches := zeros(1))
    assert launches[0] == 0


def test_autotune_raises_where_no_choice_works():
    @cuda.autotune(threads=[2048, 4096])
    def launch(values, threads):
        increment[1, 100](values, 1)
        increment[1, threads](values, 1)

    with pytest.raises(cuda.LaunchError, match="2048") as raised:
        launch(values := zeros())
    assert "All 2 choices" in raised.value.__notes__[0]
    assert not values.copy_to_host().any()
    with pytest.raises(TypeError, match="missing a required argument: 'values'"):
        launch()
    with cuda.graph(), pytest.raises(cuda.CaptureError, match="first call"):
        launch(values)


def test_autotune_does_not_pass_over_what_the_checker_finds(monkeypatch):
    monkeypatch.setenv("CUDA_JIT_CHECK", "1")

    @cuda.jit
    def unguarded(values):
        values[cuda.grid(1)] = 1

    with pytest.raises(CheckError):
        cuda.autotune(threads=[100, 128])(lambda values, threads: unguarded[1, threads](values))(zeros())


@pytest.mark.parametrize(
    ("options", "function", "message"),
    [
        ({}, add, "needs choices"),
        ({"amount": 5}, add, r"amount=\[5\]"),
        ({"amount": "12"}, add, "a list of choices"),
        ({"amount": []}, add, "no choices for amount"),
        ({"threads": [1]}, add, r"threads, which add\(\) does not take"),
        ({"amount": [1]}, increment, "not a kernel itself"),
    ],
)
def test_mistakes_with_autotune_are_named(options, function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cuda.autotune(**options)(function)
