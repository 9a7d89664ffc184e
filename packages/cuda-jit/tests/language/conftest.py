import os
from unittest import mock

import numpy as np
import pytest

import cuda_codegen
from cuda_jit import cuda

# What our front end leaves to Numba's on purpose. Any other decline fails the test.
EXPECTED_DECLINES = (
    "calls itself",
    "last_for_test",  # an extension's attribute
    "datetime64",
)


def copies_of(args):
    return [arg.copy(order="K") if isinstance(arg, np.ndarray) else arg for arg in args]


@pytest.fixture
def run():
    """Launches a function and gives its last argument. The GPU's code is built on the CPU device too.

    Numba's front end runs first, on copies, and must give the same bits. Unless `debug` is false, its
    unoptimised kernel must give the same values.
    """

    def run(function, *args, launch=(1, 1), debug=True):
        unoptimised, numbas = copies_of(args), copies_of(args)
        builds = [(cuda.jit(function, debug=True, opt=False), unoptimised)] if debug else []
        with mock.patch.dict(os.environ, CUDA_JIT_FRONTEND="numba"):
            cuda.jit(function)[launch](*numbas)
        for kernel, given in [*builds, (cuda.jit(function), args)]:
            kernel[launch](*given)
            (program,) = (overload.program for overload in kernel.overloads.values())
            assert cuda_codegen.build(program, "sm_80", cuda_codegen.usual_facts(program)).image
        reason = program.front_end.partition("declined: ")[2]
        assert not reason or any(words in reason for words in EXPECTED_DECLINES), reason
        assert args[-1].tobytes() == numbas[-1].tobytes()
        if debug:
            np.testing.assert_array_equal(unoptimised[-1], args[-1])
        return args[-1]

    return run
