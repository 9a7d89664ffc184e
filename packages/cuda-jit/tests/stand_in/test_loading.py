"""What a kernel's options and linked code ask of the driver."""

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
