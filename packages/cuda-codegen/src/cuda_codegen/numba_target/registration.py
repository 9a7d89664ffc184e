"""Makes the target known to Numba as "cuda_jit", once both are imported, without loading the compiler."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType

from cuda_codegen.support import services
from cuda_codegen.support.imports import when_imported

NAME = "cuda_jit"
_EXTENSION = "numba.core.target_extension"

decorators: list[Callable[..., object]] = []  # cuda-jit adds its own, whose results can be launched


def jit(*args: object, **options: object) -> object:
    """The target's entry in Numba's `jit_registry`."""
    if "no_cpython_wrapper" in options:  # which only Numba passes, for an `@overload`
        return services.numba_target.overload_decorator()(**options)
    decorator = decorators[-1] if decorators else services.numba_target.callee_decorator()
    return decorator(*args, **options)


def _register(extension: ModuleType) -> None:
    if NAME not in extension.target_registry:
        target = type("CUDAJit", (extension.CUDA,), {"__doc__": 'Overloads written for "cuda" apply to it.'})
        extension.target_registry[NAME] = target
        extension.jit_registry[target] = jit
        extension.dispatcher_registry.ondemand[target] = services.numba_target.dispatcher_class


def register() -> None:
    if "numba" in sys.modules:
        importlib.import_module(_EXTENSION)
    when_imported(_EXTENSION, _register)
