"""Choosing by measuring, from the launch to the disk cache, with scripted schedules and times."""

import contextlib
import ctypes
import functools
import os
import tempfile
from collections import Counter
from unittest import mock

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda
from cuda_jit.variants import background, hot, loaded

MACHINES = ["busy_gpu"]
TIMER = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
BLOCKS = 200
real_build = cuda_codegen.build


def scale(values, n):
    i = cuda.grid(1)
    if i < values.size:
        for _ in range(n):
            values[i] *= 2


class Script:
    """Stands in for the schedules. Each launches with a grid of its own, by which the timer knows it."""

    def __init__(self, milliseconds, manifests):
        self.milliseconds, self.manifests = milliseconds, manifests
        self.schedules = [name for name in milliseconds if name]
        self.ran, self.built, self.proposed = [], [], 0
        self.values = cuda.device_array(1000, np.float32)
        self.image = None

    def time(self, function, blocks, threads):
        name = self.schedules[blocks - 1] if blocks <= len(self.schedules) else ""
        self.ran.append(name)
        return self.milliseconds[name]

    def propose(self, program, facts, machine, forced=False):
        assert machine == (2, cuda.get_current_device().MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        self.proposed += 1
        remark = cuda_codegen.Remark(__file__, scale.__code__.co_firstlineno + 4, "this is slow")
        return cuda_codegen.Proposal(self.schedules, [remark])

    def build(self, program, target, facts, schedule=""):
        self.image = self.image or real_build(program, target, {})
        manifest = self.image.manifest | {"facts": facts, "schedule": schedule}
        if "blockDim.y" in facts:
            self.built.append(schedule)
        if schedule:
            manifest["launch"] = {"grid": [self.schedules.index(schedule) + 1, 1, 1], "block": [32, 1, 1]}
            manifest |= self.manifests.get(schedule, lambda _: {})(manifest)
        return self.image._replace(manifest=manifest)

    def run(self, kernel, launches, threads=64, n=1, stream=0, shared=0, waits=True):
        """Gives the schedule of each launch. Compiles end between launches, so that runs repeat."""
        self.ran.clear()
        for _ in range(launches):
            kernel[BLOCKS, threads, stream, shared](self.values, n)
            if waits:
                cuda.synchronize()
            background.wait_until(lambda: False)
        return list(self.ran)


@contextlib.contextmanager
def scripted(driver, milliseconds, **manifests):
    script = Script(milliseconds, manifests)
    timer = TIMER(script.time)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(
            os.environ, CUDA_JIT_CACHE_DIR=folder, CUDA_JIT_RESPECIALIZE="", CUDA_JIT_SCHEDULE=""
        ),
        mock.patch.multiple(cuda_codegen, propose=script.propose, build=script.build),
    ):
        driver.library.stand_in_set_timer(timer)
        driver.library.stand_in_let_polling_wait(1)
        try:
            yield script
        finally:
            background.wait_until(lambda: False)  # a compile may still be writing to the folder
            driver.library.stand_in_set_timer(None)


@pytest.mark.parametrize("waits", [True, False])
def test_the_winner_stays_and_the_next_run_starts_with_it(driver, waits):
    with scripted(driver, {"": 20, "guess": 10, "hopeless": 900, "best": 5}) as script:
        kernel = cuda.jit(scale)
        ran = script.run(kernel, 90, waits=waits)
        assert ran[-10:] == ["best"] * 10
        assert ran.count("hopeless") == 1
        assert sum(script.milliseconds[name] for name in ran[:-10]) < 2000
        explained = kernel.explain().splitlines()
        assert (
            explained[1]
            == "  launch [200, 64]: schedule best, 4 times as fast as with none, at 5 ms a launch"
        )
        assert f"    {__file__}:{scale.__code__.co_firstlineno + 4}: this is slow" in explained

        again = cuda.jit(scale)
        assert script.run(again, 30) == ["best"] * 30
        assert again.explain().splitlines()[:6] == explained[:6]
        assert (script.proposed, sorted(script.built)) == (1, ["", "best", "guess", "hopeless"])

        with mock.patch.object(cuda.current_context().device, "name", "Another GPU"):
            assert script.run(cuda.jit(scale), 2) == ["", ""]
        with mock.patch.dict(os.environ, CUDA_JIT_SCHEDULE=" Off"):
            assert set(script.run(cuda.jit(scale), 20)) == {""}
        assert script.run(cuda.jit(scale), 1) == ["best"]


