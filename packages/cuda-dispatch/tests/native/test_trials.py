"""Trials give single launches to chosen variants, and time them."""

import ctypes
import math
import threading
import types

import pytest

import cuda_driver
from cuda_dispatch import LaunchError

TIMER = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)


@pytest.fixture
def bench(gpu, kernel, array):
    """A launch of 1 block takes 1 ms, and so on; 13 blocks are refused."""
    launched = []

    @TIMER
    def timer(function, blocks, threads):
        if blocks == 13:
            return -1
        launched.append((blocks, threads))
        return blocks

    def function(most_threads=1024):
        attributes = cuda_driver.FunctionAttributes(32, 0, 0, 0, most_threads)
        handle = gpu.make("cuModuleLoadDataEx")
        return types.SimpleNamespace(
            handle=handle, attributes=attributes, allow_dynamic_shared=lambda _: None
        )

    def contender(blocks, facts=()):
        return kernel.overload.contender(
            function(), dict(facts), {"grid": (blocks, 1, 1), "block": (32, 1, 1)}
        )

    def launch(n=0, blocks=1, threads=64, stream=0, waits=True):
        kernel[blocks, threads, stream](array(64), array(128), n)
        if waits:
            gpu.library.cuCtxSynchronize()

    gpu.library.stand_in_set_timer(timer)
    yield types.SimpleNamespace(
        overload=kernel.overload, launched=launched, function=function, contender=contender, launch=launch
    )
    gpu.library.stand_in_set_timer(None)
    gpu.library.stand_in_let_polling_wait(0)


def test_each_contender_gets_one_launch_within_the_facts(bench):
    order = [bench.contender(5), bench.contender(2, {"n": (9, 9)}), bench.contender(13), bench.contender(3)]
    bench.overload.start_trial({"n": (0, 9)}, order, (reports := []).append, delay=1)
    for n in (0, 0, 10, 0, 0, 0, 0, 0):
        bench.launch(n)
    usual = (1, 64)
    assert bench.launched == [usual, (5, 32), usual, usual, usual, (3, 32), usual, usual]
    assert reports == [pytest.approx([0.005, math.nan, math.inf, 0.003], nan_ok=True)]


def test_a_cancelled_trial_reports_nothing(bench):
    number = bench.overload.start_trial({}, [bench.contender(5)] * 2, (reports := []).append)
    bench.launch()
    bench.overload.cancel_trial(number)
    bench.launch()
    bench.launch()
    assert ([blocks for blocks, _ in bench.launched], reports) == ([5, 1, 1], [])


def test_captured_launches_take_no_turn(bench, gpu):
    stream = gpu.side_stream()
    bench.overload.start_trial({}, [bench.contender(5)], (reports := []).append)
    gpu.library.cuStreamBeginCapture(ctypes.c_void_p(stream))
    bench.launch(stream=stream, waits=False)
    gpu.library.cuStreamEndCapture(ctypes.c_void_p(stream), ctypes.byref(ctypes.c_void_p()))
    bench.launch(stream=stream)
    bench.launch(stream=stream)
    assert ([blocks for blocks, _ in bench.launched], reports) == ([1, 5, 1], [pytest.approx([0.005])])


@pytest.mark.parametrize(("most_ahead", "launches"), [(3, 4), (0, None)])
def test_a_host_that_never_waits_is_kept_in_step(bench, gpu, most_ahead, launches):
    gpu.library.stand_in_let_polling_wait(1)
    report = lambda _: reported.append(len(bench.launched))  # noqa: E731
    reported = []
    bench.overload.start_trial({}, [bench.contender(5)], report, most_ahead=most_ahead)
    for _ in range(10):
        bench.launch(waits=False)
    assert reported == ([launches] if launches else [])


def test_a_launch_on_another_stream_does_not_wait(bench, gpu):
    gpu.library.stand_in_let_polling_wait(1)
    bench.overload.start_trial({}, [bench.contender(5)], (reports := []).append, most_ahead=1)
    for _ in range(5):
        bench.launch(stream=gpu.side_stream(), waits=False)
    assert not reports


def test_the_wait_for_a_launch_that_never_ends_is_given_up(bench):
    bench.overload.start_trial({}, [bench.contender(5)], (reports := []).append, most_ahead=1)
    for _ in range(300):  # the stand-in ends no launch unless the host synchronises
        bench.launch(waits=False)
    assert (len(bench.launched), reports) == (300, [])


@pytest.mark.parametrize(("threads", "becomes_hot"), [(1024, True), (64, False)])
def test_a_loop_of_large_launches_with_no_wait_becomes_hot(bench, gpu, threads, becomes_hot):
    gpu.library.stand_in_let_polling_wait(1)
    bench.overload.became_hot = (reports := []).append
    bench.overload.watch(["gridDim.x"], 0.1)
    for _ in range(30):
        bench.launch(blocks=10, threads=threads, waits=False)
    assert len(reports) == becomes_hot


def test_a_reshaped_variant_has_its_own_limit_on_threads(bench):
    small = bench.function(most_threads=32)
    with pytest.raises(LaunchError, match="threads per block"):
        bench.overload.add_variant(small, {}, hot=True, launch={"grid": (2, 1, 1), "block": (8, 8, 1)})
    with pytest.raises(LaunchError, match=r"gridDim\.y"):
        bench.overload.add_variant(small, {}, hot=True, launch={"grid": (2, 2000, 1), "block": (32, 1, 1)})
    bench.overload.add_variant(small, {}, hot=True, launch={"grid": (2, 1, 1), "block": (32, 1, 1)})
    bench.launch(threads=1024)
    with pytest.raises(LaunchError):
        bench.launch(threads=1025)
    bench.overload.withdraw_variant(small)
    bench.launch()
    assert bench.launched == [(2, 32), (1, 64)]


def test_a_variant_added_before_a_large_launch_runs_it(bench):
    def add(measures, size):
        sizes.append(size)
        if measures["gridDim.x"] == 9:
            shape = {"grid": (2, 1, 1), "block": (32, 1, 1)}
            bench.overload.add_variant(bench.function(), {"gridDim.x": (9, 9)}, hot=True, launch=shape)

    sizes, block = [], 64 * 32  # threads times the bytes of both arrays
    bench.overload.before_large_launch = add
    bench.overload.watch_size(2 * block)
    for blocks in (2, 3, 5, 9):
        bench.launch(blocks=blocks)
    assert sizes == [3 * block, 9 * block]
    assert [blocks for blocks, _ in bench.launched] == [2, 3, 5, 2]


def test_threads_launch_while_trials_come_and_go(bench, gpu):
    def keep_launching():
        gpu.enter()
        for n in range(60):
            bench.launch(n % 2)

    def report(seconds):
        reports.append(seconds)
        bench.overload.start_trial({}, order, report, most_ahead=2)

    gpu.library.stand_in_let_polling_wait(1)
    reports, order = [], [bench.contender(2), bench.contender(3)]
    bench.overload.start_trial({}, order, report)
    threads = [threading.Thread(target=keep_launching) for _ in range(3)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        bench.overload.cancel_trial(bench.overload.start_trial({}, order, lambda _: None))
        threads[0].join(0.001)
    assert len(bench.launched) == 180
    assert reports
    assert all(first >= 0.00199 and second >= 0.00299 for first, second in reports)
