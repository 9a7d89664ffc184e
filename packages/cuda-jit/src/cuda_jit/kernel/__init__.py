"""`@cuda.jit`: from a Python function to launches."""

from cuda_dispatch import LaunchError
from cuda_jit.arguments.staging import In, InOut, Out
from cuda_jit.kernel import pickling
from cuda_jit.kernel.decorator import jit
from cuda_jit.kernel.dispatcher import CUDADispatcher
from cuda_jit.kernel.standalone import (
    compile,
    compile_all,
    compile_for_current_device,
    compile_ptx,
    compile_ptx_for_current_device,
)

__all__ = [
    "CUDADispatcher",
    "In",
    "InOut",
    "LaunchError",
    "Out",
    "compile",
    "compile_all",
    "compile_for_current_device",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "jit",
]

CUDADispatcher._reduce = pickling.reduce
