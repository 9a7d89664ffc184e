"""Which work must wait for which, when other libraries have streams of their own."""

import types

import numpy as np
import pytest

from cuda_jit import cuda

SIZE = 32


@cuda.jit
def add_to(target, source):
    target[cuda.grid(1)] += source[cuda.grid(1)]


@cuda.jit
def bump_record(record):
    record.x += 1


@cuda.vectorize
def add(a, b):
    return a + b


total = cuda.reduce(lambda a, b: a + b)


def own():
    return cuda.device_array(SIZE)


def view_on(driver, stream, **options):
    return cuda.as_cuda_array(driver.exported(own(), stream), **options)


def test_the_stand_in_tells_order_from_none(driver):
    first, second = driver.side_stream(), driver.side_stream()
    made = driver.work_on(first)
    assert not driver.precedes(made, driver.work_on(second))
    assert not driver.precedes(made, driver.work_on())
    second.wait_for(first)
    assert driver.precedes(made, driver.work_on(second))
    assert not driver.is_done(made)
    second.synchronize()
    assert driver.is_done(made)


# Each takes a view, and a stream that is not its exporter's.
USES = {
    "launch": lambda view, other: add_to[1, SIZE](view, own()),
    "launch on a stream": lambda view, other: add_to[1, SIZE, other](own(), view),
    "launch on a slice": lambda view, other: add_to[1, 4](view[4:][:8], own()),
    "launch on a reshaped view": lambda view, other: add_to[1, 4](view.reshape(4, 8)[1], own()),
    "launch on a bound view": lambda view, other: add_to[1, SIZE](view.bind(other), own()),
    "launch on an unbound view": lambda view, other: add_to[1, SIZE](view.bind(0), own()),
    "launch on a view's view": lambda view, other: add_to[1, SIZE](
        cuda.as_cuda_array(view.bind(0), False), own()
    ),
    "launch on a record": lambda view, other: bump_record[1, 1](view.view([("x", "f8")])[3]),
    "download": lambda view, other: view.copy_to_host(cuda.pinned_array(SIZE), other),
    "download of an unbound view": lambda view, other: view.bind(0).copy_to_host(),
    "upload": lambda view, other: view.copy_to_device(np.ones(SIZE), other),
    "upload to an unbound view": lambda view, other: view.bind(0).copy_to_device(np.ones(SIZE)),
    "copy to": lambda view, other: view.copy_to_device(own(), other),
    "copy from": lambda view, other: own().copy_to_device(view.bind(0), other),
    "strided assignment": lambda view, other: view.setitem(slice(None, None, 2), own()[:16], other),
    "copy": lambda view, other: view.copy(stream=other),
    "ufunc input": lambda view, other: add(view, own(), stream=other),
    "ufunc output": lambda view, other: add(own(), own(), out=view.bind(other)),
    "reduction": lambda view, other: total(view.bind(0), res=own(), stream=other),
}


@pytest.mark.parametrize("use", USES)
def test_work_on_a_view_is_ordered_with_its_exporter(driver, use):
    exporter, other = driver.side_stream(), driver.side_stream()
    for _ in range(2):  # a launch takes another path once its types are known
        view = view_on(driver, exporter)
        before = driver.work_on(exporter)
        USES[use](view, other)
        ours = before + 1  # the step that touches the view comes first in each
        assert ours <= driver.last()
        assert driver.precedes(before, ours)
        assert driver.precedes(ours, driver.work_on(exporter))


@pytest.mark.parametrize("sync", [True, False])
def test_view_is_read_after_the_launch_that_wrote_it(driver, sync):
    exporter = driver.side_stream()
    view = view_on(driver, exporter, sync=sync)
    driver.bump[1, SIZE](view)
    written = driver.last()
    view[3:].copy_to_host()
    assert driver.precedes(written, driver.last())


DERIVED = {
    "copy": lambda view: view.copy(),
    "transpose": lambda view: view.reshape(4, 8).T[0],
    "ufunc": lambda view: add(view, view),
}


