"""`numba.cuda` under the drop-in. It is a module apart, so that what programs set on it stays here."""

from typing import Any

from cuda_jit import cuda as _cuda

__path__: list[str] = []  # the import hook serves the submodules
# `from numba.cuda import *` must not hide NumPy's `zeros`, or a program's own `block`.
__all__ = [name for name in _cuda.__all__ if name not in (*_cuda._CREATORS, "algorithms", "block", "warp")]
globals().update({name: value for name, value in vars(_cuda).items() if name in __all__})


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        from numba.core import types

        if hasattr(_cuda, name):
            return getattr(_cuda, name)
        if name in types.__all__:  # numba-cuda offers float32 and the like here
            return getattr(types, name)
    raise AttributeError(f"module 'numba.cuda' has no attribute {name!r} in cuda-jit")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
