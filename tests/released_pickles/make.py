"""Writes the pickles that test_released_pickles.py opens. Run it once, with a release and on the CPU device:

CUDA_JIT_DEVICE=cpu python - released_pickles/0.1.0.zip < released_pickles/make.py

The functions then have no file, as for a process that receives them from elsewhere.
"""

import math
import pickle
import sys
import zipfile

import numba
import numpy as np
import test_public_surface

import cuda_codegen
import cuda_driver
import cuda_jit.compat
from cuda_jit import cuda
from cuda_jit.checking import OutOfBoundsError
from cuda_jit.cuda.random import xoroshiro128p_uniform_float32

cuda_jit.compat.install()
from numba import cuda as numba_cuda  # noqa: E402

TRIPLE = 'extern "C" __device__ int triple(int x) { return 3 * x; }'
POINT = np.dtype([("x", np.float32), ("n", np.int64)])
HOST_TABLE = np.array([5, 6, 7, 8])
DEVICE_TABLE = cuda.to_device(10 * HOST_TABLE)
float32x2, bfloat16, sqrt = cuda.float32x2, cuda.bfloat16, cuda.libdevice.sqrt
triple = cuda.declare_device("triple", numba.int32(numba.int32), abi="c")
negated = cuda.inline_ptx("neg.s32 %0, %1;", "int32(int32)")


@cuda.jit(device=True, inline=True)
def square(x):
    return x * x


@cuda.jit(fastmath=True, max_registers=32, launch_bounds=64, cache=False)
def with_options(out):
    out[cuda.grid(1)] = square(cuda.grid(1))


@cuda.jit("void(float64[::1])")
def with_signature(out):
    out[cuda.threadIdx.x] = sqrt(4.0) + math.floor(cuda.threadIdx.x / 2)


@cuda.jit
def with_captured_arrays(out):
    out[cuda.grid(1)] = HOST_TABLE[cuda.grid(1)] + DEVICE_TABLE[cuda.grid(1)]


@cuda.jit(device=True)
def length(vector):
    return math.hypot(vector.x, vector.y)


@cuda.jit((float32x2.numba_type,), device=True)
def first(vector):
    return vector.x


@cuda.jit
def with_vectors(out):
    i = cuda.grid(1)
    out[i] = length(float32x2(3 * i, 4 * i)) + first(cuda.float32x2(100, 0))


@cuda.jit(numba.float32(bfloat16.numba_type), device=True)
def widened(x):
    return x


@cuda.jit
def with_bfloat16(out):
    out[cuda.grid(1)] = widened(bfloat16(256 + cuda.grid(1)))


@numba_cuda.jit
def under_the_drop_in(out):
    out[numba_cuda.grid(1)] = numba_cuda.blockDim.x


@cuda.jit
def with_random(states, out):
    out[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))


@cuda.jit(link=[cuda.CUSource(TRIPLE)])
def with_foreign_code(out):
    out[cuda.grid(1)] = negated(triple(cuda.grid(1)))


@cuda.vectorize(["int64(int64, int64)"], identity=0)
def add(x, y):
    return x + y


@cuda.guvectorize(["void(int64[:], int64[:])"], "(n)->()")
def last(row, out):
    out[0] = row[-1]


def ipc_handle():
    """The CPU device shares no memory, so its handle is made up."""
    type(cuda.current_context().device).export_memory = lambda self, pointer: (bytes(range(64)), 8)
    return cuda.to_device(np.zeros((2, 3), np.float32)).get_ipc_handle()


def is_pickled_by_name(value):
    home = sys.modules.get(getattr(value, "__module__", None))
    return getattr(home, getattr(value, "__qualname__", ""), None) is value


kernels = (with_options, with_signature, with_captured_arrays, with_vectors, with_bfloat16, under_the_drop_in)
program = cuda_codegen.Source(with_options.py_func).lower_kernel((numba.float64[::1],))
artifact = cuda_codegen.build(program, cuda_codegen.HOST, {})
values = {
    **{kernel.__name__: kernel for kernel in (*kernels, with_random, with_foreign_code)},
    "launcher": with_options[2, 2],
    "ufunc": add,
    "gufunc": last,
    "reduction": cuda.reduce(cuda.jit(lambda x, y: x + y, device=True)),
    "array": cuda.to_device(np.asfortranarray(np.arange(6).reshape(2, 3))),
    "record": cuda.to_device(np.array([(1.5, 7)], POINT))[0],
    "arguments": (cuda.In(HOST_TABLE), cuda.Out(HOST_TABLE), cuda.InOut(HOST_TABLE)),
    "ipc_handle": ipc_handle(),
    "options": cuda_codegen.Options.checked(fastmath=True, link=[cuda.CUSource(TRIPLE, "triple.cu")]),
    "program": program,
    "artifact": artifact._replace(image=artifact.image[:4]),
    "device": cuda.get_current_device(),
    "errors": (cuda_driver.CudaAPIError(2, "full"), OutOfBoundsError("past the end")),
    "names": {path: value for path, value in test_public_surface.public() if is_pickled_by_name(value)},
}
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    archive.comment = sys.implementation.cache_tag.encode()
    for name, value in values.items():
        archive.writestr(name, pickle.dumps(value))
