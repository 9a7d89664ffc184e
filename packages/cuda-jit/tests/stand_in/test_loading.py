"""What a kernel's options and linked code ask of the driver."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from cuda_jit import cuda

MACHINES = ["one_gpu"]
CARVEOUT = 9  # CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT


@pytest.mark.parametrize(("given", "percent"), [(" Max_Shared", 100), ("default", -1), (25, 25)])
def test_every_variant_gets_the_carveout(driver, given, percent):
    kernel = cuda.jit(driver.bump.py_func, shared_memory_carveout=given)
    values = cuda.device_array(4)
    for view in (values, values[1:]):
        kernel[1, 1](view)
        assert driver.library.stand_in_launched_attribute(CARVEOUT) == percent


def test_a_setup_callback_runs_once_before_the_first_launch(driver):
    from cuda.bindings import driver as bindings

    def from_cubin(image):  # cuda-core itself needs more of a driver than the stand-in has
        return SimpleNamespace(handle=bindings.cuLibraryLoadData(image, None, None, 0, None, None, 0)[1])

    seen = []
    empty = ".version 7.0\n.target sm_75\n.address_size 64\n"
    link = cuda.PTXSource(empty, setup_callback=lambda code: seen.append((type(code.handle), driver.last())))
    kernel = cuda.jit(driver.bump.py_func, link=[link])
    values, before = cuda.device_array(4), driver.last()
    sys.modules["cuda.core"] = mock.Mock(ObjectCode=SimpleNamespace(from_cubin=from_cubin))
    try:
        kernel[1, 1](values)
        kernel[1, 1](values[1:])
    finally:
        del sys.modules["cuda.core"]
    assert seen == [(bindings.CUlibrary, before)]
    assert driver.last() == before + 2
