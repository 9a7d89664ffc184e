"""What every stub does on the host."""

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from cuda_codegen.support import services
from cuda_codegen.support.boundary import user_facing
from cuda_codegen.support.services import NumbaObject

F = TypeVar("F", bound=Callable[..., object])

# While a device function runs on the host, what stands in for each stub.
host_twins: contextvars.ContextVar[Mapping[Callable[..., object], Callable[..., object]] | None]
host_twins = contextvars.ContextVar("host_twins", default=None)
_TYPE_NAMES: dict[str, "TypeName"] = {}


def device_only(stub: F) -> F:
    @functools.wraps(stub)
    def refuse(*args: object, **kwargs: object) -> object:
        if twin := (host_twins.get() or {}).get(public):
            return twin(*args, **kwargs)
        raise NotImplementedError(
            f"{stub.__name__}() cannot be called from host code, only inside a kernel\n"
            "Fix: decorate the function with @cuda.jit, and launch it as kernel[blocks, threads](...)"
        )

    public = user_facing(refuse)
    return cast(F, public)


class TypeName:
    """A type that kernels can call or use as a dtype. `name[:]` is an array type, for signatures."""

    def __init__(self, name: str) -> None:
        self.name = self.__name__ = name
        _TYPE_NAMES[name] = self

    def __repr__(self) -> str:
        return f"cuda.{self.name}"

    def __reduce__(self) -> tuple[Callable[[str], "TypeName"], tuple[str]]:
        return _type_named, (self.name,)

    def __call__(self, *values: object) -> Any:
        raise NotImplementedError(f"{self.name}() cannot be called from host code, only inside a kernel")

    def __getitem__(self, axes: object) -> NumbaObject:
        return self.numba_type[axes]

    @property
    def numba_type(self) -> NumbaObject:
        """Imports the compiler."""
        return services.numba_target.type_named_by(self)


def _type_named(name: str) -> TypeName:
    """Pickles name this function."""
    return _TYPE_NAMES[name]
