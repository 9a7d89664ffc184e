"""Every option assembles for every architecture, for a launch and for other programs."""

import dataclasses
import functools
import math
import re

import numba
import pytest

import cuda_codegen
from cuda_codegen import Options
from cuda_codegen.extending import CUDACompiler
from cuda_jit import cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*debug=True with opt=True")
SIGNATURE = numba.float32[::1], numba.int32
SOURCE = cuda.CUSource('extern "C" __device__ float twice(float x) { return 2 * x; }', "twice.cu")
twice = cuda.declare_device("twice", "float32(float32)", abi="c")

CHOICES = [
    {"debug": True},
    {"debug": True, "opt": False},
    {"opt": False, "lineinfo": True},
    {"lineinfo": True, "fastmath": True},
    {"max_registers": 32, "inline": "always", "pipeline_class": CUDACompiler},
    {"launch_bounds": (64, 2, 4), "shared_memory_carveout": 50},
    {"boundscheck": True, "promotion": "numpy"},
    {"link": [SOURCE]},
    {"link": [SOURCE], "lineinfo": True, "fastmath": True},
    {"link": [SOURCE], "lineinfo": True, "lto": False},
    {"link": [SOURCE], "debug": True, "opt": False},
    {"link": [SOURCE], "debug": True, "opt": False, "lto": True},
]


def kernel_with(options):
    @cuda.jit(device=True, **{name: options[name] for name in options.keys() & {"debug", "opt", "lineinfo"}})
    def share(x, parts):
        return math.exp(x) / parts

    finish = twice if "link" in options else abs

    def kernel(total, parts):
        if parts < 1:
            raise ValueError("no parts")
        cuda.atomic.add(total, 0, finish(share(total[cuda.grid(1)], parts)))

    return kernel


@functools.cache
def program(index):
    options = CHOICES[index]
    return cuda_codegen.Source(kernel_with(options), Options.checked(**options)).lower_kernel(SIGNATURE)


@pytest.mark.parametrize("index", range(len(CHOICES)), ids=lambda index: "-".join(CHOICES[index]))
def test_options_assemble(index, target):
    options = CHOICES[index]
    facts = cuda_codegen.usual_facts(program(index))
    cubin = cuda_codegen.build(program(index), target, facts).image
    assert cubin.startswith(b"\x7fELF")
    assert (b".debug_line" in cubin) == bool(options.keys() & {"debug", "lineinfo"})
    if "link" in options and "lineinfo" in options:
        assert b"twice.cu" in cubin


@pytest.mark.parametrize("options", [{}, {"lineinfo": True}, {"debug": True, "opt": False}], ids=str)
def test_a_device_function_links_into_cuda_cpp(options, target):
    def bump(total):
        return cuda.atomic.add(numba.carray(total, 1), 0, 1)

    caller = cuda.CUSource(
        'extern "C" __device__ float bump(float*); __global__ void k(float* x) { bump(x); }'
    )
    code, _ = cuda.compile(bump, "float32(CPointer(float32))", cc=target, output="ltoir", **options)
    assert cuda_codegen.link([caller, cuda.LTOIR(code)], target, lineinfo=bool(options)).startswith(
        b"\x7fELF"
    )
    ptx, _ = cuda.compile(bump, "float32(CPointer(float32))", cc=target, **options)
    assert re.search(rf"^\.target {target}\b", ptx, re.MULTILINE)
    assert cuda_codegen.link([cuda.PTXSource(ptx)], target).startswith(b"\x7fELF")


def test_no_option_is_left_out():
    chosen = {name for options in CHOICES for name in options}
    not_for_a_gpus_code = {"check", "differentiable"}
    assert {field.name for field in dataclasses.fields(Options)} == chosen | not_for_a_gpus_code
