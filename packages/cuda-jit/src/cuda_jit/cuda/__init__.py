"""The names of `numba.cuda`. Importing this imports no compiler and does not initialise CUDA."""

import importlib as _importlib
from typing import TYPE_CHECKING

import cuda_codegen.language as _language
import cuda_codegen.language.vectors as _vectors
from cuda_codegen import (
    LTOIR,
    Archive,
    Cubin,
    CUSource,
    Fatbin,
    LinkableCode,
    Object,
    PTXSource,
    declare_device,
    inline_ptx,
)
from cuda_codegen.language import *  # noqa: F403
from cuda_codegen.language.vectors import *  # noqa: F403
from cuda_jit.cuda import host as _host
from cuda_jit.cuda.host import *  # noqa: F403
from cuda_jit.kernel import (
    CUDADispatcher,
    In,
    InOut,
    LaunchError,
    Out,
    compile,
    compile_all,
    compile_for_current_device,
    compile_ptx,
    compile_ptx_for_current_device,
    jit,
)

__all__ = [
    "LTOIR",
    "Archive",
    "CUDADispatcher",
    "CUSource",
    "Cubin",
    "Fatbin",
    "In",
    "InOut",
    "LaunchError",
    "LinkableCode",
    "Object",
    "Out",
    "PTXSource",
    "compile",
    "compile_all",
    "compile_for_current_device",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "declare_device",
    "inline_ptx",
    "jit",
]
__all__ += _host.__all__
__all__ += _language.__all__
__all__ += _vectors.__all__

_LAZY_MODULES = {
    "bf16": "cuda_codegen.language.bf16",
    "libdevice": "cuda_codegen.language.libdevice",
    "random": "cuda_jit.cuda.random",
}
_LAZY_UFUNCS = ("Reduce", "guvectorize", "reduce", "vectorize")
__all__ += ["Reduce", "bf16", "guvectorize", "libdevice", "random", "reduce", "vectorize"]
_LAZY_TIMING = {"Autotuned": "autotune", "Timing": "stopwatch", "autotune": "autotune", "timeit": "stopwatch"}
__all__ += ["Autotuned", "Timing", "autotune", "timeit"]

if TYPE_CHECKING:
    from cuda_codegen.language import bf16, libdevice
    from cuda_jit.cuda import random
    from cuda_jit.library.ufuncs import Reduce, guvectorize, reduce, vectorize
    from cuda_jit.timing.autotune import Autotuned, autotune
    from cuda_jit.timing.stopwatch import Timing, timeit
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _importlib.import_module(_LAZY_MODULES[name])
        if name in _LAZY_UFUNCS:
            return getattr(_importlib.import_module("cuda_jit.library.ufuncs"), name)
        if name in _LAZY_TIMING:
            return getattr(_importlib.import_module(f"cuda_jit.timing.{_LAZY_TIMING[name]}"), name)
        if not name.startswith("_"):
            from cuda_jit.compat._paths import old_attribute

            if (found := old_attribute(name)) is not None:
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
