"""A variant with tensor maps gets them as its last parameter, for the arrays of each launch."""

import ctypes
import types

import pytest

import cuda_driver

WORDS = ctypes.POINTER(ctypes.c_uint64)
OBSERVER = ctypes.CFUNCTYPE(None, ctypes.POINTER(WORDS))
MAPS = [
    {"array": "other", "extents": [64, 5], "strides": [2, 256], "width": 128, "rows": 8},
    {"array": "out", "extents": [8, 3, 2], "strides": [4, 32, 96], "width": 32, "rows": 16},
]


@pytest.fixture
def function(gpu):
    attributes = cuda_driver.FunctionAttributes(32, 0, 0, 0, 1024)
    handle = gpu.make("cuModuleLoadDataEx")
    return types.SimpleNamespace(handle=handle, attributes=attributes, allow_dynamic_shared=lambda _: None)


def test_each_launch_encodes_its_own_addresses(gpu, kernel, array, function):
    seen = []

    @OBSERVER
    def observer(parameters):
        if parameters:
            seen.append((parameters[6][0] % 2**32, parameters[7][:9], parameters[7][16:28]))

    kernel.overload.give_tensor_maps(function, MAPS)
    kernel.overload.add_variant(function, {"n": (1, 9)}, hot=True)
    gpu.library.stand_in_set_observer(observer)
    for x, y, n in [(64, 128, 1), (64, 128, 0), (4096, 2048, 9)]:
        kernel[1, 32](array(x), array(y), n)
    gpu.library.stand_in_set_observer(None)
    first, second = [1, 3, 64, 0, 64, 5, 256, 8], [2, 1, 8, 0, 8, 3, 32, 16, 2, 96, 1]
    assert seen == [(1, [128, *first], [64, *second]), (9, [2048, *first], [4096, *second])]


@pytest.mark.parametrize("change", [{"width": 48}, {"strides": [3, 256]}, {"extents": [], "strides": []}])
def test_a_malformed_map_is_refused(kernel, function, change):
    with pytest.raises(ValueError, match="malformed tensor maps"):
        kernel.overload.give_tensor_maps(function, [MAPS[0] | change])