def test_a_run_that_ends_early_is_continued_by_the_next(driver):
    with scripted(driver, {"": 50, "guess": 45, "best": 40}) as script:
        script.run(cuda.jit(scale), 4)
        kernel = cuda.jit(scale)
        script.run(kernel, 1)
        assert "the best so far" in kernel.explain()
        assert script.run(kernel, 40)[-10:] == ["best"] * 10
        assert (script.proposed, len(script.built)) == (1, 3)


def test_a_winner_under_a_profiler_is_not_kept(driver):
    with scripted(driver, {"": 50, "best": 10}) as script:
        with mock.patch.dict(os.environ, NV_COMPUTE_PROFILER_PERFWORKS_DIR="/opt/nsight"):
            assert script.run(cuda.jit(scale), 15)[-1] == "best"
        assert script.run(cuda.jit(scale), 1) == [""]


def test_candidates_that_cannot_run_are_dropped_quietly(driver):
    def illegal(manifest):
        raise cuda_codegen.ScheduleError("it does not apply")

    manifests = {
        "illegal": illegal,
        "huge": lambda manifest: {"launch": manifest["launch"] | {"block": [2048, 1, 1]}},
        "picky": lambda manifest: {"facts": manifest["facts"] | {"n": (7, 7)}},
    }
    with scripted(
        driver, {"": 30, "illegal": 1, "huge": 1, "picky": 1, "refused": -1}, **manifests
    ) as script:
        kernel, before = cuda.jit(scale), driver.last()
        assert Counter(script.run(kernel, 50)) == {"": 50, "refused": 1}
        assert driver.last() == before + 50
        assert "no schedule, since none" in kernel.explain()
        assert "dropped" not in kernel.explain()


def test_launches_outside_the_winners_facts_keep_working(driver):
    tighter = lambda manifest: {"facts": manifest["facts"] | {"n": (1, 8)}}  # noqa: E731
    with scripted(driver, {"": 30, "best": 3}, best=tighter) as script:
        kernel = cuda.jit(scale)
        for step in range(30):
            script.run(kernel, 1, n=1 + step % 2)
        for each in (kernel, cuda.jit(scale)):
            assert script.run(each, 1, n=3) + script.run(each, 1, n=9) == ["best", ""]
            assert each.explain().count("hot variant:") == 2
            assert script.run(each, 1, shared=64) == [""]
            with pytest.raises(cuda.LaunchError, match="dynamic shared memory"):
                script.run(each, 1, shared=200_000)


def test_a_capture_takes_the_leader_and_ends_no_contest(driver):
    with scripted(driver, {"": 30, "slow": 40, "best": 20}) as script:
        kernel, streams = cuda.jit(scale), [driver.side_stream(), cuda.stream()]
        for step in range(40):
            script.run(kernel, 1, stream=streams[step % 2])
            with driver.capture(streams[0]):
                assert script.run(kernel, 1, stream=streams[0], waits=False) != ["slow"]
        with cuda.graph():
            kernel[BLOCKS, 64](script.values, 1)
        assert script.ran[-1] == "best"


