"""The word of host memory that a GPU's kernels report their faults to."""

import ctypes
from unittest import mock

import numpy as np
import pytest

from cuda_codegen.embedding import REPORT_MARK
from cuda_jit import cuda

MACHINES = ["one_gpu"]


def test_the_driver_gets_the_words_address_and_a_wait_reads_it(driver):
    @cuda.jit(lineinfo=True)
    def invert(m):
        m[:] = np.linalg.inv(m)

    context = cuda.current_context()
    with mock.patch.object(context.device, "load_module", wraps=context.device.load_module) as load:
        invert[1, 1](cuda.device_array((2, 2)))
    image, word = load.call_args.args[1], context._after_wait.memory
    assert word.pointer.to_bytes(8, "little") in image
    assert REPORT_MARK.to_bytes(8, "little") not in image
    cuda.synchronize()

    (status,) = next(iter(invert.overloads.values())).program.exceptions
    ctypes.c_int32.from_address(word.host_pointer).value = int(status)  # the stand-in runs no kernel
    with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
        cuda.synchronize()
