"""What every stub does on the host."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cuda_codegen.support.boundary import user_facing

F = TypeVar("F", bound=Callable[..., Any])


def device_only(stub: F) -> F:
    @functools.wraps(stub)
    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"{stub.__name__}() cannot be called from host code, only inside a kernel\n"
            "Fix: decorate the function with @cuda.jit, and launch it as kernel[blocks, threads](...)"
        )

    return cast(F, user_facing(refuse))


class TypeName:
    """A type that kernels can call or use as a dtype. `name[:]` is an array type, for signatures."""

    def __init__(self, name: str) -> None:
        self.name = self.__name__ = name

    def __repr__(self) -> str:
        return f"cuda.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _type_named, (self.name,)

    def __call__(self, *values: Any) -> Any:
        raise NotImplementedError(f"{self.name}() cannot be called from host code, only inside a kernel")

    def __getitem__(self, axes: Any) -> Any:
        return self.numba_type[axes]

    @property
    def numba_type(self) -> Any:
        """Imports the compiler."""
        target = importlib.import_module("cuda_codegen.numba_target.descriptor").cuda_target
        return target.typing_context.resolve_value_type(self).instance_type


def _type_named(name: str) -> Any:
    return getattr(importlib.import_module("cuda_codegen.language"), name)
