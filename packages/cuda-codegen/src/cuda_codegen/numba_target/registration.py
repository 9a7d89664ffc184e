"""Makes the target known to Numba as "cuda_jit", once both are imported, without loading the compiler."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from cuda_codegen.support import services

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


class _Waiter:
    """An import hook that acts once, and then leaves."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _EXTENSION:
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec = importlib.util.find_spec(name)
        assert spec and spec.loader
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _EXTENSION:
                _register(module)

        spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def register() -> None:
    if "numba" in sys.modules:
        _register(importlib.import_module(_EXTENSION))
    elif not any(isinstance(finder, _Waiter) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Waiter())
