"""Kernels and a driver in C++ stand in for the compiler and the GPU."""

import ctypes
import runpy
import types
from pathlib import Path

import numpy as np
import pytest

import cuda_dispatch
import cuda_driver
from cuda_dispatch import _native

library_path = runpy.run_path(str(Path(__file__).with_name("libraries.py")))["library"]


def address_of(library, name):
    return ctypes.cast(library[name], ctypes.c_void_p).value


def function_at(handle):
    return types.SimpleNamespace(
        handle=handle,
        attributes=cuda_driver.FunctionAttributes(32, 0, 0, 0, 1024),
        allow_dynamic_shared=lambda nbytes: None,
    )


def on_device(values):
    return cuda_dispatch.Array(values.ctypes.data, values.shape, values.strides, values.dtype, 0)


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory):
    return ctypes.CDLL(str(library_path("kernels", tmp_path_factory)))


@pytest.fixture
def launch(kernel, host_kernels):
    """Runs a kernel of kernels.cpp on the CPU device, with an array of int32 and a number."""

    def run(name, configuration, out, n=0):
        dispatcher = type(kernel)()
        dispatcher.overload.add_variant(function_at(address_of(host_kernels, name)), {})
        dispatcher[configuration](on_device(out), on_device(out[:0]), n)
        return out

    return run


class Gpu:
    """The stand-in driver. Each launch or copy has a number, and is done once the host has waited for it."""

    def __init__(self, library):
        self.library = library
        self.last, self.is_done = library.stand_in_last, library.stand_in_is_done
        self.was_done_before = library.stand_in_was_done_before

    def make(self, function, *arguments):
        handle = ctypes.c_void_p()
        assert self.library[function](ctypes.byref(handle), *arguments) == 0
        return handle.value

    def enter(self):
        """Makes its context current on this thread."""
        self.library.cuCtxSetCurrent(ctypes.c_void_p(self.make("cuDevicePrimaryCtxRetain", 0)))

    def side_stream(self):
        return self.make("cuStreamCreate", 1)


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return ctypes.CDLL(str(library_path("stand_in", tmp_path_factory)))


@pytest.fixture
def gpu(kernel, stand_in, monkeypatch):
    """For one test, the extension calls the stand-in, and `kernel` is one of its functions."""
    gpu = Gpu(stand_in)
    gpu.enter()
    monkeypatch.setattr(cuda_driver, "entry_point", lambda name: address_of(stand_in, name))
    _native.use_gpu(0)
    kernel.overload.add_variant(function_at(gpu.make("cuModuleLoadDataEx")), {})
    yield gpu
    _native.use_cpu()


@pytest.fixture
def pool():
    made = cuda_dispatch.Pool(0)
    made.make_arrays_of(cuda_dispatch.Array)
    return made


@pytest.fixture
def pooled(pool):
    """Gives an array over a new block of the pool, and a NumPy view of the same memory."""

    def make(size):
        block = np.zeros(pool.size_class(size), np.uint8)
        blocks.append(block)
        pool.add(block.ctypes.data, block.size)
        return pool.take(size, block.dtype), block[:size]

    blocks = []
    return make


@pytest.fixture(params=["address", "DLPack", "other stream"])
def escape(request, gpu, kernel):
    """Shows an array to what the legacy stream is not ordered with."""
    uint8, first_gpu = (1, 8), (2, 0)
    return {
        "address": lambda array: array.pointer,
        "DLPack": lambda array: cuda_dispatch.export_dlpack(array, uint8, first_gpu, True, False),
        "other stream": lambda array: kernel[1, 1, gpu.side_stream()](array, array),
    }[request.param]
