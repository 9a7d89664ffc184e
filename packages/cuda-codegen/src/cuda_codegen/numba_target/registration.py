"""Makes the target known to Numba as "cuda_jit", once both are imported, without loading the compiler."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

NAME = "cuda_jit"
_EXTENSION = "numba.core.target_extension"

decorators: list[Callable[..., Any]] = []  # cuda-jit adds its own, whose results can be launched


def _dispatchers() -> Any:
    return importlib.import_module("cuda_codegen.numba_target.dispatcher")


def jit(*args: Any, **options: Any) -> Any:
    """The target's entry in Numba's `jit_registry`."""
    if "no_cpython_wrapper" in options:  # which only Numba passes, for an `@overload`
        return _dispatchers().jit_overload(**options)
    return (decorators[-1] if decorators else _dispatchers().jit_callee)(*args, **options)


def _register(extension: Any) -> None:
    if NAME not in extension.target_registry:
        target = type("CUDAJit", (extension.CUDA,), {"__doc__": 'Overloads written for "cuda" apply to it.'})
        extension.target_registry[NAME] = target
        extension.jit_registry[target] = jit
        extension.dispatcher_registry.ondemand[target] = lambda: _dispatchers().Dispatcher


class _Waiter:
    """An import hook that acts once, and then leaves."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != _EXTENSION:
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == _EXTENSION:
                _register(module)

        spec.loader.exec_module = execute_and_register
        return spec


def register() -> None:
    if "numba" in sys.modules:
        _register(importlib.import_module(_EXTENSION))
    elif not any(isinstance(finder, _Waiter) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Waiter())
