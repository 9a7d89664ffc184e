"""The bindings may be newer than the driver."""

import re
import weakref
from pathlib import Path

import numpy as np

import cuda_driver
from cuda_jit import cuda

# The functions that we call, and of which the bindings ask for a form that is newer than CUDA 12.0.
PROVIDED_FOR = {
    "cuEventElapsedTime": "we call the original",
    "cuStreamGetCaptureInfo": "we call the original",
    "cuFuncGetParamInfo": "we call it only from 12.4",
    "cuCtxGetDevice": "the newer form has its own name",
    "cuCtxSynchronize": "the newer form has its own name",
    "cuStreamGetCtx": "the newer form has its own name",
}


def test_no_other_call_needs_a_newer_driver(driver):
    source = "".join(path.read_text() for path in Path(cuda_driver.__file__).parent.glob("*.py"))
    cuda.current_context()
    versions = {
        name: driver.library.stand_in_newest_lookup(name.encode())
        for name in re.findall(r'"(cu[A-Z]\w+)"', source)
    }
    assert versions["cuLaunchKernel"] > 0
    newer = {name for name, version in versions.items() if version > 12000}
    assert newer <= PROVIDED_FOR.keys(), newer - PROVIDED_FOR.keys()


def test_events_are_timed(driver):
    start, end = cuda.event(), cuda.event()
    start.record()
    driver.work_on()
    end.record()
    end.synchronize()
    assert start.elapsed_time(end) == cuda.event_elapsed_time(start, end) == 1 / 16


def test_another_librarys_graph_keeps_our_array(driver):
    array, stream = cuda.device_array(4), driver.side_stream()
    with driver.capture(stream):
        driver.bump[1, 4, stream](array)
    watch = weakref.ref(array)
    del array
    cuda.synchronize()
    assert watch() is not None


def test_graph_of_a_launch_and_a_strided_copy_replays(driver):
    array = cuda.to_device(np.arange(8.0))
    with cuda.graph() as graph:
        driver.bump[1, 4](array)
        array[:4] = array[::-2]
    captured = driver.last()
    graph.replay()
    assert driver.last() == captured + 1


def test_attribute_that_the_driver_does_not_know_is_absent(driver):
    is_known = cuda_driver.driver_version() > (12, 0)
    assert hasattr(cuda.get_current_device(), "MULTICAST_SUPPORTED") == is_known


def test_driver_before_cuda_12_is_named(stand_in_environment, run_script):
    machine = stand_in_environment | {"STAND_IN_GPUS": "1", "STAND_IN_VERSION": "11080"}
    assert "supports CUDA 11.8" in run_script("print(cuda.cuda_error())", **machine)
