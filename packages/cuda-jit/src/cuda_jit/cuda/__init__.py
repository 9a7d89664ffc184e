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
    GradientError,
    LinkableCode,
    Object,
    PTXSource,
    declare_device,
    inline_ptx,
)
from cuda_codegen.language import *  # noqa: F403
from cuda_codegen.language.vectors import *  # noqa: F403
from cuda_jit import gradients as _gradients  # noqa: F401  (which tells the launches of itself)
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

# These are loaded on first use.
_LAZY_MODULES = {
    "algorithms": "cuda_jit.cuda.algorithms",
    "bf16": "cuda_codegen.language.bf16",
    "block": "cuda_jit.library.collectives.block",
    "libdevice": "cuda_codegen.language.libdevice",
    "random": "cuda_jit.cuda.random",
    "tile": "cuda_codegen.language.tile",
    "warp": "cuda_jit.library.collectives.warp",
}
_CREATORS = ("arange", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like")
_LAZY_NAMES = {
    **dict.fromkeys(_CREATORS, "cuda_jit.library.basics.creation"),
    **dict.fromkeys(("Reduce", "guvectorize", "reduce", "vectorize"), "cuda_jit.library.ufuncs"),
    **dict.fromkeys(("Autotuned", "autotune"), "cuda_jit.timing.autotune"),
    **dict.fromkeys(("Timing", "timeit"), "cuda_jit.timing.stopwatch"),
    "Tape": "cuda_jit.gradients.tape",
    "with_derivative": "cuda_jit.gradients.custom",
}
__all__ += ["algorithms", "bf16", "block", "libdevice", "random", "tile", "warp"]
__all__ += ["arange", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]
__all__ += ["Reduce", "guvectorize", "reduce", "vectorize"]
__all__ += ["Autotuned", "Timing", "autotune", "timeit"]
__all__ += ["GradientError", "Tape", "with_derivative"]

if TYPE_CHECKING:
    from cuda_codegen.language import bf16, libdevice, tile
    from cuda_jit.cuda import algorithms, random
    from cuda_jit.gradients.custom import with_derivative
    from cuda_jit.gradients.tape import Tape
    from cuda_jit.library.basics.creation import arange, full, full_like, ones, ones_like, zeros, zeros_like
    from cuda_jit.library.collectives import block, warp
    from cuda_jit.library.ufuncs import Reduce, guvectorize, reduce, vectorize
    from cuda_jit.timing.autotune import Autotuned, autotune
    from cuda_jit.timing.stopwatch import Timing, timeit
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return globals().setdefault(name, _importlib.import_module(_LAZY_MODULES[name]))
        if name in _LAZY_NAMES:
            return globals().setdefault(name, getattr(_importlib.import_module(_LAZY_NAMES[name]), name))
        if not name.startswith("_"):
            from cuda_jit.compat._paths import old_attribute

            if (found := old_attribute(name)) is not None:
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
