"""Finds third parties' extensions of Numba that may change the meaning of code whose key we know.

An extension of its own functions or types is harmless: a kernel that reaches those has no key.
"""

import functools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from cuda_jit.cache.describe import Describer, Uncertain, is_library

_OURS = "cuda_codegen.numba_target.registry"
_TYPING = [
    ("numba.core.typing.templates", "builtin_registry"),
    ("numba.core.typing.npydecl", "registry"),
    ("numba.core.typing.enumdecl", "registry"),
    (_OURS, "typing"),
]
_LOWERING = [("numba.core.imputils", "builtin_registry"), (_OURS, "lowering")]
_NEUTRAL = ("abc", "functools", "typing")  # what a class or a wrapper that Numba makes may name as its module
_EMPTY_CELL = types.CellType()

Registration = tuple[Any, Any]  # what implements it, and the values and types that it is for
_examined: dict[int, int] = {}  # how many items of each list, which only grows, are harmless


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _parts(implementation: Any) -> tuple[str, Iterable[Any]]:
    """The module of a function or a template class, and what else may hold another module's code."""
    if isinstance(implementation, types.FunctionType):
        cells = (cell for cell in implementation.__closure__ or () if cell != _EMPTY_CELL)
        return str(implementation.__globals__.get("__name__")), (cell.cell_contents for cell in cells)
    if not isinstance(implementation, type):
        return type(implementation).__module__, [getattr(implementation, "func", None)]
    return implementation.__module__, (
        getattr(part, "__func__", part) for part in vars(implementation).values()
    )


def _third_party(implementation: Any, depth: int = 3) -> str | None:
    """The module outside Numba and cuda-jit that wrote a part of it, if any."""
    module, parts = _parts(implementation)
    if not is_library(module) and module not in _NEUTRAL:
        return module
    for part in parts if depth else ():
        if isinstance(part, types.FunctionType) and (found := _third_party(part, depth - 1)):
            return found
    return None


_third_party_of_class = functools.cache(_third_party)  # thousands of templates share a few bases


def _check(implementation: Any, subject: Any) -> None:
    if (getattr(implementation, "metadata", None) or {}).get("target") == "cpu":
        return
    if isinstance(implementation, type):
        author = next(filter(None, map(_third_party_of_class, implementation.__mro__)), None)
    else:
        author = _third_party(implementation)
    if author is None:
        return
    try:
        Describer()(subject)
    except Uncertain:
        return
    raise Uncertain(f"{author} extends Numba for {subject!r}, which any kernel may use")


def _of_typing(item: Any) -> list[Registration]:
    if isinstance(item, tuple):
        value, its_type = item
        return [(template, value) for template in getattr(its_type, "templates", [its_type])]
    return [(item, item.key)]


def _of_lowering(item: Any) -> list[Registration]:
    return [(item[0], item[1:])]


def _tables() -> Iterator[Registration]:
    for models in (_loaded("numba.core.datamodel", "default_manager"), _loaded(_OURS, "models")):
        yield from ((model, kind) for kind, model in list(getattr(models, "_handlers", {}).items()))
    typers = getattr(_loaded("numba.core.typing.typeof", "typeof_impl"), "registry", {})
    yield from ((typer, kind) for kind, typer in list(typers.items()))
    rewrites = getattr(_loaded("numba.core.rewrites.registry", "rewrite_registry"), "rewrites", {})
    yield from ((rewrite, "all functions") for rewrite in rewrites.get("before-inference", ()))
    typed = getattr(_loaded("cuda_codegen.numba_target.rewrites", "registry"), "rewrites", {})
    yield from ((rewrite, "all functions") for rewrite in typed.get("after-inference", ()))


def require_none() -> None:
    """Raises Uncertain if there is such an extension. Without Numba in the process, there is none."""
    for places, registrations in ((_TYPING, _of_typing), (_LOWERING, _of_lowering)):
        registries = filter(None, (_loaded(*place) for place in places))
        for items in (v for registry in registries for v in vars(registry).values() if isinstance(v, list)):
            for index in range(_examined.get(id(items), 0), len(items)):
                for registration in registrations(items[index]):
                    _check(*registration)
                _examined[id(items)] = index + 1
    for implementation, subject in _tables():
        if not is_library(getattr(implementation, "func", implementation).__module__):
            _check(getattr(implementation, "func", implementation), subject)
