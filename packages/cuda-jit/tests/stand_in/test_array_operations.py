"""The algorithms and operators are ordered with the other work on their arrays, whichever stream they use."""

import numpy as np
import pytest

from cuda_jit import cuda

MACHINES = ["one_gpu"]
SIZE = 20_000
OPERATIONS = {
    "scan": lambda array, **stream: cuda.algorithms.scan(array, **stream),
    "scan into": lambda array, **stream: cuda.algorithms.scan(cuda.device_array(SIZE), out=array, **stream),
    "reduce": lambda array, **stream: cuda.algorithms.reduce(array, out=cuda.device_array(1), **stream),
    "sort": lambda array, **stream: cuda.algorithms.sort(array, **stream),
    "sum": lambda array, **stream: array.reshape(-1, 2).sum(0, **stream),
    "astype": lambda array, **stream: array.astype(np.float32, **stream),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("names_another", [False, True])
def test_work_stands_between_the_exporters(driver, name, names_another):
    theirs = driver.side_stream()
    foreign = driver.exported(cuda.device_array(SIZE), theirs)
    array = cuda.as_cuda_array(foreign, sync=False) if name in ("sum", "astype") else foreign
    before = driver.work_on(theirs)
    OPERATIONS[name](array, **({"stream": driver.side_stream()} if names_another else {}))
    last = driver.last()
    after = driver.work_on(theirs)
    assert all(
        driver.precedes(before, step) and driver.precedes(step, after) for step in range(before + 1, last + 1)
    )
    assert last > before
    assert not driver.is_done(last)


def test_a_result_on_the_host_is_waited_for(driver):
    cuda.algorithms.reduce(cuda.device_array(SIZE), stream=driver.side_stream())
    assert driver.is_done(driver.last())


def test_another_librarys_capture_refuses_a_wait(driver):
    stream, array = driver.side_stream(), cuda.device_array(SIZE)
    with driver.capture(stream), pytest.raises(cuda.CaptureError, match="waits for the device"):
        cuda.algorithms.reduce(array, stream=stream)
