"""Refuses those of Numba's functions that would allocate memory."""

import functools

import numpy as np
from numba.core import errors, types

from cuda_codegen.language import local, shared
from cuda_codegen.numba_target.registry import attribute, method, rule
from cuda_codegen.semantics.containers.allocation import NO_ALLOCATOR

CONTAINERS = types.List | types.Set | types.DictType


def _refuse(name: str, *args: types.Type) -> None:
    raise errors.TypingError(f"{name}: {NO_ALLOCATOR}")


for _name in (
    *(f"{name}{like}" for name in ("empty", "zeros", "ones", "full") for like in ("", "_like")),
    *("array", "arange", "linspace", "eye", "identity", "copy", "concatenate", "stack", "sort", "cumsum"),
):
    rule(getattr(np, _name))(functools.partial(_refuse, f"np.{_name}()"))
for _name in ("copy", "astype", "flatten", "cumsum", "argsort", "nonzero"):
    method(types.Array, _name)(functools.partial(_refuse, f"array.{_name}()"))


@rule(local.array, shared.array)
def _list_as_shape(shape: types.Type, *others: types.Type) -> None:
    if isinstance(shape, CONTAINERS):
        raise errors.TypingError("the shape must be a constant integer or a tuple of them, not a list")


@attribute
def _allocator(kind: types.Type, name: str) -> None:
    """Every other function of Numba's that makes an array asks its type for `_allocate`."""
    if isinstance(kind, CONTAINERS) or (name == "_allocate" and isinstance(kind, types.TypeRef)):
        raise errors.TypingError(NO_ALLOCATOR)