def test_a_sweep_leaves_room_for_the_size_that_is_chosen(driver):
    with scripted(driver, {"": 60}) as script:
        kernel = cuda.jit(scale)
        for threads in range(32, 32 * 13, 32):
            script.run(kernel, 7, threads=threads)
            script.run(kernel, 1, threads=32)  # which stays in use
        assert len(script.built) == 12
        assert kernel.explain().count("hot variant:") == loaded.MAX_HOT_VARIANTS
        assert "[200, 32]: no schedule" in kernel.explain()
        assert "[200, 64]: no schedule" not in kernel.explain()
        script.run(kernel, 4, threads=64)
        script.run(kernel, 8, threads=1024)
        assert "[200, 64]: no schedule" in kernel.explain()
        assert "[200, 1024]: no schedule" in kernel.explain()
        assert len(script.built) == 13

        later = cuda.jit(scale)
        script.run(later, 4, threads=96)
        assert "[200, 96]: no schedule" in later.explain()
        assert len(script.built) == 13


def test_shapes_that_always_change_compile_a_bounded_amount(driver):
    with scripted(driver, {"": 200}) as script, mock.patch.object(hot, "MOST_SHAPES", 10):
        kernel = cuda.jit(scale)
        for threads in range(1, 13):
            script.run(kernel, 2, threads=threads)
        assert len(script.built) == hot.SHAPES_FOR_EACH_DOUBLING
        for threads in range(13, 18):
            script.run(kernel, 9, threads=threads)
        assert len(script.built) == 10


def test_a_launch_that_repays_a_compile_gets_the_best_guess_at_once(driver):
    with scripted(driver, {"": 900, "guess": 30, "best": 20}) as script:
        script.values = cuda.device_array(10**6, np.float32)
        assert script.run(cuda.jit(scale), 1, n=10) == [""]
        with mock.patch.object(hot, "estimated_seconds", side_effect=AssertionError):
            assert script.run(cuda.jit(scale), 1, n=10) == [""]  # the cache remembers that it is short
        assert not script.proposed

        kernel = cuda.jit(scale, cache=False)
        ran = script.run(kernel, 40, n=10**7)
        assert (ran[0], ran.count(""), ran[-1]) == ("guess", 1, "best")


def test_optimize_settles_before_a_capture(driver):
    with scripted(driver, {"": 0.2, "guess": 0.15, "best": 0.1}) as script:
        kernel = cuda.jit(scale)
        kernel.optimize(BLOCKS, 64, script.values, n=1)
        with cuda.graph():
            kernel[BLOCKS, 64](script.values, 1)
            with pytest.raises(cuda.CaptureError, match="optimize"):
                kernel.optimize(BLOCKS, 64, script.values, 1)
        assert script.ran[-1] == "best"
        assert "schedule best, 2 times as fast" in kernel.explain()


def test_timeit_gives_the_winners_time(driver):
    with scripted(driver, {"": 9, "guess": 6, "best": 3}) as script:
        launch = functools.partial(cuda.jit(scale)[BLOCKS, 64], script.values, 1)
        timing = cuda.timeit(launch)
        assert timing.seconds == pytest.approx(0.003)
        assert str(timing).startswith("3 ms a call (3 ms to 3 ms in 9 rounds of ")


def test_autotune_compares_choices_once_they_have_settled(driver):
    with scripted(driver, {"": 0, "best": 0}) as script:
        kernel = cuda.jit(scale)

        def time(function, blocks, threads):
            """As written, 64 threads are faster; but only a launch of 128 gains from the schedule."""
            return {(64, BLOCKS): 30, (64, 1): 50, (128, BLOCKS): 40, (128, 1): 10}[tried[-1], blocks]

        @cuda.autotune(threads=[64, 128])
        def run(values, threads):
            tried.append(threads)
            kernel[BLOCKS, threads](values, 1)

        tried, timer = [], TIMER(time)
        driver.library.stand_in_set_timer(timer)
        assert run.best(script.values) == {"threads": 128}
        assert run.explain().splitlines()[1:] == ["  threads=64: 30 ms", "  threads=128: 10 ms"]
