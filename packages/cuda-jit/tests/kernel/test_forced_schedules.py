"""CUDA_JIT_SCHEDULE, and the estimate that gives a large launch its schedule at once."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cuda_codegen
from cuda_codegen.embedding import estimated_seconds
from cuda_jit import cuda
from cuda_jit.variants import background, loaded


def stamp(out, step):
    i = cuda.grid(1)
    if i < out.size:
        out[i] += cuda.blockIdx.x + i // step


def launch(kernel, step=1, threads=32):
    """Checks the result, and gives the schedule that ran."""
    size = 40 * threads - 3
    kernel[40, threads](out := cuda.to_device(np.zeros(size, np.int32)), step)
    assert_array_equal(out.copy_to_host(), np.arange(size) // threads + np.arange(size) // step)
    found = re.match(
        r"  launch \S+ \S+: schedule (.*), (forced|[\d.]+ times)", kernel.explain().splitlines()[1]
    )
    return found[1] if found else ""


@pytest.fixture
def setting(monkeypatch):
    def kernel_with(schedule, respecialize="", **options):
        monkeypatch.setenv("CUDA_JIT_SCHEDULE", schedule)
        monkeypatch.setenv("CUDA_JIT_RESPECIALIZE", respecialize)
        return cuda.jit(stamp, cache=False, **options)

    return kernel_with


@pytest.fixture
def legal(monkeypatch):
    """At most two real schedules, between which stands one that turns out not to apply."""
    propose, build, schedules = cuda_codegen.propose, cuda_codegen.build, []

    def proposal(program, facts, machine, forced=False):
        schedules[:] = propose(program, facts, machine, forced=True).schedules[:2]
        return cuda_codegen.Proposal([*schedules[:1], "unfit", *schedules[1:]], [])

    def artifact(program, target, facts, schedule=""):
        if schedule == "unfit":
            raise cuda_codegen.ScheduleError("it does not apply")
        return build(program, target, facts, schedule)

    monkeypatch.setattr(cuda_codegen, "propose", proposal)
    monkeypatch.setattr(cuda_codegen, "build", artifact)
    return schedules


def test_each_takes_the_legal_schedules_in_turn(setting, legal):
    kernel = setting(" Each")
    ran = [launch(kernel) for _ in range(4)]
    assert ran == (4 * legal)[:4]


def test_a_number_or_always_picks_one(setting, legal):
    assert launch(setting("0")) == launch(setting("", "always")) == legal[0]
    assert launch(setting(f" {len(legal) + 2} ")) == legal[-1]


def test_a_schedule_can_be_named(setting):
    assert launch(setting(" Merge_Blocks ")) == "merge-blocks"
    kernel = setting("merge-blocks")
    kernel[1, 1](np.zeros(1, np.int32), 1)
    assert "dropped: ScheduleError" in kernel.explain()


def test_schedules_can_be_turned_off(setting):
    assert launch(kernel := setting("OFF", "always")) == ""
    assert "hot variant:" in kernel.explain()
    assert launch(kernel := setting("0", "0")) == ""
    assert "hot variant:" not in kernel.explain()


@pytest.mark.parametrize("text", ["-1", "1.5", "merge-blocks(", "eech"])
def test_a_setting_that_means_nothing_is_named(setting, text):
    with pytest.raises(ValueError, match="CUDA_JIT_SCHEDULE"):
        launch(setting(text))


def test_forcing_goes_on_past_the_hot_variants_that_fit(setting, monkeypatch):
    monkeypatch.setattr(loaded, "MAX_HOT_VARIANTS", 2)
    kernel = setting("merge-blocks")
    assert {launch(kernel, threads=threads) for threads in (8, 16, 32, 8)} == {"merge-blocks"}
    assert kernel.explain().count("hot variant:") == 2


def test_an_integer_that_changes_is_not_compiled_for_again(setting):
    kernel = setting("merge-blocks")
    assert {launch(kernel, step) for step in range(1, 9)} == {"merge-blocks"}
    assert kernel.explain().count("hot variant:") == 2


def test_a_schedule_runs_nothing_that_the_kernel_would_refuse(setting):
    kernel = setting("each", launch_bounds=64)
    assert launch(kernel, threads=64)
    with pytest.raises(cuda.LaunchError, match="launch_bounds"):
        launch(kernel, threads=128)


def test_real_schedules_take_turns_and_give_the_same_result(setting, legal, monkeypatch):
    monkeypatch.setattr(loaded, "HOT_SECONDS", 0)
    kernel = setting("")
    for _ in range(400):
        launch(kernel)
        background.wait_until(lambda: False)
        if "also timed" in (explained := kernel.explain()) and "so far" not in explained:
            break
    assert explained.count("also timed") == len(legal)
    assert "so far" not in explained


def test_the_estimate_follows_the_work_of_a_launch():
    @cuda.jit(device=True)
    def half(array):
        return array.size // 2

    @cuda.jit
    def work(total, values, n):
        i = cuda.grid(1)
        if i >= values.size:
            return
        if i == 0:
            for _ in range(10**9):
                values[0] += 1
        for _ in range(min(n, half(values))):
            values[i] += 1
        cuda.atomic.add(total, i % total.size, 1)

    work.compile("void(f4[::1], f4[::1], i8)")
    (overload,) = work.overloads.values()

    def seconds(threads, n, cells=2**20):
        shape = {"gridDim.x": threads // 256, "blockDim.x": 256, "gridsize.x": threads}
        ones = {f"{name}.{axis}": 1 for name in ("gridDim", "blockDim", "gridsize") for axis in "yz"}
        measures = shape | ones | {"values.shape.0": threads, "total.shape.0": cells, "n": n}
        return estimated_seconds(overload.program, measures, cuda_codegen.Machine(100))

    assert seconds(2**20, 2000) / seconds(2**20, 1000) == pytest.approx(2, rel=0.01)
    assert seconds(2**21, 1000) / seconds(2**20, 1000) == pytest.approx(2, rel=0.01)
    assert seconds(2**20, 10**9) == seconds(2**20, 2**19) > 0.3
    assert seconds(2**30, 0, cells=1) > 0.3 > seconds(2**30, 0)
