"""`cuda.Static[T]`: the annotation of a parameter whose value is compiled in."""

import contextlib
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, TypeAlias, TypeVar

_T = TypeVar("_T")
_MARK = "cuda.Static"

# To a type checker, `Static[int]` is `int`.
Static: TypeAlias = Annotated[_T, _MARK]
"""On a parameter, as in `mode: cuda.Static[str]`: compiles the argument's value into the kernel."""


def _names_static(dotted: str, scope: Mapping[str, object]) -> bool:
    """Looks in dictionaries only, so that no code runs. A function's local names are not there."""
    first, *attributes = dotted.split(".")
    found = scope.get(first)
    for attribute in attributes:
        found = getattr(found, "__dict__", {}).get(attribute)
    if found is None:
        return dotted.rpartition(".")[2] == "Static"
    return not isinstance(found, str) and _is_static(found, scope)


def _is_static(annotation: object, scope: Mapping[str, object]) -> bool:
    if isinstance(annotation, str):  # as `from __future__ import annotations` leaves it
        return any(_names_static(name, scope) for name in re.findall(r"[^\W\d][\w.]*", annotation))
    if type(annotation).__name__ == "TypeAliasType":
        return _is_static(getattr(annotation, "__value__"), scope)  # noqa: B009
    inner = typing.get_args(annotation)
    if typing.get_origin(annotation) is Annotated:
        return any(isinstance(each, str) and each == _MARK for each in inner[1:])
    return any(_is_static(each, scope) for each in inner)


def static_parameters(function: Callable[..., object]) -> dict[int, str]:
    """The names of those whose annotation has `Static` in it, by their positions."""
    names: set[str] = set()
    with contextlib.suppress(NameError):  # from Python 3.14 on, this is what evaluates them
        annotations = function.__annotations__.items()
        scope = function.__globals__
        names = {name for name, given in annotations if _is_static(given, scope)}
    parameters = inspect.signature(function, follow_wrapped=False).parameters if names else ()
    return {position: name for position, name in enumerate(parameters) if name in names}
