"""Finds what third parties have registered with Numba. Without Numba in the process, there is nothing.

The disk cache and our front end both ask, since neither sees what such an extension changes.
Importing this does not import Numba.
"""

import functools
import sys
import types
from collections.abc import Iterable, Iterator
from typing import NamedTuple

OWN_PACKAGES = ("cuda_codegen", "cuda_jit")
_LIBRARIES = ("builtins", "math", "cmath", "operator", "_operator", "numpy", "numba", *OWN_PACKAGES)
_NEUTRAL = ("abc", "functools", "typing")  # what a class or a wrapper that Numba makes may name as its module
_EMPTY_CELL = types.CellType()

# Each is a module and a name in it. None is imported for our sake.
_OURS = "cuda_codegen.numba_target.registry"
_REGISTRIES = {
    "typing": [
        ("numba.core.typing.templates", "builtin_registry"),
        ("numba.core.typing.npydecl", "registry"),
        ("numba.core.typing.enumdecl", "registry"),
        (_OURS, "typing"),
    ],
    "lowering": [("numba.core.imputils", "builtin_registry"), (_OURS, "lowering")],
}
_MODELS = [("numba.core.datamodel", "default_manager"), (_OURS, "models")]
_REWRITES = {
    "before-inference": ("numba.core.rewrites.registry", "rewrite_registry"),
    "after-inference": ("cuda_codegen.numba_target.rewrites", "registry"),
}


class Extension(NamedTuple):
    author: str  # the module that wrote it
    table: str  # "models", "typeof", "rewrites", or a registry's list, such as "lowering.casts"
    implementation: object
    subject: object  # the values and types that it is for

    def is_for(self, value: object) -> bool:
        subjects = self.subject if isinstance(self.subject, tuple) else (self.subject,)
        return any(subject is value for subject in subjects)


_examined: dict[int, int] = {}  # how many items of each list, which only grows
_in_lists: list[Extension] = []


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether the module is Python's, NumPy's, Numba's or ours, so that we know what it defines."""
    parts = str(module).split(".")
    return parts[0] in _LIBRARIES and "tests" not in parts


def _loaded(module: str, name: str) -> object:
    return getattr(sys.modules.get(module), name, None)


def _parts(implementation: object) -> tuple[str, Iterable[object]]:
    """The module of a function or a template class, and what else may hold another module's code."""
    if isinstance(implementation, types.FunctionType):
        cells = (cell for cell in implementation.__closure__ or () if cell != _EMPTY_CELL)
        return str(implementation.__globals__.get("__name__")), (cell.cell_contents for cell in cells)
    if not isinstance(implementation, type):
        return type(implementation).__module__, [getattr(implementation, "func", None)]
    members = vars(implementation).values()
    return implementation.__module__, (getattr(member, "__func__", member) for member in members)


def _third_party(implementation: object, depth: int = 3) -> str | None:
    """The module outside Numba and cuda-jit that wrote a part of it, if any."""
    module, parts = _parts(implementation)
    if not is_library(module) and module not in _NEUTRAL:
        return module
    if not depth:
        return None
    for part in parts:
        if isinstance(part, types.FunctionType) and (found := _third_party(part, depth - 1)):
            return found
    return None


_third_party_of_class = functools.cache(_third_party)  # thousands of templates share a few bases


def _author(implementation: object) -> str | None:
    """None if it is no third party's, or cannot apply to a kernel."""
    if (getattr(implementation, "metadata", None) or {}).get("target") == "cpu":
        return None
    if isinstance(implementation, type):
        return next(filter(None, map(_third_party_of_class, implementation.__mro__)), None)
    return _third_party(implementation)


def _registrations(stage: str, item: object) -> list[tuple[object, object]]:
    """The implementations in an item of a registry, each with its subject."""
    if not isinstance(item, tuple):
        return [(item, getattr(item, "key", None))]
    if stage == "lowering":
        return [(item[0], item[1:])]
    value, its_type = item
    return [(template, value) for template in getattr(its_type, "templates", [its_type])]


def _examine(stage: str, registry: object) -> None:
    for name, items in vars(registry).items():
        if not isinstance(items, list):
            continue
        for index in range(_examined.get(id(items), 0), len(items)):
            for implementation, subject in _registrations(stage, items[index]):
                if author := _author(implementation):
                    _in_lists.append(Extension(author, f"{stage}.{name}", implementation, subject))
            _examined[id(items)] = index + 1


def _in_tables() -> Iterator[tuple[str, object, object]]:
    """An entry of these can be replaced, so they are read each time."""
    for place in _MODELS:
        for kind, model in list(getattr(_loaded(*place), "_handlers", {}).items()):
            yield "models", getattr(model, "func", model), kind
    typers = getattr(_loaded("numba.core.typing.typeof", "typeof_impl"), "registry", {})
    for kind, typer in list(typers.items()):
        yield "typeof", typer, kind
    for kind, place in _REWRITES.items():
        for rewrite in getattr(_loaded(*place), "rewrites", {}).get(kind, ()):
            yield "rewrites", rewrite, "all functions"


def casts() -> list[tuple[object, object]]:
    """The source and target of each cast that a third party has registered."""
    for registry in filter(None, (_loaded(*place) for place in _REGISTRIES["lowering"])):
        _examine("lowering", registry)
    return [each.subject[0] for each in _in_lists if each.table == "lowering.casts"]  # type: ignore[index]


def _in_registries() -> list[Extension]:
    for stage, places in _REGISTRIES.items():
        for registry in filter(None, (_loaded(*place) for place in places)):
            _examine(stage, registry)
    return list(_in_lists)


def is_extended(function: object) -> bool:
    """Whether a third party has defined the function for compiled code, as with `@overload`."""
    return "numba" in sys.modules and any(extension.is_for(function) for extension in _in_registries())


def registered() -> list[Extension]:
    """What third parties have registered with Numba so far."""
    if "numba" not in sys.modules:
        return []
    found = _in_registries()
    for table, implementation, subject in _in_tables():
        if not is_library(implementation.__module__) and (author := _author(implementation)):
            found.append(Extension(author, table, implementation, subject))
    return found