@pytest.mark.parametrize("derive", DERIVED)
def test_result_that_inherits_the_exporters_stream_is_ordered_with_launches(driver, derive):
    exporter = driver.side_stream()
    result = DERIVED[derive](view_on(driver, exporter))
    made = driver.last()
    driver.bump[1, 4](result)
    written = driver.last()
    result.copy_to_host()
    assert driver.precedes(made, written)
    assert driver.precedes(written, driver.last())


MIXED = {
    "assignment": lambda view, array: view.setitem(..., array),
    "ufunc input": lambda view, array: add(view, array),
    "ufunc output": lambda view, array: add(view, view, out=array),
    "reduction": lambda view, array: total(view, res=array),
}


@pytest.mark.parametrize("use", MIXED)
def test_own_array_beside_a_view_stays_ordered_with_the_default_stream(driver, use):
    exporter, array = driver.side_stream(), own()
    view = view_on(driver, exporter)
    driver.bump[1, SIZE](array)
    before = driver.last()
    MIXED[use](view, array)
    ours = driver.last()
    assert driver.precedes(before, ours)
    assert driver.precedes(ours, driver.work_on())


def test_view_with_no_stream_is_ordered_when_a_launch_joins_a_librarys_stream(driver):
    stream = driver.side_stream()
    view = cuda.as_cuda_array(own())
    with driver.cupy_on(stream) as foreign:
        add_to[1, SIZE](view, foreign(own()))
    written = driver.last()
    view.copy_to_host()
    assert driver.precedes(written, driver.last())


def test_view_on_the_legacy_stream_lets_blocking_streams_overlap(driver):
    view, first, second = view_on(driver, cuda.default_stream()), cuda.stream(), cuda.stream()
    add_to[1, SIZE, first](own(), view)
    launched = driver.last()
    own().copy_to_device(view.bind(0), second)
    assert not driver.precedes(launched, driver.last())
    assert driver.precedes(launched, driver.work_on())


def test_view_does_not_end_a_capture_on_another_stream(driver):
    exporter, captured = driver.side_stream(), driver.side_stream()
    view, array = view_on(driver, exporter), own()
    with driver.capture(captured):
        first = driver.last() + 1
        add_to[1, SIZE, captured](array, view)
        view.copy_to_device(array, captured)
    assert driver.precedes(first, driver.last())


DEFAULT_STREAMS = {
    "default": cuda.default_stream,
    "legacy": cuda.legacy_default_stream,
    "external": lambda: cuda.external_stream(0),
    "another library's": lambda: types.SimpleNamespace(__cuda_stream__=lambda: (0, 0)),
}


@pytest.mark.parametrize("name", DEFAULT_STREAMS)
def test_launch_that_names_the_default_stream_runs_on_it(driver, name):
    stream = driver.side_stream()
    with driver.cupy_on(stream) as foreign:
        for _ in range(2):
            before = driver.work_on(stream)
            driver.bump[1, SIZE, DEFAULT_STREAMS[name]()](foreign(own()))
            launched = driver.last()
            assert driver.precedes(before, launched)
            assert driver.precedes(launched, driver.work_on(stream))
            cuda.default_stream().synchronize()
            assert driver.is_done(launched)


@pytest.mark.parametrize("unnamed", [0, None])
def test_launch_that_names_no_stream_joins_the_librarys(driver, unnamed):
    stream = driver.side_stream()
    with driver.cupy_on(stream) as foreign:
        driver.bump[1, SIZE, unnamed](foreign(own()))
    launched = driver.last()
    assert driver.precedes(launched, driver.work_on(stream))
    assert not driver.precedes(launched, driver.work_on())


@pytest.mark.parametrize("enter", [cuda.mapped, cuda.pinned], ids=["mapped", "pinned"])
def test_read_only_memory_map_can_be_page_locked(driver, tmp_path, enter):
    np.save(tmp_path / "data.npy", np.arange(4096.0))
    data = np.load(tmp_path / "data.npy", mmap_mode="r")
    with enter(data) as mapped:
        assert (cuda.to_device(data) if mapped is None else mapped)[7] == 7
